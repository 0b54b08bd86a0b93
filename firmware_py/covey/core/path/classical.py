"""The planners that need no model: baselines for the actor, and a plain choice for a first flight."""

import heapq
import math

import numpy as np

from covey.core.field import REPULSION_CELLS, Field
from covey.core.route import nearest_cell
from covey.core.vectors import capped, unit


class Descent:
    """Straight down the field that the actor sees."""

    def steer(self, field: Field, position: complex, velocity: complex) -> complex:
        return field.downhill(position) * field.speed_limit_mps(position)


class ClassicApf:
    """Khatib's field: a straight pull to the goal and a push from the nearest obstacle. It has local minima."""

    INFLUENCE_CELLS = 8.0
    BALANCE_CELLS = 1.0  # the room at which the push equals the pull

    def steer(self, field: Field, position: complex, velocity: complex) -> complex:
        spare = float(field.sample(np.array([[field.place(position)]], np.complex64))[0, 0, 1])
        # The push fades near the goal, or one beside a wall could never be reached (Ge and Cui, 2000).
        fade = min(abs(field.goal - position) / (self.INFLUENCE_CELLS * field.grid.cell_m), 1.0)
        push = fade * self._push(spare) / self._push(self.BALANCE_CELLS)
        force = unit(field.goal - position) + push * unit(field.slopes(position)[1])
        return capped(force, 1.0) * field.flight.max_speed_mps

    def _push(self, spare: float) -> float:
        distance = max(spare, 0.0) + 2  # from a little inside the limit, where the push would be infinite
        return max(1 / distance - 1 / (self.INFLUENCE_CELLS + 2), 0.0) / distance**2


class AStar:
    """An eight-way A* path that pays extra near obstacles, followed by pure pursuit."""

    NEAR_WALL_COST = 2.0
    LOOK_AHEAD_S = 1.3  # longer is smoother, but cuts corners until the guard steps in
    LEAST_LOOK_AHEAD_CELLS = 4

    def __init__(self) -> None:
        self._field: Field | None = None
        self._path = np.empty(0, complex)

    def steer(self, field: Field, position: complex, velocity: complex) -> complex:
        if field is not self._field:
            self._field, self._path = field, self._search(field, position)
        distances = np.abs(self._path - position)
        nearest = int(distances.argmin())
        look_ahead_m = max(self.LOOK_AHEAD_S * abs(velocity), self.LEAST_LOOK_AHEAD_CELLS * field.grid.cell_m)
        beyond = np.flatnonzero(distances[nearest:] >= look_ahead_m)
        carrot = complex(self._path[nearest + beyond[0]]) if len(beyond) else field.target
        return unit(carrot - position) * field.speed_limit_mps(position)

    def _search(self, field: Field, position: complex) -> np.ndarray:
        """The field's travel distance is the heuristic: it never overestimates, and is infinite in obstacles."""
        grid, width = field.grid, field.grid.cols + 2
        nearness = np.clip(1 - field.layers[..., 1] / REPULSION_CELLS, 0, 1)
        cost = np.pad(1 + self.NEAR_WALL_COST * nearness**2, 1).ravel().tolist()
        left = np.pad(field.travel_m / grid.cell_m, 1, constant_values=np.inf).ravel().tolist()
        moves = [(r * width + c, math.hypot(r, c)) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c]
        row, col = nearest_cell(field.travel_m < np.inf, grid, position) or grid.cell(position)
        here = (row + 1) * width + col + 1
        spent, came_from, queue = {here: 0.0}, {}, [(left[here], here)]
        while left[here := heapq.heappop(queue)[1]] > 0:
            for move, length in moves:
                there = here + move
                total = spent[here] + length * cost[there]
                if left[there] < math.inf and total < spent.get(there, math.inf):
                    spent[there], came_from[there] = total, here
                    heapq.heappush(queue, (total + left[there], there))
        trail = [here]
        while trail[-1] in came_from:
            trail.append(came_from[trail[-1]])
        rows, cols = np.divmod(np.array(trail[::-1]), width)
        return grid.centres(rows - 1, cols - 1)
