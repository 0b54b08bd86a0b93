"""A simulated LD06: the scanner's ranges as that unit's bytes, at its pace, on a pseudo-terminal."""

import math
import os
import tty
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from covey.sensors import ld06
from covey_sitl.airframe import Pose
from covey_sitl.scanner import RAYS, Scanner

_SPEED_DPS = 3600
_STEP_CDEG = 36000 // RAYS
_FRAME_S = ld06.POINTS * _STEP_CDEG / (100 * _SPEED_DPS)
_SLIP_CDEG = 3  # a real head's rays fall somewhere new on each turn
_STRONG = 200


def encode(first_cdeg: int, ranges_m: np.ndarray, intensity: np.ndarray | int = _STRONG, time_s: float = 0.0) -> bytes:
    """Frames for rays that run clockwise from an angle, twelve to a frame. An infinite range is no return."""
    frames = np.zeros(len(ranges_m) // ld06.POINTS, ld06.FRAME)
    index, returned = np.arange(len(frames)), np.isfinite(ranges_m)
    start_cdeg = first_cdeg + index * (ld06.POINTS * _STEP_CDEG)
    frames["header"], frames["length"], frames["speed_dps"] = ld06.HEADER, ld06.LENGTH, _SPEED_DPS
    frames["start_cdeg"] = start_cdeg % 36000
    frames["end_cdeg"] = (start_cdeg + (ld06.POINTS - 1) * _STEP_CDEG) % 36000
    frames["points"]["mm"] = np.where(returned, np.rint(ranges_m * 1000).clip(1, 0xFFFF), 0).reshape(-1, ld06.POINTS)
    frames["points"]["intensity"] = (returned * intensity).reshape(-1, ld06.POINTS)
    frames["time_ms"] = (time_s + index * _FRAME_S) * 1000 % 30000
    frames["crc"] = ld06.crc(frames.view(np.uint8).reshape(len(frames), ld06.FRAME.itemsize))
    return frames.tobytes()


class Lidar:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        # We keep the far end open too, so that the line stays up while its daemon restarts.
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.device = os.ttyname(self._far)
        self._angle_cdeg, self._owed_s, self._time_s = 0, 0.0, 0.0

    def sweep(self, dt_s: float, pose: Pose, peers: Iterable[complex]) -> None:
        """Send the sector that the head crosses in a time, up to one turn. What nobody reads is lost, as on a wire."""
        frames, self._owed_s = divmod(min(self._owed_s + dt_s, RAYS // ld06.POINTS * _FRAME_S + 1e-9), _FRAME_S)
        rays = int(frames) * ld06.POINTS
        last_rad = -math.radians((self._angle_cdeg + (rays - 1) * _STEP_CDEG) / 100)
        ranges_m = self._scanner.ranges_m(pose, peers, last_rad)[:rays][::-1]
        with suppress(BlockingIOError):
            os.write(self._near, encode(self._angle_cdeg, ranges_m, time_s=self._time_s))
        self._angle_cdeg = (self._angle_cdeg + rays * _STEP_CDEG + _SLIP_CDEG) % 36000
        self._time_s += dt_s

    def close(self) -> None:
        os.close(self._near)
        os.close(self._far)
