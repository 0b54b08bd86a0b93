"""When one mission at a site ends and the next begins.

Maps and points only ever merge, so a drone cannot forget alone: its peers would teach it again. Missions are
therefore numbered. The highest number heard wins, and messages about the map and the points carry the number in their
digest, so that one mission never learns from another. A drone turns to a new number by taking a new core, as on a
restart, and only while it is idle. A core never hears of any of this.
"""

import math
import struct
from contextlib import suppress

from msgspec.structs import replace

from covey.core import wire
from covey.core.drone import Core
from covey.core.fleet import SILENT_S
from covey.core.modes import Mode
from covey.core.observe.points import listed
from covey.core.plan import Plan
from covey.core.reasons import Reason
from covey.core.signals import Inputs, Outputs

ANNOUNCING_S = 2.5
_ANSWERING_S = 0.5
_ANNOUNCEMENT, _KIND = struct.Struct("<BHQ"), 128  # `wire` counts its own kinds from 1
_ALL_DONE = (Reason.EXPLORED, Reason.OBSERVED)


def announcement(number: int, plan: Plan) -> bytes:
    """A drone's says which mission it is on. The operator's begins one."""
    return _ANNOUNCEMENT.pack(_KIND, plan.digest, number)


def announced(payload: bytes, plan: Plan) -> int | None:
    if len(payload) != _ANNOUNCEMENT.size:
        return None
    kind, digest, number = _ANNOUNCEMENT.unpack(payload)
    return int(number) if (kind, digest) == (_KIND, plan.digest) else None


def marked(payload: bytes, number: int, plan: Plan) -> bytes:
    """Puts a mission's mark on a message about the map or the points, or takes it off. Mission 0 has none."""
    with suppress(ValueError):
        if number and not isinstance(message := wire.decode(payload, plan.frame), wire.Beacon | wire.Order):
            return wire.encode(replace(message, digest=message.digest ^ number & 0xFFFF), plan.frame)
    return payload


class Missions:
    """Give the core what `hear` returns, show `follow` the step, and send what `speak` returns."""

    def __init__(self, plan: Plan, number: int, lapse_s: float) -> None:
        """A mission in which nobody has flown for `lapse_s` is over."""
        self._plan, self._lapse_s = plan, lapse_s
        self.number = self.next_number = number
        self.finished = False  # this drone landed with no work left
        self.due = False  # for a new core. If the number stays the same, the old one has only stood on the ground
        self._done = self._aloft = self._flown = self._asked = False
        self._standings = listed(plan.points)
        self._listening_s = self._stirred_s = math.inf
        self._said_s = -math.inf

    def resume(self, number: int, finished: bool) -> None:
        self.number, self.next_number, self.finished = number, max(number, self.next_number), finished

    def hear(self, inputs: Inputs) -> Inputs:
        packets = []
        for packet in inputs.packets:
            if (number := announced(packet.payload, self._plan)) is None:
                packets.append(replace(packet, payload=marked(packet.payload, self.number, self._plan)))
            else:
                self.next_number = max(self.next_number, number)
                self._asked |= packet.sender == wire.OPERATOR_ID
        return replace(inputs, packets=tuple(packets))

    def speak(self, outputs: Outputs, now_s: float) -> Outputs:
        if not self.number:
            return outputs
        payloads = [marked(payload, self.number, self._plan) for payload in outputs.payloads]
        if now_s - self._said_s >= (_ANSWERING_S if self._asked else ANNOUNCING_S):
            payloads.insert(0, announcement(self.number, self._plan))
            self._said_s, self._asked = now_s, False
        return replace(outputs, payloads=tuple(payloads))

    def follow(self, core: Core, inputs: Inputs, outputs: Outputs) -> None:
        now_s, idle = inputs.now_s, outputs.mode is Mode.IDLE
        was_aloft, self._aloft = self._aloft, inputs.vehicle.airborne if inputs.vehicle else self._aloft
        self._flown |= self._aloft
        self._done = outputs.reason in _ALL_DONE or (self._done and outputs.mode is not Mode.WORKING)
        self.finished = (self.finished and idle) or (self._done and was_aloft and not self._aloft)
        self._standings.update((standing.number, standing) for standing in outputs.points)
        if inputs.gps_time_s is not None:
            self._listening_s = min(self._listening_s, now_s)

        peers = [peer.beacon for peer in core.fleet.heard(now_s)]
        stirring = self._aloft or outputs.points or any(peer.reason is not Reason.ON_GROUND for peer in peers)
        self._stirred_s = now_s if stirring else min(self._stirred_s, now_s)
        lapsed = now_s - self._stirred_s > self._lapse_s
        if lapsed and (self._flown or outputs.mission_s is not None or (core.shared and core.shared.cells.any())):
            self.next_number = max(self.next_number, self.number + 1)
        elif self.finished and self._aloft and now_s - self._listening_s > SILENT_S:
            points_left = any(one.state(outputs.mission_s) in ("waiting", "active") for one in self._standings.values())
            if not points_left and all(peer.mode is Mode.IDLE for peer in peers):
                self.next_number = max(self.next_number, self.number + 1)
        self.due = idle and (self.next_number > self.number or (lapsed and not self._prepared()))

    def _prepared(self) -> bool:
        """Whether the operator has changed the points. They keep for a flight that has yet to begin."""
        return any(one.withdrawn or one.number > len(self._plan.points) for one in self._standings.values())
