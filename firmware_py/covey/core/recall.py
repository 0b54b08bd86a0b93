"""Ground seen free lately, for the directions that no sensor covers at this moment."""

import numpy as np

from covey.core.grid import Grid, carry
from covey.core.motion import Motion
from covey.core.plan import Plan

MEMORY_S = 15.0  # long enough to turn once round; things move, so no longer
_REACH_CELLS = 40
_SIDE_CELLS = 4 * _REACH_CELLS
_SOLID = -1e30  # in place of a time; a cell never seen holds minus infinity


class Recall:
    """A small rolling raster of when each cell was last seen free."""

    def __init__(self, plan: Plan) -> None:
        flight = plan.flight
        self.reach_m = flight.clearance_m + 0.5 + 1.2 * abs(Motion().lead(flight.max_speed_mps))
        self.cell_m = self.reach_m / _REACH_CELLS
        self._grid = Grid(0j, self.cell_m, _SIDE_CELLS, _SIDE_CELLS)
        self._seen_s = np.full(self._grid.shape, -np.inf)
        self._steps_m = np.arange(_REACH_CELLS + 1) * self.cell_m
        self.noted_s = -np.inf

    def note(self, position: complex, outline: np.ndarray, hits: np.ndarray, now_s: float) -> None:
        self.noted_s = now_s
        self._follow(position)
        self._grid.fill(self._seen_s, [outline], now_s)
        # Rays are wider apart than cells, so a return marks a cell's width beyond it too.
        behind = hits + (hits - position) * (self.cell_m / np.maximum(np.abs(hits - position), 1e-6))
        self._seen_s[self._grid.cells(np.append(hits, behind))] = _SOLID

    def edge(self, position: complex, ways: np.ndarray, now_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In each direction, how far the remembered free ground goes, when its end was seen, and if at an obstacle."""
        self._follow(position)
        seen_s = self._seen_s[self._grid.cells(position + ways[:, None] * self._steps_m)]
        unknown = seen_s < now_s - MEMORY_S
        unknown[:, -1] = True
        rays, first = np.arange(len(ways)), unknown.argmax(axis=1)
        last = np.maximum(first - 1, 0)
        when_s = np.maximum(seen_s[rays, last], now_s - MEMORY_S)
        return np.maximum(first - 0.5, 0) * self.cell_m, when_s, seen_s[rays, first] == _SOLID

    def _follow(self, position: complex) -> None:
        off = (position - self._grid.centre(_SIDE_CELLS // 2, _SIDE_CELLS // 2)) / self.cell_m
        rows, cols = round(off.imag), round(off.real)
        if max(abs(rows), abs(cols)) < _REACH_CELLS // 2:
            return
        was_s = self._seen_s.copy()
        self._seen_s.fill(-np.inf)
        carry(was_s, self._seen_s, rows, cols)
        self._grid = Grid(self._grid.corner + complex(cols, rows) * self.cell_m, self.cell_m, *was_s.shape)
