import dataclasses
from random import Random

import numpy as np
import pytest

from covey.core.wire import OPERATOR_ID
from covey_sitl.airframe import Pose
from covey_sitl.channel import Channel
from covey_sitl.faults import Faults
from covey_sitl.scenario import Fault, Radio
from covey_sitl.scenario_file import DEMO, read_scenario
from covey_sitl.sky import Sky


def demo(*faults, **radio):
    return dataclasses.replace(read_scenario(DEMO), faults=faults, radio=Radio(**radio))


def channel(scenario):
    return Channel(scenario, Faults(scenario), Random(0))


def hearers(link, sender, t_s):
    link.send(sender, b"x", t_s, t_s)
    return {station for station, _ in link.deliver(t_s, t_s)}


def test_a_bad_link_loses_delays_and_reorders_as_asked():
    link, heard = channel(demo(loss=0.4, delay_s=0.3, jitter_s=0.2)), []
    for tick in range(2100):
        if tick < 2000:
            link.send(1, tick.to_bytes(2, "big"), tick / 100, 0)
        heard += [(int.from_bytes(data, "big"), tick) for station, data in link.deliver(tick / 100, 0) if station == 2]
    sent, arrived = np.array(heard).T
    assert len(heard) == pytest.approx(1200, abs=70)
    assert ((arrived - sent).min(), (arrived - sent).max()) == pytest.approx((30, 50), abs=1)
    assert (np.diff(sent) < 0).any()
    assert link.sent_bytes == {1: 4000}


def test_senders_share_the_channels_rate_and_the_excess_is_dropped():
    link, carried = channel(demo(bytes_per_s=1000)), 0
    for tick in range(200):
        for sender in (1, 2):
            link.send(sender, bytes(100), tick / 10, 0)
        carried += sum(len(data) for station, data in link.deliver(tick / 10, 0) if station == 3)
    assert carried == pytest.approx(20_000, rel=0.02)
    assert link.counts["overflowed"] > 150


@pytest.mark.parametrize(("kind", "hears", "is_heard"), [("deaf", 0, 1), ("mute", 1, 0), ("radio_off", 0, 0)])
def test_a_radio_fault_cuts_its_own_directions_for_its_own_time(kind, hears, is_heard):
    scenario = demo(Fault(kind=kind, uav=1, until_s=2))
    faults = Faults(scenario)
    link = Channel(scenario, faults, Random(0))
    assert hearers(link, 1, -1) == {2, 3, 4, OPERATOR_ID}
    assert not faults.fired
    assert (1 in hearers(link, 2, 1), 2 in hearers(link, 1, 1)) == (hears, is_heard)
    assert faults.fired == {(0, 1): 1}
    assert hearers(link, 2, 2) == {1, 3, 4, OPERATOR_ID}


def test_a_takeover_waits_for_a_clear_way_and_then_lasts():
    faults = Faults(demo(Fault(kind="takeover", uav=1, from_s=1)))
    at_the_wall, in_the_open = Pose(2 + 2j, velocity=-1 + 0j), Pose(2 + 2j, velocity=1 + 0j)
    assert not faults.pilot_has(1, 0.5, {1: in_the_open})
    assert not faults.pilot_has(1, 1, {1: at_the_wall})
    assert not faults.pilot_has(1, 1, {1: in_the_open, 2: Pose(4 + 2j)})
    assert not faults.disabled(1, 1)
    assert faults.pilot_has(1, 2, {1: in_the_open})
    assert faults.pilot_has(1, 3, {1: at_the_wall})
    assert faults.disabled_for_good(1, 3)


def test_the_position_error_of_a_frozen_drone_stays_put():
    sky = Sky(demo(Fault(kind="freeze", uav=1)), seed=0)
    before = dict(sky.poses)
    for tick in range(50):
        assert sky.faults.bites(1, tick / 10, "freeze")
        sky.advance(tick / 10, 0.1)
    assert sky.poses[1].position == before[1].position
    assert sky.poses[2].position != before[2].position
