"""What one drone or ground station knows of the mission's points.

Entries merge in any order and any number of times to the same result, so no one needs to lead.
"""

import struct
import zlib

import msgspec

from covey.core.observe.points import FIRST_ADDED, MAX_POINTS, Entry, Standing, listed
from covey.core.plan import Plan
from covey.core.wire import PAGES

_MAX_KEPT = 2 * MAX_POINTS  # ground stations that do not hear each other may each fill the mission


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.start_ds: int | None = None  # the earliest engagement that anyone knows of
        self.entries: dict[int, Entry] = {}  # only of points to which something has happened
        self.standings = listed(plan.points)
        self.changed: set[int] = set()  # for the owner to read and clear
        self.revision = 0  # goes up with every change
        self._sums = [0] * PAGES

    @property
    def sums(self) -> bytes:
        return struct.pack(f"<{PAGES}H", *self._sums)

    def begin(self, start_ds: int) -> None:
        if self.start_ds is None or start_ds < self.start_ds:
            self.start_ds = start_ds
            self.revision += 1

    def mission_s(self, gps_time_s: float) -> float | None:
        return None if self.start_ds is None else max(round(gps_time_s - self.start_ds / 10, 3), 0.0)

    def merge(self, entry: Entry) -> None:
        """Raises ValueError for an entry that cannot be of this mission."""
        old = self.entries.get(entry.number)
        if entry == old:
            return
        self._check(entry)
        new = _joined(old or Entry(entry.number), entry)
        if new == old:
            return
        self.entries[entry.number] = new
        self._sums[entry.number % PAGES] ^= _checksum(new) ^ (_checksum(old) if old else 0)
        self.standings[entry.number] = self._standing(new)
        self.changed.add(entry.number)
        self.revision += 1

    def differing(self, sums: bytes) -> set[int]:
        """The pages on which another ledger is not the same as this."""
        return {page for page, theirs in enumerate(struct.unpack(f"<{PAGES}H", sums)) if theirs != self._sums[page]}

    def _check(self, entry: Entry) -> None:
        plan, number = self._plan, entry.number
        if not (number >= FIRST_ADDED if entry.added else number <= len(plan.points)):
            raise ValueError(f"there is no point {number}")
        if entry.added and (fault := plan.fault_in(entry.added.point())):
            raise ValueError(f"the point {fault}")
        if not {*entry.given_up_by, *(entry.observed or ())[1:]} <= plan.roster.keys():
            raise ValueError(f"point {number} names a drone that is not on the roster")
        if number not in self.standings and len(self.standings) >= _MAX_KEPT:
            raise ValueError("there are too many points")

    def _standing(self, entry: Entry) -> Standing:
        point = entry.added.point() if entry.added else self._plan.points[entry.number - 1]
        return Standing(
            number=entry.number,
            point=point,
            withdrawn=entry.withdrawn,
            observer=entry.observed[1] if entry.observed else None,
            observed_s=entry.observed[0] / 10 if entry.observed else None,
            given_up_by=entry.given_up_by,
            out_of_reach=self._plan.carriers(point) <= set(entry.given_up_by),
        )


def _joined(one: Entry, other: Entry) -> Entry:
    if one.added and other.added and one.added != other.added:
        # Two ground stations drew one number at once. One point keeps it, and the other's station sees that.
        return min(one, other, key=lambda entry: msgspec.msgpack.encode(entry.added))
    return Entry(
        one.number,
        one.added or other.added,
        one.withdrawn or other.withdrawn,
        min(filter(None, (one.observed, other.observed)), default=None),
        tuple(sorted({*one.given_up_by, *other.given_up_by})),
    )


def _checksum(entry: Entry) -> int:
    # A CRC is linear, so that like changes to two entries of a page would cancel. Squaring it breaks that.
    return zlib.crc32(msgspec.msgpack.encode(entry)) ** 2 >> 24 & 0xFFFF
