"""The messages that drones and the operator exchange, and their bytes.

Beacons travel as latitude and longitude, so that even a drone with another site file knows where to keep away
from. Every layout opens with one byte that names it. Those about points go on in MessagePack; the rest are
little-endian.
"""

import cmath
import math
import struct
import zlib
from functools import cached_property
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from covey.core.geo import Frame
from covey.core.modes import Action, Mode
from covey.core.observe.points import Entry
from covey.core.reasons import Reason

OPERATOR_ID = 255
MAX_PAYLOAD_BYTES = 248  # what V2_EXTENSION holds, less our length byte
FRAMING_BYTES = 31  # MAVLink header, extension header, length, checksum and signature
DIRECTIONS = 256  # that a line's normal can take
EPOCHS = 1 << 24
PAGES = 16  # of the ledger of points


class Line(Struct, frozen=True, dict=True):
    """The points x with dot(normal, x) = offset_m. The lower system id keeps behind it, the higher in front."""

    direction: int
    offset_cm: int

    @cached_property
    def normal(self) -> complex:
        return cmath.rect(1, math.tau * self.direction / DIRECTIONS)

    @cached_property
    def offset_m(self) -> float:
        return self.offset_cm / 100


class Proposal(Struct, frozen=True):
    to: int
    epoch: int  # the addressee's
    number: int  # 0 to 127
    line: Line


class Answer(Struct, frozen=True):
    to: int
    epoch: int  # the addressee's
    number: int
    accepted: bool


class Beacon(Struct, frozen=True, kw_only=True):
    epoch: int  # new whenever the sender has forgotten its lines: on a restart, and after its pilot had it
    digest: int  # of its plan
    position: complex
    velocity: complex = 0j
    stop: complex  # its setpoint, or where it hovers
    wishes: tuple[complex, complex]  # where it would like to be soon, and in a few seconds
    goal: complex | None = None
    mode: Mode = Mode.IDLE
    ready: bool = False
    loose: bool = False  # Covey is not keeping it behind its lines
    reason: Reason = Reason.NONE
    about: int = 0  # the peer that the reason names
    rank: int = 255  # the lower rank has the right of way
    hears: int = 0  # a bit for each drone that it heard lately, in order of system id
    battery_pct: int = 255  # 255: unknown
    obeyed: int = 0  # the number of the last order that it took
    proposals: tuple[Proposal, ...] = ()
    answers: tuple[Answer, ...] = ()


class Tiles(Struct, frozen=True):
    """Squares of the shared map: for each, its index (two bytes) and then a byte for each cell."""

    digest: int
    data: bytes


class Inventory(Struct, frozen=True):
    """How much the sender knows of each tile, a byte for each."""

    digest: int
    data: bytes


class Order(Struct, frozen=True):
    """From the operator, repeated until a beacon's `obeyed` shows its number."""

    to: int
    epoch: int  # the addressee's, so that no order outlives a restart or a takeover
    number: int  # 0 to 255: one more than its `obeyed`
    action: Action
    about: int = 0  # the drone to release


class Tally(Struct, frozen=True, array_like=True):
    """When the mission began, and a checksum of each page of the sender's ledger of points."""

    digest: int
    start_ds: Annotated[int, Meta(ge=0, le=1 << 36)] | None  # GPS time in tenths of a second
    sums: Annotated[bytes, Meta(min_length=2 * PAGES, max_length=2 * PAGES)]


class News(Struct, frozen=True, array_like=True):
    """Entries of the sender's ledger of points. The operator adds and withdraws points with these too."""

    digest: int
    entries: tuple[Entry, ...]


Message = Beacon | Tiles | Inventory | Order | Tally | News

_BEACON, _TILES, _INVENTORY, _ORDER, _TALLY, _NEWS = range(1, 7)
_PACKED: dict[int, type[Tally | News]] = {_TALLY: Tally, _NEWS: News}
_HEAD = struct.Struct("<IHii8e2hIBBBBBB")
_PROPOSAL = struct.Struct("<IBBi")
_ANSWER = struct.Struct("<IB")
_MAP = struct.Struct("<BH")
_COMMAND = struct.Struct("<BIBBB")
_MODES, _REASONS = {int(mode): mode for mode in Mode}, {int(reason): reason for reason in Reason}
_NO_GOAL = -32768
_MAX_MAP_BYTES = 1 << 15


def encode(message: Message, frame: Frame) -> bytes:
    if isinstance(message, Beacon):
        return _encode_beacon(message, frame)
    if isinstance(message, Order):
        return _COMMAND.pack(_ORDER, _tagged(message.to, message.epoch), message.number, message.action, message.about)
    if isinstance(message, Tally | News):
        return bytes([_TALLY if isinstance(message, Tally) else _NEWS]) + msgspec.msgpack.encode(message)
    deflate = zlib.compressobj(9, wbits=-15)
    head = _MAP.pack(_TILES if isinstance(message, Tiles) else _INVENTORY, message.digest)
    return head + deflate.compress(message.data) + deflate.flush()


def decode(payload: bytes, frame: Frame) -> Message:
    """Raises ValueError for anything malformed."""
    try:
        if payload[0] == _BEACON:
            return _decode_beacon(payload, frame)
        if payload[0] == _ORDER:
            _, address, number, action, about = _COMMAND.unpack(payload)
            return Order(*_untagged(address), number, Action(action), about)
        if payload[0] in _PACKED:
            return msgspec.msgpack.decode(payload[1:], type=_PACKED[payload[0]])
        kind, digest = _MAP.unpack_from(payload)
        inflate = zlib.decompressobj(wbits=-15)
        data = inflate.decompress(payload[_MAP.size :], _MAX_MAP_BYTES)
        if not inflate.eof:
            raise ValueError("the map data is cut short or too long")
        kinds: dict[int, type[Tiles | Inventory]] = {_TILES: Tiles, _INVENTORY: Inventory}
        return kinds[kind](digest, data)
    except (LookupError, struct.error, zlib.error, msgspec.DecodeError) as error:
        raise ValueError(f"malformed payload: {error}") from error


def _tagged(tag: int, epoch: int) -> int:
    return tag | epoch << 8


def _untagged(word: int) -> tuple[int, int]:
    return word & 0xFF, word >> 8


def _encode_beacon(beacon: Beacon, frame: Frame) -> bytes:
    vectors = (beacon.velocity, *(point - beacon.position for point in (beacon.stop, *beacon.wishes)))
    goal = beacon.goal
    head = _HEAD.pack(
        _tagged(_BEACON, beacon.epoch),
        beacon.digest,
        *(round(degrees * 1e7) for degrees in frame.to_degrees(beacon.position)),
        *(part for vector in vectors for part in (vector.real, vector.imag)),
        *((_NO_GOAL, 0) if goal is None else (round(part * 10) for part in _parts(goal - beacon.position))),
        _tagged(beacon.rank, beacon.hears),
        beacon.mode | beacon.ready << 4 | beacon.loose << 5,
        beacon.reason,
        beacon.about,
        beacon.battery_pct,
        beacon.obeyed,
        len(beacon.proposals),
    )
    proposals = (
        _PROPOSAL.pack(_tagged(p.to, p.epoch), p.number, p.line.direction, p.line.offset_cm) for p in beacon.proposals
    )
    answers = (_ANSWER.pack(_tagged(a.to, a.epoch), a.number | a.accepted << 7) for a in beacon.answers)
    return b"".join([head, *proposals, *answers])


def _parts(offset: complex) -> tuple[float, float]:
    """An offset's parts, held to what sixteen bits of decimetres can say."""
    return min(max(offset.real, -3000), 3000), min(max(offset.imag, -3000), 3000)


def _decode_beacon(payload: bytes, frame: Frame) -> Beacon:
    head = _HEAD.unpack_from(payload)
    (word, digest, lat, lon), halves = head[:4], head[4:12]
    goal_x, goal_y, standing, flags, reason, about, battery, obeyed, count = head[12:]
    rank, hears = _untagged(standing)
    if not math.isfinite(sum(halves)) or abs(lat) > 90e7:
        raise ValueError("a beacon's position or speed is not a real one")
    position = frame.to_metres(lat / 1e7, lon / 1e7)
    velocity, stop, soon, later = map(complex, halves[::2], halves[1::2])
    proposals, answers = _decode_tail(payload[_HEAD.size :], count) if len(payload) > _HEAD.size else ((), ())
    return Beacon(
        epoch=_untagged(word)[1],
        digest=digest,
        position=position,
        velocity=velocity,
        stop=position + stop,
        wishes=(position + soon, position + later),
        goal=None if goal_x == _NO_GOAL else position + complex(goal_x, goal_y) / 10,
        mode=_MODES[flags & 15],
        ready=bool(flags & 16),
        loose=bool(flags & 32),
        reason=_REASONS[reason],
        about=about,
        rank=rank,
        hears=hears,
        battery_pct=battery,
        obeyed=obeyed,
        proposals=proposals,
        answers=answers,
    )


def _decode_tail(tail: bytes, count: int) -> tuple[tuple[Proposal, ...], tuple[Answer, ...]]:
    split = count * _PROPOSAL.size
    proposals = tuple(
        Proposal(*_untagged(address), number & 127, Line(direction, offset_cm))
        for address, number, direction, offset_cm in _PROPOSAL.iter_unpack(tail[:split])
    )
    return proposals, tuple(
        Answer(*_untagged(address), number & 127, number > 127) for address, number in _ANSWER.iter_unpack(tail[split:])
    )
