"""How two drones agree on the line that divides them. docs/safety.md has the proof.

The lower system id proposes, one line at a time, and obeys its proposal from then on. The other accepts if its
stopping path fits, and only then lets go of its old line. The proposer lets go of its old lines only on hearing
that. So the two always obey at least one common line, whatever becomes of their packets.

Proposals and answers name the addressee's epoch, and each side hears the other's beacons in order.
"""

from collections.abc import Callable

from covey.core.limits import Side
from covey.core.wire import Answer, Beacon, Line, Proposal


class Pair:
    """Our half of the agreement with one peer. It lasts for one epoch of ours."""

    def __init__(self, me: int, peer: int, keep_m: float) -> None:
        self.me, self.peer = me, peer
        self.proposes = me < peer
        self.settled = False  # we obey a line that the peer obeys, or did until it restarted and held still
        self.agreed = False  # and that was with the peer's present epoch
        self.lines: list[Line] = []  # all that we obey, the newest last
        self.sides: list[Side] = []  # where each lets us be
        self.proposal: Proposal | None = None
        self.answer: Answer | None = None
        self._keep_m = keep_m
        self._peer_epoch: int | None = None
        self._number = 0
        self._offer: Proposal | None = None

    def side(self, line: Line) -> Side:
        """Where a line lets us be."""
        sign = 1 if self.proposes else -1
        return Side(sign * line.normal, sign * line.offset_m - self._keep_m, self.peer)

    def hear(self, beacon: Beacon, epoch: int) -> None:
        """Take the peer's newest beacon. `epoch` is ours."""
        if beacon.loose:
            self.dissolve()
            return
        if beacon.epoch != self._peer_epoch:
            # It may have accepted our open proposal before it restarted, so that line stays among those we obey.
            self._peer_epoch, self.agreed, self.proposal, self.answer = beacon.epoch, False, None, None
        self._offer = None
        for offer in beacon.proposals:
            if offer.to == self.me and offer.epoch == epoch:
                self._offer = offer
                break
        else:
            self.answer = None  # it heard us, or never asked
        for answer in beacon.answers:
            if self.proposal and (answer.to, answer.epoch, answer.number) == (self.me, epoch, self.proposal.number):
                if answer.accepted:
                    self.fix(self.proposal.line)
                else:
                    self._obey(self.lines[:-1])
                self.proposal = None

    def reply(self, fits: Callable[[Side], bool]) -> None:
        """Answer the peer's proposal, if it is new. An answer once given never changes."""
        offer = self._offer
        if offer and self._peer_epoch is not None and not (self.answer and self.answer.number == offer.number):
            self.answer = Answer(self.peer, self._peer_epoch, offer.number, fits(self.side(offer.line)))
            if self.answer.accepted:
                self.fix(offer.line)

    def propose(self, line: Line) -> None:
        """Offer a line that our own stopping path fits behind."""
        assert self.proposes and self.proposal is None and self._peer_epoch is not None
        self._number = (self._number + 1) % 128
        self.proposal = Proposal(self.peer, self._peer_epoch, self._number, line)
        self._obey([*self.lines, line])

    def fix(self, line: Line) -> None:
        """Obey this line alone: the peer is known to obey it."""
        self._obey([line])
        self.agreed = self.settled = True

    def dissolve(self) -> None:
        """Obey no line: the peer is under its pilot, or gone."""
        self._obey([])
        self.agreed = self.settled = False
        self.proposal = self.answer = self._offer = None

    def _obey(self, lines: list[Line]) -> None:
        self.lines, self.sides = lines, [self.side(line) for line in lines]
