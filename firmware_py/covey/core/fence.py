"""The area and its keep-outs, less the position error."""

import numpy as np
import shapely

from covey.core.grid import Grid
from covey.core.limits import AREA, Limits, Side
from covey.core.plan import MARGIN_M, Plan
from covey.core.vectors import dot, unit


class Fence:
    def __init__(self, plan: Plan) -> None:
        self._area, self._error_m = plan.area, plan.flight.position_error_m
        shapely.prepare(self._area)
        self._outline = _rings(self._area)
        self._flyable = _rings(plan.flyable)
        start = np.concatenate([ring[:-1] for ring in self._outline])
        step = np.concatenate([np.diff(ring) for ring in self._outline])
        start, step = start[step != 0], step[step != 0]
        count = len(step)
        self._within = 0j, 0.0  # the centre and radius of a disc in the area
        self._edges = Limits(start, step / abs(step), abs(step), np.full(count, self._error_m), np.full(count, AREA))

    def limits(self, position: complex) -> Limits:
        if self._holds(position):
            return self._edges
        # A pad near the edge can have its estimate outside. Then the edge that it must cross is the limit.
        outward = self._from_edge(position)
        side = Side(unit(outward), dot(unit(outward), position - outward) - self._error_m, AREA)
        return Limits.beyond([side])

    def strayed(self, position: complex) -> bool:
        """Whether the drone is outside by more than its position error explains."""
        return not self._holds(position) and abs(self._from_edge(position)) > self._error_m + MARGIN_M

    def inside(self, grid: Grid) -> np.ndarray:
        """The cells whose centres lie in the area."""
        centres = grid.centres(*np.ogrid[: grid.rows, : grid.cols])
        return shapely.contains_xy(self._area, centres.real, centres.imag)

    def flyable(self, grid: Grid) -> np.ndarray:
        """The cells that hold a point where the drone's estimate may be."""
        image = np.zeros(grid.shape, np.uint8)
        grid.fill(image, self._flyable, 1)
        return image.view(bool)

    def _holds(self, position: complex) -> bool:
        centre, radius_m = self._within
        if abs(position - centre) < radius_m:
            return True
        if inside := bool(shapely.contains_xy(self._area, position.real, position.imag)):
            self._within = position, abs(self._from_edge(position))
        return inside

    def _from_edge(self, position: complex) -> complex:
        away = self._edges.away(position)
        return complex(away[np.abs(away).argmin()])


def _rings(shape: shapely.Geometry) -> list[np.ndarray]:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return [shapely.get_coordinates(ring).view(complex).ravel() for ring in rings]
