"""Rays over a grid whose rim is wall, from many eyes at once."""

import math

import numpy as np

from covey.core.grid import Grid


class Rays:
    """A fan of evenly spaced rays, the first along +x, in steps of one cell."""

    def __init__(self, grid: Grid, range_m: float, count: int) -> None:
        self.ways = np.exp(1j * math.tau * np.arange(count) / count)
        self.steps = np.arange(max(2, round(range_m / grid.cell_m)) + 1)
        reach = self.ways[:, None] * self.steps
        self.offsets = (np.rint(reach.imag) * grid.cols + np.rint(reach.real)).astype(np.intp)

    def cast(self, wall: np.ndarray, eyes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flat cells under each ray (eye, ray, step), and how many of them come before a wall (eye, ray).

        Cells past the first wall may lie off the grid: take them with mode="clip".
        """
        cells = eyes[:, None, None] + self.offsets
        hits = wall.take(cells, mode="clip")
        return cells, np.where(hits[..., 0], 0, (hits.argmax(axis=2) - 1) % len(self.steps) + 1)
