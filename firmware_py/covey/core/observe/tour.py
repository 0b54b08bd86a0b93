"""Far planning for an observe mission: lay out the scene, ask the planner, and find the way to its choice."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from covey.core.atlas import without
from covey.core.observe.patience import Patience
from covey.core.observe.points import Standing
from covey.core.observe.posts import spread_posts, stands
from covey.core.observe.scene import GOAL_ERROR_M, LONG_S, POINTS, POSTS, ObservePlanner, Scene, apart_m
from covey.core.observe.watch import Watch
from covey.core.plan import Plan
from covey.core.planners import Knowledge, Teammate
from covey.core.reasons import Reason
from covey.core.route import travel_m
from covey.core.router import Course, Router
from covey.core.track import Track
from covey.core.traffic import Traffic

RECONSIDER_S = 0.6  # after a new choice, by when a peer that made the same one has said so
_NAMED = 5


class Tour:
    def __init__(self, plan: Plan, me: int, watch: Watch, planner: ObservePlanner, track: Track) -> None:
        self._plan, self._me, self._watch, self._planner, self._track = plan, me, watch, planner, track
        self._posts, self._side_m = spread_posts(plan), math.sqrt(plan.area.area)
        self._patience = Patience()
        self._choice: int | None = None  # a point's number, or a post's index less POSTS
        self._revision, self._reconsider_s = -1, math.inf

    def stirred(self, now_s: float) -> bool:
        """Whether the next round should begin at once."""
        return self._revision != self._watch.revision or now_s >= self._reconsider_s

    def course(
        self, router: Router, knowledge: Knowledge, traffic: Traffic, cells_seen: int, now_s: float
    ) -> Generator[None, None, Course]:
        watch, grid = self._watch, knowledge.grid
        self._revision, self._reconsider_s = watch.revision, math.inf
        if watch.mission_s is None:
            return Course(reason=Reason.NO_CLOCK)
        # Peers at rest are left out, since they step aside if asked.
        travel = router.travel(without(knowledge.passable, grid, traffic.lost + traffic.parked, traffic.sides))
        yield
        self._patience.begin(now_s, cells_seen)
        active, expecting = watch.active, watch.expecting  # together, since a point may open during the round
        spots, ways_m = self._stands(travel, watch.places)
        wanted = yield from self._sift(active, watch.places, ways_m < np.inf, knowledge, traffic)
        endless_s = max(LONG_S, 2 * ways_m.max(initial=0, where=ways_m < np.inf) / self._plan.flight.max_speed_mps)
        left_s = np.array([min(one.point.closes_s - (watch.mission_s or 0), endless_s) for one in active])
        retrying = any(map(self._patience.will_retry, (one.number for one in active), left_s))
        if not (wanted.any() or expecting or retrying):
            self._choice = None
            return Course(reason=Reason.OBSERVED, note=_no_way_to(active))

        hopeful = np.flatnonzero(wanted & (ways_m <= left_s * self._plan.flight.max_speed_mps))
        values = np.array([active[index].point.value for index in hopeful])
        rows = hopeful[np.argsort((ways_m[hopeful] + self._side_m / 10) / values, kind="stable")[:POINTS]]
        posts, post_ways_m = stands(travel, grid, self._posts, self._side_m / math.sqrt(POSTS) / 2)
        choices = [*(active[row].number for row in rows), *[0] * (POINTS - len(rows)), *range(-POSTS, 0)]
        scene = self._scene(
            [active[row] for row in rows],
            np.append(_padded(spots[rows], 0), posts),
            np.append(_padded(ways_m[rows], np.inf), post_ways_m),
            _padded(left_s[rows], 0),
            np.array(choices) == self._choice,
            traffic.teammates,
        )
        unclaimed = bool((scene.open & (scene.lead_s == np.inf))[:POINTS].any())
        if self._patience.has_dawdled(unclaimed, waiting=self._choice is None or self._choice < 0):
            scene = replace(scene, travel_m=np.append(scene.travel_m[:POINTS], np.full(POSTS, np.inf)))
        index = int(self._planner.pick(scene))
        choice = choices[index] if index >= 0 else None
        if choice != self._choice:
            self._choice, self._reconsider_s = choice, now_s + RECONSIDER_S
        note = _no_way_to([active[row] for row in np.flatnonzero(~wanted | (ways_m == np.inf))])
        if choice is None:
            return Course(reason=Reason.WAITING, note=note)
        course = yield from router.to_place(complex(scene.places[index]), knowledge, traffic)
        if choice < 0:
            return replace(course, reason=Reason.WAITING, about=0, note=note)
        self._patience.chase(choice, float(scene.travel_m[index]))
        return course

    def _stands(self, travel: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where to fly for each point, and how far it is until the point is observed."""
        radius_m = self._plan.sure_radius_m
        spots, ways_m = stands(travel, self._plan.coarse, places, radius_m)
        return spots, np.maximum(ways_m - (radius_m - np.abs(spots - places)), 0)

    def _sift(
        self, active: list[Standing], places: np.ndarray, reachable: np.ndarray, knowledge: Knowledge, traffic: Traffic
    ) -> Generator[None, None, np.ndarray]:
        """Which points are still wanted. The rest are reported."""
        walled = ~reachable
        if walled.any() and (traffic.sides or traffic.lost or traffic.parked) and self._plan.radio_bytes_per_s:
            travel = travel_m(knowledge.passable, knowledge.grid, [self._track.vehicle.position])
            walled = self._stands(travel, places)[1] == np.inf
            yield
        numbers = [one.number for one in active]
        wanted = np.array(list(map(self._patience.wants, numbers, reachable.tolist(), walled.tolist())), bool)
        for index in np.flatnonzero(~wanted):
            self._watch.give_up(active[index])
        return wanted

    def _scene(
        self,
        points: list[Standing],
        places: np.ndarray,
        ways_m: np.ndarray,
        left_s: np.ndarray,
        current: np.ndarray,
        teammates: tuple[Teammate, ...],
    ) -> Scene:
        plan, vehicle = self._plan, self._track.vehicle
        recent = [one.point for one in self._watch.recent]
        ours = [point for point in recent if plan.roster[self._me].serves(point)]
        members = [plan.roster[mate.number] for mate in teammates]
        able = np.zeros((len(members), POINTS), bool)
        for row, member in zip(able, members, strict=True):
            row[: len(points)] = [member.serves(one.point) for one in points]
        goals = np.array([mate.position if mate.goal is None else mate.goal for mate in teammates], complex)
        usual_value = np.mean([point.value for point in recent] or 1)
        return Scene(
            places=places,
            travel_m=ways_m,
            value=_padded(np.array([one.point.value for one in points]) / usual_value, 0),
            left_s=left_s,
            recent=np.array([point.at for point in ours], complex),
            recent_weight=np.ones(len(ours)),
            window_s=np.array([np.mean([min(point.closes_s - point.from_s, LONG_S) for point in recent] or LONG_S)]),
            position=np.array([vehicle.position]),
            velocity=np.array([vehicle.velocity]),
            current=current,
            peers=np.array([mate.position for mate in teammates], complex),
            peer_goals=goals,
            busy=(apart_m(goals, self._watch.all_places) < plan.sure_radius_m + GOAL_ERROR_M).any(axis=1),
            present=np.ones(len(members), bool),
            outranks=np.array([mate.outranks for mate in teammates], bool),
            able=able,
            kin=np.array([(1 + sum(map(member.serves, ours))) / (1 + len(ours)) for member in members]),
            speed_mps=np.array([plan.flight.max_speed_mps]),
            radius_m=np.array([plan.sure_radius_m]),
            spacing_m=np.array([plan.flight.spacing_m]),
            side_m=np.array([self._side_m]),
        )


def _padded(column: np.ndarray, filler: float) -> np.ndarray:
    return np.append(column, np.full(POINTS - len(column), filler))


def _no_way_to(points: list[Standing]) -> str:
    named = ", ".join(str(one.number) for one in points[:_NAMED])
    more = f" and {len(points) - _NAMED} more" if len(points) > _NAMED else ""
    return f"; no way to point {named}{more}" if points else ""
