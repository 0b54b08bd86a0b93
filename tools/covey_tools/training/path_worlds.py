"""Worlds for the path actor, as a drone would have mapped them, with routes across them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from covey.core.field import Field, build_field
from covey.core.grid import Floorplan, Grid, room_m
from covey.core.plan import COMFORT_M, MARGIN_M, WINDOW_CELLS, Flight, Member, Mission, Plan
from covey.core.route import descend, nearest_cell, pull_taut, travel_m
from covey.errors import InputError
from covey_sitl import generate
from covey_sitl.scenario import FRAME

_SIDE_CELLS = 200  # a larger map is flown a piece at a time
_GOALS = 4
_DRAWS = 200
_HALF = WINDOW_CELLS // 2


class _NoRoomError(Exception):
    """A piece of a map is too tight to fly in at the limits drawn."""


class Course:
    """One world at one set of limits, with a few goals that can all be reached from one another."""

    def __init__(self, floorplan: Floorplan, flight: Flight, rng: np.random.Generator) -> None:
        self.flight = flight
        cell_m = _fine_cell_m(flight)
        solid = _as_mapped(floorplan, cell_m, rng)
        self.grid = Grid(0j, cell_m, *solid.shape)
        self._room_m = room_m(solid, cell_m)
        self._passable = self._room_m >= flight.clearance_m + MARGIN_M
        regions = cv2.connectedComponents(self._passable.view(np.uint8), connectivity=8)[1]
        flyable = regions == 1 + np.bincount(regions.ravel(), minlength=2)[1:].argmax()
        self.places = self.grid.centres(*np.nonzero(flyable))
        roomy = self.places[self._room_m[flyable] >= flight.clearance_m + COMFORT_M]
        if len(roomy) < WINDOW_CELLS * 4:
            raise _NoRoomError
        self.goals: list[complex] = rng.choice(roomy, _GOALS).tolist()
        self._travel_m = {goal: travel_m(self._passable, self.grid, [goal]) for goal in self.goals}

    def route(self, position: complex, goal: complex, taut_m: float) -> np.ndarray:
        travel = self._travel_m[goal]
        cell = nearest_cell(travel < np.inf, self.grid, position) or self.grid.cell(goal)
        return pull_taut(self._passable, self.grid, descend(travel, self.grid, cell), taut_m)

    def field(self, position: complex, goal: complex) -> Field:
        middle = np.clip(self.grid.cell(position), _HALF, np.array(self.grid.shape) - _HALF - 1).tolist()
        rows, cols = (slice(at - _HALF, at + _HALF + 1) for at in middle)
        route = self.route(position, goal, _HALF * self.grid.cell_m)
        return build_field(self.grid.part(rows, cols), self._room_m[rows, cols], position, route, (), self.flight)


def draw_course(rng: np.random.Generator, split: generate.Split, maps: Sequence[Floorplan]) -> Course:
    """From the user's maps, or generated if there are none. Most are flown at indoor limits, some at a field's."""
    for _ in range(_DRAWS):
        (slowest, fastest), widest_m = ((0.2, 5.0), 2.0) if rng.random() < 0.25 else ((0.5, 2.0), 0.8)
        speed_mps, clearance_m = _log_uniform(rng, slowest, fastest), _log_uniform(rng, 0.2, widest_m)
        flight = Flight(max_speed_mps=speed_mps, clearance_m=clearance_m)
        if maps:
            floorplan = maps[rng.integers(len(maps))]
        else:
            kind, seed = str(rng.choice(generate.KINDS)), int(rng.integers(1 << 31))
            # Most of a generated world's passages are well over its least gap, and the tight ones teach most.
            gap_m = 2 * (clearance_m + COMFORT_M) * _log_uniform(rng, 0.6, 1.4)
            floorplan = generate.floorplan(kind, seed, split, side_m=22 * gap_m, gap_m=gap_m)
        try:
            return Course(floorplan, flight, rng)
        except _NoRoomError:
            continue
    raise InputError(f"--maps: none of {_DRAWS} pieces of these maps has room for a drone to fly a few metres")


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _fine_cell_m(flight: Flight) -> float:
    area, roster = shapely.box(-50, -50, 50, 50), {1: Member(0j)}
    return Plan(Mission(kind="explore"), flight, FRAME, area, roster, range_m=math.inf).fine_cell_m


def _as_mapped(floorplan: Floorplan, cell_m: float, rng: np.random.Generator) -> np.ndarray:
    """A piece of the map in the drone's cells, ragged as from range noise, in a solid border half a window wide."""
    scale = floorplan.grid.cell_m / cell_m
    side = math.ceil(_SIDE_CELLS / scale)
    top, left = (rng.integers(max(size - side, 0) + 1) for size in floorplan.grid.shape)
    piece = floorplan.solid[top : top + side, left : left + side].astype(np.float32)
    size = [max(round(cells * scale), 1) for cells in piece.shape[::-1]]
    solid = cv2.resize(piece, size, interpolation=cv2.INTER_AREA) > 0.2
    fringe = (room_m(solid, 1.0) <= 1) & (rng.random(solid.shape) < rng.uniform(-0.2, 0.3))
    return np.pad(solid | fringe, _HALF + 1, constant_values=True)
