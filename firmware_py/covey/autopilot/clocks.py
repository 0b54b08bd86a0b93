"""The autopilot's two clocks, in terms of our monotonic one. The board's wall clock is never used."""

import math
from collections import deque

_SYNCS_KEPT = 4


class BootClock:
    """When a message was true, however long it has lain in a buffer.

    The offset between the clocks is pinned from both sides. No message was stamped after it arrived, and no
    TIMESYNC was answered before we asked. The second bound is the one used, so any error makes data look older.
    """

    def __init__(self) -> None:
        self.latest_s = 0.0  # the newest stamp
        self._offset_s = math.inf
        self._floors: deque[float] = deque(maxlen=_SYNCS_KEPT)

    def stamped(self, boot_s: float, now_s: float) -> None:
        self.latest_s = max(self.latest_s, boot_s)
        if now_s - boot_s < self._offset_s:
            self._offset_s = now_s - boot_s
            self._floors.clear()

    def answered(self, asked_s: float, boot_s: float) -> None:
        self._floors.append(asked_s - boot_s)
        self._offset_s = max(self._floors)

    def ours(self, boot_s: float) -> float:
        return boot_s + self._offset_s


class GpsClock:
    """Unix time by GPS. It never runs backward, since peers refuse a packet that is older than the last."""

    def __init__(self) -> None:
        self._offset_s: float | None = None
        self._last: tuple[float, float] | None = None

    def set(self, unix_s: float, at_s: float) -> None:
        self._offset_s = unix_s - at_s

    def read(self, now_s: float) -> float | None:
        if self._offset_s is None:
            return None
        unix_s = now_s + self._offset_s
        if self._last:  # a step back is taken up by running at half speed
            unix_s = max(unix_s, self._last[1] + (now_s - self._last[0]) / 2)
        self._last = now_s, unix_s
        return unix_s
