"""What steers in an encounter, in place of Covey's own navigation or actors."""

import cmath
import math
import random
from typing import Literal

import numpy as np

from covey.core.fence import Fence
from covey.core.field import Field
from covey.core.fleet import Fleet
from covey.core.intent import WISH_S, Intent
from covey.core.plan import COMFORT_M
from covey.core.route import ahead_of, along, descend, nearest_cell, pull_taut, travel_m
from covey.core.shared_map import SharedMap
from covey.core.sight import Sight
from covey.core.track import Track
from covey.core.vectors import unit
from covey_sitl.scenario import Scenario

Vice = Literal["random", "hostile", "nan"]
_NONSENSE = (complex(math.nan, 0), complex(math.inf, -math.inf), 1e30 + 0j, complex(math.nan, math.nan))
_ARRIVED_M = 0.15
_REPLAN_TICKS = 5
_PURSUIT_S = 0.8


class Route:
    """The shortest way to the goal on the true map, with room to spare, from wherever the drone has been pushed."""

    def __init__(self, scenario: Scenario, uav: int) -> None:
        world, member, flight = scenario.world, scenario.roster[uav], scenario.flight
        assert member.goal is not None
        self.goal, self._speed_mps, self._grid = member.goal, flight.max_speed_mps, world.grid
        flyable = Fence(scenario.plan).flyable(world.grid)
        for spare_m in (2 * COMFORT_M, COMFORT_M, COMFORT_M / 2):
            self._travel = travel_m(flyable & (world.room_m >= flight.clearance_m + spare_m), world.grid, [self.goal])
            self._reached = self._travel < np.inf
            cell = nearest_cell(self._reached, world.grid, member.pad)
            if cell and abs(world.grid.centre(*cell) - member.pad) < 2 * COMFORT_M:
                break
        self._route, self._ticks = np.array([self.goal]), 0

    def intent(self, position: complex) -> Intent:
        away_m, speed_mps = abs(self.goal - position), self._speed_mps
        if self._ticks % _REPLAN_TICKS == 0 and (cell := nearest_cell(self._reached, self._grid, position)):
            trail = descend(self._travel, self._grid, cell)
            self._route = np.append(pull_taut(self._reached, self._grid, trail, WISH_S * speed_mps)[:-1], self.goal)
        self._ticks += 1
        route = ahead_of(self._route, position)
        if away_m < speed_mps and np.abs(np.diff(route)).sum() < away_m + COMFORT_M:
            return Intent(spot=self.goal, goal=self.goal, done=away_m < _ARRIVED_M, rank=8)
        velocity = unit(along(route, _PURSUIT_S * speed_mps) - position) * speed_mps
        return Intent(velocity=velocity, wish=along(route, WISH_S * speed_mps), goal=self.goal, rank=8)


class Vandal:
    """A path actor that wanders at random, rams whatever is nearest, or answers with nonsense."""

    def __init__(self, vice: Vice, rng: random.Random, speed_mps: float) -> None:
        self._vice, self._rng, self._speed_mps = vice, rng, speed_mps
        self._whim = 0j

    def wanted(self, victim: complex) -> complex:
        """`victim` points at what a hostile actor would hit."""
        rng = self._rng
        if not self._whim or rng.random() < 0.07:
            self._whim = cmath.rect(rng.uniform(0.5, 3) * self._speed_mps, rng.uniform(0, math.tau))
        if self._vice == "nan" and rng.random() < 0.3:
            return rng.choice(_NONSENSE)
        return self._whim if self._vice == "random" else 10 * self._speed_mps * unit(victim)

    def steer(self, field: Field, position: complex, velocity: complex) -> complex:
        return self.wanted(-field.slopes(position)[1] or self._whim)


class Bare:
    """Navigation with no map, so that a core runs its guard and lines alone."""

    shared: SharedMap | None = None
    home_m = 0.0

    def __init__(self, track: Track, pilot: Route | Vandal, at_walls: bool) -> None:
        self._track, self._pilot, self._at_walls = track, pilot, at_walls
        self._hits = np.empty(0, complex)

    def observe(self, sight: Sight, fleet: Fleet, now_s: float) -> None:
        self._hits = sight.hits

    def advise(self, place: complex | None, fleet: Fleet, blame: int | None, turning: bool, now_s: float) -> Intent:
        position = self._track.vehicle.position
        if isinstance(self._pilot, Route):
            return self._pilot.intent(position)
        peers = np.array([peer.position(now_s) for peer in fleet.peers.values()])
        offsets = (self._hits if self._at_walls else peers) - position
        return Intent(velocity=self._pilot.wanted(offsets[np.abs(offsets).argmin()] if len(offsets) else 1), rank=8)

    def forget(self) -> None:
        pass
