"""One real core, and everything that can go wrong on board."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from msgspec import structs

from core.yard import FLIGHT, Run, cruising, yard
from covey.actors import load_planners
from covey.core import wire
from covey.core.drone import Core
from covey.core.modes import ENGAGED, TRANSITIONS, Action, Event, Mode, after
from covey.core.planners import Planners
from covey.core.reasons import Reason
from covey.core.signals import Packet, Ray
from covey_sitl.disturbances import WANDER_MPS
from covey_sitl.lockstep import shipped_core
from covey_sitl.scenario import FRAME, Fault, Sensor


def test_only_an_operators_action_engages_and_leaving_guided_always_disengages():
    assert {cause for cause in TRANSITIONS if after(Mode.IDLE, cause) in ENGAGED} <= set(Action)
    assert {after(mode, Event.LEFT_GUIDED) for mode in Mode} == {Mode.IDLE}


def test_it_sends_nothing_until_engaged_and_says_so():
    run = Run(yard([(2 + 4j, 12 + 4j)]))
    run.unattended()
    run.wait(3)
    assert not any(outputs.setpoint for outputs in run.said[1])
    assert (run.last().ready, run.last().text) == (True, "waiting for the operator to engage")


@pytest.mark.parametrize("fault", [{"guided": False}, {"takeovers": 1}, {"airborne": False}, {"healthy": False}])
def test_after_a_takeover_or_a_lost_position_setpoints_stop_at_once_and_only_the_operator_resumes(fault):
    run = cruising()
    old_order = run.operator.order(1, run.gps_time_s + 1)
    run.misreport(**fault)
    since = len(run.said[1])
    run.wait(1)
    run.misreport(takeovers=fault.get("takeovers", 0))
    run.wait(4)
    run.channel.send(255, old_order, run.now_s, run.t_s)
    run.wait(1)
    assert not any(outputs.setpoint for outputs in run.said[1][since:])
    run.order(1, Action.ENGAGE)
    run.until(lambda: run.speed() > 1, 3)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"time_s": lambda time_s: time_s - 0.6}, Reason.STALE_POSITION),
        ({"position": complex(math.nan, 0)}, Reason.UNHEALTHY_POSITION),
        ({"yaw_rad": math.inf}, Reason.UNHEALTHY_POSITION),
        ({"accuracy_m": 0.06}, Reason.POOR_GPS),
        ({"objection": "GUID_OPTIONS has bit 6 set"}, Reason.OBJECTION),
        ({"height_m": 5.0}, Reason.WRONG_HEIGHT),
    ],
)
def test_in_doubt_it_stops_within_its_lead_says_why_and_cannot_be_engaged(fault, reason):
    run = cruising()
    stop = run.last().setpoint.position
    run.misreport(**fault)
    run.wait(1)
    run.order(1, Action.ENGAGE)
    run.wait(4)
    assert abs(run.at() - stop) < 0.25
    assert (run.last().reason, run.last().ready) == (reason, False)
    assert run.last().text.startswith(reason.text())


def test_a_stalled_sensor_stops_it_and_it_goes_on_when_scans_return():
    run = cruising(faults=(Fault(kind="sensor_stall", from_s=4, until_s=9),))
    run.until(lambda: run.t_s > 8.5)
    assert (run.last().reason, run.speed() < 0.1) == (Reason.STALE_SENSOR, True)
    run.until(lambda: run.speed() > 1, 3)


def test_after_a_stalled_loop_it_holds_until_engaged_again():
    run = cruising(faults=(Fault(kind="freeze", from_s=4, until_s=5.5),))
    run.until(lambda: run.t_s > 10)
    assert (run.last().mode, run.last().reason, run.speed() < 0.1) == (Mode.HOLDING, Reason.LOOP_STALLED, True)


@pytest.mark.parametrize("fault", [{"position": lambda position: position + 2j}, {"resets": 1}])
def test_after_a_jump_it_holds_where_it_now_is_and_forgets_its_map(fault):
    run = cruising()
    behind = run.scenario.plan.coarse.cell(0.5 + 4j)
    run.until(lambda: run.at().real > 10)
    chart = run.cores[1]._navigator._atlas.chart
    assert chart.seen[behind]
    run.misreport(**fault)
    run.wait(0.2)
    assert (run.last().mode, run.last().reason) == (Mode.HOLDING, Reason.POSITION_JUMP)
    assert abs(run.last().setpoint.position - run.at() - (2j if "position" in fault else 0)) < 1
    assert not chart.seen[behind]


def test_hold_home_and_land_are_obeyed_and_home_is_flown_round_the_wall():
    run = Run(yard([(2 + 2j, 12 + 2j)], walls=[(6, 0, 7, 5)]))
    run.until(lambda: run.at().real > 9)
    run.unattended()
    run.order(1, Action.HOLD)
    run.wait(4)
    assert (run.last().text, run.speed() < 0.1) == ("held by the operator", True)
    run.order(1, Action.HOME)
    run.until(lambda: run.sky.airframes[1].landed)
    assert abs(run.at() - (2 + 2j)) < 0.3
    assert run.verdict()["broken"] == []

    run = cruising()
    run.order(1, Action.LAND)
    run.until(lambda: run.sky.airframes[1].landed, 15)
    assert run.at().real < 8


def test_on_low_battery_it_is_on_its_pad_with_the_reserve_left():
    run = Run(yard([(2 + 4j, 78 + 4j)], size=(80, 8), endurance_s=100, duration_s=200))
    run.until(lambda: run.sky.airframes[1].landed, 100)
    assert Reason.LOW_BATTERY in {outputs.reason for outputs in run.said[1]}
    assert abs(run.at() - (2 + 4j)) < 0.3
    assert FLIGHT.reserve_pct <= run.sky.airframes[1].battery_pct < 55


@pytest.mark.parametrize(("battery_pct", "ready"), [(80, True), (10, False)])
def test_beside_a_wall_it_may_be_engaged_before_it_has_a_line_but_never_on_a_low_battery(battery_pct, ready):
    trips = [(2 + 4j, 9 + 4j), (12 + 4j, 12 + 6j)]
    run = Run(yard(trips, [(1, 0, 1.58, 8)]))
    run.tamper = lambda uav, inputs: structs.replace(
        inputs, packets=(), vehicle=structs.replace(inputs.vehicle, battery_pct=battery_pct)
    )
    run.unattended()
    run.wait(8)
    assert (run.last().reason, run.last().ready) == (Reason.NO_LINE, ready)


def test_it_goes_home_at_the_end_if_so_set():
    run = Run(yard([(2 + 4j, 6 + 4j)], when_done="home"))
    run.until(lambda: run.sky.airframes[1].landed, 30)
    assert abs(run.at() - (2 + 4j)) < 0.3
    assert run.recording.tracks()[0].real.max() > 5.7


@pytest.mark.parametrize(("sender", "age_s", "obeyed"), [(255, 0, True), (2, 0, False), (255, 6, False)])
def test_an_order_counts_only_from_the_operator_and_only_while_fresh(sender, age_s, obeyed):
    run = cruising()
    beacon = run.operator.beacons[1]
    payload = wire.encode(wire.Order(1, beacon.epoch, beacon.obeyed + 1, Action.HOLD), FRAME)
    run.tamper = lambda _, inputs: structs.replace(
        inputs, packets=(Packet(sender, inputs.now_s - age_s, payload, 10**15),)
    )
    run.wait(0.2)
    assert (run.last().mode is Mode.HOLDING) == obeyed


def test_a_hold_counts_whatever_its_number_and_epoch_and_beats_an_engage():
    run = cruising()
    payload = wire.encode(wire.Order(1, 12345, 77, Action.HOLD), FRAME)
    packets = (Packet(255, run.now_s, payload, 10**15),)
    run.tamper = lambda _, inputs: structs.replace(inputs, packets=packets, actions=(Action.ENGAGE,))
    run.step()
    assert run.last().mode is Mode.HOLDING


def test_an_engage_that_waited_out_a_stall_is_not_obeyed():
    run = cruising(faults=(Fault(kind="freeze", from_s=4, until_s=7),))
    run.until(lambda: run.t_s > 6)
    run.order(1, Action.ENGAGE)
    run.wait(2)
    assert run.last().reason is Reason.LOOP_STALLED


def test_an_order_to_go_home_outlasts_a_stalled_sensor():
    run = cruising(faults=(Fault(kind="sensor_stall", from_s=4, until_s=7),))
    run.until(lambda: run.t_s > 5)
    run.order(1, Action.HOME)
    run.until(lambda: run.sky.airframes[1].landed, 30)
    assert abs(run.at() - (2 + 4j)) < 0.3


def test_it_lands_beside_a_pad_that_is_nearer_the_edge_than_its_position_error():
    flight = structs.replace(FLIGHT, position_error_m=1.5)
    run = Run(yard([(1 + 4j, 8 + 4j)], flight=flight, when_done="home"))
    run.until(lambda: run.sky.airframes[1].landed)
    assert abs(run.at() - (1 + 4j)) < 3


def test_an_area_too_narrow_for_the_position_error_is_refused():
    with pytest.raises(ValueError, match="too narrow"):
        yard([(4 + 1.5j, 8 + 1.5j)], size=(14, 3), flight=structs.replace(FLIGHT, position_error_m=2))


def test_an_area_too_large_for_the_sensor_to_explore_is_refused():
    plan = yard([(4 + 4j,)], kind="explore", sensor=Sensor(range_m=4)).plan
    with pytest.raises(ValueError, match=r"needs a sensor range of 7\.0 m"):
        replace(plan, area=shapely.box(0, 0, 1500, 1500))


def test_it_turns_a_masked_sector_out_of_its_way():
    def mask(_, inputs):
        behind = [abs(scan.bearing_rad % math.tau - math.pi) < 0.3 for scan in inputs.scans]
        scans = (
            structs.replace(s, kind=np.where(b, Ray.MASKED, s.kind)) for s, b in zip(inputs.scans, behind, strict=True)
        )
        return structs.replace(inputs, scans=tuple(scans))

    run = Run(yard([(12 + 4j, 2 + 4j)]))
    run.tamper = mask
    run.until(lambda: run.last().mode is Mode.FINISHED, 15)


def test_a_holding_drone_backs_away_from_something_that_walks_at_it():
    run = Run(yard([(7 + 4j, 7 + 4j)]))
    run.until(lambda: run.last().mode is Mode.FINISHED)
    run.unattended()
    run.order(1, Action.HOLD)
    scanner, gaps_m = run.sky.scanners[1], []
    scan = scanner.scan
    for tick in range(100):
        walker = 5.5 + 4j + 0.02 * tick
        scanner.scan = lambda time_s, pose, _, walker=walker: scan(time_s, pose, [walker])
        run.step()
        gaps_m.append(abs(run.at() - walker) - 0.2)
    assert min(gaps_m) > 0.15
    assert abs(run.at() - (7 + 4j)) > 0.5


def test_a_moving_drone_avoids_something_that_walks_across_its_path():
    run = cruising()
    scanner, gaps_m = run.sky.scanners[1], []
    scan = scanner.scan
    for tick in range(90):
        walker = 10 + 1j * min(2 + 0.1 * tick, 4.0)
        scanner.scan = lambda time_s, pose, _, walker=walker: scan(time_s, pose, [walker])
        run.step()
        gaps_m.append(abs(run.at() - walker) - 0.2)
    assert min(gaps_m) > FLIGHT.clearance_m
    assert run.at().real > 12


def with_path(steer):
    path = type("Stub", (), {"steer": staticmethod(steer)})
    return lambda plan, uav: Core(plan, uav, Planners(load_planners(plan).coverage, path))


def test_an_actor_that_answers_nan_makes_a_hold_with_a_reason():
    run = Run(yard([(2 + 4j, 12 + 4j)]), with_path(lambda *_: complex(math.nan, 1)))
    run.wait(2)
    assert (run.last().reason, abs(run.at() - (2 + 4j)) < 0.15) == (Reason.BAD_ACTOR, True)


@pytest.mark.parametrize("rams", [False, True])
def test_it_never_cuts_the_notch_of_an_l_shaped_area(rams):
    area = shapely.Polygon([(0, 0), (14, 0), (14, 8), (10, 8), (10, 3), (0, 3)])
    make = with_path(lambda field, position, velocity: 12 + 7j - position) if rams else shipped_core
    run = Run(yard([(2 + 2j, 12 + 7j)]), lambda plan, uav: make(replace(plan, area=area), uav))
    run.until(lambda: abs(run.at() - (12 + 7j)) < 0.3 or run.t_s > 20)
    track = run.recording.tracks()[0]
    assert shapely.contains_xy(area, track.real, track.imag).all()
    assert rams or run.t_s < 20


def test_with_a_narrow_view_it_turns_once_round_before_it_moves_and_never_flies_blind():
    run = Run(yard([(12 + 4j, 2 + 4j)], walls=[(10.5, 2, 11, 6)], sensor=Sensor(range_m=5, fov_deg=87)))
    run.until(lambda: run.t_s > 3)
    assert (run.last().reason, abs(run.at() - (12 + 4j)) < 0.15) == (Reason.LOOKING, True)
    run.until(lambda: run.last().mode is Mode.FINISHED)
    assert run.verdict()["broken"] == []


def test_with_a_narrow_view_it_looks_round_again_when_it_is_kept_waiting():
    waiting = with_path(lambda *_: 0.01 + 0j)
    run = Run(yard([(2 + 4j, 12 + 4j)], sensor=Sensor(range_m=5, fov_deg=87)), waiting)
    run.until(lambda: run.last().reason is Reason.LOOKING)
    run.until(lambda: run.last().reason is not Reason.LOOKING)
    run.until(lambda: abs(run.sky.poses[1].yaw_rad) < 0.3)
    run.until(lambda: abs(run.sky.poses[1].yaw_rad) > 2.5, 8)


def test_an_estimator_whose_velocity_reads_low_does_not_make_it_speed():
    run = cruising()
    run.misreport(velocity=lambda velocity: velocity * 0.9)
    step = run.sky.airframes[1].command
    run.sky.airframes[1].command = lambda setpoint: step(structs.replace(setpoint, position=setpoint.position + 0.15))
    run.wait(3)
    before = run.at()
    run.wait(5)
    assert 0.95 < abs(run.at() - before) / 5 / FLIGHT.max_speed_mps < 1.03


@pytest.mark.parametrize(("wind_mps", "least_m", "most_m"), [(0, 0, 0.02), (5, 0.3, 0.45)])
def test_the_gust_margin_follows_the_wind_and_not_the_drones_own_speed(wind_mps, least_m, most_m):
    run = cruising(wind_mps=wind_mps)
    run.wait(4)
    assert least_m <= run.cores[1]._track.gust_m <= most_m


def drifting_at_a_wall(trips, **more):
    """From time 0, the first drone's error grows as fast as it may, in the way that carries it toward a wall."""
    run = Run(yard(trips, walls=[(4, 0, 5, 6)], flight=structs.replace(FLIGHT, position_error_m=0.5), **more))
    wander = run.sky.airframes[1].wander
    wander.advance = lambda dt_s: setattr(wander, "error", wander.error - WANDER_MPS * dt_s)
    return run


def test_restarted_by_a_wall_it_asks_to_be_engaged_before_it_has_its_lines_and_does_not_drift_into_the_wall():
    faults = (Fault(kind="restart", uav=1, from_s=0.5, until_s=1), Fault(kind="mute", uav=2, from_s=0.5))
    run = drifting_at_a_wall([(3.5 + 4j, 3.5 + 4j), (12 + 4j, 12 + 4j)], faults=faults)
    run.until(lambda: run.t_s > 12)
    assert (run.last().mode, run.last().reason) == (Mode.WORKING, Reason.NO_LINE)
    assert abs(run.at() - (3.5 + 4j)) < 0.2
    assert run.verdict()["broken"] == []


def test_with_no_line_it_gives_no_more_ground_to_a_walker_than_its_estimate_can_have_drifted():
    faults = (Fault(kind="restart", uav=1, from_s=0.5, until_s=1), Fault(kind="mute", uav=2, from_s=0.5))
    run = Run(yard([(7 + 4j, 7 + 4j), (12 + 4j, 12 + 4j)], faults=faults))
    run.until(lambda: run.t_s > 2)
    assert (run.last().reason, run.last().ready) == (Reason.NO_LINE, False)
    scanner, start = run.sky.scanners[1], run.at()
    scan = scanner.scan
    scanner.scan = lambda time_s, pose, _: scan(time_s, pose, [pose.position - 0.45])
    run.wait(8)
    assert (run.last().mode, run.last().reason) == (Mode.WORKING, Reason.NO_LINE)
    assert abs(run.at() - start) < 4 * FLIGHT.position_error_m


def test_holding_for_poor_gps_it_does_not_drift_into_a_wall():
    run = drifting_at_a_wall([(3.5 + 4j, 3.5 + 4j)])
    run.until(lambda: run.last().mode is Mode.FINISHED)
    run.misreport(accuracy_m=2.0)
    run.wait(12)
    assert (run.last().reason, run.verdict()["broken"]) == (Reason.POOR_GPS, [])


@pytest.mark.parametrize("start", [3 + 4j, 3.5 + 4j])  # so that it ends facing the wall, or never has to move
def test_hovering_for_long_with_a_narrow_view_it_does_not_drift_into_a_wall(start):
    run = drifting_at_a_wall([(start, 3.4 + 4j)], sensor=Sensor(range_m=5, fov_deg=87))
    wander = run.sky.airframes[1].wander
    drift, wander.advance = wander.advance, lambda dt_s: None
    run.until(lambda: run.last().mode is Mode.FINISHED)
    run.unattended()
    run.order(1, Action.HOLD)
    run.wait(20)
    wander.advance = drift
    run.wait(20)
    assert run.verdict()["broken"] == []
