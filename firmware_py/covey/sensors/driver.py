"""What every sensor's driver offers."""

from collections import Counter
from typing import ClassVar, Protocol

from covey.core.signals import Scan


class Driver(Protocol):
    """Bytes in, rays out, with no I/O. Bearings are anticlockwise from the sensor's own front."""

    BAUD: ClassVar[int]
    RATED_M: ClassVar[float]  # the maker's range on a bright target
    counts: Counter[str]

    def __init__(self, trusted_m: float) -> None: ...

    def feed(self, data: bytes, since_s: float, now_s: float) -> Scan | None:
        """The rays in bytes that arrived between two times, or None if they finish no reading."""
