"""A scenario's truth, made coarse enough to rehearse on."""

import math

import cv2
import numpy as np

from covey.core.coverage.frontier import SQUARE
from covey.core.coverage.rays import Rays
from covey.core.field import within_sight
from covey.core.grid import Grid, room_m
from covey.core.plan import COMFORT_M, MARGIN_M
from covey_sitl.scenario import Scenario

TICKS_A_ROUND = 4
_WITHIN = (1, 3)  # the axes that run inside one block
_CELLS_A_GAP = 3.3  # across the narrowest passage that is flown
# Fitted to full runs: the speed that the guard allows beside a wall, and how long a peer takes to learn of new ground.
_WALL_MPS, _WALL_MPS_PER_M = 0.75, 1.4
_HEARSAY_S, _HEARSAY_S_A_DRONE = 0.15, 0.13


class Site:
    """Cells are about a third of the narrowest passage wide."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, plan, truth = scenario, scenario.plan, scenario.floorplan
        flight, fine_m = plan.flight, truth.grid.cell_m
        gap_m = max(2 * (flight.clearance_m + COMFORT_M), 1.0)
        pool = max(1, round(max(gap_m / _CELLS_A_GAP, 0.8 * plan.coarse.cell_m) / fine_m))

        self.solid = _sealed(_blocks(truth.solid, pool, True).any(axis=_WITHIN))
        self.grid = Grid(truth.grid.corner - (1 + 1j) * pool * fine_m, pool * fine_m, *self.solid.shape)
        self.pads = [member.pad for member in plan.roster.values()]
        spare_m = _blocks(scenario.world.room_m[1:-1, 1:-1], pool, False).max(axis=_WITHIN) - flight.clearance_m
        self.tight = self.solid | (spare_m < MARGIN_M)
        self._halo = np.ones((2 * math.ceil(flight.clearance_m / self.grid.cell_m) + 1,) * 2, np.uint8)
        flyable = _blocks(scenario.world.flyable(np.array(self.pads), flight.clearance_m)[1:-1, 1:-1], pool, False)
        regions = cv2.connectedComponents((~self.tight).view(np.uint8))[1]
        reach = np.isin(regions, regions[self.grid.cells(np.array(self.pads))]) & ~self.tight
        self.counted = (flyable.mean(axis=_WITHIN) > 0.5) & ~self.solid & (room_m(reach, self.grid.cell_m) <= gap_m / 2)
        range_cells = plan.range_m / self.grid.cell_m
        self.rays = Rays(self.grid, plan.range_m + self.grid.cell_m / 2, math.ceil(math.tau * range_cells * 1.2))
        # To the cell: on a range that was rounded up, an actor learns lanes so wide that they leave strips.
        self.in_range = np.abs((self.rays.ways[:, None] * self.rays.steps).round()) <= max(range_cells - 0.1, 1)

        self.top_mps = within_sight(flight, plan.range_m).max_speed_mps
        aside_m = cv2.dilate(spare_m.clip(0), SQUARE)  # a route hugs walls, but the path actor stands off
        self.speed_mps = np.minimum(_WALL_MPS + _WALL_MPS_PER_M * aside_m, self.top_mps).tolist()
        self.hearsay_s = (_HEARSAY_S + _HEARSAY_S_A_DRONE * len(self.pads)) / (1 - min(scenario.radio.loss, 0.9))
        # A slow drone with a long view meets little that is new in a second.
        self.round_s = min(max(0.28 * plan.range_m / self.top_mps, 1.0), 2.0)
        self.tick_s = self.round_s / TICKS_A_ROUND

    def passable(self, wall: np.ndarray) -> np.ndarray:
        """Where a drone that knows these walls believes that it fits."""
        return ~(self.tight & cv2.dilate(wall.view(np.uint8), self._halo).view(bool))


def _blocks(fine: np.ndarray, pool: int, rim: bool) -> np.ndarray:
    """The fine cells by the coarse cell that holds them, inside a rim of one coarse cell."""
    fine = np.pad(fine, [(pool, pool + -side % pool) for side in fine.shape], constant_values=rim)
    return fine.reshape(len(fine) // pool, pool, -1, pool)


def _sealed(solid: np.ndarray) -> np.ndarray:
    """Routes and rays would slip between two cells that touch only at a corner."""
    left, right = solid[:, :-1], solid[:, 1:]
    pinched = (left[:-1] == right[1:]) & (right[:-1] == left[1:]) & (left[:-1] != right[:-1])
    left[:-1] |= pinched
    right[:-1] |= pinched
    return solid
