"""Ask for the messages that we need, measure what comes, and ask again.

ArduPilot forgets rates on a reboot, and a ground station that shares the port overwrites them.
"""

import math
from dataclasses import dataclass

from covey.autopilot.codec import mavlink

RATES_HZ = {
    mavlink.MAVLINK_MSG_ID_ATTITUDE: 20,
    mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED: 20,
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 20,
    mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT: 5,
    mavlink.MAVLINK_MSG_ID_GPS_RAW_INT: 2,
    mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: 2,
    mavlink.MAVLINK_MSG_ID_SYSTEM_TIME: 2,
    mavlink.MAVLINK_MSG_ID_RC_CHANNELS: 5,
    mavlink.MAVLINK_MSG_ID_POSITION_TARGET_LOCAL_NED: 2,
    mavlink.MAVLINK_MSG_ID_SYS_STATUS: 1,
}
_WITNESS = mavlink.MAVLINK_MSG_ID_ATTITUDE  # sent in every state, so its rate shows what was asked for
_ENOUGH = 0.6  # of the rate
_REMEMBER_S = 30.0


@dataclass
class _Window:
    since_s: float = -math.inf
    count: int = 0
    was_enough: bool = False


class Streams:
    def __init__(self) -> None:
        self._windows = {message_id: _Window() for message_id in RATES_HZ}
        self._fell_s = -math.inf

    def count(self, message_id: int) -> None:
        if window := self._windows.get(message_id):
            window.count += 1

    def due(self, now_s: float) -> list[tuple[int, float]]:
        """The messages to ask for now, each with its interval in microseconds."""
        requests = []
        for message_id, window in self._windows.items():
            rate_hz, elapsed_s = RATES_HZ[message_id], now_s - window.since_s
            if elapsed_s < (span_s := max(1, 3 / rate_hz)):
                continue
            enough = window.count >= _ENOUGH * rate_hz * elapsed_s
            if not enough:
                requests.append((message_id, 1e6 / rate_hz))
                if message_id == _WITNESS and window.was_enough and window.count and elapsed_s < 1.5 * span_s:
                    self._fell_s = now_s
            window.since_s, window.count, window.was_enough = now_s, 0, enough
        return requests

    def problem(self, now_s: float) -> str:
        if now_s - self._fell_s < _REMEMBER_S:
            return "the autopilot's stream rates fell: MAVProxy or Mission Planner may be setting them on this port"
        return ""
