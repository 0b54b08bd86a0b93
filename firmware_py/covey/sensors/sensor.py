"""One sensor on one drone: its port, its driver and its mounting."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from covey.core.plan import Table
from covey.core.signals import Ray, Scan
from covey.ports import SerialPort
from covey.sensors.driver import Driver
from covey.sensors.ld06 import Ld06

DRIVERS: dict[str, type[Driver]] = {"ld06": Ld06, "ld19": Ld06}

_BACKLOG_S = 0.35  # unread for longer, a port may have overflowed, and its last bytes may be any age
_SILENT_S = 2.0

_Degrees = Annotated[float, Meta(ge=-360, le=360)]
_Offset = Annotated[float, Meta(ge=-2, le=2)]


class SensorTable(Table, frozen=True, kw_only=True):
    """A [[sensor]] of the site file. Angles are clockwise from the nose, seen from above, as in ArduPilot."""

    model: Literal["ld06", "ld19"]
    port: Annotated[str, Meta(pattern="^/")]
    range_m: Annotated[float, Meta(gt=0, le=60)] = 6.0  # how far a ray with no return counts as clear
    fov_deg: Annotated[float, Meta(ge=30, le=360)] = 360.0  # the view that is used, centred on the nose
    yaw_deg: _Degrees = 0.0
    upside_down: bool = False
    forward_m: _Offset = 0.0
    right_m: _Offset = 0.0
    mask_deg: Annotated[tuple[tuple[_Degrees, _Degrees], ...], Meta(max_length=16)] = ()  # legs and masts


def mounted(scan: Scan, table: SensorTable) -> Scan:
    """A driver's scan in the airframe's terms."""
    own_rad = -scan.bearing_rad if table.upside_down else scan.bearing_rad
    bearing_rad = (own_rad + (math.pi - math.radians(table.yaw_deg))) % math.tau - math.pi
    kind = scan.kind.copy()
    if table.fov_deg < 360:
        kind[np.abs(bearing_rad) > math.radians(table.fov_deg / 2)] = Ray.MASKED
    for first_deg, last_deg in table.mask_deg:
        kind[(-np.degrees(bearing_rad) - first_deg) % 360 <= (last_deg - first_deg) % 360] = Ray.MASKED
    return replace(scan, bearing_rad=bearing_rad, kind=kind, mount=complex(table.forward_m, -table.right_m))


class Sensor:
    def __init__(self, table: SensorTable, now_s: float) -> None:
        self.table = table
        self.driver = DRIVERS[table.model](table.range_m)
        self.port = SerialPort(table.port, self.driver.BAUD)
        self._read_s = self._bytes_s = self._scan_s = now_s

    def poll(self, now_s: float) -> Scan | None:
        data = b"".join(self.port.read(now_s))
        since_s, self._read_s = self._read_s, now_s
        if now_s - since_s > _BACKLOG_S:
            self._bytes_s = self._scan_s = now_s  # the silence was ours
            return None
        if not data:
            return None
        self._bytes_s = now_s
        if (scan := self.driver.feed(data, since_s, now_s)) is None:
            return None
        self._scan_s = now_s
        return mounted(scan, self.table)

    @property
    def problem(self) -> str:
        table = self.table
        if self.port.problem:
            return self.port.problem
        if self._read_s - self._bytes_s > _SILENT_S:
            return f"{table.port}: the {table.model} sends nothing; check its power and its data wire"
        if self._read_s - self._scan_s > _SILENT_S:
            return f"{table.port}: bytes arrive, but they are not from an {table.model}"
        if table.range_m > self.driver.RATED_M:
            return f"range_m is beyond the {self.driver.RATED_M:g} m that an {table.model} can see"
        return ""
