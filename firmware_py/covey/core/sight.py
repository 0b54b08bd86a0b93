"""What this drone's own sensors show to be free: the only ground that the guard lets it fly over."""

import math

import numpy as np

from covey.core.limits import OBSTACLE, UNSEEN, Limits
from covey.core.plan import MARGIN_M, Plan
from covey.core.rays import level
from covey.core.recall import MEMORY_S, Recall
from covey.core.signals import Scan
from covey.core.track import Track

SECTORS = 360
FRESH_S = 0.45  # two turns of the slowest scanner
DRIFT_MPS = 0.05  # the assumed bound on how fast the position error wanders
_SECTOR_RAD = math.tau / SECTORS
_WAYS = np.exp(1j * (np.arange(SECTORS) + 0.5) * _SECTOR_RAD)
_AROUND = np.arange(-10, 11)
_BESIDE = (np.arange(-3, 4)[:, None] + np.arange(SECTORS)) % SECTORS
_ENDLESS = np.full(SECTORS, np.inf)
_TURN_S = 0.25  # one turn of the slowest scanner
_SAME_M = 0.1
_IDLE_S = 0.5  # while every direction is in view, the recall needs a note only this often
_RTK_DRIFT_M = 0.1  # the guard's margin all but holds this much, with no look
_LOOK_S = 5.0  # to turn once round
# With less room than this beyond a limit, a look is due: sooner for one that has long been out of view.
_SPARE_M, _STALE_SPARE_M = 0.7 * MARGIN_M, 0.2


class Sight:
    """For each degree round the compass, where the latest ray ended."""

    def __init__(self, plan: Plan) -> None:
        self._drift_m = 2 * plan.flight.position_error_m  # the most that the estimate can ever drift
        # What it can drift, beyond what RTK would, while a narrow view turns round.
        self.turn_m = min(max(self._drift_m - _RTK_DRIFT_M, 0.0), DRIFT_MPS * _LOOK_S) * (plan.fov_rad < math.tau)
        self._clearance_m = plan.flight.clearance_m + self.turn_m / 4  # the margin and the guard's easing hold the rest
        self._ends = np.zeros(SECTORS, complex)
        self._ways = _WAYS.copy()
        self._when_s = np.full(SECTORS, -np.inf)
        self._solid = np.zeros(SECTORS, bool)
        self._recall = Recall(plan)
        self.hits = np.empty(0, complex)  # the returns of the latest scans
        self.banks = np.empty(0, complex)  # rising ground, which is charted with them
        self._aside, self._aside_s = np.empty(0, complex), np.empty(0)  # returns that have left the view, and when seen
        self._earlier: list[tuple[float, np.ndarray]] = []
        self.fresh = self._watched = np.zeros(SECTORS, bool)
        self.blind, self.all_round = True, False  # no sector is fresh; all are
        self._revisit_s = 0.0

    def take(self, scans: tuple[Scan, ...], track: Track, now_s: float) -> None:
        sweeps = [sweep for scan in scans if (sweep := level(scan, track, now_s - FRESH_S, _SECTOR_RAD))]
        if sweeps:
            ends, ways, range_m, when_s, hit = (
                map(np.concatenate, zip(*sweeps, strict=True)) if sweeps[1:] else sweeps[0]
            )
            nearest_last = (-range_m).argsort()
            sectors = _sector(ways)[nearest_last]
            self._ends[sectors], self._ways[sectors] = ends[nearest_last], ways[nearest_last]
            self._when_s[sectors], self._solid[sectors] = when_s[nearest_last], hit[nearest_last]
            looked = np.zeros(SECTORS, bool)
            looked[sectors] = True
            self._keep_aside(looked, track.vehicle.position, now_s)
            self.hits = ends[hit]
            self._earlier = [(s, hits) for s, hits in self._earlier if now_s - s < _TURN_S] + [(now_s, self.hits)]
        self.fresh = self._watched = self._when_s > now_s - FRESH_S
        count = np.count_nonzero(self.fresh)
        self.blind, self.all_round = count == 0, count == SECTORS
        self._revisit_s = max((scan.revisit_s for scan in scans), default=self._revisit_s)
        if self._revisit_s:  # a slow sweep will be back; until then the guard relies on the recall
            self._watched = self._when_s > now_s - FRESH_S - self._revisit_s
        if sweeps:
            self._note(looked, track.vehicle.position, now_s)

    def _note(self, looked: np.ndarray, position: complex, now_s: float) -> None:
        """Beside a gap in the view, an older ray and the present position enclose ground that no ray has crossed."""
        if not self.all_round:
            self._recall.note(position, np.where(looked, self._ends, position), self.hits, now_s)
        elif now_s - self._recall.noted_s >= _IDLE_S:
            self._recall.note(position, self._ends, self.hits, now_s)

    def _keep_aside(self, looked: np.ndarray, position: complex, now_s: float) -> None:
        """Hold on to near returns until a sensor looks there again. The recall's raster can lose a thin obstacle.

        Only this tick's rays count. As the drone moves, a return can slip into a sector that was free a moment ago.
        """
        if len(self._aside) or self._when_s[self._when_s.argmin()] < now_s - _TURN_S:
            leaving = [(s, hits) for s, hits in self._earlier if now_s - s >= _TURN_S]
            points = np.concatenate([self._aside, *(hits for _, hits in leaving)])
            seen_s = np.concatenate([self._aside_s, *(np.full(len(hits), s) for s, hits in leaving)])
            kept = (np.abs(points - position) < self._recall.reach_m) & (seen_s > now_s - MEMORY_S)
            kept &= ~looked[_sector(points - position)]
            self._aside, self._aside_s = points[kept], seen_s[kept]

    def outline(self, position: complex) -> np.ndarray:
        """The polygon that is in view now."""
        return self._ends if self.all_round else np.where(self.fresh, self._ends, position)

    def nearest_m(self, position: complex) -> float:
        """The distance to the nearest return in view."""
        return float(np.abs(self._ends - position).min(initial=math.inf, where=self._solid & self.fresh))

    def sees(self, way: complex) -> bool:
        """Whether the sectors round a direction are in view, but for a speckle or a leg."""
        if self.all_round:
            return True
        sector = math.floor(math.atan2(way.imag, way.real) / _SECTOR_RAD)
        return np.count_nonzero(self._watched.take(_AROUND + sector, mode="wrap")) > 12

    def limits(self, position: complex, now_s: float) -> Limits:
        ends, ways, when_s, solid = self._ends, self._ways, self._when_s, self._solid
        if not self.all_round:
            ends, ways, when_s, solid, stale = ends.copy(), ways.copy(), when_s.copy(), solid.copy(), ~self.fresh
            ways[stale] = _WAYS[stale]
            edge_m, when_s[stale], solid[stale] = self._recall.edge(position, ways[stale], now_s)
            # The raster draws an obstacle up to two cells too near. Where its returns were kept, they say where it is.
            exact_m = self._aside_m(position)[stale]
            known = solid[stale] & (exact_m > edge_m) & (exact_m < edge_m + 2 * self._recall.cell_m)
            ends[stale] = position + ways[stale] * np.where(known, exact_m, edge_m)
        # A thin pole can slip between the rays of one turn, so a return of the turn before counts if it is missed now.
        earlier = np.concatenate([self.hits[:0], *(hits for _, hits in self._earlier[:-1])])
        offsets = earlier - position
        missed = earlier[np.abs(offsets) < np.abs(ends[_sector(offsets)] - position) - _SAME_M]
        count = len(missed) + len(self._aside)
        drift_m = DRIFT_MPS * np.concatenate([now_s - when_s, [FRESH_S / 2] * len(missed), now_s - self._aside_s])
        return Limits(
            np.concatenate([ends, missed, self._aside]),
            np.concatenate([ways, np.ones(count)]),
            np.concatenate([_ENDLESS, np.zeros(count)]),
            self._clearance_m + np.minimum(drift_m, self._drift_m),
            np.concatenate([np.where(solid, OBSTACLE, UNSEEN), np.full(count, OBSTACLE)]),
        )

    def _aside_m(self, position: complex) -> np.ndarray:
        """For each sector, the range of the nearest return that was kept in it or in the three to each side."""
        offsets, range_m = self._aside - position, _ENDLESS.copy()
        np.minimum.at(range_m, _sector(offsets), np.abs(offsets))
        return range_m.take(_BESIDE).min(axis=0)

    def doubt(self, limits: Limits, position: complex, stop: complex, now_s: float) -> complex:
        """Which way a drone that is to stop at `stop` must look, lest it drift into something; or zero.

        That is toward a limit that it cannot back out of, or toward ground beside it that it is about to forget.
        """
        if self.turn_m:
            away = limits.away(stop)
            stale = limits.radius_m > self._clearance_m + DRIFT_MPS * _LOOK_S / 2
            spare_m = np.abs(away) - limits.radius_m - np.where(stale, _STALE_SPARE_M, _SPARE_M)
            spare_m[~limits.sensed] = np.inf
            if spare_m.min() < 0:
                return -complex(away[spare_m.argmin()]) or 1 + 0j
        if abs(stop - position) > self._clearance_m:
            return 0j
        ways = _WAYS[~self.fresh]
        edge_m, _, solid = self._recall.edge(position, ways, now_s + _LOOK_S)
        fading = ways[~solid & (np.abs(position + ways * edge_m - stop) < self._clearance_m)]
        return complex(fading.sum())


def _sector(ways: np.ndarray) -> np.ndarray:
    """From -180 to 180, which serves as an index."""
    return np.floor(np.arctan2(ways.imag, ways.real, dtype=np.float32) * (1 / _SECTOR_RAD)).astype(np.intp)
