"""What the whole fleet has seen, on the coarse grid.

A cell's state only ever rises, and two maps merge by taking the higher, so packets may come in any order or
twice. Changed tiles are sent once. Whatever is lost is repaired by inventory: a drone that hears that a peer knows
less of a tile than it does sends that tile again.
"""

import math

import cv2
import numpy as np

from covey.core.chart import Box, Chart
from covey.core.grid import Grid

UNSEEN, OPEN, WALL, CLEARED = range(4)  # CLEARED: taken for a wall once, and seen through since
_SIDE = 16
_BATCH_TILES = 100  # within the size that a peer will inflate
_RECORD = np.dtype([("index", "<u2"), ("cells", "u1", (_SIDE, _SIDE))])


class SharedMap:
    def __init__(self, grid: Grid) -> None:
        rows, self._cols = math.ceil(grid.rows / _SIDE), math.ceil(grid.cols / _SIDE)
        self._padded = padded = np.zeros((rows * _SIDE, self._cols * _SIDE), np.uint8)
        self.cells = padded[: grid.rows, : grid.cols]
        self._tiles = padded.reshape(rows, _SIDE, self._cols, _SIDE).swapaxes(1, 2)
        self._news = np.zeros(rows * self._cols)  # how many cells of each tile the peers may lack

    def add(self, chart: Chart, box: Box) -> None:
        """Enter this drone's own findings."""
        before = self.cells[box]
        found = chart.seen[box].view(np.uint8) + chart.wall[box]
        found[chart.roomy[box] & (before == WALL)] = CLEARED
        rows, cols = np.nonzero(found > before)
        np.add.at(self._news, (rows + box[0].start) // _SIDE * self._cols + (cols + box[1].start) // _SIDE, 1)
        np.maximum(before, found, out=before)

    def due(self) -> np.ndarray:
        """The tiles to send, the most changed first."""
        return np.argsort(-self._news, kind="stable")[: np.count_nonzero(self._news)]

    def tiles(self, indices: np.ndarray) -> bytes:
        records = np.empty(len(indices), _RECORD)
        records["index"], records["cells"] = indices, self._tiles[np.divmod(indices, self._cols)]
        return records.tobytes()

    def everything(self) -> list[bytes]:
        """Every tile of which anything is known, in batches for `merge`."""
        known = np.flatnonzero(self._tiles.any(axis=(2, 3)))
        return [self.tiles(known[at : at + _BATCH_TILES]) for at in range(0, len(known), _BATCH_TILES)]

    def sent(self, indices: np.ndarray) -> None:
        self._news[indices] = 0

    def merge(self, data: bytes) -> None:
        """Raises ValueError, having changed nothing, if the data does not fit this map."""
        records = np.frombuffer(data, _RECORD)
        indices, cells = records["index"], records["cells"].view(np.uint8)
        if max(indices.tolist()) >= len(self._news) or np.count_nonzero(cells > CLEARED):
            raise ValueError("no such tile or state")
        for index, theirs in zip(indices.tolist(), cells, strict=True):
            ours = self._tiles[divmod(index, self._cols)]
            if np.maximum(ours, theirs, out=ours).tobytes() == theirs.tobytes():
                self._news[index] = 0  # the peer has said it all

    def inventory(self) -> bytes:
        return self._amounts().tobytes()

    def compare(self, inventory: bytes) -> None:
        """Raises ValueError, having changed nothing, if the inventory does not fit this map."""
        ahead = self._amounts().astype(int) - np.frombuffer(inventory, np.uint8).reshape(self._news.shape)
        np.maximum(self._news, 4 * ahead, out=self._news)

    def _amounts(self) -> np.ndarray:
        corners = cv2.integral(self._padded)[::_SIDE, ::_SIDE]
        bands = corners[1:] - corners[:-1]
        return ((bands[:, 1:] - bands[:, :-1]) >> 2).astype(np.uint8).ravel()
