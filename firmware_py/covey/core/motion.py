"""How ArduCopter moves toward a position-only setpoint in GUIDED.

Its position shaper asks for a speed from the distance left and an acceleration from the speed error, and
slews toward that at the jerk limit. The gains follow from the two limits (AP_Math/control.cpp).
"""

import math

from msgspec import Struct

from covey.core.vectors import unit

RESPONSE_S = 0.07  # the airframe trails the shaper by this much (fitted to SITL traces)


class Motion(Struct, frozen=True):
    """The autopilot's limits. The defaults are ArduCopter's WPNAV_ACCEL and PSC_JERK_XY."""

    accel_mps2: float = 2.5
    jerk_mps3: float = 5.0

    @property
    def lag_s(self) -> float:
        """The time constant with which velocity follows the wanted velocity."""
        return self.accel_mps2 / self.jerk_mps3

    def lead(self, velocity: complex) -> complex:
        """How far ahead a setpoint must lie for the shaper to ask for this velocity."""
        speed, knee = abs(velocity), self.accel_mps2 * self.lag_s
        if speed <= knee:
            return velocity * 2 * self.lag_s
        return unit(velocity) * (speed * speed / self.accel_mps2 + knee * self.lag_s)

    def advance(
        self,
        position: complex,
        velocity: complex,
        accel: complex,
        setpoint: complex,
        dt_s: float,
        steps: int = 1,
        trail: list[complex] | None = None,
    ) -> tuple[complex, complex, complex]:
        """Position, velocity and acceleration some short steps later. Each position is added to `trail`.

        The guard runs a hundred steps a tick, so the caps are written out.
        """
        limit, lag_s = self.accel_mps2, self.lag_s
        knee_m, slew = 2 * limit * lag_s * lag_s, self.jerk_mps3 * dt_s
        half_knee_m, near_gain = knee_m / 2, 0.5 / lag_s
        for _ in range(steps):
            error = setpoint - position
            distance = abs(error)
            gain = math.sqrt(limit * (distance - half_knee_m)) / distance if distance > knee_m else near_gain
            wanted = (error * gain - velocity) / lag_s
            change = (wanted * (limit / size) if (size := abs(wanted)) > limit else wanted) - accel
            accel += change * (slew / size) if (size := abs(change)) > slew else change
            gained = accel * dt_s
            position += (velocity + gained * 0.5) * dt_s
            velocity += gained
            if trail is not None:
                trail.append(position)
        return position, velocity, accel
