"""Points of interest, and what can become of them.

Windows run on the mission's clock: seconds since the first drone of the fleet was engaged.
"""

import cmath
import math
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_POINTS = 500  # in one mission, listed and added together
FIRST_ADDED, LAST_ADDED = 1000, 9999  # the numbers of points added in flight
MAX_WINDOW_S = 1_000_000
MAX_VALUE = 1_000_000
MAX_PAYLOAD_LETTERS = 24

_Centimetres = Annotated[int, Meta(ge=-(1 << 24), le=1 << 24)]
_Tenths = Annotated[int, Meta(ge=0, le=1 << 36)]
_SystemId = Annotated[int, Meta(ge=1, le=254)]

State = Literal["waiting", "active", "observed", "missed", "out of reach", "withdrawn"]


class Point(Struct, frozen=True, kw_only=True):
    at: complex
    from_s: float = 0.0
    until_s: float | None = None  # None lasts
    value: float = 1.0
    payload: str | None = None  # None: any drone will do

    @property
    def closes_s(self) -> float:
        return math.inf if self.until_s is None else self.until_s

    @property
    def fault(self) -> str:
        """What makes it no point at all, or nothing."""
        if not cmath.isfinite(self.at):
            return "is not at a real place"
        if not all(0 <= time_s <= MAX_WINDOW_S for time_s in (self.from_s, self.until_s or 0)):
            return f"has a window outside 0 to {MAX_WINDOW_S:,} s"
        if self.closes_s <= self.from_s:
            return "has an until_s that is not after its from_s"
        if not 0 < self.value <= MAX_VALUE:
            return f"needs a value above 0 and at most {MAX_VALUE:,}"
        if self.payload is not None and not 0 < len(self.payload) <= MAX_PAYLOAD_LETTERS:
            return f"needs a payload name of 1 to {MAX_PAYLOAD_LETTERS} letters"
        return ""

    def rounded(self) -> "Rounded":
        until_ds = None if self.until_s is None else round(self.until_s * 10)
        east_cm, north_cm = round(self.at.real * 100), round(self.at.imag * 100)
        return Rounded(east_cm, north_cm, round(self.from_s * 10), until_ds, float(self.value), self.payload)


class Rounded(Struct, frozen=True, array_like=True):
    """A point as it travels, the same to the last bit for everyone."""

    east_cm: _Centimetres
    north_cm: _Centimetres
    from_ds: _Tenths
    until_ds: _Tenths | None
    value: float
    payload: str | None

    def point(self) -> Point:
        at = complex(self.east_cm, self.north_cm) / 100
        until_s = None if self.until_ds is None else self.until_ds / 10
        return Point(at=at, from_s=self.from_ds / 10, until_s=until_s, value=self.value, payload=self.payload)


class Entry(Struct, frozen=True, array_like=True):
    """What has happened to a point, as it travels. It only ever grows."""

    number: Annotated[int, Meta(ge=1, le=LAST_ADDED)]
    added: Rounded | None = None  # None for a point of the site file
    withdrawn: bool = False
    observed: tuple[_Tenths, _SystemId] | None = None  # when, and by whom
    given_up_by: Annotated[tuple[_SystemId, ...], Meta(max_length=32)] = ()


class Standing(Struct, frozen=True, kw_only=True):
    """A point and all that is known of it."""

    number: int
    point: Point
    withdrawn: bool = False
    observer: int | None = None
    observed_s: float | None = None
    given_up_by: tuple[int, ...] = ()  # the drones that found no way to it
    out_of_reach: bool = False  # every drone with its payload has given it up

    def state(self, mission_s: float | None) -> State:
        if self.observer:
            return "observed"
        if self.withdrawn:
            return "withdrawn"
        if mission_s is None or mission_s < self.point.from_s:
            return "waiting"
        return "out of reach" if self.out_of_reach else "missed" if mission_s > self.point.closes_s else "active"


class Observation(Struct, frozen=True, kw_only=True):
    """A drone is surely within observe_radius_m of an active point, with the payload for it."""

    number: int
    point: Point
    mission_s: float
    gps_time_s: float | None
    position: complex  # the drone's
    height_m: float


def listed(points: Iterable[Point]) -> dict[int, Standing]:
    """How a site's own points stand before anything is known of them."""
    return {number: Standing(number=number, point=point) for number, point in enumerate(points, 1)}
