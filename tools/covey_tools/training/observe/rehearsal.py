"""Hundreds of missions at once, from decision to decision, through the scene and the features that fly.

Drones run along the site's shortest ways and lose time in turning, behind peers, and by chance. They know the walls
and hear every claim; full runs have the last word.
"""

from dataclasses import dataclass

import numpy as np

from covey.core.observe.scene import RECENT, ObservePlanner, Scene, apart_m
from covey.core.observe.tour import RECONSIDER_S
from covey_tools.training.observe.events import Events
from covey_tools.training.observe.sites import DURATION_S, Site

# Fitted to full runs.
_DECIDING_S = 0.3
_DRAG_SPM = 0.05  # the mean share by which walls lengthen a flight, for each m/s of full speed
_CROWDED_S, _CROWDED_PACE = 0.6, 0.6  # a peer this far ahead of the spacing slows a drone to this share

_SLOTS = 12  # for active points
_LONGEST_JUMP_S = 2.5
_F = np.float32


@dataclass(frozen=True)
class Result:
    """Shares of each mission's whole value."""

    team: np.ndarray  # [mission]
    difference: np.ndarray  # [mission, drone]: what the team would have lost without it


class Rehearsal:
    """The arrays of drones are [mission, drone]. Each drone is `ahead_m` short of `node`, having left `last`."""

    def __init__(self, site: Site, events: Events) -> None:
        self._site, self._events, plan = site, events, site.scenario.plan
        self._from_s, self._until_s, self._able = events.from_s, events.until_s, events.able(site.drones)
        self._speed_mps, self._radius_m = plan.flight.max_speed_mps, plan.sure_radius_m
        # By the flight's two ends, so that a mutant and its mirror image have the same luck.
        self._drags = 1 + np.random.default_rng(0).exponential(_DRAG_SPM * self._speed_mps, site.ways_m.shape)
        shape = (len(events.node), site.drones)
        self._rows = np.arange(shape[0])[:, None]
        self._now_s = np.zeros((shape[0], 1))
        self._node, self._last, self._goal = np.broadcast_to(np.arange(site.drones), (3, *shape)).copy()
        self._ahead_m, self._leg_m, self._delay_s = np.zeros((3, *shape), _F)
        self._drag = np.ones(shape)
        self._choice = np.full(shape, -1)  # a point, or a post after all the points, or -1
        self._observer = np.full(events.node.shape, -1)
        self._spare = np.zeros(self._able.shape, bool)  # the drone was once idle, and could have been in time

    def fly(self, planner: ObservePlanner) -> Result:
        while self._now_s.min() < DURATION_S:
            self._advance(self._decide(planner))
        ours = self._observer[:, None] == np.arange(self._site.drones)[:, None]
        stand_ins = self._spare.sum(axis=1, keepdims=True) - self._spare
        shares = self._events.value / self._events.value.sum(axis=1, keepdims=True)
        return Result((shares * (self._observer >= 0)).sum(axis=1), (shares[:, None] * ours * (stand_ins == 0)).sum(2))

    def _decide(self, planner: ObservePlanner) -> np.ndarray:
        """Returns the missions in which some drone changed its mind."""
        site, rows, count = self._site, self._rows, self._observer.shape[1]
        slots = np.argsort(~self._active, axis=1, kind="stable")[:, :_SLOTS]
        choices = np.hstack([slots, np.broadcast_to(count + np.arange(len(site.posts)), (len(rows), len(site.posts)))])
        nodes = np.hstack([self._events.node, np.broadcast_to(site.posts, choices[:, slots.shape[1] :].shape)])
        nodes = nodes[rows, choices]
        onward_m = self._ahead_m[..., None] + site.ways_m[self._node[..., None], nodes[:, None]]
        back_m = (self._leg_m - self._ahead_m)[..., None] + site.ways_m[self._last[..., None], nodes[:, None]]
        scene = self._scene(slots, choices, nodes, np.minimum(onward_m, back_m))

        index = planner.pick(scene)
        picked = (rows, np.arange(site.drones), index)
        choice = np.where(index < 0, -1, choices[rows, index])
        changed, self._choice = choice != self._choice, choice
        self._goal = np.where(index < 0, self._node, nodes[rows, index])
        about = changed & (index >= 0) & (back_m[picked] < onward_m[picked])
        self._node, self._last = np.where(about, self._last, self._node), np.where(about, self._node, self._last)
        self._ahead_m = np.where(about, self._leg_m - self._ahead_m, self._ahead_m)
        self._delay_s = np.maximum(self._delay_s, changed * (scene.start_s[picked] + _DECIDING_S))
        self._drag = np.where(changed, self._drags[self._node, self._goal], self._drag)

        due_s = scene.eta_s * (1 + _DRAG_SPM * self._speed_mps) + scene.start_s
        in_time = due_s[..., : scene.points] + _DECIDING_S <= scene.left_s
        self._spare[rows, :, slots] |= (~self._chasing[..., None] & in_time).swapaxes(1, 2)
        return changed.any(axis=1, keepdims=True)

    def _scene(self, slots: np.ndarray, choices: np.ndarray, nodes: np.ndarray, ways_m: np.ndarray) -> Scene:
        site, events, rows, plan = self._site, self._events, self._rows, self._site.scenario.plan
        live = self._active[rows, slots]
        able = self._able[rows, :, slots].swapaxes(1, 2) & live[:, None]
        points_m = ways_m[..., : slots.shape[1]]
        points_m[:] = np.where(able, np.maximum(points_m - self._radius_m, 0), np.inf)
        recent = (self._from_s <= self._now_s).sum(axis=1, keepdims=True) - 1 - np.arange(RECENT)
        known, recent = recent >= 0, np.maximum(recent, 0)
        ours = (self._able[rows, :, recent].swapaxes(1, 2) & known[:, None]).astype(_F)

        def usual(column: np.ndarray, otherwise: float) -> np.ndarray:
            total, count = (column[rows, recent] * known).sum(axis=1, keepdims=True), known.sum(axis=1, keepdims=True)
            return np.where(count, total / np.maximum(count, 1), otherwise).astype(_F)

        position, velocity = self._motion()
        chasing, drones = self._chasing, np.arange(site.drones)
        return Scene(
            places=site.nodes[nodes][:, None],
            travel_m=ways_m,
            value=(events.value[rows, slots] * live / usual(events.value, 1)).astype(_F)[:, None],
            left_s=((self._until_s[rows, slots] - self._now_s) * live).astype(_F)[:, None],
            recent=site.nodes[events.node[rows, recent]][:, None],
            recent_weight=ours,
            window_s=usual(events.window_s, DURATION_S)[:, None],
            position=position[..., None],
            velocity=velocity[..., None],
            current=choices[:, None] == self._choice[..., None],
            peers=position[:, None],
            peer_goals=np.where(self._choice < 0, position, site.nodes[self._goal])[:, None],
            busy=(chasing & self._active[rows, self._choice * chasing])[:, None],
            present=drones != drones[:, None],
            outranks=drones < drones[:, None],
            able=able[:, None],
            kin=(1 + ours @ ours.swapaxes(1, 2)) / (1 + ours.sum(axis=2, keepdims=True)),
            speed_mps=np.array([plan.flight.max_speed_mps], _F),
            radius_m=np.array([self._radius_m], _F),
            spacing_m=np.array([plan.flight.spacing_m], _F),
            side_m=np.array([site.side_m], _F),
        )

    @property
    def _active(self) -> np.ndarray:
        return (self._from_s <= self._now_s) & (self._now_s < self._until_s) & (self._observer < 0)

    @property
    def _chasing(self) -> np.ndarray:
        """Which drones are flying to a point."""
        return (self._choice >= 0) & (self._choice < self._observer.shape[1])

    def _motion(self) -> tuple[np.ndarray, np.ndarray]:
        here, leg = self._site.nodes[self._node], self._site.nodes[self._node] - self._site.nodes[self._last]
        moving = (self._choice >= 0) & (self._ahead_m > 0)
        position = here - leg * (self._ahead_m / np.maximum(self._leg_m, _F(1e-3)))
        return position, leg * (moving * _F(self._speed_mps) / np.maximum(np.abs(leg), _F(1e-3)))

    def _crowded(self) -> np.ndarray:
        position, velocity = self._motion()
        ahead = position + velocity * _CROWDED_S
        near = apart_m(ahead, position) < self._site.scenario.flight.spacing_m + _CROWDED_S * self._speed_mps
        return (near & ~np.eye(self._site.drones, dtype=bool)).any(axis=2)

    def _advance(self, changed: np.ndarray) -> None:
        """Jump to each mission's next arrival or new point, or to when a drone would think again anyway."""
        site, rows, now_s, chasing = self._site, self._rows, self._now_s, self._chasing
        way_m = np.maximum(self._ahead_m + site.ways_m[self._node, self._goal] - self._radius_m, 0)
        speed_mps = self._speed_mps / self._drag * np.where(self._crowded(), _CROWDED_PACE, 1)
        arrival_s = np.where(chasing, self._delay_s + way_m / speed_mps, np.inf)
        opening_s = np.where(self._from_s > now_s, self._from_s - now_s, np.inf)
        soonest_s = np.minimum(arrival_s.min(axis=1), opening_s.min(axis=1))[:, None] + 1e-4
        jump_s = np.where(changed, RECONSIDER_S, soonest_s.clip(RECONSIDER_S, _LONGEST_JUMP_S))

        point = self._choice * chasing
        missions, drones = np.nonzero((arrival_s <= jump_s) & (now_s + arrival_s <= self._until_s[rows, point]))
        self._observer[missions, point[missions, drones]] = drones
        self._ahead_m -= (speed_mps * np.maximum(jump_s - self._delay_s, 0) * (self._choice >= 0)).astype(_F)
        self._delay_s = np.maximum(self._delay_s - jump_s, 0)
        while (passed := (self._ahead_m <= 0) & (self._node != self._goal)).any():
            node, goal = self._node[passed], self._goal[passed]
            self._last[passed], self._node[passed] = node, (hop := site.hops[node, goal])
            self._leg_m[passed] = site.ways_m[node, goal] - site.ways_m[hop, goal]
            self._ahead_m[passed] += self._leg_m[passed]
        np.maximum(self._ahead_m, 0, out=self._ahead_m)

        self._now_s = now_s + jump_s
        near = np.abs(self._motion()[0][..., None] - site.nodes[self._events.node][:, None]) < self._radius_m
        near &= self._able & self._active[:, None]
        self._observer = np.where(near.any(axis=1), near.argmax(axis=1), self._observer)
