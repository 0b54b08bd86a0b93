"""One radio channel, shared by the drones and the operator."""

import heapq
from collections import Counter
from itertools import count
from random import Random

from covey.core.wire import OPERATOR_ID
from covey_sitl.faults import Faults
from covey_sitl.scenario import Scenario

_BUFFER_S = 1.0  # a radio drops what it could not begin to send within this long


class Channel:
    """Every packet takes its air time once, and is then lost or delayed for each listener separately.

    `now_s` is any steady clock. `t_s` is mission time, negative before the start, and only times the faults.
    """

    def __init__(self, scenario: Scenario, faults: Faults, rng: Random) -> None:
        self._radio, self._faults, self._rng = scenario.radio, faults, rng
        self._stations = [*scenario.roster, OPERATOR_ID] if scenario.radio.enabled else []
        self._in_flight: list[tuple[float, int, int, bytes]] = []
        self._order = count()
        self._free_at_s = float("-inf")
        self.sent_bytes: Counter[int] = Counter()  # by sender, from time 0
        self.counts: Counter[str] = Counter()

    def send(self, sender: int, data: bytes, now_s: float, t_s: float) -> None:
        radio, rng = self._radio, self._rng
        if not radio.enabled:
            return
        if t_s >= 0:
            self.sent_bytes[sender] += len(data)
        if self._faults.bites(sender, t_s, "mute", "radio_off"):
            self.counts["muted"] += 1
            return
        if radio.bytes_per_s:
            if self._free_at_s > now_s + _BUFFER_S:
                self.counts["overflowed"] += 1
                return
            now_s = self._free_at_s = max(self._free_at_s, now_s) + len(data) / radio.bytes_per_s
        for station in self._stations:
            if station == sender:
                continue
            if rng.random() < radio.loss:
                self.counts["lost"] += 1
            else:
                due_s = now_s + radio.delay_s + rng.random() * radio.jitter_s
                heapq.heappush(self._in_flight, (due_s, next(self._order), station, data))

    def deliver(self, now_s: float, t_s: float) -> list[tuple[int, bytes]]:
        """The listener and the bytes of each packet that has arrived, in order of arrival."""
        arrived = []
        while self._in_flight and self._in_flight[0][0] <= now_s:
            _, _, station, data = heapq.heappop(self._in_flight)
            if self._faults.bites(station, t_s, "deaf", "radio_off"):
                self.counts["unheard"] += 1
            else:
                arrived.append((station, data))
        self.counts["delivered"] += len(arrived)
        return arrived
