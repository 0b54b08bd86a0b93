import cmath
import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest

from covey.core.plan import Member, Mission
from covey.core.route import descend, travel_m
from covey_sitl import outcome
from covey_sitl.scenario_file import DEMO, read_scenario


def test_a_near_miss_between_two_samples_is_found():
    passing = np.array([[0, 1 + 0.5j], [1, 0.5j]])
    assert outcome.separations_m(passing).min() == pytest.approx(0.5)


def test_a_quarter_circle_has_the_length_speed_and_turn_that_geometry_gives(record):
    roster = {1: Member(4 + 2j, 2 + 4j)}
    scenario = dataclasses.replace(read_scenario(DEMO), mission=Mission(kind="goto"), roster=roster)
    summary = outcome.summarise(record(scenario, 4, lambda _, t_s: 2 + 2j + cmath.rect(2, min(t_s / 2, np.pi / 2))))
    expected = {
        "length_m": np.pi,
        "speed_mps": 1,
        "mean_turn_deg": np.degrees(0.06),
        "arrival_s": 2.9,
        "clearance_m": 1.8,
    }
    assert {key: summary[key] for key in expected} == pytest.approx(expected, rel=0.03)
    assert (summary["arrived_pct"], summary["broken"]) == (100, [])


@pytest.mark.parametrize(("when_done", "reach_m", "arrived_pct"), [("home", 3, 100), ("home", 2, 0), ("hold", 3, 0)])
def test_a_drone_that_goes_back_has_arrived_only_if_it_got_there_and_was_meant_to_return(
    record, when_done, reach_m, arrived_pct
):
    mission, roster = Mission(kind="goto", when_done=when_done), {1: Member(2 + 2j, 5 + 2j)}
    scenario = dataclasses.replace(read_scenario(DEMO), mission=mission, roster=roster)
    summary = outcome.summarise(record(scenario, 6, lambda _, t_s: 2 + 2j + reach_m * (1 - abs(t_s / 3 - 1))))
    assert summary["arrived_pct"] == arrived_pct
    assert summary["arrival_s"] == (pytest.approx(2.7, abs=0.11) if arrived_pct else None)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="the referee needs Python 3.11")
@pytest.mark.parametrize("name", ["paper_fleet_A", "explore_depot", "explore_camera", "fault_corridor"])
def test_the_figures_agree_with_an_independent_referee(shared, record, tmp_path, name):
    path = shared / "scenarios" / f"{name}.toml"
    scenario, rng = read_scenario(path), np.random.default_rng(0)
    world, ways = scenario.world, {}
    for uav, member in scenario.roster.items():
        travel = travel_m(world.room_m > 0.4, world.grid, [member.pad])
        far = world.grid.cell(member.goal) if member.goal else rng.choice(np.argwhere(np.isfinite(travel)))
        ways[uav] = descend(travel, world.grid, tuple(far))[::-1]
    recording = record(
        scenario, 25, lambda uav, t_s: np.interp(t_s / world.grid.cell_m, range(len(ways[uav])), ways[uav])
    )
    ours = outcome.summarise(recording)
    outcome.write(recording, ours, tmp_path)
    theirs = json.loads(
        subprocess.run([sys.executable, shared / "referee.py", path, tmp_path], capture_output=True).stdout
    )
    del theirs["broken"]
    for key, value in theirs.items():
        slack = 0.5 if key == "covered_pct" or key.startswith("t") else 0.1 if key == "arrival_s" else 0.02
        assert ours[key] == pytest.approx(value, abs=slack), key
