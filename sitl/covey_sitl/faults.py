"""When each fault is in force, and the proof that it bit."""

import cmath
import math
from collections.abc import Mapping

import numpy as np

from covey.core.vectors import unit
from covey_sitl.airframe import Pose
from covey_sitl.scenario import Fault, FaultKind, Scenario

ONBOARD: tuple[FaultKind, ...] = ("sensor_stall", "freeze", "restart", "takeover")
CLEAR_AHEAD_M = 2.5
_AT_REST_MPS = 0.05


class Faults:
    """Times are mission times, so nothing is in force before 0."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self.fired: dict[tuple[int, int], float] = {}  # (index in the scenario, uav): when it first bit
        self._by_uav = {
            uav: [(index, fault) for index, fault in enumerate(scenario.faults) if fault.uav in (None, uav)]
            for uav in scenario.roster
        }

    def bites(self, uav: int, t_s: float, *kinds: FaultKind) -> bool:
        """Whether a fault of these kinds is in force. Ask only where it then takes effect: a yes is its proof."""
        due = self._due(uav, t_s, kinds)
        for index, _ in due:
            self.fired.setdefault((index, uav), t_s)
        return bool(due)

    def pilot_has(self, uav: int, t_s: float, poses: Mapping[int, Pose]) -> bool:
        """Whether the pilot has this drone. A takeover begins at the first moment with a clear way to brake in."""
        due = self._due(uav, t_s, ("takeover",))
        if due and (any((index, uav) in self.fired for index, _ in due) or self._clear_ahead(uav, poses)):
            return self.bites(uav, t_s, "takeover")
        return False

    def disabled(self, uav: int, t_s: float) -> bool:
        """Stalled, frozen, restarting or taken over: its position error stays put, and no operator engages it."""
        return any((index, uav) in self.fired for index, _ in self._due(uav, t_s, ONBOARD))

    def disabled_for_good(self, uav: int, t_s: float) -> bool:
        return any(f.until_s is None and (index, uav) in self.fired for index, f in self._due(uav, t_s, ONBOARD))

    def _due(self, uav: int, t_s: float, kinds: tuple[FaultKind, ...]) -> list[tuple[int, Fault]]:
        return [
            (index, fault)
            for index, fault in self._by_uav.get(uav, ())
            if fault.kind in kinds and fault.from_s <= t_s < (fault.until_s or math.inf)
        ]

    def _clear_ahead(self, uav: int, poses: Mapping[int, Pose]) -> bool:
        pose, flight = poses[uav], self._scenario.flight
        ahead = unit(pose.velocity) if abs(pose.velocity) > _AT_REST_MPS else cmath.rect(1, pose.yaw_rad)
        way = pose.position + ahead * np.linspace(0, CLEAR_AHEAD_M, 26)
        return self._scenario.world.clearances_m(way).min() >= flight.clearance_m and all(
            np.abs(way - other.position).min() >= flight.separation_m for n, other in poses.items() if n != uav
        )
