"""What the actor is told of each viewpoint.

Lengths are in sensor ranges and areas in their squares, so that one model serves a room and a farm.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from covey.core import route
from covey.core.coverage.frontier import FAR_M, SQUARE, Frontier, claims, find_frontier, halve
from covey.core.coverage.ground import Eye, Ground, blur, value_ground
from covey.core.coverage.viewpoints import Viewpoints, Ways, find_viewpoints
from covey.core.grid import Grid
from covey.core.plan import Plan
from covey.core.planners import Situation
from covey.core.vectors import unit

FEATURES = (
    "travel", "travel_far", "turn", "reversal", "held", "on_frontier", "way_fresh",
    "gain", "gain_log", "edge", "scraps", "scraps_wide", "closes", "walled", "room", "pocket",
    "fresh_near", "fresh_mid", "fresh_far", "progress", "openness", "haste",
    "pull", "pull_mine", "pull_near", "branch", "lead",
    "claimed", "crowd", "follows", "rivals", "rank",
)  # fmt: skip

_SIGHT_CELLS = 48  # a longer range is judged by this much of it
_STRIDE_S = 2.5  # the least that the fan reaches ahead, so that a goal is replaced well before it is reached
_POOLS = np.array([0.5, 1.5, 3.5])
_SAMPLES = 200  # of the unseen cells, standing for them all

Columns = dict[str, np.ndarray | float]


@dataclass(frozen=True)
class Candidates:
    points: np.ndarray
    features: np.ndarray  # a row for each, in the order of FEATURES, from -1 to 1


class Surveyor:
    def __init__(self, plan: Plan, grid: Grid, predict_shapes: bool = True) -> None:
        self._clearance_m, self._predict_shapes = plan.flight.clearance_m, predict_shapes
        self._range_m = min(max(plan.range_m, 3 * grid.cell_m), _SIGHT_CELLS * grid.cell_m)
        self._range_cells = self._range_m / grid.cell_m
        self._stride_m = min(max(0.4 * self._range_m, _STRIDE_S * plan.flight.max_speed_mps), 0.9 * self._range_m)
        self._eye = Eye(grid, self._range_m, plan.fov_rad)
        # Turns cost most to a drone that is fast for its range, or must look before it moves.
        self._haste = math.tanh(2 * plan.flight.max_speed_mps / self._range_m * (1 + 2 * (plan.fov_rad < math.pi)) - 1)
        # The area's edge counts as wall, but is not the face of a solid that could reach inward.
        inside = np.zeros(grid.shape, np.uint8)
        rings = shapely.get_rings(shapely.get_parts(plan.area))
        grid.fill(inside, [shapely.get_coordinates(ring).view(complex).ravel() for ring in rings], 1)
        self._inside = cv2.erode(inside, SQUARE, iterations=2).astype(bool)

    def survey(self, situation: Situation) -> Generator[None, None, Candidates | None]:
        frontier = find_frontier(situation, self._clearance_m)
        if not len(frontier.cells):
            return None
        places = find_viewpoints(situation, frontier, self._stride_m, 0.7 * self._range_m)
        faces = frontier.wall & self._inside if self._predict_shapes else None
        ground = value_ground(frontier, self._range_cells, faces)
        view = self._eye.look(frontier.wall, ground, places.cells, places.points - situation.position)
        columns = self._of_view(frontier, places, ground, view)
        yield
        ways = Ways(frontier, situation.position, 0.6 * self._stride_m, blur(ground.fresh, 0.4 * self._range_cells))
        direct = (places.points - situation.position) / np.maximum(places.travel_m, 1e-6)
        headings = np.where(places.on_frontier, ways.set_out(places.cells), direct)
        trips = _Trips(situation, frontier, places, ground, ways, headings, self._range_m)
        columns |= trips.of_way() | trips.of_rest() | trips.of_peers()

        features = np.empty((len(FEATURES), len(places.points)), np.float32)
        for row, name in enumerate(FEATURES):
            features[row] = columns[name]
        useful = places.on_frontier | (view["fresh"] > 0)
        return Candidates(places.points[useful], features.T[useful].clip(-1, 1))

    def _of_view(self, frontier: Frontier, places: Viewpoints, ground: Ground, view: dict[str, np.ndarray]) -> Columns:
        near, mid, far = ground.pooled(places.cells, _POOLS * self._range_cells)
        seen = np.count_nonzero(frontier.seen)
        return {
            "gain": 2 * np.sqrt(view["fresh"]) - 1,
            "gain_log": 1 + np.log(view["fresh"] + 0.002) / 3,
            "edge": 3 * np.sqrt(view["edge"]) - 1,
            "scraps": 4 * np.sqrt(view["scraps"]) - 1,
            "scraps_wide": 3 * np.sqrt(view["scraps_wide"]) - 1,
            "closes": np.sqrt(view["closes"]),
            "walled": view["walled"],
            "room": np.tanh(view["room"] * self._range_m / (3 * self._clearance_m)),
            "haste": self._haste,
            "pocket": np.log(ground.pocket_size[places.pockets] + 0.01) / 4.6,
            "fresh_near": near,
            "fresh_mid": mid,
            "fresh_far": far,
            "progress": 2 * (seen / (seen + ground.fresh.sum())) ** 2 - 1,
            "openness": 1 - 2 * view["walled"].mean(),
        }


@dataclass(frozen=True)
class _Trips:
    """The features that depend on the way to each viewpoint."""

    situation: Situation
    frontier: Frontier
    places: Viewpoints
    ground: Ground
    ways: Ways
    headings: np.ndarray  # in which each way sets out
    range_m: float

    def of_way(self) -> Columns:
        situation, places = self.situation, self.places
        travel = places.travel_m / self.range_m
        turn = np.abs(np.angle(self.headings * unit(situation.velocity).conjugate())) / math.pi
        held = situation.position if situation.goal is None else situation.goal
        return {
            "travel": np.log1p(travel / 0.3) / 2 - 1,
            "travel_far": 2 * np.tanh(travel / 12) - 1,
            "turn": np.sqrt(turn),
            "reversal": turn * turn,
            "held": np.exp(np.abs(places.points - held) / (-0.3 * self.range_m)),
            "on_frontier": places.on_frontier,
            "way_fresh": np.sqrt(
                np.maximum(self.ways.passed[places.cells], 0) / (2 * (self.range_m / self.frontier.grid.cell_m))
            ),
        }

    def of_rest(self) -> Columns:
        """Whether each way leads toward the rest of the work or away from it, and who would be there first."""
        situation, frontier, places = self.situation, self.frontier, self.places
        rest = np.flatnonzero((frontier.pockets > 0) & (frontier.travel_m < FAR_M))
        rest = rest[:: 1 + len(rest) // _SAMPLES]
        rest_m, count = frontier.travel_m.take(rest), len(places.cells)
        peers_m = _peers_travel_m(situation, np.concatenate([places.cells, rest]))
        lead = np.tanh((peers_m - np.concatenate([places.travel_m, rest_m])) / (2 * self.range_m))
        weight = self.ground.fresh.take(rest) / (self.ground.fresh.take(rest).sum() + 1e-6)
        own = np.maximum(lead[count:] + 0.2, 0) ** 2
        near = own * self.ground.scraps_wide.take(rest) * np.exp(rest_m / (-1.5 * self.range_m))
        aligned = (self.headings[:, None] * self.ways.set_out(rest).conjugate()).real
        return {
            "pull": aligned @ weight,  # how fast the mean distance to the rest falls: distance advantage, negated
            "pull_mine": aligned @ (own * weight) / (own @ weight + 0.01),
            "pull_near": aligned @ near / (near.sum() + 0.02),
            "branch": np.sqrt((aligned > 0.85) @ weight),
            "lead": lead[:count],
        }

    def of_peers(self) -> Columns:
        situation, frontier, places = self.situation, self.frontier, self.places
        range_m, points = self.range_m, places.points[:, None]
        peers = np.array([peer.position for peer in situation.teammates], complex)
        goals = np.array([peer.position if peer.goal is None else peer.goal for peer in situation.teammates], complex)
        claimed, peer_cells = np.array(claims(situation), complex), frontier.cells_at(peers)

        between = points[..., None] + (claimed - points)[..., None] * np.linspace(0, 1, 12)
        screened = frontier.wall.take(frontier.cells_at(between)).any(axis=2)
        nearness = np.maximum(1 - np.abs(claimed - points) / (2 * range_m), 0) ** 2
        crowd = np.exp(np.abs(np.append(points, situation.position)[:, None] - goals) / (-3 * range_m)).sum(axis=1)
        peers_near = np.exp(frontier.travel_m.take(peer_cells) / (-2 * range_m))
        worked = frontier.touches[np.abs(claimed[:, None] - frontier.points(frontier.cells)).argmin(axis=1)]
        rivals = (places.pockets[:, None] == worked).sum(axis=1)
        return {
            "claimed": np.where(screened, 0.3 * nearness, nearness).max(axis=1, initial=0),
            "crowd": np.tanh((crowd[:-1] - crowd[-1]) * range_m / np.minimum(places.travel_m + 0.1, range_m)),
            "follows": np.tanh((self.headings[:, None] * self.ways.set_out(peer_cells).conjugate()).real @ peers_near),
            "rivals": np.tanh(rivals / (0.3 * self.ground.pocket_size[places.pockets] + 0.5)),
            "rank": np.log1p((np.abs(points - peers) < np.abs(points - situation.position)).sum(axis=1)) / 2.5,
        }


def _peers_travel_m(situation: Situation, cells: np.ndarray) -> np.ndarray:
    """How far the nearest peer has to go to each cell."""
    grid = situation.knowledge.grid
    ways, coarse = halve(situation.knowledge.passable, grid)
    travel_m = route.travel_m(ways, coarse, [peer.position for peer in situation.teammates])
    travel_m = cv2.erode(np.minimum(travel_m, np.float32(FAR_M), order="C"), SQUARE) + coarse.cell_m
    rows, cols = np.divmod(cells, grid.cols)
    return travel_m[rows // 2, cols // 2]
