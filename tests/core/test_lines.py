"""The agreement between two drones, over a link that loses, repeats and reorders at will."""

import random
from types import SimpleNamespace

import pytest

from core.yard import yard
from covey.core import divide, wire
from covey.core.fleet import Fleet
from covey.core.lines import Pair
from covey.core.signals import Packet, Vehicle
from covey.core.track import Track

PLAN = yard([(2 + 2j, 12 + 2j), (6 + 2j, 2 + 6j)]).plan


class End:
    def __init__(self, me, rng):
        self.me, self.rng, self.epoch, self.serial = me, rng, 0, 0
        self.restart()

    def restart(self):
        self.epoch += 1
        self.fleet = Fleet(PLAN, self.me, SimpleNamespace(gust_m=0.0))
        self.fleet.begin(self.epoch, 0.0)

    @property
    def pair(self):
        return self.fleet.pairs[3 - self.me]

    def think(self):
        pair = self.pair
        if not pair.proposes:
            pair.reply(lambda side: self.rng.random() < 0.6)
        elif self.fleet.peers and pair.proposal is None:
            pair.propose(wire.Line(self.rng.randrange(256), self.rng.randrange(10**6)))

    def speak(self):
        self.serial += 1
        pair = self.pair
        beacon = wire.Beacon(
            epoch=self.epoch,
            digest=PLAN.digest,
            position=0j,
            stop=0j,
            wishes=(0j, 0j),
            proposals=(pair.proposal,) if pair.proposal else (),
            answers=(pair.answer,) if pair.answer else (),
        )
        return Packet(self.me, 0.0, wire.encode(beacon, PLAN.frame), self.serial)

    def hear(self, packet):
        self.fleet.hear(packet, wire.decode(packet.payload, PLAN.frame), 0.0)


def converse(seed, steps=1500):
    """How many lines were agreed. A drone with no settled line holds still, within the lines it last obeyed."""
    rng = random.Random(seed)
    ends, air, agreed = [End(1, rng), End(2, rng)], [[], []], set()
    bound_by = [{"the start"}, {"the start"}]
    restarts, loss = rng.choice([0, 0.003, 0.03]), [rng.choice([0, 0.5, 0.9]) for _ in ends]
    for _ in range(steps):
        at = rng.randrange(2)
        end = ends[at]
        if rng.random() < restarts:
            end.restart()
        if rng.random() < 0.5:
            air[1 - at].append(end.speak())
        elif air[at] and rng.random() >= loss[at]:
            end.hear(rng.choice(air[at][-rng.choice([1, 1, 5, 1000]) :]))
        end.think()
        bound_by[at] = set(end.pair.lines) if end.pair.settled else bound_by[at] | set(end.pair.lines)
        common = bound_by[0] & bound_by[1]
        assert common, "no common line"
        agreed |= common
    return len(agreed)


def test_two_drones_always_obey_a_common_line_through_loss_reordering_replay_and_restarts():
    agreed = [converse(seed) for seed in range(60)]
    assert sum(agreed) > 1000


def test_that_check_catches_a_proposer_that_lets_go_too_early(monkeypatch):
    propose = Pair.propose

    def hasty(pair, line):
        propose(pair, line)
        pair.lines = [line, line]

    monkeypatch.setattr(Pair, "propose", hasty)
    with pytest.raises(AssertionError, match="no common line"):
        converse(0)


def test_the_numbers_wrap_without_harm():
    rng = random.Random(0)
    low, high = End(1, rng), End(2, rng)
    for _ in range(400):
        for sender, receiver in ((high, low), (low, high)):
            receiver.hear(sender.speak())
            receiver.think()
        assert not high.pair.settled or high.pair.lines[0] in low.pair.lines
        assert len(low.pair.lines) <= 2


@pytest.mark.parametrize("high", [5 + 0j, -3 + 4j, 1000 - 700j])
def test_the_bisector_leaves_each_pad_on_its_own_side(high):
    line = divide.bisector(1j, high)
    for me, pad in ((1, 1j), (2, high)):
        assert Pair(me, 3 - me, 0.5).side(line).spare_m(pad) == pytest.approx(abs(high - 1j) / 2 - 0.5, rel=0.01)


@pytest.mark.parametrize(("blocker", "moved"), [(0, False), (2, True)])
def test_a_line_that_only_just_allows_the_goal_is_moved_once_it_is_said_to_block(blocker, moved):
    here, goal, there = 25.53 + 32.66j, 25.71 + 33.41j, 19.16 + 32.17j
    track = Track(2.0)
    track.add(Vehicle(time_s=0, position=here, velocity=0j, height_m=3, yaw_rad=0))
    fleet = Fleet(PLAN, 1, track)
    beacon = wire.Beacon(epoch=1, digest=PLAN.digest, position=there, stop=there, wishes=(there, there))
    fleet.hear(Packet(2, 0.0, b"", 1), beacon, 0.0)
    fleet.pairs[2].fix(wire.Line(116, -1430))
    fleet.negotiate(lambda: track.stopping_path(0, here, here), (goal, goal), 6, blocker, 0.0)
    assert (fleet.pairs[2].proposal is not None) == moved
