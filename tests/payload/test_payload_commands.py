import csv
import json

import numpy as np
import pytest

from covey.cli import main
from covey_tools.payload.domain import DOMAINS, Episodes, Instance
from covey_tools.payload.networks import Scaling, fly
from payload.judge import judge

pytest.importorskip("matplotlib")


def train(folder, *options):
    code = main(["train", "observe", "--out", str(folder), *options])
    return code, json.loads((folder / "episode.json").read_text("utf-8"))


def test_a_run_writes_the_episode_that_its_saved_networks_fly(tmp_path, capsys):
    code, episode = train(tmp_path, "--domain", "static", "--seed", "7")
    assert code == 0
    assert "25 of 25" in capsys.readouterr().out
    assert judge(episode["positions"], episode["pois"]) == (25, 0)
    with np.load(tmp_path / "team.npz") as team:
        weights = team["weights"][:, :, None]
    flown = fly(Episodes(Instance.draw(DOMAINS["static"], 7)), weights, Scaling(**episode["settings"]["scaling"]))
    assert flown.of_team().positions.tolist() == episode["positions"]
    rows = list(csv.DictReader((tmp_path / "curves.csv").read_text("utf-8").splitlines()))
    assert (rows[-1]["generation"], rows[-1]["best_observed_pct"]) == (str(len(rows)), "100.0")
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("curves.png", "episode.png"))
    assert train(tmp_path, "--domain", "static", "--seed", "7") == (code, episode)


def test_an_unsafe_team_is_reported_as_it_is_and_exits_1(tmp_path):
    options = ["--unguarded", "--generations", "1", "--paper-settings", "--fitness", "local"]
    code, episode = train(tmp_path, "--domain", "large", *options)
    assert code == 1
    assert judge(episode["positions"], episode["pois"]) == (episode["observed"], episode["violations"])
    assert {(first, last) for _, _, first, last in episode["pois"]} == {(1, 25), (26, 50), (51, 75), (76, 100)}
    assert (episode["settings"]["scaling"], episode["settings"]["fitness"]) == (None, "local")


def test_an_option_of_the_paper_without_a_domain_is_refused(tmp_path, capsys):
    assert main(["train", "observe", "--out", str(tmp_path), "--unguarded"]) == 2
    assert capsys.readouterr().err == "covey: --unguarded needs --domain\n"


def test_an_option_of_the_actor_with_a_domain_is_refused(tmp_path, capsys):
    assert main(["train", "observe", "--out", str(tmp_path), "--domain", "static", "--team-rounds", "0"]) == 2
    assert capsys.readouterr().err.startswith("covey: --team-rounds is for training the actor")


def test_a_seed_may_be_as_large_as_it_likes_but_not_negative(tmp_path, capsys):
    _, episode = train(tmp_path, "--domain", "static", "--generations", "1", "--seed", str(2**100))
    assert episode["seed"] == 2**100
    with pytest.raises(SystemExit, match="2"):
        train(tmp_path, "--domain", "static", "--seed", "-1")
    assert "'-1' is not a whole number of 0 or more" in capsys.readouterr().err


def test_the_benchmark_gives_the_same_runs_for_any_number_of_workers(tmp_path):
    runs = []
    for jobs in "12":
        options = ["--domains", "static", "--runs", "1", "--jobs", jobs, "--out", str(tmp_path / jobs)]
        assert main(["bench", "payload", *options]) == 0
        lines = (tmp_path / jobs / "runs.jsonl").read_text("utf-8").splitlines()
        runs.append([json.loads(line) | {"cpu_s": None} for line in lines])
    assert runs[0] == runs[1]
    rows = [line.split("|") for line in (tmp_path / "1" / "payload.md").read_text("utf-8").splitlines()[2:]]
    methods = ["Coevolution", "Global fitness", "Local fitness", "Paper's settings", "RBFS", "Greedy"]
    assert [row[2].strip() for row in rows] == methods
    assert [float(row[4]) for row in rows] == [run["observed_pct"] for run in runs[0]]
