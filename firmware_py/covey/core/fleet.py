"""The other drones: where they were last heard, and what that lets this one do."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from covey.core import divide
from covey.core.limits import Disc, Limits, Side
from covey.core.lines import Pair
from covey.core.modes import Mode
from covey.core.plan import MARGIN_M, TICK_S, Plan
from covey.core.reasons import Reason
from covey.core.signals import Packet
from covey.core.track import StoppingPath, Track
from covey.core.wire import EPOCHS, Beacon

SILENT_S = 4.0
_STILL = 0.3
_LOOSE_HORIZON_S = 2.0  # a drone under its pilot is given its speed times this, on top of its beacon's age
CLOCK_ERROR_S = 0.5  # the most by which two drones are taken to disagree on GPS time
ERROR_UNIT_M = 0.2  # with the reason POOR_GPS, a beacon's `about` is its reported error in these
_ASTRAY_M, _UNBLOCK_M = 0.1, 0.12
_RECENT_S = 2.5
_MAX_STRANGERS = 64


@dataclass(slots=True)
class Peer:
    number: int
    beacon: Beacon
    sent_s: float
    serial: int
    heard_s: float
    moving_s: float  # when it was last seen under way
    was: complex  # its position in the beacon before
    silent_s: float  # when it counts as silent, unless it is heard again
    adrift: bool  # it is not engaged, or its GPS is poor, so it may not keep to its lines
    gap_s: float = 0.0  # the usual wait for its next beacon

    def blocked_by(self, number: int) -> bool:
        return self.beacon.about == number and self.beacon.reason is Reason.PEER_IN_WAY

    def position(self, now_s: float) -> complex:
        return self.beacon.position + self.beacon.velocity * min(now_s - self.sent_s, 1.0)


class Fleet:
    def __init__(self, plan: Plan, me: int, track: Track) -> None:
        self._plan, self._me, self._track = plan, me, track
        self._bits = {number: 1 << place for place, number in enumerate(sorted(plan.roster))}
        self._keep_m = plan.flight.spacing_m / 2
        self.peers: dict[int, Peer] = {}
        self._strangers: dict[tuple[int, int], Peer] = {}  # those that can hold no line with us, by id and epoch
        self.released: set[int] = set()
        self.clashes: set[int] = set()  # system ids that two drones have used, until the operator releases them
        self.pairs: dict[int, Pair] = {}
        self._sides: list[Side] = []
        self._beyond = Limits.beyond([])  # those sides, for as long as they stand
        self.epoch = 0
        self.begin(0, -math.inf)

    def begin(self, epoch: int, now_s: float) -> None:
        """Forget every line, and start a new epoch."""
        self.epoch, self.begun_s = epoch, now_s
        self.void = False  # a peer trusts a line that we have dropped, so we need a new epoch
        roster, me = self._plan.roster, self._me
        self.pairs = {number: Pair(me, number, self._keep_m) for number in roster if number != me}
        for number, peer in self.peers.items():
            self.pairs[number].hear(peer.beacon, epoch)
        if self._plan.radio_bytes_per_s is None:
            for number, pair in self.pairs.items():
                pair.fix(divide.bisector(roster[min(me, number)].pad, roster[max(me, number)].pad))

    def hear(self, packet: Packet, beacon: Beacon, now_s: float) -> None:
        number, known = packet.sender, self.peers.get(packet.sender)
        was = (known.beacon if known else beacon).position
        adrift = beacon.mode is Mode.IDLE or beacon.reason is Reason.POOR_GPS
        peer = Peer(number, beacon, packet.time_s, packet.serial, now_s, now_s, was, now_s + SILENT_S, adrift)
        foreign = beacon.digest != self._plan.digest or number not in self._bits
        if foreign or number == self._me:
            self._meet(peer, clash=not foreign)
        elif known and packet.serial <= known.serial:
            pass  # overtaken on the way
        elif known and (beacon.epoch - known.beacon.epoch) % EPOCHS > EPOCHS // 2:
            self._meet(peer, clash=True)  # one drone's epochs only go forward
        else:
            if known and abs(beacon.velocity) < _STILL * min(self._plan.flight.max_speed_mps, 1.0) + self._track.gust_m:
                peer.moving_s = known.moving_s
            if known:
                peer.gap_s = known.gap_s + (min(now_s - known.heard_s, SILENT_S) - known.gap_s) / 4
                # On a link that loses most packets, a long wait is no sign of silence.
                peer.silent_s = max(peer.silent_s, now_s + 5 * peer.gap_s)
            self.peers[number] = peer
            self.void |= number in self.released
            self.released.discard(number)
            # It may have been a stranger only until it was given our site file.
            if self._strangers and number not in self.clashes:
                self._strangers = {
                    k: one for k, one in self._strangers.items() if k[0] != number or now_s < one.silent_s
                }
            self.pairs[number].hear(beacon, self.epoch)

    def _meet(self, peer: Peer, *, clash: bool) -> None:
        key = (peer.number, peer.beacon.epoch)
        if key not in self._strangers or peer.serial > self._strangers[key].serial:
            # Its earlier epochs are most likely the same aircraft, unless they are still on the air.
            self._strangers = {
                other: one
                for other, one in list(self._strangers.items())[-_MAX_STRANGERS:]
                if one.number != peer.number or peer.heard_s - one.heard_s < SILENT_S
            } | {key: peer}
        if clash:
            self.clashes.add(peer.number)

    def release(self, number: int, now_s: float) -> None:
        """Take the operator's word that a drone is gone. One that can still be heard is not."""
        present = number == self._me or (number in self.peers and now_s < self.peers[number].silent_s)
        if present + sum(key[0] == number and now_s < one.silent_s for key, one in self._strangers.items()) > 1:
            return
        # One that is still on the air is back with its next beacon.
        self._strangers = {key: one for key, one in self._strangers.items() if key[0] != number}
        self.clashes.discard(number)
        if number in self.pairs and not present:
            self.released.add(number)
            self.peers.pop(number, None)
            self.pairs[number].dissolve()

    def negotiate(
        self, path: Callable[[], StoppingPath], wishes: divide.Wishes, rank: int, blocker: int, now_s: float
    ) -> None:
        """Answer proposals, and make new ones. `path` gives the stopping path of the setpoint now in force."""

        def fits(side: Side) -> bool:
            reach_m = ((path().points * side.normal.conjugate()).real + path().margin_m).max()
            return bool(reach_m <= side.offset_m + divide.GIVE_M + 0.005)

        for number, peer in self.peers.items():
            pair = self.pairs[number]
            if not pair.proposes:
                pair.reply(fits)
            elif pair.proposal is None and not peer.beacon.loose and now_s < peer.silent_s:
                present, beacon = pair.lines[-1] if pair.agreed else None, peer.beacon
                # A line can just allow a wish, yet not the way there. One that is said to block must leave more.
                blocking = blocker == number or peer.blocked_by(self._me)
                ample_m = self._keep_m + self._track.gust_m + _UNBLOCK_M * blocking
                if present is None or divide.hindrance_m(present, wishes, beacon.wishes, ample_m) > 0:
                    late_s = min(now_s - peer.sent_s + peer.heard_s - peer.sent_s + TICK_S, 2.0)
                    first = rank <= beacon.rank
                    line = divide.better_line(present, path(), wishes, first, beacon, late_s, self._keep_m, ample_m)
                    if line and fits(pair.side(line)):
                        pair.propose(line)

    def objection(self, now_s: float) -> tuple[Reason, int] | None:
        """Why this drone may not set off, and the peer concerned."""
        if self.clashes:
            return Reason.DUPLICATE_ID, min(self.clashes)
        if self._plan.radio_bytes_per_s is None and (peer := self.astray(self._plan.flight.position_error_m)):
            return Reason.WRONG_SIDE, peer
        position = self._track.vehicle.position
        for disc in self.discs(now_s, silent=True):
            if abs(disc.centre - position) < disc.radius_m:  # it could be anywhere by now, and fleeing is no safer
                return Reason.PEER_LOST, disc.owner
        lacking = [number for number, pair in self.pairs.items() if not (pair.settled or self._excused(number))]
        for number in lacking:
            if not self._too_near(number, now_s):
                foreign = any(key[0] == number for key in self._strangers)
                return Reason.OTHER_SITE if foreign else Reason.NO_LINE, number
        return (Reason.TOO_NEAR, lacking[0]) if lacking else None

    def astray(self, allowance_m: float) -> int:
        """A peer on whose side of a line this drone is, or 0."""
        position, least_m = self._track.vehicle.position, -allowance_m - _ASTRAY_M - self._track.gust_m
        return next((side.owner for side in self.sides() if side.spare_m(position) < least_m), 0)

    def _excused(self, number: int) -> bool:
        """Whether we may fly with no line: it was released, or was under its pilot after our epoch began.

        The second cannot be true of both drones at once, so one of them always waits for a line.
        """
        peer = self.peers.get(number)
        piloted = peer is not None and peer.beacon.loose and peer.sent_s > self.begun_s + CLOCK_ERROR_S
        return piloted or number in self.released

    def _too_near(self, number: int, now_s: float) -> bool:
        """Whether a peer hovers so near that no line fits until one of us backs away."""
        if (peer := self.peers.get(number)) is None or now_s - peer.sent_s > _RECENT_S:
            return False
        apart_m = abs(peer.beacon.position - self._track.vehicle.position)
        return apart_m < self._plan.flight.spacing_m + self.berth_m and abs(peer.beacon.velocity) < 0.5

    @property
    def berth_m(self) -> float:
        """The room beyond the spacing that two hovering drones need for a line."""
        return 2 * (MARGIN_M + self._track.gust_m) + 0.05

    def sides(self) -> list[Side]:
        return [side for pair in self.pairs.values() for side in pair.sides]

    def limits(self, now_s: float) -> Limits:
        """All that the guard must keep out of, on the peers' account."""
        if (sides := self.sides()) != self._sides:
            self._sides, self._beyond = sides, Limits.beyond(sides)
        return Limits.join(self._beyond, Limits.of(discs)) if (discs := self.discs(now_s)) else self._beyond

    def discs(self, now_s: float, *, silent: bool = False) -> list[Disc]:
        """The room to leave round each drone that no line can be trusted to hold; or only round the silent ones."""
        unheld = [peer for number, peer in self.peers.items() if peer.adrift or not self.pairs[number].agreed]
        discs = []
        for peer in (*unheld, *self._strangers.values()):
            roaming_m = self.berth_m / 2
            if peer.beacon.reason is Reason.POOR_GPS:
                roaming_m += max(peer.beacon.about * ERROR_UNIT_M - self._plan.flight.position_error_m, 0.0)
            if peer.beacon.loose or self.peers.get(peer.number) is not peer:
                roaming_m += abs(peer.beacon.velocity) * (now_s - peer.sent_s + _LOOSE_HORIZON_S)
            elif silent:
                continue  # a drone that is bound but has no line holds still
            if not (silent and now_s < peer.silent_s):
                discs.append(Disc(peer.beacon.position, self._plan.flight.spacing_m + roaming_m, peer.number))
        return discs

    def in_touch(self, now_s: float) -> list[Peer]:
        """The peers that we hear and that hear us. Only their lines can move."""
        mine = self._bits[self._me]
        return [peer for peer in self.peers.values() if now_s < peer.silent_s and peer.beacon.hears & mine]

    def heard(self, now_s: float) -> list[Peer]:
        return [peer for peer in self.peers.values() if now_s < peer.silent_s]

    def within(self, position: complex, reach_m: float, now_s: float) -> list[Peer]:
        """The peers that we hear, less those that cannot be this near."""
        return [
            peer
            for peer in self.heard(now_s)
            if abs(peer.beacon.position - position) < reach_m + abs(peer.beacon.velocity)
        ]

    def hearing(self, now_s: float) -> int:
        return sum(self._bits[peer.number] for peer in self.heard(now_s))
