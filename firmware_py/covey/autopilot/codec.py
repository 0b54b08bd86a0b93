"""MAVLink 2 frames to messages and back, by pymavlink's codec. Its `mavutil` keeps wall-clock time, so is not used."""

from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

Message = Any  # pymavlink makes a class for each kind

GUIDED, LOITER, LAND = 4, 5, 9  # ArduCopter's numbers for its modes
POSITION_AND_YAW = 0x9F8  # type masks
POSITION_ONLY = 0xDF8

__all__ = ["GUIDED", "LAND", "LOITER", "POSITION_AND_YAW", "POSITION_ONLY", "Codec", "Message", "mavlink"]


class Codec:
    """`send` has pymavlink's `*_send` methods. What they send gathers until it is taken."""

    def __init__(self, system_id: int, component_id: int) -> None:
        self._outgoing: list[bytes] = []
        self.send = mavlink.MAVLink(self, system_id, component_id)
        self.send.robust_parsing = True

    def write(self, frame: bytes) -> None:
        self._outgoing.append(frame)

    def take(self) -> bytes:
        data = b"".join(self._outgoing)
        self._outgoing.clear()
        return data

    def parse(self, data: bytes) -> list[Message]:
        """The whole, known messages that these bytes complete."""
        return [message for message in self.send.parse_buffer(data) or () if message.get_msgId() >= 0]

    def command(self, system_id: int, command: int, *parameters: float) -> None:
        """A command to one system's autopilot."""
        padded = (*parameters, 0, 0, 0, 0, 0, 0, 0)[:7]
        self.send.command_long_send(system_id, mavlink.MAV_COMP_ID_AUTOPILOT1, command, 0, *padded)
