"""The path actor: what it sees, what its answers mean, and the curve that is flown."""

import cmath
import math
from collections.abc import Callable

import numpy as np

from covey.core.field import Field
from covey.core.motion import Motion
from covey.core.vectors import capped, dot, unit

STEP_S = 0.3  # of the roll-out, and of training
ROLL_OUT_STEPS = 4
LEAST_SPEED = 0.1  # as a share of the limit: the actor cannot choose to hover

# Where the window is sampled: cells from the drone, and degrees to each side of the way it is facing.
_RINGS = {
    2: (0, 45, 90, 135, 180),
    5: (0, 25, 55, 90, 135, 180),
    9: (0, 15, 35, 60, 90),
    14: (0, 12, 28, 50, 80),
    21: (0, 10, 25, 45),
    30: (0, 12, 30),
}
_HALF = [cmath.rect(radius, math.radians(angle)) for radius, angles in _RINGS.items() for angle in angles]
PATTERN = np.array([[0, *_HALF, *(point.conjugate() for point in _HALF if point.imag > 1e-6)]], np.complex64)
_RADII = np.abs(PATTERN[0])
# The potential as a slope from the drone; the room more finely where it is near. Both then fit in -1 to 1.
_GAINS = np.stack([0.8 / np.maximum(_RADII, 1), 1 / (3 + _RADII / 5)], axis=1).astype(np.float32)
_OFFSETS = np.stack([np.zeros_like(_RADII), np.full_like(_RADII, -0.5)], axis=1)
SAMPLED = _GAINS.size

MODEL_NAME = "path_v1"  # of the input tensor; a change to the features or the answers takes a new one
FEATURES = SAMPLED + 6
INPUT_SHAPE = (2, FEATURES)  # the view, and its mirror image
OUTPUT_SHAPE = (2, 2)
_LEAST, _MOST = np.full(FEATURES, -1, np.float32), np.full(FEATURES, 1, np.float32)  # faster than scalars

_OPPOSITE = np.abs(PATTERN.T - PATTERN.conj()).argmin(axis=1)
_MIRROR_ORDER = np.concatenate([(2 * _OPPOSITE[:, None] + [0, 1]).ravel(), np.arange(SAMPLED, FEATURES)])
_MIRROR_SIGNS = np.array([1] * SAMPLED + [1, -1, 1, -1, 1, 1], np.float32)

_MOTION = Motion()
_FOLLOWED = 1 - math.exp(-STEP_S / _MOTION.lag_s)  # the share of a change in velocity that is made in one step
_READ_AT_S = 0.25  # where on the curve to aim: later is smoother, but cuts corners until the guard steps in


def observe(field: Field, position: complex, velocity: complex) -> tuple[np.ndarray, complex]:
    """The actor's input, and the direction to which it is turned.

    That direction is mostly the velocity's, so that "straight on" is always the same answer. It gives way to
    downhill when the drone is slow or going the wrong way.
    """
    top_mps, cell_m = field.flight.max_speed_mps, field.grid.cell_m
    downhill, pace = field.downhill(position) or 1 + 0j, velocity / top_mps
    facing = unit(downhill + pace * 4 * max(dot(pace, downhill), 0.0))
    samples = field.sample(PATTERN * facing + field.place(position))[0]
    samples[:, 0] -= samples[0, 0]
    features = np.empty(FEATURES, np.float32)
    features[:SAMPLED] = (samples * _GAINS + _OFFSETS).ravel()
    pace, downhill = 0.9 * pace / facing, downhill / facing
    scales = top_mps / cell_m / 6 - 1, math.log(cell_m / 0.25) / 1.7
    features[SAMPLED:] = pace.real, pace.imag, downhill.real, downhill.imag, *scales
    return np.minimum(np.maximum(features, _LEAST), _MOST), facing


def mirrored(features: np.ndarray) -> np.ndarray:
    """The features with left and right exchanged."""
    return features.take(_MIRROR_ORDER, axis=-1) * _MIRROR_SIGNS


def asked_velocity(turn: float, pace: float, facing: complex, top_mps: float) -> complex:
    """What the two answers mean. The heading is finer near straight on, where int8 steps would show."""
    turn, pace = min(max(turn, -1.0), 1.0), min(max(pace, -1.0), 1.0)
    speed_mps = top_mps * (LEAST_SPEED + (1 - LEAST_SPEED) * (pace + 1) / 2)
    return facing * cmath.rect(speed_mps, (turn + turn**3) * math.pi / 4)


def _fit_weights() -> list[float]:
    """Least squares for a cubic that leaves with the drone's own position and velocity, solved once.

    The weights turn the roll-out's offsets from straight flight into the change of velocity that flies the
    cubic: its own change so far, plus its acceleration over the autopilot's lag.
    """
    times_s, at_s = STEP_S * np.arange(1, ROLL_OUT_STEPS + 1), _READ_AT_S
    change, accel = np.array([2 * at_s, 3 * at_s**2]), np.array([2, 6 * at_s])
    weights = (change + _MOTION.lag_s * accel) @ np.linalg.pinv(np.stack([times_s**2, times_s**3], axis=1))
    return weights.round(9).tolist()


class PathActor:
    """Rolls the network out a few steps, fits a curve to them, and asks for the velocity that flies that curve."""

    def __init__(self, infer: Callable[[np.ndarray], np.ndarray]) -> None:
        self._infer = infer
        self._weights = _fit_weights()

    def steer(self, field: Field, position: complex, velocity: complex) -> complex:
        asked, ahead, moving = velocity, position, velocity
        for step, weight in enumerate(self._weights, 1):
            features, facing = observe(field, ahead, moving)
            # Asked both ways round, the network can have no lean to one side, and half of its noise cancels.
            plain, flipped = self._infer(np.array([features, mirrored(features)])).tolist()
            turn, pace = (plain[0] - flipped[0]) / 2, (plain[1] + flipped[1]) / 2
            wanted = asked_velocity(turn, pace, facing, field.flight.max_speed_mps)
            change = (wanted - moving) * _FOLLOWED
            ahead += wanted * STEP_S - change * _MOTION.lag_s
            moving += change
            asked += weight * (ahead - position - velocity * (step * STEP_S))
        return capped(asked, field.speed_limit_mps(position))
