"""The operator's radio and station together: listen, send what is due, and say how things stand."""

import math
from datetime import datetime, timezone

from covey.core import wire
from covey.core.fleet import SILENT_S
from covey.core.modes import Action
from covey.core.plan import Plan
from covey.ground.errand import Errand, heard_by, names_twin
from covey.ground.station import REPEAT_S, ROUND_S, Report, Station
from covey.peerlink import MAX_AGE_S
from covey.ports import Port
from covey.radio import Radio

_CHANNEL_SHARE = 0.2  # about what the drones leave free
_COLUMNS = ("drone", "mode", "ready", "battery", "hears", "reason")


class Desk:
    def __init__(self, plan: Plan, port: Port, key: bytes) -> None:
        self._plan = plan
        self._radio = Radio(port, key, wire.OPERATOR_ID, plan.frame)
        self._station = Station(key, plan.frame)
        self._errands: dict[int, Errand] = {}
        self._due_s = -math.inf
        self._gone, self._gone_epoch, self._twinned = 0, -1, False
        self._alone_s = math.inf  # by when a twin of the drone to release has been silent long enough

    def give(self, uavs: list[int], action: Action, about: int = 0) -> None:
        self._errands = {uav: Errand(self._plan, uav, action, about) for uav in uavs}
        self._gone = about

    def tick(self, now_s: float) -> None:
        station = self._station
        for report in station.hear(self._radio.overhear(now_s), now_s):
            self._watch_for_twins(report)
        for uav, errand in self._errands.items():
            if uav in station.reports:
                errand.see(station.reports[uav], self._twinned)
        if now_s >= self._due_s and not (self._twinned and now_s < self._alone_s):
            self._send(now_s)

    def _watch_for_twins(self, report: Report) -> None:
        """Two drones with one id show as epochs that alternate. A drone keeps any twin that it heard lately."""
        if not self._twinned and names_twin(report.beacon, self._gone):
            self._twinned, self._alone_s = True, report.heard_s + SILENT_S + ROUND_S
        if report.uav == self._gone and report.beacon.epoch != self._gone_epoch:
            self._gone_epoch, self._alone_s = report.beacon.epoch, report.heard_s + SILENT_S + ROUND_S
            if self._gone in self._errands:  # its order goes to whichever stays on the air
                self._errands[self._gone] = Errand(self._plan, self._gone, Action.RELEASE, self._gone)

    def _send(self, now_s: float) -> None:
        station, sent_bytes = self._station, 0
        if (fleet_offset_s := station.offset_s) is None:
            return
        for uav, errand in self._errands.items():
            if errand.order and errand.done is None:
                offsets_s = {station.reports[uav].offset_s if uav in station.reports else fleet_offset_s}
                if errand.order.action is Action.HOLD and self._lag_s(uav):
                    offsets_s.add(fleet_offset_s)  # it may be mute, with a recording heard in its place
                for offset_s in offsets_s:
                    frame = station.seal(errand.order, now_s + offset_s)
                    self._radio.port.write(frame)
                    sent_bytes += len(frame)
        self._due_s = now_s + max(REPEAT_S, sent_bytes / _CHANNEL_SHARE / (self._plan.radio_bytes_per_s or math.inf))

    def absence(self, uav: int, now_s: float) -> str:
        """Why nothing is known of a drone now. Empty if it is heard."""
        if (report := self._station.reports.get(uav)) is None:
            return "not heard"
        if lag_s := self._lag_s(uav):
            return f"heard only with a time {lag_s:,.0f} s behind the fleet's: a recording, or a bad GPS time"
        return f"silent for over {SILENT_S:g} s" if now_s - report.heard_s > SILENT_S else ""

    def outcome(self, uav: int, now_s: float) -> tuple[bool | None, str]:
        """Whether its order is done, or None while that is open; and the same in words."""
        errand = self._errands[uav]
        if errand.done is not None and not self._lag_s(uav):
            return errand.done, errand.words
        return None, self.absence(uav, now_s) or errand.words

    def table(self, uavs: list[int], now_s: float) -> list[str]:
        rows = [_COLUMNS, *(self._row(uav, now_s) for uav in uavs)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if (offset_s := self._station.offset_s) is not None:
            lines.append(f"GPS time: {datetime.fromtimestamp(now_s + offset_s, timezone.utc):%Y-%m-%d %H:%M:%S} UTC")
        return lines

    @property
    def heard(self) -> set[int]:
        """Every sender, whether on the roster or not."""
        return set(self._station.reports)

    @property
    def advice(self) -> str:
        """What the link itself shows to be wrong."""
        if self._radio.port.problem or self.heard:
            return self._radio.port.problem
        counts = +self._radio.link.counts
        if counts["bad signature"]:
            return "packets come, but signed with another key: compare radio.key_file with the drones'"
        if counts:
            return "bytes come, but none are the fleet's: check the port and its baud rate"
        return "no beacon came: a drone sends them once it has a GPS position, and over UDP only to its radio.ground"

    def _lag_s(self, uav: int) -> float:
        """How far its time is behind the fleet's, if that is more than a link's delay can explain."""
        report, offset_s = self._station.reports.get(uav), self._station.offset_s
        lag_s = offset_s - report.offset_s if report and offset_s else 0.0
        return lag_s if lag_s > MAX_AGE_S else 0.0

    def _row(self, uav: int, now_s: float) -> tuple[str, ...]:
        if absence := self.absence(uav, now_s):
            return str(uav), "-", "-", "-", "-", absence
        beacon = self._station.reports[uav].beacon
        hears, reason = ",".join(map(str, heard_by(beacon, self._plan))) or "nobody", beacon.reason.text(beacon.about)
        if beacon.digest != self._plan.digest:  # its bits count another roster
            hears, reason = "?", f"{reason} (its site file differs from this one)".lstrip()
        battery = "-" if beacon.battery_pct == 255 else f"{beacon.battery_pct}%"
        return str(uav), beacon.mode.name.lower(), "yes" if beacon.ready else "no", battery, hears, reason
