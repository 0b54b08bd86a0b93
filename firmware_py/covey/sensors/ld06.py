"""LDROBOT LD06 and LD19: frames of twelve points, 375 a second, with angles growing clockwise."""

import math
from collections import Counter
from typing import ClassVar

import numpy as np

from covey.core.signals import Ray, Scan

POINTS = 12
FRAME = np.dtype(
    [
        ("header", "u1"),
        ("length", "u1"),
        ("speed_dps", "<u2"),
        ("start_cdeg", "<u2"),
        ("points", [("mm", "<u2"), ("intensity", "u1")], POINTS),
        ("end_cdeg", "<u2"),
        ("time_ms", "<u2"),
        ("crc", "u1"),
    ]
)
HEADER, LENGTH = 0x54, 0x2C
_LENGTH_MASK = 0xDF  # ArduPilot's simulated unit sends 0x0C
_TURN_CDEG = 36000
_MAX_SPAN_CDEG = 4500  # a real frame spans 4 to 12 degrees
_NEAREST_MM = 20
_WEAK = 40  # the intensity below which sunlight makes false points
_SAME_SURFACE_MM = 150
_KEPT_S = 0.25  # over one turn at the slowest speed; older rays are superseded
_DELIVERY_S = 0.03  # how unevenly a USB adapter hands bytes over
_OFFSETS = np.arange(FRAME.itemsize)
_FRACTIONS = np.arange(POINTS) / (POINTS - 1)


def _crc_table() -> np.ndarray:
    """CRC-8 (0x4D) is linear: [i, b] is what byte b at offset i adds to a frame's, so no loop over bytes is needed."""
    value, rows = np.arange(256), []
    for _ in range(FRAME.itemsize - 1):
        for _ in range(8):
            value = ((value << 1) ^ np.where(value & 0x80, 0x4D, 0)) & 0xFF
        rows.append(value)
    return np.array(rows[::-1], np.uint8).ravel()


_CRC = _crc_table()


def crc(frames: np.ndarray) -> np.ndarray:
    """The checksum that each row of bytes should end with."""
    return np.bitwise_xor.reduce(_CRC.take(frames[:, :-1] + _OFFSETS[:-1] * 256), axis=1)


class Ld06:
    BAUD: ClassVar[int] = 230_400
    RATED_M: ClassVar[float] = 12.0

    def __init__(self, trusted_m: float) -> None:
        self.counts: Counter[str] = Counter()
        self._trusted_m = trusted_m
        self._rest = b""

    def feed(self, data: bytes, since_s: float, now_s: float) -> Scan | None:
        frames = self.frames(data)
        if not len(frames):
            return None
        start_cdeg = frames["start_cdeg"].astype(np.int64)
        span_cdeg = (frames["end_cdeg"] - start_cdeg) % _TURN_CDEG
        along_cdeg = span_cdeg[:, None] * _FRACTIONS
        # The unit's own timestamps jump, so rays are timed by how far the head has turned since.
        turned_cdeg = (np.diff(start_cdeg, prepend=start_cdeg[0]) % _TURN_CDEG).cumsum()[:, None] + along_cdeg
        age_s = (turned_cdeg[-1, -1] - turned_cdeg.ravel()) / (100 * frames["speed_dps"].mean())
        kept = slice(int(np.count_nonzero(age_s > _KEPT_S)), None)
        points = frames["points"].ravel()[kept]
        kind, range_m = self._classify(points["mm"].astype(np.int32), points["intensity"])
        clockwise_cdeg = (start_cdeg[:, None] + along_cdeg).ravel()[kept]
        return Scan(
            time_s=min(now_s, since_s + float(age_s[0]) + _DELIVERY_S),  # the stream may have stopped part way
            age_s=age_s[kept].astype(np.float32),
            bearing_rad=(clockwise_cdeg * (-math.tau / _TURN_CDEG)).astype(np.float32),
            range_m=range_m,
            kind=kind,
            width_rad=float(span_cdeg.mean()) / (POINTS - 1) * math.tau / _TURN_CDEG,
        )

    def frames(self, data: bytes) -> np.ndarray:
        """The good frames that these bytes complete. A header's bytes also occur inside frames."""
        stream = self._rest + data
        raw = np.frombuffer(stream, np.uint8)
        searched = max(len(raw) - FRAME.itemsize + 1, 0)
        starts = np.flatnonzero(raw[:searched] == HEADER)
        starts = starts[raw[starts + 1] & _LENGTH_MASK == LENGTH & _LENGTH_MASK]
        rows = raw[starts[:, None] + _OFFSETS]
        frames = rows.view(FRAME)[:, 0]
        start_cdeg, end_cdeg = frames["start_cdeg"].astype(np.int32), frames["end_cdeg"]
        good = (crc(rows) == frames["crc"]) & (frames["speed_dps"] > 0)
        good &= (np.maximum(start_cdeg, end_cdeg) <= _TURN_CDEG) & (
            (end_cdeg - start_cdeg) % _TURN_CDEG < _MAX_SPAN_CDEG
        )
        taken, end = [], 0
        for index, (start, is_good) in enumerate(zip(starts.tolist(), good.tolist(), strict=True)):
            if start >= end and is_good:
                taken.append(index)
                end = start + FRAME.itemsize
            elif start >= end:
                self.counts["bad frames"] += 1
        self.counts["frames"] += len(taken)
        self._rest = stream[max(end, searched) :]
        return rows[taken].view(FRAME)[:, 0]

    def _classify(self, mm: np.ndarray, intensity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        range_m = mm.astype(np.float32) / 1000
        kind = np.full(len(mm), Ray.HIT, np.uint8)
        # Open sky and a blinded unit send the same zero, hence a trusted range well short of the rated one.
        clear = (mm == 0) | (range_m > self._trusted_m)
        kind[clear], range_m[clear] = Ray.CLEAR, self._trusted_m
        too_close = ~clear & (mm < _NEAREST_MM)
        kind[too_close], range_m[too_close] = Ray.TOO_CLOSE, _NEAREST_MM / 1000
        weak = ~clear & (intensity < _WEAK)
        if weak.any():
            # A dark surface is weak too, but gives three in a row. A strong point counts alone: it may be a pole.
            joined = np.pad((np.abs(np.diff(mm)) < _SAME_SURFACE_MM) & (mm[1:] > 0) & (mm[:-1] > 0), 2)
            middle = joined[:-1] & joined[1:]
            speckle = weak & ~(middle[:-2] | middle[1:-1] | middle[2:])
            kind[speckle] = Ray.UNKNOWN
            self.counts["speckles"] += int(speckle.sum())
        return kind, range_m
