"""The physical truth of a run: every airframe, its scanner, the wind, and the pilots."""

import cmath
import math
from collections.abc import Mapping
from random import Random

import numpy as np

from covey_sitl.airframe import Airframe, Pose
from covey_sitl.disturbances import Wander, Wind
from covey_sitl.faults import Faults
from covey_sitl.scanner import Scanner
from covey_sitl.scenario import Scenario

_BODY_HALF_HEIGHT_M = 1.0  # a peer that is lower or higher than this is out of the scanner's plane


def stream(seed: int, *purpose: object) -> Random:
    """Each use of chance has its own stream, so that changing one thing in a run leaves the others as they were."""
    return Random(repr((seed, *purpose)))


def visible_peers(uav: int, poses: Mapping[int, Pose]) -> list[complex]:
    height_m = poses[uav].height_m
    return [p.position for n, p in poses.items() if n != uav and abs(p.height_m - height_m) < _BODY_HALF_HEIGHT_M]


class Sky:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        flight = scenario.flight
        self.wind = cmath.rect(scenario.wind_mps, stream(seed, "wind").uniform(0, math.tau))  # the way it blows
        self.faults = Faults(scenario)
        self.airframes = {
            uav: Airframe(
                member.pad,
                flight.height_m,
                Wander(flight.position_error_m, stream(seed, "wander", uav)),
                Wind(self.wind, stream(seed, "gusts", uav)),
                scenario.endurance_s,
            )
            for uav, member in scenario.roster.items()
        }
        self.scanners = {
            uav: Scanner(scenario.world, scenario.sensor, np.random.default_rng(stream(seed, uav).getrandbits(64)))
            for uav in scenario.roster
        }
        self.poses = {uav: airframe.pose for uav, airframe in self.airframes.items()}

    def advance(self, t_s: float, dt_s: float) -> None:
        """Move on from mission time `t_s`, which is negative before the start."""
        for uav, airframe in self.airframes.items():
            if self.faults.pilot_has(uav, t_s, self.poses):
                airframe.take_over()
            else:
                airframe.hand_back()
            airframe.wandering = t_s >= 0 and not self.faults.disabled(uav, t_s)
            airframe.advance(dt_s)
        self.poses = {uav: airframe.pose for uav, airframe in self.airframes.items()}
