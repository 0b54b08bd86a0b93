"""Several real cores: keeping apart, and still getting there."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from msgspec import structs

from core.yard import FLIGHT, Run, yard
from covey.core import wire
from covey.core.modes import Action, Mode
from covey.core.plan import Member
from covey.core.reasons import Reason
from covey.core.signals import Packet
from covey_sitl.lockstep import shipped_core
from covey_sitl.scenario import FRAME, Fault, Radio, Sensor

SWAP = [(2 + 4j, 12 + 4j), (12 + 4j, 2 + 4j)]


def finish(scenario):
    run = Run(scenario)
    run.run()
    verdict = run.verdict()
    assert (verdict["broken"], verdict["finished"]) == ([], True), verdict
    assert verdict["faults_fired"] == verdict["faults"] >= len(scenario.faults)
    for said in run.said.values():
        assert all(outputs.text for outputs in said if outputs.mode is not Mode.WORKING or outputs.reason)
    return run, verdict


@pytest.mark.parametrize(
    "walls",
    [[], [(6.8, 0, 7.2, 3.4), (6.8, 4.6, 7.2, 8)], [(4, 0, 10, 3.3), (4, 4.7, 10, 8)]],
    ids=["open ground", "doorway", "corridor"],
)
def test_a_head_on_meeting_resolves(walls):
    assert finish(yard(SWAP, walls))[1]["arrived_pct"] == 100


def test_a_drone_that_leads_a_queue_flies_on_rather_than_step_aside_for_a_better_rank():
    trips = [(1 + 1.5 * place + 4j, 14 + 2.5 * place + 4j) for place in range(4)]
    run, verdict = finish(yard(trips, [(0, 0, 9, 3.3), (0, 4.7, 9, 8)], size=(24, 8)))
    said = {outputs.reason for each in run.said.values() for outputs in each}
    assert verdict["arrived_pct"] == 100
    assert Reason.PEER_IN_WAY in said and Reason.GIVING_WAY not in said


def test_a_drone_in_a_dead_end_is_let_out_although_it_ranks_lower():
    walls = [(6, 0, 14, 3.3), (6, 4.7, 14, 8)]
    assert finish(yard([(3 + 4j, 13 + 4j), (11 + 4j, 1 + 1j)], walls, duration_s=90))[1]["arrived_pct"] == 100


@pytest.mark.parametrize("order", [1, -1])
def test_a_drone_that_has_arrived_in_a_dead_end_comes_out_to_let_another_go_deeper(order):
    walls = [(6, 0, 14, 3.3), (6, 4.7, 14, 8)]
    trips = [(2 + 4j, 13 + 4j), (9 + 4j, 9 + 4j)][::order]
    assert finish(yard(trips, walls, duration_s=90))[1]["arrived_pct"] == 100


def test_a_drone_that_has_arrived_in_a_doorway_steps_aside_and_comes_back():
    walls = [(6.8, 0, 7.2, 3.4), (6.8, 4.6, 7.2, 8)]
    run, verdict = finish(yard([(7 + 4j, 7 + 4j), (2 + 4j, 12 + 4j)], walls))
    assert verdict["arrived_pct"] == 100
    assert "giving way to drone 2" in {outputs.text for outputs in run.said[1]}


def test_bursts_of_loss_reordering_and_one_way_silence_cost_only_time():
    faults = (Fault(kind="deaf", uav=1, from_s=1, until_s=6), Fault(kind="mute", uav=1, from_s=8, until_s=13))
    assert finish(yard(SWAP, radio=Radio(loss=0.4, delay_s=0.1, jitter_s=0.3), faults=faults))[1]["arrived_pct"] == 100


def test_separation_holds_although_heights_disagree():
    run = Run(yard(SWAP))
    run.misreport(2, height_m=4.4)
    run.until(lambda: run.at(1).real > 11)
    assert run.verdict()["broken"] == []


def test_a_silent_peer_keeps_its_side_until_the_operator_releases_it():
    run = Run(yard([(2 + 4j, 12 + 4j), (6 + 1j, 6 + 1j)], faults=(Fault(kind="restart", uav=2, from_s=0),)))
    run.until(lambda: run.t_s > 12)
    assert (run.last().text, run.at().real < 8) == ("the way lies beyond silent drone 2", True)
    run.order(1, Action.RELEASE, about=2)
    run.until(lambda: run.last().mode is Mode.FINISHED, 20)


def test_a_restarted_drone_holds_still_until_it_has_a_line():
    faults = (Fault(kind="restart", uav=2, from_s=1, until_s=2), Fault(kind="mute", uav=1, from_s=1, until_s=10))
    run = Run(yard(SWAP, faults=faults))
    run.until(lambda: run.t_s > 5)
    run.order(2, Action.ENGAGE)
    held = run.at(2)
    run.wait(4)
    assert (run.last(2).mode, run.last(2).text) == (Mode.WORKING, "no dividing line with drone 1 yet")
    assert abs(run.at(2) - held) < 0.12
    run.until(lambda: run.last(2).mode is Mode.FINISHED)
    assert run.verdict()["broken"] == []


def test_a_hand_flown_peer_is_flown_round_and_rejoins_when_handed_back():
    run, verdict = finish(yard(SWAP, faults=(Fault(kind="takeover", uav=2, from_s=1.5, until_s=12),)))
    assert Reason.NOT_GUIDED in {outputs.reason for outputs in run.said[2]}
    assert verdict["arrived_pct"] == 100


def test_a_landed_peer_is_flown_round():
    run = Run(yard([(2 + 4j, 22 + 4j), (18 + 4j, 18 + 4j)], size=(24, 8)))
    run.until(lambda: run.t_s > 0.5)
    run.order(2, Action.LAND)
    run.until(lambda: run.last().mode is Mode.FINISHED, 40)
    assert (run.sky.airframes[2].landed, run.verdict()["broken"]) == (True, [])


def test_drones_left_too_near_for_a_line_back_away_and_carry_on():
    run = Run(yard([(6 + 4j, 12 + 4j), (7.3 + 4j, 2 + 4j)]))
    run.misreport(2, position=lambda position: position - 0.25)
    run.wait(1)
    run.until(lambda: run.speed(1) > 1, 30)
    assert Reason.TOO_NEAR in {outputs.reason for outputs in run.said[1]}


def test_a_duplicate_system_id_blocks_readiness_and_is_named():
    run = Run(yard(SWAP))
    run.unattended()
    run.wait(2)
    assert run.last(1).ready
    twin = structs.replace(run.operator.beacons[1], position=7 + 1j)

    def tamper(uav, inputs):
        beacon = structs.replace(twin, epoch=twin.epoch - 500)
        packet = Packet(
            1, inputs.now_s, wire.encode(beacon, FRAME), inputs.packets[-1].serial + 9 if inputs.packets else 0
        )
        return structs.replace(inputs, packets=(*inputs.packets, packet))

    run.tamper = tamper
    run.wait(2)
    for uav in (1, 2):
        assert (run.last(uav).ready, run.last(uav).text[:26]) == (False, "two drones use system id 1")
        assert any(abs(disc.centre - twin.position) < 0.02 for disc in run.cores[uav].fleet.discs(run.now_s))

    run.order(1, Action.RELEASE, about=1)
    assert not any(outputs.ready for outputs in run.said[1][-5:]), "both are still on the air"
    run.tamper = lambda uav, inputs: inputs
    run.wait(15)
    assert not run.last(2).ready, "the twin may only be out of earshot"
    for uav in (1, 2):
        run.order(uav, Action.RELEASE, about=1)
    assert run.last(1).ready and run.last(2).ready


def deafen(run, **changes):
    """Nothing is heard from now on."""
    run.tamper = lambda uav, inputs: structs.replace(inputs, packets=(), **changes)


def test_two_drones_handed_over_with_the_link_down_do_not_each_excuse_the_other():
    run = Run(yard(SWAP))
    run.unattended()
    run.tamper = lambda uav, inputs: structs.replace(inputs, vehicle=structs.replace(inputs.vehicle, guided=False))
    run.wait(3)
    deafen(run, actions=(Action.ENGAGE,))
    run.wait(5)
    assert [(run.last(uav).reason, run.speed(uav) < 0.05) for uav in (1, 2)] == [(Reason.NO_LINE, True)] * 2


def test_with_no_radio_a_drone_handed_over_on_a_peers_side_stays_put():
    run = Run(yard(SWAP, radio=Radio(enabled=False)))
    run.misreport(1, position=lambda position: position + 7)
    run.wait(5)
    assert (run.last().reason, run.last().ready, run.speed() < 0.05) == (Reason.WRONG_SIDE, False, True)


def test_an_idle_drone_carried_slowly_over_its_line_no_longer_counts_on_it():
    run = Run(yard(SWAP))
    run.unattended()
    run.wait(2)
    for step in range(220):
        moved = step * 0.03
        run.tamper = lambda uav, inputs, moved=moved: structs.replace(
            inputs,
            packets=(),
            vehicle=structs.replace(inputs.vehicle, position=inputs.vehicle.position + moved * (uav == 1)),
        )
        run.step()
    assert (run.last().reason, run.last().ready) == (Reason.NO_LINE, False)


def test_a_stranger_that_falls_silent_at_speed_makes_a_hold_not_a_flight_nor_a_false_finish():
    run = Run(yard([(2 + 4j,)], size=(30, 8), kind="explore", sensor=Sensor(range_m=2)))
    run.until(lambda: run.t_s > 1)
    beacon = structs.replace(run.operator.beacons[1], digest=0, position=28 + 4j, velocity=3j)
    heard = [Packet(9, run.now_s, wire.encode(beacon, FRAME), 1)]
    run.tamper = lambda uav, inputs: structs.replace(inputs, packets=(heard.pop(),)) if heard else inputs
    run.wait(12)
    held = run.at()
    run.wait(5)
    assert (run.last().reason, abs(run.at() - held) < 0.15) == (Reason.PEER_LOST, True)
    assert Mode.FINISHED not in {outputs.mode for outputs in run.said[1]}
    run.order(1, Action.RELEASE, about=9)
    run.until(lambda: run.speed() > 1, 5)


@pytest.mark.parametrize("gone", [1, 2])
def test_a_released_drone_that_returns_gets_a_new_line(gone):
    trips = [(2 + 4j, 2 + 4j), (12 + 4j, 12 + 4j)]
    run = Run(yard(trips, faults=(Fault(kind="mute", uav=gone, from_s=1, until_s=8),)))
    run.until(lambda: run.t_s > 6)
    run.order(3 - gone, Action.RELEASE, about=gone)
    assert not run.cores[3 - gone].fleet.sides()
    run.wait(4)
    ours, theirs = (run.cores[uav].fleet.pairs[3 - uav] for uav in (1, 2))
    assert ours.agreed and ours.lines == theirs.lines


def test_a_peer_with_another_site_file_is_named_and_nobody_moves():
    def make(plan, uav):
        return shipped_core(
            replace(plan, roster={**plan.roster, 2: Member(12 + 5j, 2 + 4j)}) if uav == 2 else plan, uav
        )

    run = Run(yard(SWAP), make)
    run.wait(2)
    run.order(1, Action.ENGAGE)
    run.wait(2)
    assert [run.last(uav).text for uav in (1, 2)] == [f"drone {n} flies another site file" for n in (2, 1)]
    assert run.speed(1) < 0.05


def test_with_no_radio_each_drone_explores_its_own_side_and_sends_nothing():
    scenario = yard([(2 + 4j,), (12 + 4j,)], kind="explore", sensor=Sensor(range_m=2.5), radio=Radio(enabled=False))
    run, verdict = finish(scenario)
    track = run.recording.tracks()[0]
    assert track[:, 0].real.max() < 6.5 < 7.5 < track[:, 1].real.min()
    assert (verdict["covered_pct"] > 97, verdict["radio_bytes_per_s"]) == (True, 0)


def test_the_share_of_a_drone_that_has_left_is_taken_over():
    faults = (Fault(kind="takeover", uav=2, from_s=0),)
    scenario = yard([(2 + 4j,), (10 + 4j,)], kind="explore", sensor=Sensor(range_m=2.5), faults=faults)
    assert finish(scenario)[1]["covered_pct"] > 97


def test_finished_names_the_room_that_could_not_be_reached():
    walls = [(8, 0, 8.3, 3.75), (8, 4.25, 8.3, 8)]
    run, _ = finish(yard([(2 + 4j,)], walls, kind="explore", sensor=Sensor(range_m=3)))
    assert run.at().real < 8
    assert "everything in reach is explored; not reached: 4" in run.last().text


def test_a_goal_that_is_walled_in_is_given_up_with_a_reason():
    box = [(9, 2, 13, 2.2), (9, 5.8, 13, 6), (9, 2, 9.2, 6), (12.8, 2, 13, 6)]
    run = Run(yard([(2 + 4j, 11 + 4j)], box, size=(15, 8)))
    run.until(lambda: run.last().reason is Reason.NO_ROUTE and run.speed() < 0.1)
    run.wait(5)
    assert (run.last().mode, run.last().text) == (Mode.WORKING, "there is no way to the goal")


def test_a_gap_with_a_fifth_of_a_metre_to_spare_is_flown():
    half_m = FLIGHT.clearance_m + 0.2
    walls = [(6, 0, 8, 4 - half_m), (6, 4 + half_m, 8, 8)]
    assert finish(yard([(2 + 1j, 12 + 7j)], walls))[1]["arrived_pct"] == 100


def test_ten_drones_keep_within_450_bytes_a_second_each():
    trips = [(complex(2 + 2 * (n // 2), 3 + 2 * (n % 2)),) for n in range(10)]
    run = Run(yard(trips, size=(30, 20), kind="explore", duration_s=10, radio=Radio(bytes_per_s=5760)))
    run.run()
    assert 300 < run.verdict()["radio_bytes_per_s"] <= 450
    assert not run.channel.counts["overflowed"]


def test_a_peer_that_is_heard_late_leaves_no_wall_on_the_map_where_it_flew():
    run = Run(yard([(2 + 4j, 2 + 4j), (6 + 1j, 6 + 7j)], radio=Radio(delay_s=1.5)))
    run.until(lambda: run.at(2).imag > 3.5)
    scanner = run.sky.scanners[1]
    scan = scanner.scan
    # Something now hides that ground from it, so no later look can rub the ghost out.
    scanner.scan = lambda time_s, pose, _: scan(time_s, pose, [pose.position + 0.6 + 0.15j * k for k in range(-4, 5)])
    run.wait(6)
    grid, wall = run.scenario.plan.coarse, run.cores[1]._navigator._atlas.chart.wall
    assert not any(wall[grid.cell(complex(x / 10, y / 10))] for x in range(55, 66) for y in range(10, 70))


def test_ground_that_keeps_turning_out_to_be_out_of_reach_is_given_up_and_named():
    run = Run(yard([(2 + 4j,)], size=(60, 8), kind="explore", sensor=Sensor(range_m=4)))
    run.until(lambda: run.last().goal is not None)
    router = run.cores[1]._navigator._router
    choose, tries = router._coverage.choose, []

    def flickering(situation):  # as with a door that looks open only until it is tried
        choice = yield from choose(situation)
        tries.append(choice is not None and situation.goal is None)
        return choice if tries[-1] else None

    router._coverage = SimpleNamespace(choose=flickering)
    run.wait(30)
    assert 2 <= sum(tries) <= 6
    assert (run.last().mode, "not reached" in run.last().text) == (Mode.FINISHED, True)


def test_a_drone_shut_in_by_one_that_is_not_yet_engaged_waits_rather_than_call_it_finished_and_go_home():
    walls = [(0, 0, 8, 3.2), (0, 4.8, 8, 8)]
    run = Run(yard([(1 + 4j,), (3 + 4j,)], walls, kind="explore", when_done="home", sensor=Sensor(range_m=4)))
    engage = run.operator.to_engage
    run.operator.to_engage = lambda t_s: [uav for uav in engage(t_s) if uav == 1 or t_s > 10]
    run.until(lambda: run.t_s > 9)
    assert (run.last().mode, run.last().text) == (Mode.WORKING, "waiting for drone 2 to pass")
    run.until(lambda: run.at().real > 8, 30)
