"""Whether the autopilot's account can be flown on, and whether the battery lasts to the pad."""

from collections import deque

from covey.core.plan import Flight
from covey.core.reasons import Reason
from covey.core.signals import Vehicle

STALE_S = 0.4  # a position older than this moves nothing
LOST_S = 2.0  # and one older than this disengages
_JUMP_M = 0.5
_HEIGHT_M = 1.5  # the sensors look level, so a longer climb or descent would be blind
_LANDING_MPS, _LANDING_S = 0.5, 10.0  # ArduCopter's LAND_SPEED, and time to settle and disarm
_DETOUR = 1.5  # the way home takes this many times as long as flying it flat out
_DRAIN_WINDOW_S = 60.0


def position_fault(vehicle: Vehicle | None, now_s: float) -> Reason:
    if vehicle is None:
        return Reason.NO_AUTOPILOT
    if not now_s - vehicle.time_s <= STALE_S:
        return Reason.STALE_POSITION
    numbers = (vehicle.position, vehicle.velocity, vehicle.height_m, vehicle.yaw_rate_rps)
    angles = (vehicle.yaw_rad, vehicle.roll_rad, vehicle.pitch_rad)
    # A NaN fails the comparison too.
    sane = all(abs(number) < 5e6 for number in (*numbers, *angles)) and abs(vehicle.velocity) < 200
    return Reason.NONE if vehicle.healthy and sane else Reason.UNHEALTHY_POSITION


def control_fault(vehicle: Vehicle) -> Reason:
    """Why the drone is not ours to command."""
    return Reason.ON_GROUND if not vehicle.airborne else Reason.NONE if vehicle.guided else Reason.NOT_GUIDED


def flight_fault(vehicle: Vehicle, flight: Flight) -> Reason:
    """Why the bounds that the guard relies on do not hold."""
    if vehicle.objection:
        return Reason.OBJECTION
    if vehicle.accuracy_m is not None and vehicle.accuracy_m > flight.position_error_m:
        return Reason.POOR_GPS
    return Reason.NONE if at_height(vehicle, flight) else Reason.WRONG_HEIGHT


def at_height(vehicle: Vehicle, flight: Flight) -> bool:
    return vehicle.airborne and abs(vehicle.height_m - flight.height_m) <= _HEIGHT_M


def jumped(before: Vehicle, after: Vehicle) -> bool:
    dt_s = after.time_s - before.time_s
    surprise_m = abs(after.position - before.position - (before.velocity + after.velocity) / 2 * dt_s)
    return after.resets != before.resets or surprise_m > _JUMP_M + after.motion.accel_mps2 * dt_s * dt_s


class Battery:
    def __init__(self, flight: Flight) -> None:
        self._flight = flight
        self._levels: deque[tuple[float, float]] = deque()
        self.low = False  # stays so until the drone has landed

    def update(self, vehicle: Vehicle, home_m: float) -> None:
        levels, flight = self._levels, self._flight
        if not vehicle.airborne:
            levels.clear()
            self.low = False
        elif vehicle.battery_pct is not None:
            levels.append((vehicle.time_s, vehicle.battery_pct))
            while vehicle.time_s - levels[0][0] > _DRAIN_WINDOW_S:
                levels.popleft()
            # The level comes in whole percent, so over a short time one step would look like a plunge.
            drain_pct_per_s = max(levels[0][1] - vehicle.battery_pct, 0) / max(vehicle.time_s - levels[0][0], 10.0)
            home_s = _DETOUR * home_m / flight.max_speed_mps + flight.height_m / _LANDING_MPS + _LANDING_S
            self.low |= vehicle.battery_pct - drain_pct_per_s * home_s <= flight.reserve_pct
