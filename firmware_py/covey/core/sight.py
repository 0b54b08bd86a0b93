"""What this drone's own sensors show to be free: the only ground that the guard lets it fly over."""

import math

import numpy as np

from covey.core.limits import OBSTACLE, UNSEEN, Limits
from covey.core.plan import Plan
from covey.core.recall import MEMORY_S, Recall
from covey.core.signals import Ray, Scan
from covey.core.track import Track

SECTORS = 360
FRESH_S = 0.45  # two turns of the slowest scanner
DRIFT_MPS = 0.05  # the assumed bound on how fast the position error wanders
_SECTOR_RAD = math.tau / SECTORS
_WAYS = np.exp(1j * (np.arange(SECTORS) + 0.5) * _SECTOR_RAD)
_ENDLESS = np.full(SECTORS, np.inf)
_TURN_S = 0.25  # one turn of the slowest scanner
_SAME_M = 0.1
_CLEAR, _TOO_CLOSE = np.uint8(Ray.CLEAR), np.uint8(Ray.TOO_CLOSE)  # numpy is slow to compare with an enum
_GROUND_M, _GROUND_PER_M = 0.3, 0.035  # a return this near the ground is the ground: bumps, and 2° of tilt error


class Sight:
    """For each degree round the compass, where the latest ray ended."""

    def __init__(self, plan: Plan) -> None:
        self._flight = plan.flight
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
        self._revisit_s = 0.0

    def take(self, scans: tuple[Scan, ...], track: Track, now_s: float) -> None:
        sweeps = [sweep for scan in scans if (sweep := _level(scan, track, now_s))]
        if sweeps:
            ends, ways, range_m, when_s, hit = map(np.concatenate, zip(*sweeps, strict=True))
            nearest_last = (-range_m).argsort()
            sectors = _sector(ways)[nearest_last]
            self._ends[sectors], self._ways[sectors] = ends[nearest_last], ways[nearest_last]
            self._when_s[sectors], self._solid[sectors] = when_s[nearest_last], hit[nearest_last]
            self._keep_aside(track.vehicle.position, now_s)
            self.hits = ends[hit]
            self._earlier = [(s, hits) for s, hits in self._earlier if now_s - s < _TURN_S] + [(now_s, self.hits)]
        self.fresh = self._watched = self._when_s > now_s - FRESH_S
        self._revisit_s = max((scan.revisit_s for scan in scans), default=self._revisit_s)
        if self._revisit_s:  # a slow sweep will be back; until then the guard relies on the recall
            self._watched = self._when_s > now_s - FRESH_S - self._revisit_s
        if sweeps:
            position = track.vehicle.position
            self._recall.note(position, self.outline(position), self.hits, now_s, needed=not self.fresh.all())

    def _keep_aside(self, position: complex, now_s: float) -> None:
        """Hold on to near returns until a sensor looks there again. The recall's raster can lose a thin obstacle."""
        out_of_view = self._when_s < now_s - _TURN_S
        if len(self._aside) or out_of_view.any():
            leaving = [(s, hits) for s, hits in self._earlier if now_s - s >= _TURN_S]
            points = np.concatenate([self._aside, *(hits for _, hits in leaving)])
            seen_s = np.concatenate([self._aside_s, *(np.full(len(hits), s) for s, hits in leaving)])
            kept = (np.abs(points - position) < self._recall.reach_m) & (seen_s > now_s - MEMORY_S)
            kept &= out_of_view[_sector(points - position)]
            self._aside, self._aside_s = points[kept], seen_s[kept]

    def outline(self, position: complex) -> np.ndarray:
        """The polygon that is in view now."""
        return np.where(self.fresh, self._ends, position)

    def nearest_m(self, position: complex) -> float:
        """The distance to the nearest return in view."""
        return float(np.abs(self._ends - position).min(initial=math.inf, where=self._solid & self.fresh))

    def sees(self, way: complex) -> bool:
        """Whether the sectors round a direction are in view, but for a speckle or a leg."""
        sector = math.floor(math.atan2(way.imag, way.real) / _SECTOR_RAD)
        return np.count_nonzero(self._watched.take(range(sector - 10, sector + 11), mode="wrap")) > 12

    def limits(self, position: complex, now_s: float) -> Limits:
        ends, ways, when_s, solid = self._ends, self._ways, self._when_s, self._solid
        if not self.fresh.all():
            ends, ways, when_s, solid, stale = ends.copy(), ways.copy(), when_s.copy(), solid.copy(), ~self.fresh
            ways[stale] = _WAYS[stale]
            ends[stale], when_s[stale], solid[stale] = self._recall.edge(position, ways[stale], now_s)
        # A thin pole can slip between the rays of one turn, so a return of the turn before counts if it is missed now.
        earlier = np.concatenate([self.hits[:0], *(hits for _, hits in self._earlier[:-1])])
        offsets = earlier - position
        missed = earlier[np.abs(offsets) < np.abs(ends[_sector(offsets)] - position) - _SAME_M]
        ages_s = [now_s - when_s, np.full(len(missed), FRESH_S / 2), now_s - self._aside_s]
        count = len(missed) + len(self._aside)
        drift_m = DRIFT_MPS * np.concatenate(ages_s)
        return Limits(
            np.concatenate([ends, missed, self._aside]),
            np.concatenate([ways, np.ones(count)]),
            np.concatenate([_ENDLESS, np.zeros(count)]),
            self._flight.clearance_m + np.minimum(drift_m, 2 * self._flight.position_error_m),
            np.concatenate([np.where(solid, OBSTACLE, UNSEEN), np.full(count, OBSTACLE)]),
        )


def _sector(ways: np.ndarray) -> np.ndarray:
    """From -180 to 180, which serves as an index."""
    return np.floor(np.arctan2(ways.imag, ways.real, dtype=np.float32) * (1 / _SECTOR_RAD)).astype(np.intp)


def _level(scan: Scan, track: Track, now_s: float) -> tuple[np.ndarray, ...] | None:
    """A scan's usable rays seen from above: their ends, directions, lengths and times, and which met an obstacle."""
    usable = (scan.kind <= _TOO_CLOSE) & (scan.age_s < scan.time_s - now_s + FRESH_S) & np.isfinite(scan.range_m)
    chosen, bearing_rad = usable.nonzero()[0], scan.bearing_rad[usable]
    if not len(chosen):
        return None
    if (spread := math.ceil(scan.width_rad / _SECTOR_RAD - 0.01)) > 1:
        fan_rad = ((np.arange(spread, dtype=np.float32) + 0.5) / spread - 0.5) * scan.width_rad
        chosen, bearing_rad = chosen.repeat(spread), (bearing_rad[:, None] + fan_rad).ravel()
    age_s, range_m, hit = scan.age_s[chosen], scan.range_m[chosen], scan.kind[chosen] != _CLEAR

    # The pose changes evenly enough over one scan to be drawn as a line between its ends.
    newest_s, oldest_s = float(age_s.min()), float(age_s.max())
    position, yaw_rad, roll_rad, pitch_rad = track.pose(scan.time_s - newest_s)
    before = track.pose(scan.time_s - oldest_s)
    back = (age_s - newest_s) / max(oldest_s - newest_s, 1e-6)
    forward, left = np.cos(bearing_rad), np.sin(bearing_rad)
    if not scan.level:
        roll, pitch = roll_rad + back * (before[2] - roll_rad), pitch_rad + back * (before[3] - pitch_rad)
        raised, cos, sin = left * np.sin(roll), np.cos(pitch), np.sin(pitch)
        forward, left, up = forward * cos - raised * sin, left * np.cos(roll), forward * sin + raised * cos
        height_m = track.vehicle.height_m
        hit &= height_m + range_m * up > np.minimum(_GROUND_M + _GROUND_PER_M * range_m, height_m / 2)
    yaw = math.remainder(yaw_rad, math.tau) + back * math.remainder(before[1] - yaw_rad, math.tau)
    nose = np.cos(yaw) + 1j * np.sin(yaw)
    flat = ((forward + 1j * left) * nose).astype(complex)
    ends = flat * range_m + (back * (before[0] - position) + scan.mount * nose) + position
    shortening = np.abs(flat)
    return ends, flat / shortening, range_m * shortening, scan.time_s - age_s.astype(float), hit
