"""Everything that a drone must keep out of, in one shape: the points within a radius of a segment.

A ray's end and the unseen ground behind it are a half-line, an edge of the area is a segment, a peer is a
point, and the far side of a dividing line is a band far longer and wider than any site.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from covey.core.vectors import dot

OBSTACLE, UNSEEN, AREA = -1, -2, -3  # owners; a peer's limit is owned by its system id
_VAST_M = 1e6


class Side(Struct, frozen=True):
    """The points x with dot(normal, x) <= offset_m."""

    normal: complex
    offset_m: float
    owner: int

    def spare_m(self, point: complex) -> float:
        return self.offset_m - dot(self.normal, point)


class Disc(Struct, frozen=True):
    centre: complex
    radius_m: float
    owner: int = OBSTACLE


class Limits(Struct, frozen=True):
    start: np.ndarray
    way: np.ndarray  # unit vectors
    length_m: np.ndarray
    radius_m: np.ndarray
    owner: np.ndarray

    @classmethod
    def of(cls, discs: list[Disc]) -> "Limits":
        return cls(
            np.array([disc.centre for disc in discs], complex),
            np.ones(len(discs), complex),
            np.zeros(len(discs)),
            np.array([disc.radius_m for disc in discs], float),
            np.array([disc.owner for disc in discs], int),
        )

    @classmethod
    def beyond(cls, sides: list[Side]) -> "Limits":
        return cls(
            np.array([side.normal * complex(side.offset_m + _VAST_M, -_VAST_M) for side in sides], complex),
            np.array([side.normal * 1j for side in sides], complex),
            np.array([2 * _VAST_M] * len(sides)),
            np.array([_VAST_M] * len(sides)),
            np.array([side.owner for side in sides], int),
        )

    @classmethod
    def join(cls, *parts: "Limits") -> "Limits":
        return cls(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    def __getitem__(self, chosen: np.ndarray) -> "Limits":
        return Limits(*[column[chosen] for column in astuple(self)])

    @property
    def sensed(self) -> np.ndarray:
        return (self.owner == OBSTACLE) | (self.owner == UNSEEN)

    def away(self, points: np.ndarray | complex) -> np.ndarray:
        """The vector from each segment to a point, or to each of a column of points."""
        offset = points - self.start
        along_m = np.minimum(np.maximum((offset * self.way.conj()).real, 0.0), self.length_m)
        return offset - self.way * along_m
