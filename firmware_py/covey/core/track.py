"""The drone's own last second of flight: where it was when a ray was cast, and where it would stop."""

import cmath
import math
from collections import deque
from functools import cache

import numpy as np
from msgspec import Struct

from covey.core.motion import RESPONSE_S
from covey.core.plan import MARGIN_M, TICK_S
from covey.core.signals import Vehicle

# The motion model's error grows with the distance that it predicts. So margins shrink as the drone slows.
MARGIN_PER_M = 0.08
_STEPS_PER_LAG = 5
# The wind is read from how the airframe leans. ArduCopter SITL leans 0.2 rad into 5 m/s, and gusts of 15% on top
# of that push it up to 0.4 m off its setpoint.
_LEAN_PER_MPS, _CALM_RAD, _GUST_M_PER_RAD = 0.041, 0.02, 2.0
_WIND_S, _GRAVITY_MPS2 = 4.0, 9.81


class StoppingPath(Struct, frozen=True):
    """Where a drone goes if a setpoint is the last that it ever gets. The first point is where it is."""

    setpoint: complex
    points: np.ndarray
    margin_m: np.ndarray  # how far from each point the drone may really be
    stride_m: np.ndarray  # the longer of the two gaps beside each point
    gust_m: float  # the part of the last margins that is for the wind


class Track:
    def __init__(self, max_speed_mps: float) -> None:
        self._max_speed_mps = max_speed_mps
        self._past: deque[Vehicle] = deque(maxlen=10)
        self._wind_lean = 0j
        self._windy_s = 0.0
        self.gust_m = 0.0  # how far gusts may push the drone off its setpoint
        self._accel = 0j
        self._paths: dict[tuple[float, complex, complex], StoppingPath] = {}  # the lines and the guard ask for the same

    @property
    def vehicle(self) -> Vehicle:
        return self._past[-1]

    @property
    def pace_mps(self) -> float:
        """Speed by the last second's positions. The estimator's velocity can be steadily off from them."""
        first, last = self._past[0], self._past[-1]
        return abs(last.position - first.position) / max(last.time_s - first.time_s, TICK_S)

    def forget(self) -> None:
        self._past.clear()
        self._accel = 0j

    def add(self, vehicle: Vehicle) -> None:
        self._paths.clear()
        if self._past:
            if (dt_s := vehicle.time_s - self.vehicle.time_s) <= 0:
                self._past.pop()
            else:
                measured = (vehicle.velocity - self.vehicle.velocity) / dt_s
                self._accel += (measured - self._accel) * min(1.0, 0.8 * dt_s / TICK_S)
                self._feel_wind(vehicle, measured, dt_s)
        self._past.append(vehicle)

    def _feel_wind(self, vehicle: Vehicle, accel: complex, dt_s: float) -> None:
        if vehicle.airborne:
            lean = -complex(vehicle.pitch_rad, vehicle.roll_rad) * cmath.rect(1, vehicle.yaw_rad)
            unexplained = lean - accel / _GRAVITY_MPS2 - _LEAN_PER_MPS * vehicle.velocity
            self._windy_s = min(self._windy_s + dt_s, max(_WIND_S, dt_s))
            self._wind_lean += (unexplained - self._wind_lean) * (dt_s / self._windy_s)
            self.gust_m = _GUST_M_PER_RAD * max(abs(self._wind_lean) - _CALM_RAD, 0.0)

    def pose(self, time_s: float) -> tuple[complex, float, float, float]:
        """Position, yaw, roll and pitch at a moment in the last second, or just after it."""
        later = self.vehicle
        for earlier in reversed(self._past):
            if earlier.time_s <= time_s:
                break
            later = earlier
        dt_s = time_s - earlier.time_s
        if later is earlier:
            yaw_rad = earlier.yaw_rad + earlier.yaw_rate_rps * dt_s
            return earlier.position + earlier.velocity * dt_s, yaw_rad, earlier.roll_rad, earlier.pitch_rad
        part = dt_s / (later.time_s - earlier.time_s)
        return (
            earlier.position + (later.position - earlier.position) * part,
            earlier.yaw_rad + math.remainder(later.yaw_rad - earlier.yaw_rad, math.tau) * part,
            earlier.roll_rad + (later.roll_rad - earlier.roll_rad) * part,
            earlier.pitch_rad + (later.pitch_rad - earlier.pitch_rad) * part,
        )

    def carried_to(self, now_s: float) -> complex:
        """Where the autopilot's shaper will be, on average, while the next setpoint is in force."""
        vehicle = self.vehicle
        return vehicle.position + vehicle.velocity * (now_s - vehicle.time_s + RESPONSE_S + TICK_S / 2)

    def stopping_path(self, now_s: float, standing: complex, setpoint: complex) -> StoppingPath:
        """The way to `setpoint`, if it replaces the `standing` one now."""
        if (key := (now_s, standing, setpoint)) not in self._paths:
            self._paths[key] = self._predict(*key)
        return self._paths[key]

    def _predict(self, now_s: float, standing: complex, setpoint: complex) -> StoppingPath:
        vehicle = self.vehicle
        motion, late_s = vehicle.motion, max(now_s - vehicle.time_s, 0.0) + RESPONSE_S
        steps = math.ceil(late_s / TICK_S)
        state = motion.advance(vehicle.position, vehicle.velocity, self._accel, standing, late_s / steps, steps)
        # The overshoot peaks after 2π lags, and later by the time spent at the acceleration limit.
        fastest_mps = max(self._max_speed_mps, abs(state[1]))
        lags = math.tau + 2 * max(0.0, fastest_mps / (motion.accel_mps2 * motion.lag_s) - 1)
        trail = [state[0]]
        motion.advance(*state, setpoint, motion.lag_s / _STEPS_PER_LAG, 2 * math.ceil(lags * _STEPS_PER_LAG / 2), trail)
        points = np.array([vehicle.position, *trail[::2], setpoint])
        gaps_m = np.zeros(len(points) + 1)
        gaps_m[1:-1] = np.abs(points[1:] - points[:-1])
        margin_m = MARGIN_M + MARGIN_PER_M * gaps_m[:-1].cumsum()
        margin_m += self.gust_m * pull(len(points))  # a gust acts as a setpoint shifted by this much would
        return StoppingPath(setpoint, points, margin_m, np.maximum(gaps_m[:-1], gaps_m[1:]), self.gust_m)


@cache
def pull(count: int) -> np.ndarray:
    """How far each point of a stopping path moves when its setpoint moves by one, within the shaper's linear range."""
    phase = np.arange(count - 2) / _STEPS_PER_LAG
    return np.concatenate([[0], 1 - np.exp(-phase) * (np.cos(phase) + np.sin(phase)), [1]])
