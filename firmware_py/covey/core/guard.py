"""The guard: every setpoint is a safe place to stop, reached by a safe way.

A setpoint passes if the whole path that the drone would fly to it, were it the last ever sent, keeps out of
every limit. If the wanted one does not pass, the guard looks for the nearest that does, and otherwise keeps the
standing one, which passed before. Where the drone is already inside a limit, a setpoint must take it slowly out
of that limit and no deeper into any.

Only `_Judge.harm_m` decides what is safe. The search merely suggests.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from covey.core.limits import OBSTACLE, UNSEEN, Limits
from covey.core.plan import MARGIN_M
from covey.core.track import MARGIN_PER_M, StoppingPath, pull
from covey.core.vectors import capped, unit

CREEP_M = 0.4  # the longest lead from inside a limit: about 0.4 m/s
_TOLERANCE_M = 0.002
_SURE_M = 0.03  # a breach shallower than this is mostly range noise, and slows nothing
_SPARE_M = 0.02  # a retreat goes this much further than it must
_KNOWN_WEIGHT = 10
_IN_VIEW_M = 0.025  # a limit with no more allowance for drift than this is in view
_FACINGS = 64

_TURNS_DEG = np.array([4, 8, 13, 18, 24, 31, 39, 48, 58, 70, 85, 100, 120, 140, 160])
_TURNS = np.exp(1j * np.radians([0, *-_TURNS_DEG, *_TURNS_DEG, 180]))  # right before left, so ties pass on the right
_FAN = np.append(np.outer([1, 0.87, 0.74, 0.6, 0.47, 0.35, 0.24, 0.14, 0.06], _TURNS), 0)


@dataclass(frozen=True)
class Verdict:
    setpoint: complex
    blame: int | None  # the owner of the limit that stood in the way, if one did


def judge(
    wanted: complex,
    standing: complex,
    base: complex,
    lead_m: float,
    limits: Limits,
    path_to: Callable[[complex], StoppingPath],
    error_m: float,
    turn_m: float = 0.0,
) -> Verdict:
    """Choose the setpoint to send. One that lies `lead_m` from `base` makes the drone fly at the speed limit.

    `error_m` bounds the position error, and `turn_m` is how far that can drift while a narrow view turns round.
    """
    wanted = base + capped(wanted - base, lead_m) if cmath.isfinite(wanted) else standing
    path = path_to(wanted)
    court = _Judge(limits, complex(path.points[0]))
    if court.breach_m > _SURE_M and abs(wanted - base) > CREEP_M:
        path = path_to(wanted := base + capped(wanted - base, CREEP_M))
    harm_m, blame = court.harm_m(path, retreating=True)
    if harm_m <= _TOLERANCE_M:
        return Verdict(wanted, None)

    kept = path_to(standing)
    creeping = court.breach_m > _SURE_M and court.harm_m(kept, retreating=False)[0] <= _TOLERANCE_M
    best = court.search(kept, wanted, base, min(lead_m, CREEP_M) if creeping else lead_m)
    harms_m = {}
    for setpoint in (best, (best + standing) / 2, standing):
        harms_m[setpoint], _ = court.harm_m(path_to(setpoint), retreating=False)
        if harms_m[setpoint] <= _TOLERANCE_M:
            break
    else:
        # Nothing is safe, as when something steps in front of a moving drone. Do the least harm, and count what is
        # known to be there far above ground that is merely unseen, or has just been forgotten.
        known = _Judge(limits[limits.owner != UNSEEN], complex(path.points[0]))
        for one in harms_m:
            harms_m[one] += _KNOWN_WEIGHT * known.harm_m(path_to(one), retreating=False)[0]
        setpoint = min(harms_m, key=harms_m.__getitem__)
    if error_m and court.pressed_m > MARGIN_M / 2 and (eased := court.eased(setpoint, error_m, turn_m)):
        setpoint = judge(standing, standing, base, lead_m, eased, path_to, 0.0).setpoint
    return Verdict(setpoint, blame)


class _Judge:
    """The limits, as they stand from one position."""

    def __init__(self, limits: Limits, position: complex) -> None:
        self._limits, self._position = limits, position
        self._slack_m = np.abs(limits.away(position)) - limits.radius_m - MARGIN_M
        self.breach_m = -self._slack_m.min(initial=0.0)
        self.pressed_m = self.breach_m and -self._slack_m.min(initial=0.0, where=limits.owner == OBSTACLE)

    def eased(self, setpoint: complex, error_m: float, turn_m: float) -> Limits | None:
        """The limits to go by, if this setpoint leaves the drone pressed by an obstacle.

        The estimate is then drifting, and pins us against a limit that is drawn in its frame. To stay truly still we
        must use the allowance that such limits make for its error. What is out of view is drawn in that frame too,
        but gives way only to what is in view: when that has drifted nearer, what is behind has drifted further off.
        """
        limits, sensed = self._limits, self._limits.sensed
        radius_m, court = limits.radius_m - error_m * ~sensed, self
        seen_m = radius_m[sensed].min() + _IN_VIEW_M
        if turn_m and (seen := _Judge(limits[limits.radius_m <= seen_m], self._position)).pressed_m > MARGIN_M / 2:
            radius_m, court = radius_m - sensed * np.clip(2 * (radius_m - seen_m), 0.0, turn_m), seen
        pinned = _Judge(court._limits, setpoint).pressed_m > court.pressed_m - _SPARE_M
        return replace(limits, radius_m=radius_m) if pinned else None

    def harm_m(self, path: StoppingPath, *, retreating: bool) -> tuple[float, int]:
        """How far a path goes where it must not, summed over its points, and whose limit it breaks most."""
        if not len(near := self._near(path, 0.0)):
            return 0.0, 0
        limits, _, excess_m, owed_m = self._measure(path, near)
        if retreating and self.breach_m:
            excess_m[-1] -= owed_m
        if excess_m.min(initial=0.0) >= 0:
            return 0.0, 0
        return -float(np.minimum(excess_m.min(axis=1), 0).sum()), int(limits.owner[excess_m.min(axis=0).argmin()])

    def search(self, kept: StoppingPath, wanted: complex, base: complex, lead_m: float) -> complex:
        """The setpoint most like the wanted one that seems safe, with each limit made straight about a known path."""
        heading = unit(wanted - base) or 1
        options = np.append(base + _FAN * (heading * lead_m), kept.setpoint)
        _, away, excess_m, owed_m = self._measure(kept, self._near(kept, 1.5 * lead_m))
        shift = options - kept.setpoint
        longer_m = np.abs(options - self._position) - abs(kept.setpoint - self._position)
        moves = np.array([shift.real, shift.imag, -MARGIN_PER_M * longer_m], np.float32)
        give = pull(len(kept.points))[2:, None]  # no setpoint moves the first points
        spare_m = excess_m[2:] / give
        within = spare_m < (1 + MARGIN_PER_M) * (abs(base - kept.setpoint) + lead_m)  # of the longest move
        harm_m = _shortfall_m(moves, away[2:][within], spare_m[within])
        due = owed_m > 0
        unpaid_m = _shortfall_m(moves, away[-1, due], (excess_m[-1] - owed_m)[due] - _SPARE_M) if due.any() else 0.0
        # Sliding along a limit at speed is better than slowing down in front of it.
        miss = (options - wanted) * (heading.conjugate() / lead_m)
        cost = miss.real**2 + 0.3 * miss.imag**2 + 10 * unpaid_m + 100 * harm_m + 1000 * (harm_m > _TOLERANCE_M)
        return complex(options[cost.argmin()])

    def _near(self, path: StoppingPath, beyond_m: float) -> np.ndarray:
        """The indices of the limits that a path could reach, were it longer by `beyond_m`."""
        reach_m = (np.abs(path.points - self._position) + path.margin_m + path.stride_m).max() + beyond_m
        return (self._slack_m < reach_m).nonzero()[0]

    def _measure(self, path: StoppingPath, near: np.ndarray) -> tuple[Limits, np.ndarray, np.ndarray, np.ndarray]:
        """Those limits; vectors from them to a path's points; its room to spare; and the retreat that is due."""
        limits, breach_m = self._limits[near], np.maximum(-self._slack_m[near], 0.0)
        away = limits.away(path.points[:, None])
        # Two points this far from a limit keep the straight piece between them out of it too.
        needed_m = np.sqrt((limits.radius_m - breach_m + path.margin_m[:, None]) ** 2 + (path.stride_m**2 / 4)[:, None])
        excess_m = np.abs(away) - needed_m
        excess_m[0] = 0.0  # no setpoint can change where the drone is
        # Ground that is merely unseen is not flown toward, but is no reason to back away.
        return limits, away, excess_m, np.minimum(breach_m, CREEP_M / 2) * (limits.owner != UNSEEN)


def _shortfall_m(moves: np.ndarray, away: np.ndarray, spare_m: np.ndarray) -> np.ndarray:
    """How far each move of the setpoint oversteps these straight limits, keeping the tightest that faces each way."""
    facing = (np.arctan2(away.imag, away.real, dtype=np.float32) * (_FACINGS / math.tau) + _FACINGS / 2).astype(np.intp)
    least_m = np.full(_FACINGS + 1, np.inf)
    np.minimum.at(least_m, facing, spare_m)
    tight = np.flatnonzero(spare_m == least_m[facing])
    outward = away[tight] / np.maximum(np.abs(away[tight]), 1e-9)
    gains_m = np.array([outward.real, outward.imag, np.ones(len(tight))], np.float32).T @ moves
    return -(gains_m + spare_m[tight, None].astype(np.float32)).min(axis=0, initial=0.0)
