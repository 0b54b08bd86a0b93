"""Far planning: where to go next, and by which way. A round is spread over ticks, one costly stage in each."""

import cmath
import math
from collections.abc import Generator
from dataclasses import dataclass, field

import numpy as np

from covey.core.atlas import Atlas, without
from covey.core.limits import Limits
from covey.core.plan import WINDOW_CELLS, Plan
from covey.core.planners import CoveragePlanner, Knowledge, Situation
from covey.core.reasons import Reason
from covey.core.route import descend, nearest_cell, pull_taut, travel_m
from covey.core.track import Track
from covey.core.traffic import Traffic

_GOAL_CELLS = 3.0  # a place this near to passable ground can be reached from there
_DETOUR = 0.2
_PATIENCE_S = 20.0  # before work that lies beyond a parked drone counts as out of reach


@dataclass(frozen=True)
class Course:
    route: np.ndarray = field(default_factory=lambda: np.empty(0, complex))  # empty: stay here
    final: bool = False  # stop at the route's end
    reason: Reason = Reason.NONE  # what to say at the end
    about: int = 0
    note: str = ""

    @property
    def goal(self) -> complex | None:
        return complex(self.route[-1]) if len(self.route) else None


class Router:
    def __init__(self, plan: Plan, me: int, atlas: Atlas, coverage: CoveragePlanner, track: Track) -> None:
        self._plan, self._atlas, self._coverage, self._track = plan, atlas, coverage, track
        self._grid, self._pad = atlas.grid, plan.roster[me].pad
        self.home_m = 0.0
        self._shut_in_s = math.inf  # since when peers have stood between us and all the work

    def to_place(self, place: complex, knowledge: Knowledge, traffic: Traffic) -> Generator[None, None, Course]:
        """The way to a fixed place; or, if there is none, to the nearest that can be reached, with the cause."""
        grid, fallback = self._grid, None
        for passable, cause in self._layers(knowledge, traffic):
            travel = self.travel(passable)
            yield
            cell = nearest_cell(travel < np.inf, grid, place)
            if cell is None:
                continue
            if abs(grid.centre(*cell) - place) <= _GOAL_CELLS * self._plan.fine_cell_m + grid.cell_m / 2:
                route = self._route(passable, travel, cell)
                if cause is Reason.NONE or fallback is None:
                    return Course(np.append(route[:-1], place), final=True, reason=Reason.ARRIVED)
                return Course(fallback, True, cause, self._culprit(route, traffic, cause))
            if cause is Reason.NONE:
                # Counting the flight too keeps it from going to and fro between two places that are as near.
                cost_m = np.abs(grid.centres(*np.ogrid[: grid.rows, : grid.cols]) - place) + _DETOUR * travel
                fallback = self._route(passable, travel, divmod(int(cost_m.argmin()), grid.cols))
        return Course(reason=Reason.NO_ROUTE) if fallback is None else Course(fallback, True, Reason.NO_ROUTE)

    def to_unseen(
        self, goal: complex | None, knowledge: Knowledge, traffic: Traffic, now_s: float
    ) -> Generator[None, None, Course]:
        """The way to the coverage planner's choice; or no way, with the cause."""
        for passable, cause in self._layers(knowledge, traffic):
            waited = cause is Reason.PEER_IN_WAY and now_s - self._shut_in_s > _PATIENCE_S
            if waited or (cause and self._plan.radio_bytes_per_s is None):
                continue  # a parked drone, or a line between pads, may never move
            travel = self.travel(passable)
            yield
            vehicle, known = self._track.vehicle, Knowledge(self._grid, knowledge.unseen, knowledge.wall, passable)
            situation = Situation(known, travel, vehicle.position, vehicle.velocity, goal, traffic.teammates)
            choice = yield from self._coverage.choose(situation)
            if (
                choice is not None
                and cmath.isfinite(choice)
                and (cell := nearest_cell(travel < np.inf, self._grid, choice))
            ):
                route = self._route(passable, travel, cell)
                self._shut_in_s = min(self._shut_in_s, now_s) if cause else math.inf
                return Course(reason=cause, about=self._culprit(route, traffic, cause)) if cause else Course(route)
        if goal is not None:
            self._atlas.miss(knowledge)
        return Course(reason=Reason.EXPLORED, note=self._describe(self._atlas.unreached(knowledge)))

    def _layers(self, knowledge: Knowledge, traffic: Traffic) -> Generator[tuple[np.ndarray, Reason], None, None]:
        """The passable ground, with fewer and fewer peers in the way, and what keeps us from using it."""
        own_side = without(knowledge.passable, self._grid, traffic.lost, traffic.sides)
        clear = without(own_side, self._grid, traffic.parked)
        if traffic.resting:
            yield without(clear, self._grid, traffic.resting), Reason.NONE
        yield clear, Reason.NONE
        if traffic.parked:
            yield own_side, Reason.PEER_IN_WAY
        if traffic.sides or traffic.lost:
            yield without(knowledge.passable, self._grid, traffic.parked), Reason.PEER_SILENT

    def travel(self, passable: np.ndarray) -> np.ndarray:
        position = self._track.vehicle.position
        travel = travel_m(passable, self._grid, [position])
        home_m = float(travel[self._grid.cell(self._pad)])
        self.home_m = home_m if home_m < np.inf else max(self.home_m, abs(self._pad - position))
        return travel

    def _route(self, passable: np.ndarray, travel: np.ndarray, cell: tuple[int, int]) -> np.ndarray:
        trail = descend(travel, self._grid, cell)[::-1]
        return pull_taut(passable, self._grid, trail, WINDOW_CELLS * self._plan.fine_cell_m)

    @staticmethod
    def _culprit(route: np.ndarray, traffic: Traffic, cause: Reason) -> int:
        """The peer whose limit this route breaks most."""
        sides, discs = (traffic.sides, traffic.lost) if cause is Reason.PEER_SILENT else ([], traffic.parked)
        limits = Limits.join(Limits.of(discs), Limits.beyond(sides))
        return int(limits.owner[(np.abs(limits.away(route[:, None])).min(axis=0) - limits.radius_m).argmin()])

    def _describe(self, places: list[tuple[float, complex]]) -> str:
        if not places:
            return ""
        named = (
            "{:.0f} m² behind {:.6f}, {:.6f}".format(area_m2, *self._plan.frame.to_degrees(door))
            for area_m2, door in places[:3]
        )
        return "; not reached: " + "; ".join(named) + (f"; and {len(places) - 3} smaller" if len(places) > 3 else "")
