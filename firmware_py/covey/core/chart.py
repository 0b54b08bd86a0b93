"""This drone's own obstacle map. It says where it is worth going, never what is safe.

The fine raster spans a small site, and follows the drone across a large one. A tick touches only the part in sensor
range, so neither time nor memory grows with the site. What changed is pooled onto the coarse grid, for far planning
and for sharing. What the raster has left behind stands on the coarse grid until it is seen again.
"""

import math
from itertools import product

import cv2
import numpy as np

from covey.core.grid import Floorplan, Grid, carry, room_m
from covey.core.plan import MARGIN_M, WINDOW_CELLS, Plan

# Evidence in a fine cell: 0 is unseen and 1 is free. A return adds to it, and each look through it takes one
# away. So ground known to be free needs two returns to become a wall, and what has gone fades within a second.
_FIRST_RETURN, _RETURN, _WALL, _SUREST = 6, 3, 5, 12
_AFTER_RETURN = np.array([_FIRST_RETURN, *np.minimum(np.arange(1, _SUREST + 1) + _RETURN, _SUREST)], np.uint8)
_DEEPER_M = 0.03  # a return is drawn this far inside the obstacle, so that range noise does not fatten walls
_SPAN_CELLS = 1200  # of the fine raster, unless the sensors reach further
_NEIGHBOURS = np.ones((3, 3), np.uint8)

Box = tuple[slice, slice]


class Chart:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._coarse = plan, plan.coarse
        cell_m = plan.fine_cell_m
        self._ratio = round(self._coarse.cell_m / cell_m)
        self._needed_m = plan.flight.clearance_m + MARGIN_M
        self._halo = math.ceil(self._needed_m / cell_m) + 5  # how far a wall's presence is felt
        self._rim = WINDOW_CELLS // 2 + self._halo
        self._reach_m = plan.range_m + plan.flight.max_speed_mps
        self._hold_m = 2 * self._reach_m  # rising ground is charted beyond the sensors' range
        span = max(_SPAN_CELLS // self._ratio, 3 * math.ceil(self._hold_m / self._coarse.cell_m) + 4)
        self._span = min(span, self._coarse.rows), min(span, self._coarse.cols)  # in coarse cells
        self._evidence = np.empty([side * self._ratio + 2 * self._rim for side in self._span], np.uint8)
        self._prior = _thickened(plan.prior, cell_m) if plan.prior else None
        self.cells_hide_gaps = self._coarse.cell_m > 2 * self._needed_m  # a drone fits in one
        self.forget()

    def forget(self) -> None:
        """Start again from the prior map, if there is one."""
        self.seen, self.wall, self.tight = (np.zeros(self._coarse.shape, bool) for _ in range(3))
        # Seen together with its neighbours, so not merely grazed at the limit of range; and then far from any wall.
        self.sure, self.roomy = (np.zeros(self._coarse.shape, bool) for _ in range(2))
        self._lapsed = np.zeros(self._coarse.shape, bool)  # seen, but its fine evidence is gone
        self.cells_seen, self._followed = 0, complex(math.inf)
        self._lay(0, 0)
        if self._prior:
            (rows, cols), (tall, wide) = self._coarse.shape, self._span
            for top, left in product(range(0, rows, tall), range(0, cols, wide)):
                self._lay(top, left)
                self._pool(self._under, 0.0)

    def observe(self, position: complex, outline: np.ndarray, hits: np.ndarray) -> None:
        """Take one look: the polygon in view, and the returns that are not the ground or a peer."""
        self._follow(position)
        box = _box(self._fine, position, self._plan.range_m + 0.5)
        evidence = self._evidence[box]
        in_view = np.zeros(evidence.shape, np.uint8)
        self._fine.part(*box).fill(in_view, [outline], 1)
        # The polygon's edge runs along walls between sparse returns, and must not wear them away.
        evidence -= cv2.erode(in_view, _NEIGHBOURS) & (evidence > 1).view(np.uint8)
        rays = hits - position
        cells = self._fine.cells(hits + rays * (_DEEPER_M / np.maximum(np.abs(rays), _DEEPER_M)))
        self._evidence[cells] = _AFTER_RETURN.take(self._evidence[cells])
        np.maximum(evidence, in_view, out=evidence)

    def clear(self, start: complex, end: complex, radius_m: float) -> None:
        """Mark the ground along a segment as free."""
        first, last = (self._fine.cell(point)[::-1] for point in (start, end))
        cv2.line(self._evidence, first, last, (1,), max(round(2 * radius_m / self._fine.cell_m), 1))

    def refresh(self, position: complex, gust_m: float) -> Box:
        """Bring the coarse layers up to date round the drone, and say where."""
        self._follow(position)
        self._pool(box := _box(self._coarse, position, self._reach_m), gust_m)
        return box

    def window(self, position: complex) -> tuple[Grid, np.ndarray]:
        """The potential-field window round a point, and each of its cells' distance to a wall."""
        row, col = (
            min(max(at, self._rim), side - self._rim - 1) - WINDOW_CELLS // 2
            for at, side in zip(self._fine.cell(position), self._fine.shape, strict=True)
        )
        box = slice(row, row + WINDOW_CELLS), slice(col, col + WINDOW_CELLS)
        return self._fine.part(*box), self._room_m(box)

    def _follow(self, position: complex) -> None:
        """Move the fine raster, if it must, to hold all that the drone can chart from here."""
        if abs(position - self._followed) < self._reach_m / 4:
            return
        self._followed, box = position, _box(self._coarse, position, self._hold_m)
        if any(near.start < held.start or near.stop > held.stop for near, held in zip(box, self._under, strict=True)):
            was, evidence, (row, col) = self._under, self._evidence.copy(), self._coarse.cell(position)
            self._lay(row - self._span[0] // 2, col - self._span[1] // 2)
            up, across = ((new.start - old.start) * self._ratio for new, old in zip(self._under, was, strict=True))
            carry(evidence, self._evidence, up, across)
            held = self._lapsed[self._under].copy()
            self._lapsed[:] = self.seen
            self._lapsed[self._under] = held

    def _lay(self, top: int, left: int) -> None:
        """A fine raster that holds only the prior, from this coarse cell on, or as near to it as the site allows."""
        (tall, wide), cell_m = self._span, self._plan.fine_cell_m
        top, left = min(max(top, 0), self._coarse.rows - tall), min(max(left, 0), self._coarse.cols - wide)
        self._under = slice(top, top + tall), slice(left, left + wide)
        corner = self._coarse.part(*self._under).corner - (1 + 1j) * self._rim * cell_m
        self._fine = Grid(corner, cell_m, *self._evidence.shape)
        self._evidence.fill(0)
        if self._prior:
            found_open = _drawn(Floorplan(self._coarse, self.seen & ~self.wall), self._fine)
            self._evidence[_drawn(self._prior, self._fine) & ~found_open] = _FIRST_RETURN

    def _room_m(self, box: Box) -> np.ndarray:
        halo = self._halo
        around = self._evidence[tuple(slice(side.start - halo, side.stop + halo) for side in box)]
        return room_m(around >= _WALL, self._fine.cell_m)[halo:-halo, halo:-halo]

    def _pool(self, box: Box, gust_m: float) -> None:
        ratio = self._ratio
        rows, cols = (
            slice((side.start - held.start) * ratio + self._rim, (side.stop - held.start) * ratio + self._rim)
            for side, held in zip(box, self._under, strict=True)
        )
        evidence, block = self._evidence[rows, cols], np.ones((ratio, ratio), np.uint8)

        def most(image: np.ndarray) -> np.ndarray:
            return cv2.dilate(image, block, anchor=(0, 0))[::ratio, ::ratio]

        room = self._room_m((rows, cols))
        wall = most(self._without_posts(evidence, room)) >= _WALL
        looked = cv2.resize((evidence > 0) * np.uint8(255), wall.shape[::-1], interpolation=cv2.INTER_AREA)
        seen, best_room_m = wall | (looked > 127), most(room)
        tight = wall | (best_room_m < self._needed_m + gust_m)
        sure = cv2.erode(seen.view(np.uint8), _NEIGHBOURS).view(bool)
        roomy = sure & (best_room_m > min(2.5 * ratio, self._halo) * self._fine.cell_m) & ~wall
        self.cells_seen += np.count_nonzero(seen & ~self.seen[box])
        self._lapsed[box] &= ~(sure | (tight & seen))
        layers = self.seen, self.wall, self.tight, self.sure, self.roomy
        for layer, found in zip(layers, (seen, wall, tight, sure, roomy), strict=True):
            np.copyto(layer[box], found, where=~self._lapsed[box])

    def _without_posts(self, evidence: np.ndarray, room: np.ndarray) -> np.ndarray:
        """Leave out what can be flown round within one coarse cell. On a large site, a forest would else be a wall."""
        if not self.cells_hide_gaps:
            return evidence
        _, labels, stats, _ = cv2.connectedComponentsWithStats((room < self._needed_m).view(np.uint8))
        long = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) >= self._ratio
        return evidence * long.take(labels)


def _thickened(prior: Floorplan, cell_m: float) -> Floorplan:
    """So that the thin walls of a prior that is finer than our cells survive."""
    brush = np.ones((math.ceil(cell_m / prior.grid.cell_m - 0.01),) * 2, np.uint8)
    return Floorplan(prior.grid, cv2.dilate(prior.solid.view(np.uint8), brush).view(bool)) if brush.size > 1 else prior


def _drawn(plan: Floorplan, grid: Grid) -> np.ndarray:
    scale, shift = plan.grid.cell_m / grid.cell_m, (plan.grid.centre(0, 0) - grid.centre(0, 0)) / grid.cell_m
    placing = np.array([[scale, 0, shift.real], [0, scale, shift.imag]])
    return cv2.warpAffine(plan.solid.view(np.uint8), placing, grid.shape[::-1], flags=cv2.INTER_NEAREST).view(bool)


def _box(grid: Grid, centre: complex, reach_m: float) -> Box:
    corner = complex(reach_m, reach_m)
    (top, left), (bottom, right) = grid.cell(centre - corner), grid.cell(centre + corner)
    return slice(top, bottom + 1), slice(left, right + 1)
