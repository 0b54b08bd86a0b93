"""What pushes a drone off its estimate: wind, and the slow wander of its position error."""

import cmath
import math
from random import Random

from covey.core.vectors import capped

WANDER_MPS = 0.05
_SHORTEST_LEG_S = 4.0
_GUST_SHARE = 0.15  # each axis's standard deviation, as a share of the steady wind
_GUST_S = 2.0
_TRIM_S = 1.5  # the autopilot leans into a change of wind over about this long
_YIELD_S = 0.5
# Metres of give for each m/s not yet leant into. Hovering in these gusts at 5 m/s, ArduCopter SITL is pushed
# 0.10 m at the median, 0.25 m at the 95th percentile, and 0.3 to 0.43 m at worst in 100 s.
_PUSH_S = 0.24


class Wander:
    """The estimate less the truth. It glides between random points of a disc, most of them near its rim."""

    def __init__(self, bound_m: float, rng: Random) -> None:
        self._bound_m, self._rng = bound_m, rng
        self.error = self._from = self._to = self._draw()
        self._done, self._leg_s = 1.0, _SHORTEST_LEG_S
        self.flat_out = False  # set it before the first step, and the error never moves at less than WANDER_MPS

    def advance(self, dt_s: float) -> None:
        if self.flat_out:
            if abs(self._to - self.error) < WANDER_MPS * dt_s:
                self._to = self._draw()
            self.error += capped(self._to - self.error, WANDER_MPS * dt_s)
            return
        self._done = min(self._done + dt_s / self._leg_s, 1.0)
        self.error = self._from + (self._to - self._from) * self._done**2 * (3 - 2 * self._done)
        if self._done == 1:
            self._from, self._to, self._done = self._to, self._draw(), 0.0
            peak_mps = WANDER_MPS * self._rng.uniform(0.5, 1)
            self._leg_s = max(1.5 * abs(self._to - self._from) / peak_mps, _SHORTEST_LEG_S)

    def _draw(self) -> complex:
        return cmath.rect(self._bound_m * self._rng.random() ** 0.25, self._rng.uniform(0, math.tau))


class Wind:
    """The air at one drone, and how far its gusts have pushed that drone off its course."""

    def __init__(self, steady: complex, rng: Random) -> None:
        self.velocity = self._steady = self._trimmed = steady
        self.push = self.push_rate = 0j
        self._rng = rng

    def advance(self, dt_s: float) -> None:
        if not self._steady:
            return
        kick_mps = _GUST_SHARE * abs(self._steady) * math.sqrt(2 * dt_s / _GUST_S)
        kick = complex(self._rng.gauss(0, kick_mps), self._rng.gauss(0, kick_mps))
        self.velocity += (self._steady - self.velocity) * (dt_s / _GUST_S) + kick
        self._trimmed += (self.velocity - self._trimmed) * (dt_s / _TRIM_S)
        self.push_rate = ((self.velocity - self._trimmed) * _PUSH_S - self.push) / _YIELD_S
        self.push += self.push_rate * dt_s
