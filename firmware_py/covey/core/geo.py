"""Latitude and longitude to the fleet's frame, and back."""

import math
from dataclasses import dataclass

# ArduPilot's LOCATION_SCALING_FACTOR. Using its sphere makes our metres the autopilot's metres.
METRES_PER_DEGREE = 111_318.84502145034


@dataclass(frozen=True)
class Frame:
    """A flat frame about an origin, scaled at the mean latitude as ArduPilot's Location class does."""

    lat_deg: float
    lon_deg: float

    def to_metres(self, lat_deg: float, lon_deg: float) -> complex:
        east_deg = math.remainder(lon_deg - self.lon_deg, 360) * self._shrink(lat_deg)
        return complex(east_deg, lat_deg - self.lat_deg) * METRES_PER_DEGREE

    def to_degrees(self, point: complex) -> tuple[float, float]:
        lat_deg = self.lat_deg + point.imag / METRES_PER_DEGREE
        lon_deg = self.lon_deg + point.real / METRES_PER_DEGREE / self._shrink(lat_deg)
        return lat_deg, math.remainder(lon_deg, 360)

    def _shrink(self, lat_deg: float) -> float:
        return math.cos(math.radians((lat_deg + self.lat_deg) / 2))
