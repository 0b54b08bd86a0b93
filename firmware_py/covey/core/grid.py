"""Where a raster lies in the fleet's frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Grid:
    corner: complex  # the lower left corner of cell [0, 0]
    cell_m: float
    rows: int
    cols: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    def cell(self, point: complex) -> tuple[int, int]:
        """The row and column that hold a point, or the nearest on the rim."""
        at = (point - self.corner) / self.cell_m
        return min(max(math.floor(at.imag), 0), self.rows - 1), min(max(math.floor(at.real), 0), self.cols - 1)

    def cells(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`cell`, for an array of points."""
        at = (points - self.corner) * (1 / self.cell_m)
        rows = np.minimum(np.maximum(at.imag, 0), self.rows - 1)
        cols = np.minimum(np.maximum(at.real, 0), self.cols - 1)
        return rows.astype(np.intp), cols.astype(np.intp)

    def centre(self, row: int, col: int) -> complex:
        return self.corner + complex(col + 0.5, row + 0.5) * self.cell_m

    def centres(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """`centre`, for arrays that broadcast."""
        return (cols + 1j * rows) * self.cell_m + self.centre(0, 0)

    def part(self, rows: slice, cols: slice) -> "Grid":
        corner = self.corner + complex(cols.start, rows.start) * self.cell_m
        return Grid(corner, self.cell_m, rows.stop - rows.start, cols.stop - cols.start)

    def fill(self, image: np.ndarray, rings: list[np.ndarray], value: float) -> None:
        """Paint the cells that a polygon touches. Rings inside other rings are holes."""
        sixteenths = [((ring - self.centre(0, 0)) * (16 / self.cell_m)).view(float).reshape(-1, 2) for ring in rings]
        cv2.fillPoly(image, [np.rint(ring).astype(np.int32) for ring in sixteenths], (value,), shift=4)


@dataclass(frozen=True)
class Floorplan:
    """A map of what is solid."""

    grid: Grid
    solid: np.ndarray  # bool


def room_m(solid: np.ndarray, cell_m: float) -> np.ndarray:
    """Each cell centre's distance to the nearest solid cell's centre."""
    cv2.ipp.setUseIPP(False)  # Intel's version varies in the last bit with the buffer's alignment, which breaks replay
    return cv2.distanceTransform((~solid).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * np.float32(cell_m)


def carry(old: np.ndarray, new: np.ndarray, rows: int, cols: int) -> None:
    """Copy what two rasters of one shape have in common. The new one lies so many rows and columns further on.

    Let the old one be a passing copy. A large raster that is replaced again and again fragments the heap.
    """

    def overlap(*shifts: int) -> tuple[slice, ...]:
        return tuple(slice(max(by, 0), max(side + min(by, 0), 0)) for by, side in zip(shifts, old.shape, strict=True))

    new[overlap(-rows, -cols)] = old[overlap(rows, cols)]
