"""Observe missions, flown by whole cores."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from core.yard import FLIGHT, Run, yard
from covey.actors import load_planners
from covey.core import wire
from covey.core.drone import Core
from covey.core.modes import Mode
from covey.core.observe.actor import ObserveActor
from covey.core.observe.console import Console
from covey.core.observe.patience import Patience
from covey.core.observe.points import Point
from covey.core.reasons import Reason
from covey.core.signals import Packet
from covey_sitl.lockstep import Lockstep
from covey_sitl.outcome import summarise
from covey_sitl.scenario import Fault, Radio
from covey_sitl.sightings import sightings


def mission(trips, points, planner="actor", radius_m=0.8, **more):
    scenario = yard(trips, kind="observe", points=tuple(points), **more)
    return replace(scenario, mission=structs.replace(scenario.mission, observe=planner, observe_radius_m=radius_m))


def observations(run):
    return [(uav, seen) for uav, said in run.said.items() for outputs in said for seen in outputs.observations]


@pytest.mark.parametrize("planner", ["actor", "greedy"])
def test_each_point_is_truly_observed_once_in_its_window_by_a_drone_with_its_payload(planner):
    points = [
        Point(at=11 + 2j, payload="thermal"),  # beside the other drone's pad
        Point(at=3 + 6j, payload="zoom"),
        Point(at=9 + 6j, from_s=12, until_s=25),
    ]
    trips = [(2 + 2j, None, ("thermal",)), (12 + 2j, None, ("zoom",))]
    flight = structs.replace(FLIGHT, position_error_m=0.3)
    run = Run(mission(trips, points, planner, walls=[(6, 0, 7, 3)], flight=flight, radio=Radio(loss=0.3, delay_s=0.1)))
    run.until(lambda: run.over)
    truth = sightings(run.recording)
    assert sorted((seen.number, uav) for uav, seen in observations(run)) == [(1, 1), (2, 2), (3, truth[2].uav)]
    for uav, seen in observations(run):
        tick = round((seen.gps_time_s - run.recording.start_gps_s) * 10)
        assert abs(run.recording.tracks()[0][tick, uav - 1] - seen.point.at) <= 0.8
        assert seen.point.from_s <= seen.mission_s <= seen.point.closes_s
    summary = run.verdict()
    assert (summary["observed_pct"], summary["finished"], summary["broken"]) == (100, True, [])
    assert run.last(1).reason is run.last(2).reason is Reason.OBSERVED


def test_a_point_that_has_yet_to_turn_active_does_not_sway_the_flight():
    tracks = []
    for later in (Point(at=12 + 7j, from_s=4, value=9), Point(at=1 + 1j, from_s=4, until_s=5)):
        scenario = mission([(7 + 4j,)], [Point(at=9 + 4j), later], duration_s=3.9)
        tracks.append(Lockstep(scenario).run().tracks()[0])
    assert np.array_equal(*tracks)
    assert abs(tracks[0][-1, 0] - tracks[0][0, 0]) > 1


def test_points_in_a_sealed_room_or_a_wall_are_reported_and_the_mission_ends():
    room = [(5, 3, 8, 3.3), (5, 5.7, 8, 6), (5, 3, 5.3, 6), (7.7, 3, 8, 6)]
    points = [Point(at=6.5 + 4.5j), Point(at=10 + 4j, value=2), Point(at=1 + 7j)]
    recording = Lockstep(mission([(2 + 2j,)], points, walls=[*room, (0, 5.5, 2.5, 8)], duration_s=90)).run()
    summary = summarise(recording)
    assert (summary["out_of_reach"], summary["observed_pct"], summary["finished"]) == ([1, 3], 50, True)
    assert summary["last_words"]["1"].endswith("no way to point 1, 3")


def test_a_point_that_is_never_neared_is_tried_three_times_and_no_more():
    patience, chased_s = Patience(), []
    for now_s in range(1000):
        patience.begin(now_s, cells_seen=7)
        if patience.wants(1, reachable=True, walled=False):
            patience.chase(1, 5.0 + now_s % 2)
            chased_s.append(now_s)
    assert np.count_nonzero(np.diff(chased_s) > 1) == 2
    assert chased_s[-1] < 200


def test_a_drone_that_was_called_far_away_does_not_give_a_point_up_on_its_long_way_back():
    patience = Patience()
    for now_s, travel_m in [
        *zip(range(5), range(20, 10, -2), strict=True),
        *((60 + n, 112 - 2 * n) for n in range(56)),
    ]:
        patience.begin(now_s, cells_seen=7)
        assert patience.wants(1, reachable=True, walled=False)
        patience.chase(1, travel_m)


@pytest.mark.parametrize(("turn_s", "gain_mps"), [(5, 1), (20, 0)], ids=["dithering", "stuck"])
def test_turning_from_one_point_to_another_and_back_does_not_make_patience_endless(turn_s, gain_mps):
    patience = Patience()
    for now_s in range(1000):
        patience.begin(now_s, cells_seen=7)
        wanted = [patience.wants(number, reachable=True, walled=False) for number in (0, 1)]
        if wanted[number := now_s // turn_s % 2]:
            patience.chase(number, 30 - gain_mps * (now_s % turn_s))
    assert wanted == [False, False]


@pytest.mark.parametrize(("until_s", "observed_pct"), [(None, 100), (7, 0)])
def test_a_drone_stays_for_another_try_at_a_point_unless_it_will_have_closed(until_s, observed_pct, monkeypatch):
    for name, value in {"_GAIN_M": 100, "_STALLED_S": 1.5, "_REST_S": 8}.items():  # so that a plain flight stalls
        monkeypatch.setattr(f"covey.core.observe.patience.{name}", value)
    begin = Patience.begin
    monkeypatch.setattr(Patience, "begin", lambda self, now_s, _: begin(self, now_s, cells_seen=0))
    run = Run(mission([(1 + 2j,)], [Point(at=7 + 2j, until_s=until_s)], size=(9, 4), when_done="home"))
    run.until(lambda: run.last().mode is Mode.HOMING)
    standing = run.recording.standings[1]
    assert (standing.given_up_by, run.verdict()["observed_pct"]) == ((1,), observed_pct)
    assert until_s is None or run.t_s < until_s


@pytest.mark.parametrize("planner", ["actor", "greedy"])
def test_a_point_that_never_closes_is_flown_to_although_it_is_hours_away(planner):
    slow = structs.replace(FLIGHT, max_speed_mps=0.2)
    run = Run(mission([(2 + 2j,)], [Point(at=1450 + 2j)], planner, size=(1460, 4), flight=slow))
    run.until(lambda: abs((run.last().goal or 0) - (1450 + 2j)) < 1, 20)


def test_an_actor_that_would_rather_wait_for_ever_is_sent_to_the_point():
    def make_core(plan, uav):
        idler = ObserveActor(lambda rows: rows[:, 1:2] - 2 * rows[:, :1])
        return Core(plan, uav, replace(load_planners(plan), observe=idler))

    recording = Lockstep(mission([(2 + 2j,)], [Point(at=10 + 6j)]), make_core=make_core).run()
    assert 10 < sightings(recording)[0].t_s < 30


def test_a_point_behind_a_silent_peer_is_not_given_up_during_a_blackout():
    patience = Patience()
    for now_s in range(50):
        patience.begin(now_s, cells_seen=7)
        assert patience.wants(1, reachable=False, walled=False)
    assert not patience.wants(1, reachable=False, walled=True)


@pytest.mark.parametrize("radio", [Radio(), Radio(enabled=False)], ids=["from its peer", "from its own memory"])
def test_a_restarted_drone_gets_back_the_clock_and_what_was_observed(radio):
    points = [Point(at=3.5 + 2j), Point(at=2 + 5j, from_s=10, until_s=18)]
    faults = (Fault(kind="restart", uav=1, from_s=5, until_s=7),)
    scenario = mission([(2 + 2j,), (12 + 2j,)], points, radio=radio, faults=faults)
    simulation, claimed = Lockstep(scenario), []

    def watch(_):
        if radio.enabled:
            simulation._shelves[1].put(lambda: None)
        claimed.extend(seen for process in simulation.processes.values() for seen in process.outputs.observations)
        if simulation.t_s == 10:
            assert simulation.processes[1].outputs.mission_s == pytest.approx(10, abs=0.3)

    assert summarise(simulation.run(watch))["observed_pct"] == 100
    assert [seen.number for seen in claimed] == [1, 2]


def test_the_operator_adds_and_withdraws_points_in_flight():
    run = Run(mission([(2 + 4j,)], [Point(at=22 + 4j)], size=(24, 8)))
    console = Console(run.scenario.plan)

    def relay(uav, inputs):
        for payload in run.last().payloads if run.said[1] else ():
            console.hear(Packet(1, inputs.now_s, payload, 0))
        payload = console.payload(inputs.gps_time_s)
        return structs.replace(
            inputs, packets=(*inputs.packets, *[Packet(wire.OPERATOR_ID, 0, payload, 0)] * bool(payload))
        )

    run.tamper = relay
    run.until(lambda: run.at().real > 4)
    console.withdraw(1)
    run.until(lambda: run.last().mode is Mode.FINISHED, limit_s=2)
    now_s = console.mission_s(run.gps_time_s)
    number = console.add(Point(at=3 + 6j, from_s=now_s, until_s=now_s + 15), run.gps_time_s)
    run.until(lambda: console.standings[number].observer == 1, limit_s=15)
    assert [seen.number for _, seen in observations(run)] == [number]
    assert console.holders(1) == console.holders(number) == {1}
    assert run.recording.standings == console.standings


def test_a_drone_that_is_not_engaged_starts_no_clock_and_observes_nothing():
    run = Run(mission([(2 + 2j,)], [Point(at=2 + 2j)]))
    run.unattended()
    run.wait(2)
    assert (run.last().ready, run.last().mission_s, observations(run)) == (True, None, [])
