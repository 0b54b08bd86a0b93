"""Read a site file: one TOML file, the same on every drone. Paths in it are relative to it."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import shapely
from msgspec import Meta, field
from msgspec.structs import replace

from covey import tomlfile
from covey.core.geo import Frame
from covey.core.grid import Floorplan
from covey.core.plan import MAX_DRONES, Flight, Member, Mission, Plan, Table
from covey.errors import InputError
from covey.ports import Port, named_port
from covey.radio import Baud, RadioTable, radio_port
from covey.sensors.sensor import SensorTable

FORMAT = 1
MAX_SYSTEM_ID = 250  # ground stations use those above
MAX_VERTICES = 2000  # of the boundary and the keep-outs together
_MAX_ORIGIN_M = 10_000.0  # farther off, a flat frame bends bearings noticeably

LatLon = tuple[Annotated[float, Meta(ge=-85, le=85)], Annotated[float, Meta(ge=-180, le=180)]]
Ring = Annotated[tuple[LatLon, ...], Meta(min_length=3)]
SystemId = Annotated[int, Meta(ge=1, le=MAX_SYSTEM_ID)]


class AreaTable(Table, frozen=True, kw_only=True):
    boundary: Ring
    keep_outs: tuple[Ring, ...] = ()
    origin: LatLon | None = None


class UavTable(Table, frozen=True, kw_only=True):
    id: SystemId
    pad: LatLon
    goal: LatLon | None = None
    address: str | None = None


class AutopilotTable(Table, frozen=True, kw_only=True):
    port: str
    baud: Baud = 921_600
    system_id: SystemId | None = None
    switch_channel: Annotated[int, Meta(ge=5, le=16)] | None = None


class LogTable(Table, frozen=True, kw_only=True):
    dir: str = "logs"
    max_mb: Annotated[int, Meta(ge=1)] = 2000


class SiteFile(Table, frozen=True, kw_only=True):
    format: Annotated[int, Meta(ge=1)] = FORMAT
    mission: Mission
    flight: Flight = field(default_factory=Flight)
    area: AreaTable
    uav: Annotated[tuple[UavTable, ...], Meta(min_length=1, max_length=MAX_DRONES)]
    autopilot: AutopilotTable
    sensor: Annotated[tuple[SensorTable, ...], Meta(min_length=1, max_length=8)]
    radio: RadioTable = field(default_factory=RadioTable)
    log: LogTable = field(default_factory=LogTable)


@dataclass(frozen=True)
class Site:
    """The ports are not open yet."""

    file: SiteFile
    plan: Plan
    autopilot_port: Port
    radio_port: Port | None
    key: bytes  # empty with no radio
    log_dir: Path


def read_site(path: Path) -> Site:
    """Raises InputError."""
    document = tomlfile.read(path, dict)
    if isinstance(version := document.get("format"), int) and version > FORMAT:
        raise InputError(f"{path}: site format {version} needs a newer release of Covey")
    if "world" in document:
        raise InputError(f"{path}: this is a scenario file, for `covey sim` or `covey sitl`; a site file is needed")
    file, folder = tomlfile.convert(path, document, SiteFile), path.parent.absolute()
    try:
        plan = _plan(file, folder)
        _check_connections(file)
        radio = radio_port(file.radio, {uav.id: uav.address for uav in file.uav})
        autopilot = named_port(file.autopilot.port, file.autopilot.baud)
        key = read_key(folder / file.radio.key_file) if radio else b""
    except (ValueError, InputError) as error:
        raise InputError(f"{path}: {error}") from error
    return Site(file, plan, autopilot, radio, key, folder / file.log.dir)


def read_key(path: Path) -> bytes:
    text = tomlfile.read_text(path).strip()
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise InputError(f"{path}: a fleet key is 64 hexadecimal digits; make one with `openssl rand -hex 32`")
    return bytes.fromhex(text)


def anchored(mission: Mission, folder: Path) -> Mission:
    """The mission with its files named by absolute paths."""
    named = {key: getattr(mission, key) for key in ("prior_map", "coverage_model", "path_model")}
    return replace(mission, **{key: str(folder.absolute() / name) for key, name in named.items() if name})


def _check_connections(file: SiteFile) -> None:
    ports = [file.autopilot.port, file.radio.port, *(sensor.port for sensor in file.sensor)]
    for port in ports:
        if port and ports.count(port) > 1:
            raise ValueError(f"{port} is given for two devices")
    if (pinned := file.autopilot.system_id) and pinned not in (uav.id for uav in file.uav):
        raise ValueError(f"autopilot.system_id is {pinned}, and no uav has that id")


def _plan(file: SiteFile, folder: Path) -> Plan:
    frame = Frame(*(file.area.origin or file.area.boundary[0]))
    roster: dict[int, Member] = {}
    for uav in file.uav:
        if uav.id in roster:
            raise ValueError(f"two uavs have id {uav.id}")
        roster[uav.id] = Member(frame.to_metres(*uav.pad), frame.to_metres(*uav.goal) if uav.goal else None)
    mission, area = anchored(file.mission, folder), _area(file.area, frame)
    return Plan(
        mission=mission,
        flight=file.flight,
        frame=frame,
        area=area,
        roster=roster,
        range_m=min(sensor.range_m for sensor in file.sensor),
        fov_rad=math.radians(max(sensor.fov_deg for sensor in file.sensor)),
        radio_bytes_per_s=file.radio.capacity_bytes_per_s,
        prior=_prior(mission, file.area, area),
    )


def _area(table: AreaTable, frame: Frame) -> shapely.Polygon | shapely.MultiPolygon:
    if sum(map(len, (table.boundary, *table.keep_outs))) > MAX_VERTICES:
        raise ValueError(f"the area has more than the limit of {MAX_VERTICES} corners")
    if abs(frame.to_metres(*table.boundary[0])) > _MAX_ORIGIN_M:
        raise ValueError(f"area.origin is over {_MAX_ORIGIN_M / 1000:g} km from the boundary")
    area = _polygon(table.boundary, frame, "area.boundary")
    keep_outs = [_polygon(ring, frame, f"keep-out #{number}") for number, ring in enumerate(table.keep_outs, 1)]
    for number, keep_out in enumerate(keep_outs, 1):
        if not keep_out.intersects(area):  # a slip of the pen would leave the real hazard unguarded
            raise ValueError(f"keep-out #{number} does not touch the area; points are [latitude, longitude]")
    return area.difference(shapely.union_all(keep_outs)) if keep_outs else area


def _polygon(ring: Ring, frame: Frame, name: str) -> shapely.Polygon:
    corners = [frame.to_metres(*corner) for corner in ring]
    polygon = shapely.Polygon([(corner.real, corner.imag) for corner in (*corners, corners[0])])
    if not polygon.is_valid:
        raise ValueError(f"{name} crosses itself or encloses nothing")
    return polygon


def _prior(mission: Mission, table: AreaTable, area: shapely.Geometry) -> Floorplan | None:
    if not mission.prior_map:
        return None
    if not table.origin:
        raise ValueError("mission.prior_map needs area.origin, the place of the map's (0, 0)")
    from covey.floorplan import read_prior  # its libraries cost memory that most flights need not pay

    return read_prior(Path(mission.prior_map), area)
