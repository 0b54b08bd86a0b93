"""Draw each kind of world. Lengths are in cells; `gap` is the narrowest passage that is meant to be flown."""

import cmath
import math
from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from covey.core.grid import room_m

Layout = Callable[[np.ndarray, Generator, int], None]


def blocks(image: np.ndarray, rng: Generator, gap: int) -> None:
    """Rectangles on a lattice, some against the outer wall, as in the exploration paper."""
    rows, cols = (side // gap for side in image.shape)
    lattice = np.zeros((rows, cols), np.uint8)
    share = rng.uniform(0.15, 0.3)
    for _ in range(rows * cols):
        tall, wide = rng.permutation([rng.integers(2, 5), rng.integers(2, 8)])
        top, left = rng.integers(-1, rows - 1), rng.integers(-1, cols - 1)
        top, left = (0 if at < 2 else at for at in (top, left))
        if (
            lattice.mean() < share
            and not lattice[max(top - 2, 0) : top + tall + 2, max(left - 2, 0) : left + wide + 2].any()
        ):
            lattice[top : top + tall, left : left + wide] = 1
    image[:] = cv2.resize(lattice, image.shape[::-1], interpolation=cv2.INTER_NEAREST)


def clutter(image: np.ndarray, rng: Generator, gap: int) -> None:
    """Polygons, ellipses and bent walls of any size and angle."""
    _scatter(image, rng, gap, _any_shape, (0.3 * gap, 3 * gap), count=image.size // int(rng.uniform(6, 16) * gap**2))


def traps(image: np.ndarray, rng: Generator, gap: int) -> None:
    """Cups and hooks, some far wider than the potential-field window."""
    largest = min(image.shape) * 0.33
    _scatter(image, rng, gap, _cup, (largest / 1.5, largest), count=2)
    _scatter(image, rng, gap, _cup, (1.5 * gap, max(largest / 2, 2 * gap)), count=image.size // (70 * gap**2))


def rooms(image: np.ndarray, rng: Generator, gap: int) -> None:
    """A floor split again and again by walls with doors, and some furniture."""
    least = int(gap * rng.uniform(3, 5))
    thick = int(rng.integers(1, 4))
    doors = np.zeros_like(image)

    def split(part: np.ndarray, openings: np.ndarray) -> None:
        if part.shape[0] < part.shape[1]:
            part, openings = part.T, openings.T
        length, width = part.shape
        if length <= 2 * least:
            return
        at = int(rng.integers(least, length - least))
        part[at : at + thick] = 1
        for _ in range(1 + (width > 2 * least)):
            door = int(gap * rng.uniform(1.1, 2))
            left = int(rng.integers(2, max(width - door - 2, 3)))
            openings[at - gap : at + thick + gap, left : left + door] = 1
        split(part[:at], openings[:at])
        split(part[at + thick :], openings[at + thick :])

    split(image, doors)
    image[doors > 0] = 0
    _scatter(image, rng, gap, _any_shape, (0.3 * gap, gap), count=image.size // (50 * gap**2))


def corridors(image: np.ndarray, rng: Generator, gap: int) -> None:
    """Chambers and passages cut from solid rock, with a loop or two."""
    image[:] = 1
    size = np.array(image.shape[::-1])
    hubs = [rng.integers(2 * gap, size - 2 * gap) for _ in range(4 + image.size // (110 * gap**2))]
    for index, hub in enumerate(hubs):
        half = (gap * rng.uniform(1.2, 3.2, 2)).astype(int) if index else np.full(2, 3 * gap)
        cv2.rectangle(image, (hub - half).tolist(), (hub + half).tolist(), (0,), cv2.FILLED)
        nearest = sorted(hubs[:index], key=lambda other: np.abs(other - hub).sum())
        for other in nearest[: 1 + (rng.random() < 0.35)]:
            reach = int(gap * rng.uniform(0.6, 1.3))
            for ends in pairwise([hub, np.array([hub[0], other[1]]), other]):
                low, high = np.min(ends, axis=0) - reach, np.max(ends, axis=0) + reach
                cv2.rectangle(image, low.tolist(), high.tolist(), (0,), cv2.FILLED)


def maze(image: np.ndarray, rng: Generator, gap: int) -> None:
    """A depth-first maze with a few more walls knocked through."""
    thick = int(gap * rng.uniform(0.1, 0.8)) + 1
    pitch = gap * rng.uniform(1.7, 3) + thick
    rows, cols = (max(int(side / pitch), 2) for side in image.shape)
    walls = np.ones((2 * rows + 1, 2 * cols + 1), np.uint8)
    trail = [(1, 1)]
    while trail:
        row, col = trail[-1]
        walls[row, col] = 0
        steps = [(row + r, col + c) for r, c in ((0, 2), (2, 0), (0, -2), (-2, 0))]
        fresh = [(r, c) for r, c in steps if 0 < r < 2 * rows and 0 < c < 2 * cols and walls[r, c]]
        if fresh:
            trail.append(step := fresh[rng.integers(len(fresh))])
            walls[(row + step[0]) // 2, (col + step[1]) // 2] = 0
        else:
            trail.pop()
    between_cells = np.indices(walls.shape).sum(axis=0) % 2 == 1
    walls[between_cells & (rng.random(walls.shape) < rng.uniform(0.03, 0.25))] = 0
    for axis, count in enumerate((rows, cols)):
        lines = np.linspace(0, image.shape[axis] - thick, count + 1).astype(int)
        edges = np.stack([lines, lines + thick], axis=1).ravel()
        walls = walls.repeat(np.diff(edges), axis)
    image[:] = walls


def forest(image: np.ndarray, rng: Generator, gap: int) -> None:
    """Trunks, thick in some places and thin in others."""
    rows, cols = image.shape
    density = cv2.resize(rng.uniform(0.2, 1, (4, 4)), (cols, rows))
    for _ in range(int(image.size / gap**2 * rng.uniform(0.15, 0.45))):
        row, col = int(rng.integers(rows)), int(rng.integers(cols))
        if rng.random() < density[row, col]:
            cv2.circle(image, (col, row), int(rng.integers(0, 4)), (1,), cv2.FILLED)


def field(image: np.ndarray, rng: Generator, gap: int) -> None:
    """Open ground with a few buildings, hedges and posts."""
    _scatter(
        image, rng, gap, _any_shape, (gap, 2.5 * gap), count=int(rng.integers(0, 3 + image.size // (100 * gap**2)))
    )
    _scatter(image, rng, gap, _any_shape, (1, 3), count=int(rng.integers(0, 8)))


def _scatter(
    image: np.ndarray, rng: Generator, gap: int, shape: Layout, radii: tuple[float, float], count: int
) -> None:
    """Most shapes keep a gap from the others. The rest may touch, which makes pockets and slits."""
    for _ in range(5 * count):
        radius = int(math.exp(rng.uniform(*np.log(radii))))
        stamp = np.zeros((2 * (radius + gap) + 1,) * 2, np.uint8)
        if len(stamp) >= min(image.shape) or not count:
            continue
        shape(stamp, rng, radius)
        top, left = rng.integers(-gap, np.array(image.shape) - len(stamp) + gap)
        stamp = stamp[max(-top, 0) : image.shape[0] - top, max(-left, 0) : image.shape[1] - left]
        under = image[max(top, 0) :, max(left, 0) :][: stamp.shape[0], : stamp.shape[1]]
        if rng.random() < 0.03 or not under[room_m(stamp > 0, 1) <= gap].any():
            under |= stamp
            count -= 1


def _any_shape(stamp: np.ndarray, rng: Generator, radius: int) -> None:
    choice = rng.integers(4)
    if choice == 0:
        turns = np.sort(rng.uniform(0, math.tau, rng.integers(4, 10)))
        outline = rng.uniform(0.4, 1, len(turns)) * np.exp(1j * turns)
    elif choice == 1:
        turns = np.linspace(0, math.tau, 24)
        outline = np.cos(turns) + 1j * rng.uniform(0.3, 1) * np.sin(turns)
    elif choice == 2:
        corner = cmath.rect(1, rng.uniform(0.2, 0.8))
        outline = np.array([corner, -corner.conjugate(), -corner, corner.conjugate()])
    else:
        _stroke(stamp, rng, radius * np.array([-1, rng.uniform(-0.7, 0.7) * 1j, 1]))
        return
    cv2.fillPoly(stamp, [_turned(stamp, rng, radius * outline)], (1,))


def _cup(stamp: np.ndarray, rng: Generator, radius: int) -> None:
    lip = rng.uniform(0, 0.3)
    outlines = [
        0.7 * np.array([1 + (1 - lip) * 1j, 1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 - (1 - lip) * 1j]),
        np.exp(1j * np.linspace(0, rng.uniform(3.2, 4.8), 20)),
        np.array([0.7 + 0.7j, -1, 0.7 - 0.7j]),
        0.7 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1, lip]),
    ]
    _stroke(stamp, rng, radius * outlines[rng.integers(len(outlines))])


def _stroke(stamp: np.ndarray, rng: Generator, line: np.ndarray) -> None:
    cv2.polylines(stamp, [_turned(stamp, rng, line)], False, (1,), int(rng.integers(2, 5)))


def _turned(stamp: np.ndarray, rng: Generator, outline: np.ndarray) -> np.ndarray:
    """An outline's pixels about the stamp's centre: square to the map half the time, else at any angle."""
    turn = 1j ** int(rng.integers(4)) if rng.random() < 0.5 else cmath.rect(1, rng.uniform(0, math.tau))
    return np.rint((outline * turn).view(float).reshape(-1, 2) + len(stamp) // 2).astype(np.int32)


LAYOUTS: dict[str, Layout] = {
    layout.__name__: layout for layout in (blocks, clutter, traps, rooms, corridors, maze, forest, field)
}
