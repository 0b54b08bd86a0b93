"""Who steps aside when two drones block each other, and where to.

Lines keep drones apart but do not get them past each other in a doorway. There the lower rank goes first. A
drone that gives way borrows the rank of the one that it gives way to, so that whoever is behind it gives way
too. One in a dead end takes the first rank until it has been let out. One that is clearing the way by flying on
does just that.
"""

import math
from collections.abc import Generator

import numpy as np

from covey.core.atlas import without
from covey.core.fleet import Peer
from covey.core.grid import Grid, room_m
from covey.core.limits import Disc
from covey.core.plan import MAX_DRONES, Plan
from covey.core.route import descend, nearest_cell, travel_m
from covey.core.track import Track
from covey.core.vectors import dot

FIXED, AT_LEISURE = 255, 250  # the ranks of a drone that cannot step aside, and of one with nothing else to do
_RANKS_APART = 6  # the length of a queue that can back out
_CORNERED_S = 15.0
_PATIENCE_S = 12.0  # a drone stops giving way when nobody has asked or come nearer for this long
_QUEUE_S, _GRACE_S = 5.0, 15.0  # to get out of the way by flying on: for a drone that is stuck, and one under way
_LULL_S = 2.5  # a peer that turns, or is not heard, stops asking for a moment
_ELBOW_M = 0.5
_MAX_LANES = 3


class RightOfWay:
    def __init__(self, plan: Plan, me: int, track: Track) -> None:
        self._me, self._flight, self._track = me, plan.flight, track
        self._own_rank = _RANKS_APART * (1 + sorted(plan.roster).index(me))
        self._cornered_until_s = self._asked_s = self._first_plea_s = self._last_plea_s = -math.inf
        self._borrowed = FIXED
        self._nearest_m = math.inf
        self.returning = False
        self.to: int | None = None  # the peer that we are giving way to
        self.refuge: complex | None = None

    @property
    def _spacing_m(self) -> float:
        return self._flight.spacing_m + 2 * self._track.gust_m

    def rank(self, busy: bool, now_s: float) -> int:
        if now_s < self._cornered_until_s:
            return 0
        if self.to is not None:
            return self._borrowed
        # One that is only going back to a place where it had arrived must not shut out those still on their way.
        return self._own_rank + _RANKS_APART * MAX_DRONES * self.returning if busy else AT_LEISURE

    def listen(self, peers: list[Peer], busy: bool, way: complex, stuck: bool, now_s: float) -> bool:
        """Give way to a better peer that says we block it. True if that is news.

        `way` is where our own route leads, or zero for none.
        """
        asking = [peer for peer in peers if peer.blocked_by(self._me)]
        if not asking:
            return False
        if now_s - self._last_plea_s > _LULL_S:
            self._first_plea_s = now_s
        self._last_plea_s = now_s
        if way and self.to is None and now_s - self._first_plea_s < (_QUEUE_S if stuck else _GRACE_S):
            position = self._track.vehicle.position
            asking = [peer for peer in asking if stuck and dot(way, peer.beacon.position - position) > 0]
        if not asking:
            return False
        best = min(asking, key=lambda peer: (peer.beacon.rank, peer.number))
        if best.number == self.to:
            self._asked_s = now_s
        elif (best.beacon.rank, best.number) < (self.rank(busy, now_s), self._me):
            self.to, self._borrowed, self._asked_s = best.number, min(best.beacon.rank + 1, AT_LEISURE), now_s
            self._nearest_m, self._cornered_until_s = math.inf, -math.inf
            return True
        return False

    def review(
        self, passable: np.ndarray, grid: Grid, position: complex, peers: list[Peer], now_s: float
    ) -> Generator[None, None, None]:
        """Find a refuge off the lanes of those that we give way to, or stop giving way once they are past."""
        first = next((peer for peer in peers if peer.number == self.to), None)
        if self.refuge is not None and now_s < self._cornered_until_s:
            if abs(self.refuge - position) < _ELBOW_M:
                self._cornered_until_s = now_s
            self._asked_s = now_s
            return None
        if first is None and self.refuge is not None and now_s - self._asked_s < _PATIENCE_S:
            return None  # a bad link is no sign that it has passed
        if first and 0 < first.beacon.rank < _RANKS_APART and now_s - self._cornered_until_s < _PATIENCE_S:
            return None  # it let us out, and has yet to hear that we are
        if first is None or first.beacon.rank >= self._borrowed:
            return self._resume()
        if (apart_m := abs(first.beacon.position - position)) < self._nearest_m - 0.3:
            self._nearest_m, self._asked_s = apart_m, now_s
        betters = [peer for peer in peers if peer.beacon.rank < self._borrowed and peer is not first]
        betters.sort(key=lambda peer: abs(peer.beacon.position - position))

        lanes, coming = np.zeros(grid.shape, bool), False
        for peer in (first, *betters[: _MAX_LANES - 1]):
            lane = _lane(passable, grid, peer)
            lanes[grid.cells(lane)] = True
            gaps_m = np.abs(lane - position)
            if peer is first or gaps_m[0] < 4 * self._spacing_m:
                in_lane = gaps_m[2:].min(initial=math.inf) < min(self._spacing_m + _ELBOW_M / 2, gaps_m[0])
                coming |= in_lane or gaps_m.min() < min(gaps_m[0] - _ELBOW_M, 3 * self._spacing_m)
            yield
        asking = first.beacon.about == self._me
        if not (coming or asking) or now_s - self._asked_s > _PATIENCE_S:
            return self._resume()

        aside = room_m(lanes, grid.cell_m) >= self._spacing_m + _ELBOW_M
        aside = without(aside, grid, [Disc(peer.beacon.position, self._spacing_m) for peer in peers])
        # Best a place that we can reach as things stand; else one that those behind us must make way for; else
        # one that lies past the drone that asks, which must then let us out.
        for in_the_way in (peers, [first], []):
            discs = [Disc(peer.beacon.position, self._spacing_m + _ELBOW_M / 2) for peer in in_the_way]
            cost_m = np.where(aside, travel_m(without(passable, grid, discs), grid, [position]), np.inf)
            if cost_m.min() < np.inf:
                self.refuge = grid.centre(*divmod(int(cost_m.argmin()), grid.cols))
                if not in_the_way:
                    self._cornered_until_s = now_s + _CORNERED_S + 3 * float(cost_m.min()) / self._flight.max_speed_mps
                return None
            yield
        return self._resume()

    def _resume(self) -> None:
        self.to = self.refuge = None
        self._cornered_until_s = -math.inf


def _lane(passable: np.ndarray, grid: Grid, peer: Peer) -> np.ndarray:
    """The way that a peer will probably take."""
    here, goal = peer.beacon.position, peer.beacon.goal
    travel = travel_m(passable, grid, [here if goal is None else goal])
    cell = nearest_cell(travel < np.inf, grid, here)
    return np.append(here, descend(travel, grid, cell) if cell else [])
