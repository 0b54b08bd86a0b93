"""Which way the drone faces. A narrow view must turn to see its way, and to see what it may be drifting toward."""

import cmath
import math

from covey.core.plan import TICK_S
from covey.core.track import Track

_AHEAD_RAD = 2.0  # to turn at the full rate, the yaw setpoint runs this far ahead: the autopilot turns the short way
_ASIDE_RAD = 0.5
_SWEEP_AFTER_S, _SWEEP_RAD = 2.0, 0.055  # each tick: once round well within the memory of what was seen


class Gaze:
    def __init__(self, fov_rad: float, track: Track) -> None:
        self._fov_rad, self._track = fov_rad, track
        self.narrow = fov_rad < math.tau
        self._unturned_rad = self._yaw_rad = self._hovered_s = 0.0
        self._glancing = 0.0  # 1 while it turns left to settle a doubt, -1 right

    @property
    def looking_round(self) -> bool:
        return self._unturned_rad > 0

    def look_round(self) -> None:
        if self.narrow and not self.looking_round:
            self._unturned_rad, self._yaw_rad = math.tau - self._fov_rad * 0.8, self._track.vehicle.yaw_rad

    def let_go(self) -> None:
        self._unturned_rad = self._glancing = 0.0

    def face(self, way: complex, standing_rad: float, *, hidden: bool) -> float:
        """The yaw to ask for, given the one in force. `hidden` says that the way needs ground that is not in view."""
        yaw_rad = self._track.vehicle.yaw_rad
        self._hovered_s = 0.0 if way or self.looking_round else self._hovered_s + TICK_S
        if self.looking_round:
            sense = self._glancing or 1.0  # a turn that has begun goes on
            self._unturned_rad -= sense * math.remainder(yaw_rad - self._yaw_rad, math.tau)
            self._yaw_rad = yaw_rad
            return math.remainder(yaw_rad + sense * min(self._unturned_rad + 0.3, _AHEAD_RAD), math.tau)
        if way and self.narrow:
            return cmath.phase(way)
        if way and hidden:  # by a masked sector of an all-round view
            return math.remainder(yaw_rad + _ASIDE_RAD, math.tau)
        # A hover drifts. A narrow view must keep sweeping, or it would lose both the obstacle and the way back from it.
        sweeping = self.narrow and self._hovered_s > _SWEEP_AFTER_S
        return math.remainder(standing_rad + _SWEEP_RAD * sweeping, math.tau)

    def glance(self, doubt: complex, otherwise_rad: float) -> float:
        """The yaw that settles a doubt, if there is one. Only a look undoes the allowance for drift.

        The turn keeps its direction, so a drone that is hemmed in comes round to every side, and to its way too.
        """
        if not doubt:
            self._glancing = 0.0
            return otherwise_rad
        yaw_rad = self._track.vehicle.yaw_rad
        self._glancing = self._glancing or math.copysign(1, math.remainder(cmath.phase(doubt) - yaw_rad, math.tau))
        return math.remainder(yaw_rad + self._glancing * _AHEAD_RAD, math.tau)
