"""One drone and its autopilot, moving as ArduCopter does in GUIDED.

The autopilot flies its estimate to the setpoint, so it is the truth that wanders when the estimate is wrong.
"""

import cmath
import math
from collections import deque

from msgspec import Struct

from covey.core.motion import RESPONSE_S, Motion
from covey.core.signals import Setpoint, Vehicle
from covey_sitl.disturbances import Wander, Wind

_STEP_S = 0.025
_GRAVITY_MPS2 = 9.81
# These are fitted to ArduCopter SITL: it leans 11.7 degrees into a 5 m/s wind, and turns 90 degrees in 1.6 s.
_DRAG_PER_S = 0.406
_YAW_RPS, _YAW_RPS2, _YAW_GAIN_PER_S = math.radians(68), math.radians(150), 3.5
_CLIMB_MPS, _SINK_MPS, _LAND_MPS = 2.5, 1.5, 0.5


class Pose(Struct, frozen=True):
    """Where a drone truly is."""

    position: complex
    yaw_rad: float = 0.0
    height_m: float = 3.0
    roll_rad: float = 0.0  # right side down
    pitch_rad: float = 0.0  # nose up
    velocity: complex = 0j


class Airframe:
    """Starts hovering in GUIDED, truly over its pad. Clear `wandering` to hold its position error still."""

    def __init__(
        self, pad: complex, height_m: float, wander: Wander, wind: Wind, endurance_s: float | None = None
    ) -> None:
        self.motion = Motion()
        self.wander, self.wind, self.wandering = wander, wind, False
        self.guided, self.landing, self.takeovers = True, False, 0
        self.height_m, self.climb_mps = height_m, 0.0
        self.yaw_rad = self.yaw_rate_rps = 0.0
        self.battery_pct = 100.0
        self._drain_pct_per_s = 100 / endurance_s if endurance_s else 0.0
        self._position, self._velocity, self._accel = pad + wander.error, 0j, 0j
        self._target: Setpoint | None = None  # with none, it brakes and hovers
        self._sent: deque[tuple[float, Setpoint]] = deque()
        self._clock_s = 0.0
        self.pose = self._true_pose()

    @property
    def landed(self) -> bool:
        return self.landing and self.height_m == 0

    def command(self, setpoint: Setpoint) -> None:
        """Outside GUIDED a setpoint is dropped. The last one stands for ever."""
        if self.guided:
            self._sent.append((self._clock_s + RESPONSE_S, setpoint))

    def take_over(self) -> None:
        """The pilot leaves GUIDED, brakes and hovers."""
        self.takeovers += self.guided
        self.guided, self._target = False, None
        self._sent.clear()

    def hand_back(self) -> None:
        self.guided = not self.landing

    def land(self) -> None:
        self.take_over()
        self.landing = True

    def advance(self, dt_s: float) -> None:
        if self.landed:
            return
        steps = math.ceil(dt_s / _STEP_S - 1e-6)
        for _ in range(steps):
            self._step(dt_s / steps)
        self._climb(dt_s)
        self.wind.advance(dt_s)
        if self.wandering:
            self.wander.advance(dt_s)
        self.battery_pct = max(self.battery_pct - self._drain_pct_per_s * dt_s, 0.0)
        if not self.battery_pct:
            self.land()
        self.pose = self._true_pose()

    def estimate(self, time_s: float) -> Vehicle:
        """What the autopilot says of itself."""
        pose = self.pose
        return Vehicle(
            time_s=time_s,
            position=pose.position + self.wander.error,
            velocity=pose.velocity,
            height_m=pose.height_m,
            yaw_rad=pose.yaw_rad,
            yaw_rate_rps=self.yaw_rate_rps,
            roll_rad=pose.roll_rad,
            pitch_rad=pose.pitch_rad,
            guided=self.guided,
            airborne=not self.landed,
            battery_pct=self.battery_pct,
            takeovers=self.takeovers,
            motion=self.motion,
        )

    def _step(self, dt_s: float) -> None:
        while self._sent and self._sent[0][0] <= self._clock_s + dt_s / 2:
            self._target = self._sent.popleft()[1]
        self._clock_s += dt_s
        target = self._target
        self._position, self._velocity, self._accel = self.motion.advance(
            self._position, self._velocity, self._accel, target.position if target else self._position, dt_s
        )
        turn_rad = math.remainder(target.yaw_rad - self.yaw_rad, math.tau) if target else 0.0
        if turn_rad or self.yaw_rate_rps:
            wanted_rps = max(-_YAW_RPS, min(turn_rad * _YAW_GAIN_PER_S, _YAW_RPS))
            self.yaw_rate_rps += max(-_YAW_RPS2 * dt_s, min(wanted_rps - self.yaw_rate_rps, _YAW_RPS2 * dt_s))
            self.yaw_rad = math.remainder(self.yaw_rad + self.yaw_rate_rps * dt_s, math.tau)

    def _climb(self, dt_s: float) -> None:
        wanted_mps = self._target.height_m - self.height_m if self._target else 0.0
        self.climb_mps = -_LAND_MPS if self.landing else max(-_SINK_MPS, min(wanted_mps, _CLIMB_MPS))
        self.height_m = max(self.height_m + self.climb_mps * dt_s, 0.0)

    def _true_pose(self) -> Pose:
        position = self._position + self.wind.push - self.wander.error
        if self.landed:
            return Pose(position, self.yaw_rad, 0.0)
        thrust = self._accel + _DRAG_PER_S * (self._velocity - self.wind.velocity)
        lean = thrust * cmath.rect(1 / _GRAVITY_MPS2, -self.yaw_rad)  # forward + 1j * left
        pitch_rad = -math.atan(lean.real)
        roll_rad = -math.atan(lean.imag * math.cos(pitch_rad))
        return Pose(position, self.yaw_rad, self.height_m, roll_rad, pitch_rad, self._velocity + self.wind.push_rate)
