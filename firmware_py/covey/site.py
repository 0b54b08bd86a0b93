"""Read a site file: one TOML file, the same on every drone. Paths in it are relative to it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from covey import tomlfile
from covey.area import MAX_FILES, Area, AreaTable, LatLon, Source, as_source, read_area, read_source
from covey.core.grid import Floorplan
from covey.core.observe.points import MAX_POINTS, Point
from covey.core.plan import Flight, Member, Mission, Plan, Table
from covey.errors import InputError
from covey.geofiles.shapes import within
from covey.ports import Port, named_port
from covey.radio import Baud, RadioTable, radio_port
from covey.sensors.table import SensorTable, view

FORMAT = 1
MAX_SYSTEM_ID = 250  # ground stations use those above
_MODEL_KEYS = ("coverage_model", "path_model", "observe_model")
_ELSEWHERE_M = 20_000.0  # beyond any area that is near its origin

SystemId = Annotated[int, Meta(ge=1, le=MAX_SYSTEM_ID)]


class UavTable(Table, frozen=True, kw_only=True):
    id: SystemId
    pad: LatLon
    goal: LatLon | None = None
    address: str | None = None
    payloads: tuple[str, ...] = ()


class PoiTable(Table, frozen=True, kw_only=True):
    """One point, or all those of a file."""

    at: LatLon | str | Source
    from_s: float = 0.0
    until_s: float | None = None
    value: float = 1.0
    payload: str | None = None


class AutopilotTable(Table, frozen=True, kw_only=True):
    port: str
    baud: Baud = 921_600
    system_id: SystemId | None = None
    switch_channel: Annotated[int, Meta(ge=5, le=16)] | None = None
    watch_only: bool = False
    camera: bool = False


class LogTable(Table, frozen=True, kw_only=True):
    dir: str = "logs"
    max_mb: Annotated[int, Meta(ge=1)] = 2000
    resume_min: Annotated[float, Meta(ge=0, le=10_000)] = 30.0


class SiteFile(Table, frozen=True, kw_only=True):
    format: Annotated[int, Meta(ge=1)] = FORMAT
    mission: Mission
    flight: Flight = field(default_factory=Flight)
    area: AreaTable
    uav: Annotated[tuple[UavTable, ...], Meta(min_length=1)]
    poi: Annotated[tuple[PoiTable, ...], Meta(max_length=MAX_POINTS)] = ()
    autopilot: AutopilotTable
    sensor: Annotated[tuple[SensorTable, ...], Meta(min_length=1, max_length=8)]
    radio: RadioTable = field(default_factory=RadioTable)
    log: LogTable = field(default_factory=LogTable)


@dataclass(frozen=True)
class Site:
    """The ports are not open yet."""

    file: SiteFile
    plan: Plan
    area: Area
    autopilot_port: Port
    radio_port: Port | None
    key: bytes  # empty with no radio
    log_dir: Path
    notes: tuple[str, ...]  # what was left out of its files, or assumed, a line each


def read_site(path: Path) -> Site:
    """Raises InputError."""
    file, folder = _read_tables(path), path.parent.absolute()
    try:
        area = read_area(file.area, folder)
        points, notes = _points(file.poi, area, folder)
        plan = _plan(file, area, points, folder)
        _check_connections(file)
        radio = radio_port(file.radio, {uav.id: uav.address for uav in file.uav})
        autopilot = named_port(file.autopilot.port, file.autopilot.baud)
        key = read_key(folder / file.radio.key_file) if radio else b""
    except (ValueError, InputError) as error:
        raise InputError(f"{path}: {error}") from error
    return Site(file, plan, area, autopilot, radio, key, folder / file.log.dir, (*area.notes, *notes))


def named_files(path: Path) -> list[Path]:
    """Every file that must travel with a site file. Raises InputError if one could not keep its place beside it."""
    file, folder = _read_tables(path), path.parent.absolute()
    entries = [file.area.boundary, *file.area.keep_outs, *(poi.at for poi in file.poi)]
    names = [Path(as_source(entry, Path()).file) for entry in entries if not isinstance(entry, tuple)]
    if file.radio.kind != "none":
        names.append(Path(file.radio.key_file))
    if prior := file.mission.prior_map:
        from covey.floorplan import image_name

        names += [Path(prior), Path(prior).parent / image_name(folder / prior)]
    for key in _MODEL_KEYS:
        if model := getattr(file.mission, key):
            from covey.inference import card_path

            names += [Path(model), card_path(Path(model))]
    inside = [Path(os.path.normpath(name)) for name in names]
    for name in inside:
        if name.is_absolute() or ".." in name.parts:
            raise InputError(f"{path}: {name} cannot travel with it; put it in this folder and name it from there")
        if not (folder / name).is_file():
            raise InputError(f"{path}: it names {name}, and there is no such file")
    return [folder / name for name in dict.fromkeys(inside)]


def read_key(path: Path) -> bytes:
    text = tomlfile.read_text(path).strip()
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise InputError(f"{path}: a fleet key is 64 hexadecimal digits; `covey init` makes one")
    return bytes.fromhex(text)


def anchored(mission: Mission, folder: Path) -> Mission:
    """The mission with its files named by absolute paths."""
    named = {key: getattr(mission, key) for key in ("prior_map", *_MODEL_KEYS)}
    return replace(mission, **{key: str(folder.absolute() / name) for key, name in named.items() if name})


def _read_tables(path: Path) -> SiteFile:
    document = tomlfile.read(path, dict)
    if isinstance(version := document.get("format"), int) and version > FORMAT:
        raise InputError(f"{path}: site format {version} needs a newer release of Covey")
    if "world" in document:
        raise InputError(f"{path}: this is a scenario file, for `covey sim` or `covey sitl`; a site file is needed")
    return tomlfile.convert(path, document, SiteFile)


def _check_connections(file: SiteFile) -> None:
    ports = [file.autopilot.port, file.radio.port, *(sensor.port for sensor in file.sensor)]
    for port in ports:
        if port and ports.count(port) > 1:
            raise ValueError(f"{port} is given for two devices")
    if (pinned := file.autopilot.system_id) and pinned not in (uav.id for uav in file.uav):
        raise ValueError(f"autopilot.system_id is {pinned}, and no uav has that id")


def _plan(file: SiteFile, area: Area, points: tuple[Point, ...], folder: Path) -> Plan:
    roster: dict[int, Member] = {}
    for uav in file.uav:
        if uav.id in roster:
            raise ValueError(f"two uavs have id {uav.id}")
        pad = _placed(f"the pad of uav {uav.id}", uav.pad, area)
        goal = _placed(f"the goal of uav {uav.id}", uav.goal, area) if uav.goal else None
        roster[uav.id] = Member(pad, goal, uav.payloads)
    mission = anchored(file.mission, folder)
    range_m, fov_rad = view(file.sensor)
    return Plan(
        mission=mission,
        flight=file.flight,
        frame=area.frame,
        area=area.ground,
        roster=roster,
        range_m=range_m,
        fov_rad=fov_rad,
        radio_bytes_per_s=file.radio.capacity_bytes_per_s,
        prior=_prior(mission, area),
        points=points,
    )


def _points(tables: tuple[PoiTable, ...], area: Area, folder: Path) -> tuple[tuple[Point, ...], list[str]]:
    """In the order of the tables and their files, with the files' notes."""
    within(sum(not isinstance(table.at, tuple) for table in tables), MAX_FILES, "files of points")
    points: list[Point] = []
    notes = []
    for table in tables:
        if isinstance(table.at, tuple):
            places, origin = [table.at], ""
        else:
            source = as_source(table.at, folder)
            reading = read_source(source, "points")
            places, origin = [shape.corners[0] for shape in reading.shapes], f", from {source.file},"
            notes += [f"{source.title}: {note}" for note in reading.notes]
        within(len(points) + len(places), MAX_POINTS, "points in a mission")
        for place in places:
            at = _placed(f"point {len(points) + 1}{origin}", place, area)
            points.append(
                Point(at=at, from_s=table.from_s, until_s=table.until_s, value=table.value, payload=table.payload)
            )
    return tuple(points), notes


def _placed(what: str, place: LatLon, area: Area) -> complex:
    """Swapped axes often give a real place, and only its distance tells."""
    if abs(at := area.frame.to_metres(*place)) < _ELSEWHERE_M:
        return at
    swapped = abs(area.frame.to_metres(*reversed(place))) < _ELSEWHERE_M
    cause = "latitude and longitude are swapped in one of them" if swapped else "check both for a slip"
    raise ValueError(f"{what} is about {abs(at) / 1000:,.0f} km from the area; {cause}")


def _prior(mission: Mission, area: Area) -> Floorplan | None:
    if not mission.prior_map:
        return None
    if not area.table.origin:
        raise ValueError("mission.prior_map needs area.origin, the place of the map's (0, 0)")
    from covey.floorplan import read_prior  # its libraries cost memory that most flights need not pay

    return read_prior(Path(mission.prior_map), area.ground, area.table.map_heading_deg)
