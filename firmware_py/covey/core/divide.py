"""Which line to propose. Any choice is safe; a good one lets both drones go where they want."""

import math

import numpy as np

from covey.core.plan import MARGIN_M
from covey.core.track import MARGIN_PER_M, StoppingPath
from covey.core.vectors import dot, unit
from covey.core.wire import DIRECTIONS, Beacon, Line

GIVE_M = MARGIN_M / 2  # how much of its margin a drone lends in order to fit behind a new line
_NORMALS = np.exp(1j * math.tau * np.arange(DIRECTIONS) / DIRECTIONS)
_ACROSS = _NORMALS.conj()
_AXES = np.array([_NORMALS.real, _NORMALS.imag, np.ones(DIRECTIONS)])
_URGENCY = 2.0  # how much more the next move counts
_FAVOUR = 0.8
_WORTH_M = 0.1  # a new line must free this much
_OVERSHOOT_S = 0.15  # times its speed: how far a drone passes its setpoint
_KEEP_RIGHT = 0.25  # times the spacing: what passing on the right is worth

Wishes = tuple[complex, complex]


def bisector(low: complex, high: complex) -> Line:
    """The line half-way between the lower system id's place and the higher's."""
    direction = int((_ACROSS * (high - low)).real.argmax())
    return Line(direction, round(dot(complex(_NORMALS[direction]), (low + high) / 2) * 100))


def hindrance_m(line: Line, wishes: Wishes, peer_wishes: Wishes, keep_m: float) -> float:
    """How far short of their wishes a line stops the proposer and its peer, together."""
    across, ours_m = line.normal.conjugate(), line.offset_m - keep_m - MARGIN_M
    theirs_m = line.offset_m + keep_m + MARGIN_M
    soon_m, later_m = (across * wishes[0]).real - ours_m, (across * wishes[1]).real - ours_m
    peer_soon_m, peer_later_m = theirs_m - (across * peer_wishes[0]).real, theirs_m - (across * peer_wishes[1]).real
    if soon_m <= 0 and later_m <= 0 and peer_soon_m <= 0 and peer_later_m <= 0:
        return 0.0
    pairs_m = (soon_m, later_m), (peer_soon_m, peer_later_m)
    return sum(_URGENCY * max(soon_m, 0.0) + max(soon_m, later_m, 0.0) for soon_m, later_m in pairs_m)


def better_line(
    present: Line | None,
    path: StoppingPath,
    wishes: Wishes,
    first: bool,
    peer: Beacon,
    late_s: float,
    keep_m: float,
    ample_m: float,
) -> Line | None:
    """A line that both stopping paths fit and that hinders less than the present one, if there is one.

    `first` says that we have the right of way. The peer will judge the line `late_s` after it sent the beacon.
    Each path must be `keep_m` from the line, and each wish should be `ample_m` from it.
    """
    position = complex(path.points[0])
    drift = peer.velocity * late_s
    stop = peer.stop + drift + peer.velocity * _OVERSHOOT_S
    hull = [peer.position + drift, peer.position + drift + peer.velocity * 0.6, stop]
    flown = (0.0, 0.0), (0.6 * abs(peer.velocity), 0.5), (abs(stop - hull[0]), 1.0)
    margin_m = [MARGIN_M + MARGIN_PER_M * way_m + path.gust_m * share for way_m, share in flown]
    if present:  # it will not have crossed the line that it obeys
        for at, point in enumerate(hull):
            over_m = present.offset_m + keep_m + margin_m[at] - dot(present.normal, point)
            hull[at] += present.normal * max(over_m, 0.0)

    # For each point and direction, the offset of a line that only just leaves that point its room.
    points = np.concatenate([(*wishes, *peer.wishes, *hull), path.points])
    wish_m = ample_m + MARGIN_M
    room_m = [wish_m, wish_m, -wish_m, -wish_m, *(-keep_m - one_m for one_m in margin_m)]
    offsets_m = np.array([points.real, points.imag, np.concatenate([room_m, path.margin_m + keep_m])]).T @ _AXES
    lowest_m, highest_m = offsets_m[7:].max(axis=0), offsets_m[4:7].min(axis=0)
    # For each direction: the offsets that would leave us, and the peer, free to go on soon, and later too.
    soon_m = np.maximum(offsets_m[0], lowest_m), np.minimum(offsets_m[2], highest_m)
    later_m = np.maximum(offsets_m[1], soon_m[0]), np.minimum(offsets_m[3], soon_m[1])
    # When everyone passes on the right, a crowd turns like a roundabout and does not jam.
    closing = unit((wishes[1] - position) - (peer.wishes[1] - peer.position))
    cost_m = _KEEP_RIGHT * 2 * ample_m * (_ACROSS * closing).imag
    cost_m += _URGENCY * np.maximum(soon_m[0] - soon_m[1], 0) + later_m[0] - later_m[1]
    cost_m[lowest_m > highest_m + GIVE_M] = np.inf
    best = int(cost_m.argmin())
    if cost_m[best] == np.inf:
        return None

    # They share what room there is. Where there is too little even for the next move, one of them goes first.
    offset_m = (later_m[0][best] + later_m[1][best]) / 2
    if soon_m[0][best] > soon_m[1][best]:
        offset_m = _FAVOUR * soon_m[not first][best] + (1 - _FAVOUR) * soon_m[first][best]
    else:
        offset_m = min(max(offset_m, soon_m[0][best]), soon_m[1][best])
    low_m, high_m = sorted((lowest_m[best], highest_m[best]))
    line = Line(best, round(min(max(offset_m, low_m), high_m) * 100))
    if present is None:
        return line
    gain_m = hindrance_m(present, wishes, peer.wishes, ample_m) - hindrance_m(line, wishes, peer.wishes, ample_m)
    return line if gain_m > _WORTH_M else None
