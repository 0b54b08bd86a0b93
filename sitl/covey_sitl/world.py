"""The truth about obstacles, which no drone sees. Everything outside the map is solid."""

from functools import cached_property

import cv2
import numpy as np
import shapely

from covey.core.grid import Floorplan, Grid, room_m
from covey.core.plan import COMFORT_M
from covey.core.route import nearest_cell


class World:
    """A floorplan inside a solid rim, and its walls as exact segments."""

    def __init__(self, floorplan: Floorplan) -> None:
        inner = floorplan.grid
        self.grid = Grid(inner.corner - (1 + 1j) * inner.cell_m, inner.cell_m, inner.rows + 2, inner.cols + 2)
        self.solid = np.pad(floorplan.solid, 1, constant_values=True)

    @cached_property
    def room_m(self) -> np.ndarray:
        """Each cell centre's distance to the nearest wall, within a quarter of a cell; negative where solid."""
        return room_m(self.solid, self.grid.cell_m) - np.float32(self.grid.cell_m / 2)

    @cached_property
    def walls(self) -> np.ndarray:
        """Shape (2, n): the start and end of every straight face. Free ground lies on its left."""
        solid = self.solid.view(np.int8)
        rise_north, rise_east = np.diff(solid, axis=0), np.diff(solid, axis=1).T
        faces = [
            _runs(rise_north < 0),
            _runs(rise_north > 0)[::-1],
            1j * _runs(rise_east > 0).conj(),
            1j * _runs(rise_east < 0).conj()[::-1],
        ]
        return self.grid.corner + np.concatenate(faces, axis=1) * self.grid.cell_m

    def walls_near(self, point: complex, reach_m: float) -> np.ndarray:
        return self.walls[:, self._gaps_m(point) <= reach_m]

    def clearance_m(self, point: complex) -> float:
        """The exact distance to the nearest obstacle."""
        return 0.0 if self.solid[self.grid.cell(point)] else float(self._gaps_m(point).min())

    def clearances_m(self, points: np.ndarray) -> np.ndarray:
        """`clearance_m`, for a flat array of points."""
        _, gaps_m = self._index.query_nearest(shapely.points(_xy(points)), return_distance=True, all_matches=False)
        return np.where(self.solid[self.grid.cells(points)], 0.0, gaps_m)

    def least_clearance_m(self, points: np.ndarray) -> float:
        """The least of `clearances_m`, measuring only the points that could hold it."""
        rough_m = self.room_m[self.grid.cells(points)]
        suspects = points[rough_m <= rough_m.min() + 2 * self.grid.cell_m]
        return float(self.clearances_m(np.unique(suspects.round(4))).min())

    def regions(self, clearance_m: float) -> np.ndarray:
        """A number for each connected region in which a drone's centre fits in comfort, and 0 elsewhere."""
        return cv2.connectedComponents((self.room_m >= clearance_m + COMFORT_M).view(np.uint8), connectivity=8)[1]

    def flyable(self, starts: np.ndarray, clearance_m: float) -> np.ndarray:
        """The free cells that coverage is counted on: those that a drone and its comfort zone can sweep."""
        regions = self.regions(clearance_m)
        entries = [regions[cell] for start in starts if (cell := nearest_cell(regions > 0, self.grid, start))]
        away_m = room_m(np.isin(regions, entries), self.grid.cell_m)
        return ~self.solid & (away_m < clearance_m + COMFORT_M + self.grid.cell_m * (1 - 1e-4))

    def _gaps_m(self, point: complex) -> np.ndarray:
        west, south, east, north = self._boxes
        x, y = point.real, point.imag
        return np.hypot(np.minimum(np.maximum(x, west), east) - x, np.minimum(np.maximum(y, south), north) - y)

    @cached_property
    def _boxes(self) -> tuple[np.ndarray, ...]:
        x, y = self.walls.real, self.walls.imag
        return x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)

    @cached_property
    def _index(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.linestrings(_xy(self.walls.T)))


def _runs(faces: np.ndarray) -> np.ndarray:
    """The ends, in cells, of each run of faces. Row r holds the faces between the map's rows r and r + 1."""
    rows, cols = np.nonzero(np.diff(faces, axis=1, prepend=False, append=False))
    return (cols + 1j * (rows + 1)).reshape(-1, 2).T


def _xy(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)
