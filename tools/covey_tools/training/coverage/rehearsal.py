"""A fleet flown from decision to decision, some twenty times cheaper than full ticks.

The planner is the one that flies. The rest is rough: one map for all, no position error, a drone that follows its
route at full speed, and a toll in time for turning and for meeting a peer.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from covey.core import route
from covey.core.coverage.rays import Rays
from covey.core.grid import Grid, room_m
from covey.core.plan import COMFORT_M
from covey.core.planners import CoveragePlanner, Knowledge, Situation, Teammate
from covey.core.vectors import dot, unit
from covey_sitl.scenario import Scenario

T = TypeVar("T")

DONE = 0.99
_TURN_S = 0.7  # lost to a right-angle turn, or to starting from rest
_MEETING_PACE = 0.5  # of full speed, with a peer just ahead
_PATIENCE = 3  # decisions at a goal without seeing anything, before the ground round it is given up


def finish(stages: Generator[None, None, T]) -> T:
    """Run a planner's stages without waiting between them."""
    try:
        while True:
            next(stages)
    except StopIteration as stop:
        return stop.value


class Site:
    """A scenario's truth, on cells a fifth of the narrowest passage wide."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, plan, truth = scenario, scenario.plan, scenario.floorplan
        flight, fine_m = plan.flight, truth.grid.cell_m
        pool = max(1, round(max(0.4 * (flight.clearance_m + COMFORT_M), 0.2, 0.8 * plan.coarse.cell_m) / fine_m))

        def pooled(fine: np.ndarray, rim: bool) -> np.ndarray:
            fine = np.pad(fine, [(pool, pool + -side % pool) for side in fine.shape], constant_values=rim)
            return fine.reshape(len(fine) // pool, pool, -1, pool).mean(axis=(1, 3))

        self.solid = pooled(truth.solid, True) > 0
        self.grid = Grid(truth.grid.corner - (1 + 1j) * pool * fine_m, pool * fine_m, *self.solid.shape)
        self.pads = [member.pad for member in plan.roster.values()]
        flyable = pooled(scenario.world.flyable(np.array(self.pads), flight.clearance_m)[1:-1, 1:-1], False) > 0.5
        reach = np.isfinite(route.travel_m(self.fits(self.solid), self.grid, self.pads))
        self.counted = flyable & ~self.solid & (room_m(reach, self.grid.cell_m) <= flight.clearance_m + COMFORT_M)
        self.rays = Rays(self.grid, plan.range_m, math.ceil(math.tau * plan.range_m / self.grid.cell_m * 1.2))
        self.step_s = max(1.0, 0.2 * min(plan.range_m, 40 * self.grid.cell_m) / flight.max_speed_mps)

    def fits(self, wall: np.ndarray) -> np.ndarray:
        return room_m(wall, self.grid.cell_m) >= self.scenario.flight.clearance_m + 0.2 * self.grid.cell_m


@dataclass
class _Drone:
    position: complex
    heard: Teammate  # as its peers last heard it
    velocity: complex = 0j
    goal: complex | None = None
    idle: int = 0


class Rehearsal:
    """One flight of a fleet, with a planner for each drone."""

    def __init__(self, site: Site, planners: list[CoveragePlanner], seed: int = 0) -> None:
        self.site, self.now_s = site, 0.0
        self.seen_s = np.full((len(planners), site.solid.size), np.inf, np.float32)  # when each drone saw each cell
        self._planners, self._rng = planners, np.random.default_rng(seed)
        self._drones = [_Drone(pad, Teammate(pad, None, False)) for pad in site.pads]
        self._wall = np.pad(np.zeros_like(site.solid[1:-1, 1:-1]), 1, constant_values=True)
        self._unseen = ~self._wall
        self._left = site.counted.copy()
        for index, drone in enumerate(self._drones):
            self._scan(index, drone.position, 0j, 0.0)

    def fly(self, until: float = DONE) -> "Rehearsal":
        """Until that share is covered, every drone is content, or time is up."""
        site, busy = self.site, True
        spare = (1 - until) * np.count_nonzero(site.counted)
        while busy and np.count_nonzero(self._left) > spare and self.now_s < site.scenario.duration_s:
            knowledge = Knowledge(site.grid, self._unseen.copy(), self._wall.copy(), site.fits(self._wall))
            moves = [self._move(index, knowledge) for index in range(len(self._drones))]
            busy = any(moves)
            self.now_s += site.step_s
        return self

    def times_s(self, shares: tuple[float, ...]) -> np.ndarray:
        """When each share was covered. One that never was counts as half as late again as the end."""
        first_s = np.sort(self.seen_s.min(axis=0)[self.site.counted.ravel()])
        return np.minimum(first_s[(np.array(shares) * (len(first_s) - 1)).astype(int)], 1.5 * self.now_s)

    def _move(self, index: int, knowledge: Knowledge) -> bool:
        site, drone = self.site, self._drones[index]
        grid, flight = site.grid, site.scenario.flight
        others = [(other, n < index) for n, other in enumerate(self._drones) if n != index and other.idle >= 0]
        teammates = tuple(Teammate(other.heard.position, other.heard.goal, first) for other, first in others)
        travel_m = route.travel_m(knowledge.passable, grid, [drone.position])
        situation = Situation(knowledge, travel_m, drone.position, drone.velocity, drone.goal, teammates)
        drone.goal = finish(self._planners[index].choose(situation))
        if drone.goal is None:
            drone.velocity, drone.idle = 0j, -1
            return False
        if self._rng.random() >= site.scenario.radio.loss**2:  # a step holds several beacons
            drone.heard = Teammate(drone.position, drone.goal, False)

        trail = route.descend(travel_m, grid, grid.cell(drone.goal))[::-1]
        left_s, fresh = site.step_s, 0
        while left_s > 0.05 and len(trail):
            ahead = route.farthest_in_sight(knowledge.passable, grid, drone.position, trail[:40])
            leg, trail = complex(trail[ahead]) - drone.position, trail[ahead + 1 :]
            way, speed_mps = unit(leg), flight.max_speed_mps
            left_s -= min(_TURN_S * (1 - dot(way, unit(drone.velocity))), 0.8 * left_s)
            offsets = [other.position - drone.position for other, _ in others]
            if any(abs(off) < flight.spacing_m + 1.5 * speed_mps and dot(unit(off), way) > 0.6 for off in offsets):
                speed_mps *= _MEETING_PACE
            length_m = min(abs(leg), left_s * speed_mps)
            drone.velocity = way * speed_mps
            looks = math.ceil(length_m / (0.16 * site.scenario.plan.range_m))
            for _ in range(looks):
                left_s -= length_m / looks / speed_mps
                if not site.solid[grid.cell(there := drone.position + way * length_m / looks)]:
                    drone.position = there
                fresh += self._scan(index, drone.position, way, self.now_s + site.step_s - left_s)
        drone.idle = 0 if fresh or abs(drone.goal - drone.position) > 2 * grid.cell_m else max(drone.idle, 0) + 1
        if drone.idle:
            self._scan(index, drone.position, 0j, self.now_s + site.step_s)
        if drone.idle >= _PATIENCE:
            radius = math.ceil(flight.clearance_m / grid.cell_m) + 4
            cv2.circle(self._unseen.view(np.uint8), grid.cell(drone.goal)[::-1], radius, (0,), cv2.FILLED)
        return True

    def _scan(self, index: int, position: complex, heading: complex, at_s: float) -> int:
        """Look all round, or through the scanner's view if there is a heading. Returns how many cells were new."""
        site, rays = self.site, self.site.rays
        row, col = site.grid.cell(position)
        (cells,), (clear,) = rays.cast(site.solid, np.array([row * site.grid.cols + col]))
        if heading and (fov_rad := site.scenario.plan.fov_rad) < math.tau:
            facing = np.abs(np.angle(rays.ways / heading)) <= fov_rad / 2
            cells, clear = cells[facing], clear[facing]
        free, hits = cells[rays.steps < clear[:, None]], cells[rays.steps == clear[:, None]]
        fresh = np.count_nonzero(self._unseen.take(free))
        self._wall.put(hits, True)
        self._unseen.put(hits, False)
        self._unseen.put(free, False)
        self._left.put(free, False)
        self.seen_s[index, free] = np.minimum(self.seen_s[index].take(free), at_s)
        return fresh
