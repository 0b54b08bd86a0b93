"""The viewpoints that the actor chooses among, and what it is told of each.

Lengths are in sensor ranges and areas in their squares, so that one model serves a room and a farm.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

import cv2
import numpy as np

from covey.core import route
from covey.core.coverage import shapes
from covey.core.coverage.frontier import FAR_M, Frontier, claims, find_frontier, halve
from covey.core.coverage.sight import Rays
from covey.core.grid import Grid
from covey.core.plan import Plan
from covey.core.planners import Situation
from covey.core.vectors import unit

CANDIDATES = 32
FEATURES = (
    "travel", "travel_far", "turn", "reversal", "held", "on_frontier", "way_fresh",
    "gain", "gain_log", "edge", "scraps", "scraps_wide", "closes", "walled", "pocket",
    "fresh_near", "fresh_mid", "fresh_far", "pull", "pull_mine", "branch",
    "lead", "claimed", "crowd", "follows", "rivals",
    "progress", "openness",
)  # fmt: skip

_FAN = np.radians([0, 15, -15, 32, -32, 52, -52, 75, -75, 100, -100, 135, -135, 180])
_NEAREST = 10  # stretches of frontier that are always offered; the rest are spread over the site
_RAYS = 32
_SAMPLES_A_RAY = 10
_SIGHT_CELLS = 48  # a longer range is judged by this much of it
_MASS_SAMPLES = 200


@dataclass(frozen=True)
class Candidates:
    points: np.ndarray  # at most CANDIDATES
    features: np.ndarray  # a row for each, in the order of FEATURES, from -1 to 1


class Surveyor:
    def __init__(self, plan: Plan, grid: Grid, predict_shapes: bool = True) -> None:
        self._plan, self._predict_shapes = plan, predict_shapes
        self._grid = grid
        self._range_m = min(max(plan.range_m, 3 * grid.cell_m), _SIGHT_CELLS * grid.cell_m)
        self._stride_m = min(max(0.4 * self._range_m, 2.5 * plan.flight.max_speed_mps), 0.9 * self._range_m)
        self._rays = Rays(grid, self._range_m, _RAYS)
        every = math.ceil(len(self._rays.steps) / (_SAMPLES_A_RAY + 1))
        self._sampled = slice(every, None, every)
        radii = self._rays.steps[self._sampled]
        self._sample_share = (radii / radii.sum() / _RAYS).astype(np.float32)
        inside = np.zeros(grid.shape, np.uint8)
        rings = plan.area.boundary
        grid.fill(inside, [np.array(r.coords).view(complex).ravel() for r in getattr(rings, "geoms", [rings])], 1)
        self._inside = cv2.erode(inside, None, iterations=2).astype(bool)
        self._index = np.arange(grid.rows * grid.cols)

    def survey(self, situation: Situation) -> Generator[None, None, Candidates | None]:
        frontier = find_frontier(situation, self._plan.flight.clearance_m)
        if not len(frontier.cells):
            return None
        grid, range_m, position = self._grid, self._range_m, situation.position
        layers, pocket_size = self._layers(frontier)
        fresh = layers[0]
        stretches = frontier.stretches(0.7 * range_m)
        fan = self._fan(situation, frontier)
        spare = CANDIDATES - len(fan) - _NEAREST
        if len(stretches) > _NEAREST + spare:
            ranks = _NEAREST + (np.linspace(0, 1, spare) ** 1.5 * (len(stretches) - _NEAREST - spare)).astype(int)
            offered = np.concatenate([stretches[:_NEAREST], stretches[ranks + np.arange(spare)]])
        else:
            offered = stretches
        points = np.concatenate([fan, frontier.points(frontier.cells[offered])])
        rows, cols = grid.cells(points)
        cells = rows * grid.cols + cols
        on_frontier = np.arange(len(points)) >= len(fan)
        travel_m = np.where(on_frontier, frontier.travel_m.take(cells), np.abs(points - position))
        nearest = np.abs(points[:, None] - frontier.points(frontier.cells[stretches])).argmin(axis=1)
        pocket = frontier.touches[stretches[nearest]]
        yield

        mass = np.flatnonzero((frontier.pockets > 0) & (frontier.travel_m < FAR_M))
        mass = mass[:: 1 + len(mass) // _MASS_SAMPLES]
        peers = np.array([peer.position for peer in situation.teammates], complex)
        peer_rows, peer_cols = grid.cells(peers)
        peer_cells = peer_rows * grid.cols + peer_cols
        ways, way_fresh = self._ways(frontier, position, np.concatenate([cells, mass, peer_cells]), fresh)
        ways, mass_ways, peer_ways = np.split(ways, [len(cells), len(cells) + len(mass)])
        ways[: len(fan)] = (fan - position) / travel_m[: len(fan)]
        turn = np.abs(np.angle(ways * unit(situation.velocity).conjugate())) / math.pi

        under, clear = self._rays.cast(frontier.wall, cells)
        share = (self._rays.steps[self._sampled] < clear[..., None]) * self._sample_share
        walled = 1 - share.sum(axis=(1, 2))
        if self._plan.fov_rad < math.tau:
            facing = np.abs(np.angle(self._rays.ways * (points - position).conjugate()[:, None]))
            share *= np.where(facing <= self._plan.fov_rad / 2 + 0.2, np.float32(1), np.float32(0.15))[..., None]
        under = under[..., self._sampled].reshape(len(cells), -1)
        values = np.stack(layers).reshape(len(layers), -1).take(under, axis=1, mode="clip")
        gain, edge, scraps, scraps_wide, closes = np.einsum("lcs,cs->lc", values, share.reshape(len(cells), -1))
        yield

        lead_m = self._peers_travel_m(situation, np.concatenate([cells, mass]))
        lead = np.tanh((lead_m - np.concatenate([travel_m, frontier.travel_m.take(mass)])) / (2 * range_m))
        weight = fresh.take(mass) / (fresh.take(mass).sum() + 1e-6)
        mine = weight * np.maximum(lead[len(cells) :] + 0.2, 0) ** 2
        aligned = (ways[:, None] * mass_ways.conjugate()).real
        claimed = np.array(claims(situation), complex)
        goals = np.array([peer.position if peer.goal is None else peer.goal for peer in situation.teammates], complex)
        crowd = np.exp(np.abs(np.append(points, position)[:, None] - goals) / (-3 * range_m)).sum(axis=1)
        peers_near = np.exp(frontier.travel_m.take(peer_cells) / (-2 * range_m))
        worked = frontier.touches[np.abs(claimed[:, None] - frontier.points(frontier.cells)).argmin(axis=1)]
        near = self._pooled(fresh, rows, cols)
        held = position if situation.goal is None else situation.goal
        seen = np.count_nonzero(frontier.seen)

        columns = {
            "travel": np.log1p(travel_m / (0.3 * range_m)) / 2 - 1,
            "travel_far": travel_m / (6 * range_m) - 1,
            "turn": np.sqrt(turn),
            "reversal": turn * turn,
            "held": np.exp(np.abs(points - held) / (-0.3 * range_m)),
            "on_frontier": on_frontier,
            "way_fresh": np.sqrt(way_fresh[: len(cells)] * grid.cell_m / (2 * range_m)),
            "gain": 2 * np.sqrt(gain) - 1,
            "gain_log": 1 + np.log(gain + 0.002) / 3,
            "edge": 3 * np.sqrt(edge) - 1,
            "scraps": 4 * np.sqrt(scraps) - 1,
            "scraps_wide": 3 * np.sqrt(scraps_wide) - 1,
            "closes": np.sqrt(closes),
            "walled": walled,
            "pocket": np.log(pocket_size[pocket] + 0.01) / 4.6,
            "fresh_near": near[0],
            "fresh_mid": near[1],
            "fresh_far": near[2],
            "pull": aligned @ weight,
            "pull_mine": aligned @ mine / (mine.sum() + 0.01),
            "branch": np.sqrt((aligned > 0.85) @ weight),
            "lead": lead[: len(cells)],
            "claimed": self._claimed(frontier, points, claimed),
            "crowd": np.tanh((crowd[:-1] - crowd[-1]) * range_m / np.minimum(travel_m + 0.1, range_m)),
            "follows": np.tanh((ways[:, None] * peer_ways.conjugate()).real @ peers_near),
            "rivals": np.tanh((pocket[:, None] == worked).sum(axis=1) / (0.3 * pocket_size[pocket] + 0.5)),
            "progress": 2 * (seen / (seen + fresh.sum())) ** 2 - 1,
            "openness": 1 - 2 * walled.mean(),
        }
        features = np.empty((len(FEATURES), len(cells)), np.float32)
        for row, name in enumerate(FEATURES):
            features[row] = columns[name]
        useful = on_frontier | (gain > 0)
        return Candidates(points[useful], features.T[useful].clip(-1, 1))

    def _layers(self, frontier: Frontier) -> tuple[list[np.ndarray], np.ndarray]:
        """What seeing each cell is worth, in five ways; and the free ground expected in each pocket."""
        range_cells = self._range_m / self._grid.cell_m
        edge = np.zeros(self._grid.shape, bool)
        edge.put(frontier.cells, True)
        from_frontier = shapes.depth(edge)
        unseen = frontier.pockets > 0
        fresh = unseen.astype(np.float32)
        if self._predict_shapes:
            fresh *= shapes.chance_free(frontier.wall & self._inside, from_frontier)
        size = np.bincount(frontier.pockets[unseen], fresh[unseen], len(frontier.pocket_m2)) / range_cells**2
        # Ground with little else unseen round it is dear to come back for.
        sides = (2 * round(0.6 * range_cells) + 1, 2 * round(1.6 * range_cells) + 1)
        lonely = [1 - cv2.blur(fresh, (side, side), borderType=cv2.BORDER_CONSTANT) for side in sides]
        return [
            fresh,
            fresh * (from_frontier <= max(0.2 * range_cells, 1)),
            *(fresh * np.square(np.square(layer)) for layer in lonely),
            fresh * (math.pi / (size + 0.1)).astype(np.float32).take(frontier.pockets),
        ], size

    def _fan(self, situation: Situation, frontier: Frontier) -> np.ndarray:
        """A stride straight ahead, and at angles to either side, each cut short where the drone would not fit."""
        grid = self._grid
        along_m = np.arange(1, self._stride_m / grid.cell_m + 1) * grid.cell_m
        lines = situation.position + ((unit(situation.velocity) or 1) * np.exp(1j * _FAN))[:, None] * along_m
        at = grid.cells(lines)
        run = np.logical_and.accumulate(np.isfinite(situation.travel_m[at]), axis=1).sum(axis=1)
        long_enough = run >= min(len(along_m), 1.5 * self._plan.flight.max_speed_mps / grid.cell_m)
        return lines[long_enough, run[long_enough] - 1]

    def _ways(
        self, frontier: Frontier, position: complex, cells: np.ndarray, fresh: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The direction in which the shortest way to each cell sets out, and the fresh ground along that way."""
        grid, travel_m = self._grid, frontier.travel_m
        # With a cell's index below the point, one erosion finds every cell's lowest neighbour.
        keys = np.rint(travel_m * np.float32(8 / grid.cell_m)).astype(float).ravel() * 65536 + self._index
        back = cv2.erode(keys.reshape(grid.shape), None).astype(np.intp).ravel() & 65535
        travel_m = travel_m.ravel()
        stays = (travel_m < 0.6 * self._stride_m) | (travel_m >= FAR_M)
        back[stays] = self._index[stays]
        side = 2 * round(0.4 * self._range_m / grid.cell_m) + 1
        passed = cv2.blur(fresh, (side, side)).ravel() * ~stays
        lengths_m = travel_m[cells]
        for _ in range(int(lengths_m[lengths_m < FAR_M].max() / grid.cell_m + 1).bit_length()):
            passed += passed.take(back)
            back = back.take(back)
        direct = frontier.points(cells) - position
        straight = lengths_m <= 1.09 * np.abs(direct) + grid.cell_m
        ways = np.where(straight, direct, frontier.points(back[cells]) - position)
        return ways / (np.abs(ways) + 1e-9), np.maximum(passed[cells], 0)

    def _peers_travel_m(self, situation: Situation, cells: np.ndarray) -> np.ndarray:
        ways, coarse = halve(situation.knowledge.passable, self._grid)
        travel_m = route.travel_m(ways, coarse, [peer.position for peer in situation.teammates])
        travel_m = cv2.erode(np.minimum(travel_m, np.float32(FAR_M), order="C"), None) + coarse.cell_m
        rows, cols = np.divmod(cells, self._grid.cols)
        return travel_m[rows // 2, cols // 2]

    def _pooled(self, fresh: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The share of fresh ground in squares of three sizes round each cell."""
        total = cv2.integral(fresh)
        half = np.rint(np.array([[0.5], [1.5], [3.5]]) * self._range_m / self._grid.cell_m).astype(int)
        top, bottom = np.maximum(rows - half, 0), np.minimum(rows + half + 1, self._grid.rows)
        left, right = np.maximum(cols - half, 0), np.minimum(cols + half + 1, self._grid.cols)
        inside = total[bottom, right] - total[top, right] - total[bottom, left] + total[top, left]
        return np.sqrt(np.maximum(inside, 0)) / (2 * half + 1)

    def _claimed(self, frontier: Frontier, points: np.ndarray, claimed: np.ndarray) -> np.ndarray:
        """How near each point is to a peer's goal. A wall between them makes it count for little."""
        apart = claimed - points[:, None]
        between = points[:, None, None] + apart[..., None] * np.linspace(0, 1, 12)
        screened = frontier.wall[self._grid.cells(between)].any(axis=2)
        nearness = np.maximum(1 - np.abs(apart) / (2 * self._range_m), 0) ** 2
        return np.where(screened, 0.3 * nearness, nearness).max(axis=1, initial=0)
