"""What a fleet is told before it flies, in metres in its own frame."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Annotated, Literal

import shapely
from msgspec import Meta, Struct

from covey.core.geo import Frame
from covey.core.grid import Floorplan, Grid
from covey.core.observe.points import MAX_POINTS, Point

TICK_S = 0.1
MAX_DRONES = 20
MAX_SIDE_M = 1500.0
WINDOW_CELLS = 75  # the side of the potential-field window
MARGIN_M = 0.08  # kept on top of every limit by a drone at rest: range noise and hover error
COMFORT_M = 0.2  # a gap is flown if it leaves this much beyond the clearance on each side; a camera may need more
_MAX_FINE_SIDE = 4096
_MAX_COARSE_CELLS = 30_000

CoverageName = Literal["actor", "nearest-frontier", "distance-advantage"]
PathName = Literal["actor", "descent", "apf", "astar"]
ObserveName = Literal["actor", "greedy"]


class Table(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A table of a site or scenario file."""


class Mission(Table, frozen=True, kw_only=True):
    kind: Literal["explore", "goto", "observe"]
    prior_map: str | None = None
    when_done: Literal["hold", "home"] = "hold"
    coverage: CoverageName = "actor"
    path: PathName = "actor"
    coverage_model: str | None = None  # a .tflite file to fly in place of the shipped one
    path_model: str | None = None
    observe: ObserveName = "actor"
    observe_model: str | None = None
    observe_radius_m: Annotated[float, Meta(gt=0, le=200)] = 5.0  # how near a drone must truly come to a point


class Flight(Table, frozen=True, kw_only=True):
    """The defaults suit plain GPS outdoors."""

    max_speed_mps: Annotated[float, Meta(ge=0.2, le=5)] = 2.0
    height_m: Annotated[float, Meta(ge=1, le=120)] = 3.0
    clearance_m: Annotated[float, Meta(ge=0.1, le=10)] = 1.0
    separation_m: Annotated[float, Meta(ge=0.4, le=100)] = 5.0
    position_error_m: Annotated[float, Meta(ge=0, le=10)] = 2.0
    reserve_pct: Annotated[float, Meta(ge=0, le=90)] = 25.0  # battery left on reaching the pad

    @property
    def spacing_m(self) -> float:
        """How far apart two drones' estimates must stay."""
        return self.separation_m + 2 * self.position_error_m


class Member(Struct, frozen=True):
    """A drone on the roster."""

    pad: complex
    goal: complex | None = None
    payloads: tuple[str, ...] = ()

    def serves(self, point: Point) -> bool:
        return point.payload is None or point.payload in self.payloads


@dataclass(frozen=True)
class Plan:
    """Raises ValueError, with the cause, for limits that cannot be met."""

    mission: Mission
    flight: Flight
    frame: Frame
    area: shapely.Polygon | shapely.MultiPolygon  # with the keep-outs cut out
    roster: dict[int, Member]  # by MAVLink system id
    range_m: float  # how far the sensors are trusted
    fov_rad: float = math.tau  # their view, centred on the nose
    radio_bytes_per_s: float | None = 5760.0  # the whole fleet's channel; None for a fleet with no radio
    prior: Floorplan | None = None
    points: tuple[Point, ...] = ()  # numbered from 1

    def __post_init__(self) -> None:
        flight = self.flight
        if not 1 <= len(self.roster) <= MAX_DRONES:
            raise ValueError(f"a fleet has 1 to {MAX_DRONES} drones, not {len(self.roster)}")
        if not self.area.is_valid or self.area.is_empty:
            raise ValueError("the area is empty, or its outline crosses itself")
        if max(self._size_m) > MAX_SIDE_M:
            raise ValueError(f"the area is {max(self._size_m):.0f} m across; the limit is {MAX_SIDE_M:.0f} m")
        if self.range_m < (least_m := flight.clearance_m + 2 * COMFORT_M):
            raise ValueError(f"a sensor range of {self.range_m:g} m is too short: clearance_m needs {least_m:g} m")
        # A coarse cell counts as seen once half of it is, which one look from its corner must be able to do.
        if self.mission.kind == "explore" and self.range_m < (least_m := 0.8 * self.coarse.cell_m):
            needed = f"exploring an area this large needs a sensor range of {least_m:.1f} m"
            raise ValueError(f"{needed}; raise range_m, or split the area")
        for number, member in self.roster.items():
            if self.mission.kind == "goto" and member.goal is None:
                raise ValueError(f"uav {number} needs a goal for a goto mission")
            for name, point in (("pad", member.pad), ("goal", member.goal)):
                if point is not None and not shapely.contains_xy(self.area, point.real, point.imag):
                    raise ValueError(f"the {name} of uav {number} is outside the area or in a keep-out")
            if (
                not self.flyable.distance(shapely.Point(member.pad.real, member.pad.imag))
                <= 2 * flight.position_error_m + 1
            ):
                raise ValueError(f"the area round the pad of uav {number} is too narrow for position_error_m")
        for (a, first), (b, second) in combinations(self.roster.items(), 2):
            for verb, one, other in (("start", first.pad, second.pad), ("have goals", first.goal, second.goal)):
                if one is not None and other is not None and abs(one - other) < flight.spacing_m + 2 * MARGIN_M:
                    raise ValueError(
                        f"uav {a} and uav {b} {verb} {abs(one - other):.2f} m apart; "
                        f"separation_m and position_error_m need {flight.spacing_m + 2 * MARGIN_M:.2f} m"
                    )
        self._check_points()

    def _check_points(self) -> None:
        if self.mission.kind != "observe":
            if self.points:
                raise ValueError(f'points are for mission.kind = "observe", not "{self.mission.kind}"')
            return
        if self.sure_radius_m < COMFORT_M / 2:
            least_m = self.mission.observe_radius_m - self.sure_radius_m + COMFORT_M / 2
            raise ValueError(f"observe_radius_m is too small to be sure of: position_error_m needs {least_m:.2f} m")
        if len(self.points) > MAX_POINTS:
            raise ValueError(f"there are {len(self.points)} points; the limit is {MAX_POINTS}")
        for number, point in enumerate(self.points, 1):
            if fault := self.fault_in(point):
                raise ValueError(f"point {number} {fault}")

    def fault_in(self, point: Point) -> str:
        """Why this fleet cannot be given a point, or nothing. One in a keep-out can be: it is reported in flight."""
        if fault := point.fault:
            return fault
        if (off_m := self._hull.distance(shapely.Point(point.at.real, point.at.imag))) > self.mission.observe_radius_m:
            return f"is {off_m:,.0f} m outside the area"
        if not self.carriers(point):
            return f"needs the payload {point.payload!r}, which no uav carries"
        return ""

    def carriers(self, point: Point) -> set[int]:
        """The drones that have a point's payload."""
        return {number for number, member in self.roster.items() if member.serves(point)}

    @cached_property
    def _hull(self) -> shapely.Geometry:
        return self.area.convex_hull

    @property
    def sure_radius_m(self) -> float:
        """A drone whose estimate is this near a point is truly within observe_radius_m of it."""
        return self.mission.observe_radius_m - self.flight.position_error_m - MARGIN_M

    @property
    def _size_m(self) -> tuple[float, float]:
        west, south, east, north = self.area.bounds
        return east - west, north - south

    @cached_property
    def flyable(self) -> shapely.Geometry:
        """Where a drone's estimate may be."""
        return self.area.buffer(-self.flight.position_error_m - MARGIN_M)

    @cached_property
    def fine_cell_m(self) -> float:
        """Small enough for the gaps that matter, and large enough for the window to hold 3 s of flight."""
        flight = self.flight
        return max(0.1, flight.clearance_m / 8, flight.max_speed_mps / 12, max(self._size_m) / _MAX_FINE_SIDE)

    @cached_property
    def coarse(self) -> Grid:
        """The grid that the whole fleet plans on and shares: a whole number of fine cells to a side."""
        west, south, _, _ = self.area.bounds
        width_m, height_m = self._size_m
        cell_m = self.fine_cell_m * math.ceil(math.sqrt(width_m * height_m / _MAX_COARSE_CELLS) / self.fine_cell_m)
        rows, cols = (math.ceil(side_m / cell_m - 0.1) + 2 for side_m in (height_m, width_m))
        return Grid(complex(west - cell_m, south - cell_m), cell_m, rows, cols)

    @cached_property
    def digest(self) -> int:
        """Sixteen bits of everything that two drones must agree on to share lines, coverage and points."""
        outline_cm = (shapely.get_coordinates(self.area) * 100).round().astype(int).tolist()
        pads_cm = [(n, round(m.pad.real * 100), round(m.pad.imag * 100)) for n, m in sorted(self.roster.items())]
        shared = (self.frame, self.mission.kind, self.flight.spacing_m, self.coarse.shape, outline_cm, pads_cm)
        payloads = [sorted(member.payloads) for _, member in sorted(self.roster.items())]
        tasks = repr((payloads, [point.rounded() for point in self.points])) if self.mission.kind == "observe" else ""
        return zlib.crc32((repr(shared) + tasks).encode()) & 0xFFFF
