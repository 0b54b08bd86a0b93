"""The potential field round the drone, which every path planner steers by.

Attraction is the travel distance to a local target. It falls by one metre a metre, and repulsion is always
less steep than that, so the field has no local minima.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from msgspec.structs import replace

from covey.core.grid import Grid
from covey.core.limits import Disc
from covey.core.motion import Motion
from covey.core.plan import MARGIN_M, Flight
from covey.core.route import descend, farthest_in_sight, nearest_cell, travel_m
from covey.core.vectors import unit

REPULSION_CELLS = 4.0  # how far past the limit an obstacle still pushes
_REPULSION_SLOPE = 0.9
_WAY_OUT_SLOPE = 1.5  # steeper than the attraction, so that getting clear comes before getting on
_NEAR_ENOUGH_CELLS = 2.5  # a goal this near to passable ground counts as reached from there
_STENCIL = np.array([[1, -1, 1j, -1j]], np.complex64)


@dataclass(frozen=True)
class Field:
    """`layers` holds two float32 channels, in cells: the potential, and the room to spare beyond every limit."""

    grid: Grid
    flight: Flight
    layers: np.ndarray
    travel_m: np.ndarray  # eight-way, to the target; infinite where there is no way
    target: complex  # where the potential is least
    goal: complex  # where the whole route ends
    blocked: bool  # walls shut the way inside the window
    blocker: int | None  # the disc that shuts a way which the walls leave open

    def sample(self, points: np.ndarray) -> np.ndarray:
        """Both layers, interpolated at a 2-D complex64 array of places in cells (see `place`)."""
        pairs = points.view(np.float32).reshape(*points.shape, 2)
        return cv2.remap(self.layers, pairs, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]

    def place(self, point: complex) -> complex:
        """A point as column + 1j * row."""
        return (point - self.grid.corner) / self.grid.cell_m - (0.5 + 0.5j)

    def slopes(self, point: complex) -> tuple[complex, complex]:
        """The gradients of the potential and of the room."""
        east, west, north, south = self.sample(_STENCIL + self.place(point))[0].tolist()
        return complex(east[0] - west[0], north[0] - south[0]) / 2, complex(east[1] - west[1], north[1] - south[1]) / 2

    def downhill(self, point: complex) -> complex:
        """The direction of steepest descent."""
        return -unit(self.slopes(point)[0])

    def speed_limit_mps(self, point: complex) -> float:
        """Full speed, except where the way is shut: then the drone draws up at the target."""
        if self.blocked or self.blocker is not None:
            left_m = max(abs(self.target - point) - self.grid.cell_m, 0.0)
            return min(self.flight.max_speed_mps, 0.7 * left_m, math.sqrt(left_m))
        return self.flight.max_speed_mps


def build_field(
    grid: Grid, room_m: np.ndarray, position: complex, route: np.ndarray, peers: Sequence[Disc], flight: Flight
) -> Field:
    """The field that leads along `route`, to its end or to where it leaves the window."""
    spare_m = np.minimum(room_m - np.float32(flight.clearance_m + MARGIN_M), np.float32(grid.rows * grid.cell_m))
    wanted, is_goal = _local_target(grid, route)
    open_ground = spare_m >= 0
    region = _region(open_ground, grid, position)
    target = _nearest(open_ground, grid, wanted, position)
    blocked = not region[grid.cell(target)] or (is_goal and abs(target - wanted) > _NEAR_ENOUGH_CELLS * grid.cell_m)
    if blocked:
        target = _nearest(region, grid, wanted, position)

    blocker = None
    if near := [(index, disc) for index, disc in enumerate(peers) if _touches(grid, disc)]:
        centres = grid.centres(np.arange(grid.rows)[:, None], np.arange(grid.cols))
        gaps_m = np.array([np.abs(centres - disc.centre) - disc.radius_m for _, disc in near], np.float32)
        gap_m = gaps_m.min(axis=0)
        spare_m = np.minimum(spare_m, gap_m)
        walled, region = region, _region(region & (gap_m >= 0), grid, position)
        if not region[grid.cell(target)]:
            way_round = _rim(region & (gap_m < 1.5 * grid.cell_m))
            if not is_goal and gap_m[grid.cell(target)] < 0 and way_round.any():
                target = _nearest(way_round, grid, target, position)
            else:
                way = grid.cells(_way(travel_m(walled, grid, [target]), grid, position))
                first = int((gap_m[way] < 0).argmax())
                blocker = None if blocked else near[int(gaps_m[:, way[0][first], way[1][first]].argmin())][0]
                target = _nearest(region, grid, grid.centre(way[0][first], way[1][first]), position)

    if not region.any():  # nowhere in the window is passable: all that is left is to seek room
        region = spare_m == spare_m.max()
        target = _nearest(region, grid, position, position)
    travel = travel_m(region, grid, [target])
    spare = spare_m * np.float32(1 / grid.cell_m)
    depth = np.clip(REPULSION_CELLS - spare, 0, REPULSION_CELLS)
    potential = _attraction(travel, grid, position) + depth * depth * np.float32(_REPULSION_SLOPE / 2 / REPULSION_CELLS)
    return Field(grid, flight, cv2.merge([potential, spare]), travel, target, complex(route[-1]), blocked, blocker)


def within_sight(flight: Flight, range_m: float) -> Flight:
    """The limits to steer by: slowed, if need be, so that the drone can stop inside its sensor's range.

    The guard would hold it to this speed anyway, but by correcting every setpoint.
    """
    speed_mps, lead = flight.max_speed_mps, Motion().lead
    # Fitted to the guard's stopping path, with its margins and a scan that is one turn old.
    while 1.12 * abs(lead(speed_mps)) + 0.2 * speed_mps + 0.12 > range_m - flight.clearance_m and speed_mps > 0.2:
        speed_mps *= 0.99
    return replace(flight, max_speed_mps=speed_mps)


def _local_target(grid: Grid, route: np.ndarray) -> tuple[complex, bool]:
    """Where the route first leaves the window, or its end; and whether it is the end."""
    half_m = (grid.cols - 1) * grid.cell_m / 2
    middle = grid.centre(0, 0) + complex(half_m, half_m)
    offsets = route - middle
    outside = np.maximum(np.abs(offsets.real), np.abs(offsets.imag)) > half_m
    if not outside.any():
        return complex(route[-1]), True
    first = int(outside.argmax())
    start = complex(offsets[first - 1]) if first else 0j
    leg = complex(offsets[first]) - start
    axes = ((start.real, leg.real), (start.imag, leg.imag))
    return middle + start + leg * min((math.copysign(half_m, run) - at) / run for at, run in axes if run), False


def _touches(grid: Grid, disc: Disc) -> bool:
    nearest = grid.centre(*grid.cell(disc.centre))
    return abs(nearest - disc.centre) < disc.radius_m + REPULSION_CELLS * grid.cell_m


def _region(passable: np.ndarray, grid: Grid, position: complex) -> np.ndarray:
    """The connected ground that the drone stands on, or is nearest to."""
    cell = nearest_cell(passable, grid, position)
    if cell is None:
        return passable
    labels = cv2.connectedComponents(passable.view(np.uint8), connectivity=8)[1]
    return labels == labels[cell]


def _nearest(mask: np.ndarray, grid: Grid, point: complex, otherwise: complex) -> complex:
    """The point itself if the mask holds it, else the nearest cell's centre."""
    cell = nearest_cell(mask, grid, point)
    if cell is None:
        return otherwise
    return point if cell == grid.cell(point) else grid.centre(*cell)


def _rim(mask: np.ndarray) -> np.ndarray:
    rim = mask.copy()
    rim[1:-1, 1:-1] = False
    return rim


def _way(travel: np.ndarray, grid: Grid, position: complex) -> np.ndarray:
    return descend(travel, grid, nearest_cell(travel < np.inf, grid, position) or grid.cell(position))


def _attraction(travel: np.ndarray, grid: Grid, position: complex) -> np.ndarray:
    """Travel distance in cells, straightened toward the farthest point in sight and carried on into obstacles.

    Eight-way distance points up to 22 degrees wrong. Swapping it for the true distance on the leg that the
    drone can see removes that error where it is about to fly.
    """
    reached = travel < np.inf
    way = _way(travel, grid, position)
    row, col = grid.cell(way[farthest_in_sight(reached, grid, way[0], way)])
    across = np.abs(np.arange(-col, grid.cols - col, dtype=np.float32))
    up = np.abs(np.arange(-row, grid.rows - row, dtype=np.float32))[:, None]
    eight_way = np.maximum(across, up) + np.minimum(across, up) * np.float32(math.sqrt(2) - 1)
    straightened = travel * np.float32(1 / grid.cell_m) - eight_way + np.sqrt(across * across + up * up)
    depth, nearest = cv2.distanceTransformWithLabels(
        (~reached).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return straightened[reached].take(nearest - 1) + depth * np.float32(_WAY_OUT_SLOPE)
