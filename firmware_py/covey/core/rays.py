"""A scan's rays as seen from above, from where the drone was and how it leant when each was cast."""

import math

import numpy as np

from covey.core.signals import Ray, Scan
from covey.core.track import Track

_CLEAR, _TOO_CLOSE = np.uint8(Ray.CLEAR), np.uint8(Ray.TOO_CLOSE)  # numpy is slow to compare with an enum
_GROUND_M, _GROUND_PER_M = 0.3, 0.035  # a return this near the ground is the ground: bumps, and 2° of tilt error


def level(scan: Scan, track: Track, since_s: float, widest_rad: float) -> tuple[np.ndarray, ...] | None:
    """The usable rays' ends, directions, lengths and times, and which met an obstacle. A wide ray becomes several."""
    usable = (scan.kind <= _TOO_CLOSE) & (scan.age_s < scan.time_s - since_s) & np.isfinite(scan.range_m)
    chosen, bearing_rad = usable.nonzero()[0], scan.bearing_rad[usable]
    if not len(chosen):
        return None
    if (spread := math.ceil(scan.width_rad / widest_rad - 0.01)) > 1:
        fan_rad = ((np.arange(spread, dtype=np.float32) + 0.5) / spread - 0.5) * scan.width_rad
        chosen, bearing_rad = chosen.repeat(spread), (bearing_rad[:, None] + fan_rad).ravel()
    age_s, range_m, hit = scan.age_s[chosen], scan.range_m[chosen], scan.kind[chosen] != _CLEAR

    # The pose changes evenly enough over one scan to be drawn as a line between its ends.
    newest_s, oldest_s = float(age_s[age_s.argmin()]), float(age_s[age_s.argmax()])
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
