"""Which of the autopilots that we hear is the one that we are bolted to.

An autopilot forwards what its telemetry radio hears, so the first heartbeat may well be another drone's. Ours is
sure to be among those heard within a second. If there are several, we ask them all the time at once: ours answers
first, because it has to pass the question on to the others.
"""

from covey.autopilot.codec import Codec, Message, mavlink

_LISTEN_S = 1.25
_ASK_EVERY_S = 0.4
_WINS = 3


def is_autopilot(message: Message) -> bool:
    return bool(message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1 and message.get_srcSystem())


class Finder:
    def __init__(self, codec: Codec, stand_in_id: int, now_s: float) -> None:
        """We speak as `stand_in_id` only to wake a router that waits to be spoken to."""
        self.heard: set[int] = set()
        self._codec, self._stand_in_id = codec, stand_in_id
        self._next_s = now_s + _LISTEN_S
        self._question = 0
        self._winners: list[int] = []

    def hear(self, message: Message, now_s: float) -> None:
        if not is_autopilot(message):
            return
        kind, sender = message.get_type(), message.get_srcSystem()
        if kind == "HEARTBEAT" and message.autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA:
            if not self.heard:
                self._next_s = now_s + _LISTEN_S
            self.heard.add(sender)
        elif kind == "TIMESYNC" and message.tc1 and sender in self.heard and message.ts1 == self._question + sender:
            self._winners = [*self._winners[1 - _WINS :], sender]
            self._question = 0

    def decide(self, now_s: float) -> int | None:
        """Our system id, once it is known."""
        if len(self._winners) == _WINS and len(set(self._winners)) == 1:
            return self._winners[0]
        if now_s < self._next_s:
            return None
        if len(self.heard) == 1:
            return min(self.heard)
        self._next_s = now_s + _ASK_EVERY_S
        self._question = round(now_s * 1e6) * 1000
        for system_id in sorted(self.heard) or [self._stand_in_id]:
            self._codec.send.srcSystem = system_id  # an autopilot may be set to heed only its own id
            self._codec.send.timesync_send(0, self._question + system_id)
        return None
