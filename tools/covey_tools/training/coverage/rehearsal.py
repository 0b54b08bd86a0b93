"""A fleet flown from decision to decision, about ten times cheaper than full ticks.

The planner is the one that flies. The rest is rough: one map for all, no position error, a drone that follows its
route exactly, and a toll in time for turning and for meeting a peer.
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
_DELAY_S = 0.5  # from the map that a decision is made on, to the drone's answering it
_MEETING_PACE = 0.4  # of full speed, with a peer just ahead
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
        # Rough fits to full runs: the guard allows only a speed from which the drone can stop in sight and in room.
        top_mps = min(flight.max_speed_mps, max((plan.range_m - flight.clearance_m) / 1.5, 0.3))
        spare_m = np.maximum(room_m(self.solid, self.grid.cell_m) - flight.clearance_m, 0)
        self.speed_mps = np.minimum(0.45 + 1.2 * spare_m.astype(float), top_mps)
        self.turn_s = 0.2 + 0.2 * top_mps + 1.2 * (plan.fov_rad < math.pi)  # lost to a right-angle turn
        self.step_s = max(1.0, 0.28 * min(plan.range_m, 40 * self.grid.cell_m) / top_mps)

    def fits(self, wall: np.ndarray) -> np.ndarray:
        return room_m(wall, self.grid.cell_m) >= self.scenario.flight.clearance_m + 0.2 * self.grid.cell_m


@dataclass
class _Drone:
    position: complex
    heard: Teammate  # as its peers last heard it
    velocity: complex = 0j
    goal: complex | None = None
    idle: int = 0  # decisions in vain at its goal; -1 while it has nothing to do
    owed_s: float = 0.0  # for its last turn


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
        while busy and np.count_nonzero(self._left) > spare and self.now_s < 2 * site.scenario.duration_s:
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

        unseen = np.count_nonzero(self._unseen)
        self._follow(index, route.descend(travel_m, grid, grid.cell(drone.goal))[::-1], knowledge.passable)
        fresh = unseen - np.count_nonzero(self._unseen)
        drone.idle = 0 if fresh or abs(drone.goal - drone.position) > 2 * grid.cell_m else max(drone.idle, 0) + 1
        if drone.idle:
            self._scan(index, drone.position, 0j, self.now_s + site.step_s)
        if drone.idle >= _PATIENCE:
            radius = math.ceil(flight.clearance_m / grid.cell_m) + 4
            cv2.circle(self._unseen.view(np.uint8), grid.cell(drone.goal)[::-1], radius, (0,), cv2.FILLED)
        return True

    def _follow(self, index: int, trail: np.ndarray, passable: np.ndarray) -> None:
        """One step's flight: on along the old heading until the decision takes hold, then along the trail."""
        site, drone = self.site, self._drones[index]
        start, spent_s = drone.position, _DELAY_S
        if drone.velocity and passable[site.grid.cell(start + drone.velocity * _DELAY_S)]:
            self._leg(index, drone.velocity * _DELAY_S, 0, _DELAY_S)
            trail = trail[min(int(abs(drone.position - start) / site.grid.cell_m), len(trail) - 1) :]
        while spent_s < site.step_s - 0.05 and len(trail):
            ahead = route.farthest_in_sight(passable, site.grid, drone.position, trail[:40])
            leg, trail = complex(trail[ahead]) - drone.position, trail[ahead + 1 :]
            drone.owed_s += site.turn_s * (1 - dot(unit(leg), unit(drone.velocity)))
            paid_s = min(drone.owed_s, site.step_s - spent_s - 0.01)
            drone.owed_s -= paid_s
            spent_s = self._leg(index, leg, spent_s + paid_s, site.step_s)

    def _leg(self, index: int, leg: complex, from_s: float, until_s: float) -> float:
        """Fly straight, scanning, to the leg's end or until that time in the step. Returns the time reached."""
        site, drone, way = self.site, self._drones[index], unit(leg)
        speed_mps = site.speed_mps[site.grid.cell(drone.position + way * site.grid.cell_m)]
        reach_m = site.scenario.flight.spacing_m + 1.5 * speed_mps
        offsets = (other.position - drone.position for other in self._drones)
        if any(abs(offset) < reach_m and dot(unit(offset), way) > 0.6 for offset in offsets):
            speed_mps *= _MEETING_PACE
        length_m = min(abs(leg), (until_s - from_s) * speed_mps)
        drone.velocity = way * speed_mps
        for _ in range(looks := math.ceil(length_m / (0.2 * site.scenario.plan.range_m))):
            from_s += length_m / looks / speed_mps
            if not site.solid[site.grid.cell(there := drone.position + way * length_m / looks)]:
                drone.position = there
            self._scan(index, drone.position, way, self.now_s + from_s)
        return from_s

    def _scan(self, index: int, position: complex, heading: complex, at_s: float) -> None:
        """Look all round, or through the scanner's view if there is a heading."""
        site, rays = self.site, self.site.rays
        row, col = site.grid.cell(position)
        (cells,), (clear,) = rays.cast(site.solid, np.array([row * site.grid.cols + col]))
        if heading and (fov_rad := site.scenario.plan.fov_rad) < math.tau:
            facing = np.abs(np.angle(rays.ways / heading)) <= fov_rad / 2
            cells, clear = cells[facing], clear[facing]
        free, hits = cells[rays.steps < clear[:, None]], cells[rays.steps == clear[:, None]]
        self._wall.put(hits, True)
        self._unseen.put(hits, False)
        self._unseen.put(free, False)
        self._left.put(free, False)
        self.seen_s[index, free] = np.minimum(self.seen_s[index].take(free), at_s)
