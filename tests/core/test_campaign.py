"""A quick slice of `covey bench safety`, and the measuring scenarios judged by their own referee."""

import json
import subprocess
import sys

import pytest

from covey.cli import main
from covey_tools.encounters.flights import Encounter, fly


def test_a_slice_of_the_campaign_breaks_nothing_and_fires_every_fault(tmp_path, capsys):
    pytest.importorskip("pyrvo")
    options = ["--encounters", "18", "--rivals", "2", "--split", "validation", "--jobs", "1"]
    assert main(["bench", "safety", "--out", str(tmp_path), *options]) == 0
    results = [json.loads(line) for line in (tmp_path / "encounters.jsonl").read_text().splitlines()]
    assert {result["vice"] for result in results} == {None, "random", "hostile", "nan"}
    assert all(result["faults_fired"] >= 1 for result in results if result["trial"] == "rough")
    assert all(r["finish_s"] for r in results if (r["mind"], r["vice"], r["trial"]) == ("full", None, "rough"))
    assert all("separation_m" in r["broken"] for r in results if r["mind"] == "unguarded")
    assert "ORCA" in capsys.readouterr().out


def test_a_drone_pinned_between_lines_and_a_wall_by_drift_keeps_its_clearance():
    assert fly(Encounter(106, "bare", "hostile", split="validation"))["broken"] == []


def test_a_narrow_view_keeps_its_clearance_from_an_obstacle_that_has_passed_out_of_sight():
    assert fly(Encounter(1550, "bare"))["clearance_spare_m"] > 0.03


@pytest.mark.parametrize("seed", [1, 21, 29])
def test_a_narrow_view_that_is_pressed_to_a_wall_looks_behind_it_and_backs_away_from_the_drift(seed):
    assert fly(Encounter(seed, "bare", "hostile", "blinkered", 50, "validation"))["clearance_spare_m"] > 0.04


@pytest.mark.skipif(sys.version_info < (3, 11), reason="the referee needs Python 3.11")
@pytest.mark.parametrize("name", ["goto_trap", "goto_barn", "explore_depot", "fault_onboard", "fault_corridor"])
def test_the_referee_passes(shared, name, tmp_path):
    scenario = shared / "scenarios" / f"{name}.toml"
    assert main(["sim", str(scenario), "--out", str(tmp_path)]) == 0
    referee = subprocess.run([sys.executable, "-B", shared / "referee.py", scenario, tmp_path], capture_output=True)
    assert json.loads(referee.stdout)["broken"] == []
