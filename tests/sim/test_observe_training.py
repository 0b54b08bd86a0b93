"""The observe actor: its features, its rehearsals, its training and its benchmark."""

import json
from dataclasses import fields, replace
from importlib.util import find_spec

import numpy as np
import pytest

from covey.actors import SHIPPED
from covey.cli import main
from covey.core.observe.actor import INPUT_NAME, INPUT_SHAPE, OUTPUT_SHAPE, ObserveActor, model_input
from covey.core.observe.greedy import Greedy
from covey.core.observe.scene import Scene
from covey.inference import load_model
from covey_tools.bench.observe import report
from covey_tools.parallel import Workers
from covey_tools.training.observe import evolution, trials
from covey_tools.training.observe.command import Int8Scorer
from covey_tools.training.observe.rehearsal import Rehearsal

SMALL = 5  # a site with three drones


class Spy:
    def __init__(self):
        self.scenes = []

    def pick(self, scene):
        self.scenes.append(scene)
        return Greedy().pick(scene)


def test_a_drone_alone_with_its_scene_gets_the_features_that_it_has_in_a_batch():
    Rehearsal(*trials.missions("train", SMALL, 6)).fly(spy := Spy())
    for batch in spy.scenes[::12]:
        rows = model_input(batch)
        assert np.abs(rows).max() <= 1
        alone = {}
        for field in fields(Scene):
            array, axes = getattr(batch, field.name), 2 if field.name == "able" else 1
            alone[field.name] = np.broadcast_to(array, (*rows.shape[:2], *array.shape[-axes:]))[4, 1]
        peers = alone["present"]
        for name in ("peers", "peer_goals", "busy", "present", "outranks", "able", "kin"):
            alone[name] = alone[name][peers]
        assert model_input(Scene(**alone)) == pytest.approx(rows[4, 1], abs=1e-5)


def test_a_rehearsal_shows_no_point_before_it_opens():
    site, events = trials.missions("train", SMALL, 1)
    last = events.turn == events.turn.max()
    other = replace(events, node=np.where(last, 9, events.node), value=np.where(last, 50, events.value))
    spies = [Spy(), Spy()]
    for spy, drawn in zip(spies, (events, other), strict=True):
        Rehearsal(site, drawn).fly(spy)
    same = [np.array_equal(*map(model_input, pair)) for pair in zip(*(spy.scenes for spy in spies), strict=False)]
    assert all(same[:30])
    assert not all(same)


def test_a_drone_earns_no_difference_for_a_point_that_an_idle_peer_could_have_observed():
    site, events = trials.missions("train", SMALL, 2)
    one = {"node": np.array([[0], [0]]), "turn": np.zeros((2, 1)), "value": np.ones((2, 1))}
    events = replace(events, **one, payload=np.zeros((2, 1), int), window_s=np.array([[45.0], [1.5]]))
    result = Rehearsal(site, events).fly(Greedy())
    assert result.team.tolist() == [1, 1]
    assert result.difference.tolist() == [[0, 0, 0], [1, 0, 0]]


def test_the_network_that_is_exported_scores_as_its_genes_do():
    rng = np.random.default_rng(0)
    genes = rng.normal(size=evolution.first_genes(rng).shape).astype(np.float32)
    rows = rng.uniform(-1, 1, INPUT_SHAPE).astype(np.float32)
    assert evolution.express(genes)(rows) == pytest.approx(evolution.score(genes, rows), abs=1e-4)


def test_the_shipped_actor_beats_greedy_in_rehearsals():
    load_model(SHIPPED / "observe.tflite", INPUT_NAME, INPUT_SHAPE, OUTPUT_SHAPE)
    actor = ObserveActor(Int8Scorer((SHIPPED / "observe.tflite").read_bytes()))
    site, events = trials.missions("validation", SMALL, 40)
    ours, greedy = (Rehearsal(site, events).fly(planner).team.mean() for planner in (actor, Greedy()))
    assert ours > 1.03 * greedy


@pytest.fixture
def one_small_site(monkeypatch):
    site = evolution.sites.site("train", SMALL)
    monkeypatch.setattr(evolution.sites, "site", lambda split, number: site)
    monkeypatch.setattr(evolution, "_SITES_A_ROUND", 1)
    monkeypatch.setattr(evolution, "_PAIRS_A_SITE", 16)
    monkeypatch.setattr(trials, "_MISSIONS_A_SITE", 6)


@pytest.mark.parametrize("stage", [evolution.DIFFERENCE, evolution.TEAM], ids=["difference", "team"])
def test_evolution_learns_that_a_point_is_better_than_a_post(stage, one_small_site):
    learner, workers = evolution.Evolution(seed=0), Workers(1)
    learner.genes[0] = 0
    shares = [learner.learn(workers, np.random.default_rng(0), stage, 0.0)["training_observed_pct"] for _ in range(3)]
    assert shares[-1] > shares[0] + 5


@pytest.mark.skipif(not find_spec("tensorflow"), reason="needs the train extra")
def test_training_writes_curves_and_a_model_that_loads(tmp_path, one_small_site):
    options = ["--rounds", "1", "--team-rounds", "1", "--worlds", "1", "--jobs", "1"]
    assert main(["train", "observe", "--out", str(tmp_path), *options]) == 0
    load_model(tmp_path / "observe.tflite", INPUT_NAME, INPUT_SHAPE, OUTPUT_SHAPE)
    results = json.loads((tmp_path / "observe.json").read_text())["results"]
    assert results["int8_pct"] == pytest.approx(results["float_pct"], abs=8)
    assert "gain_over_greedy_pct" in (tmp_path / "curves.csv").read_text()


def test_the_benchmark_flies_the_actor_only_on_a_case_that_greedy_finds_hard(tmp_path):
    assert main(["bench", "observe", "--out", str(tmp_path), "--cases", "1", "--jobs", "1"]) == 0
    (case,) = json.loads((tmp_path / "runs.json").read_text())
    hard = 60 <= case["runs"]["greedy"]["observed_pct"] <= 85
    assert ("actor" in case["runs"]) == hard
    assert f"in {int(hard)} of 1 cases" in (tmp_path / "results.md").read_text()


def test_the_benchmark_compares_summed_shares_and_leaves_out_cases_outside_the_band():
    def case(**shares):
        return {"groups": [], "runs": {who: {"observed_pct": pct, "broken": []} for who, pct in shares.items()}}

    text = report([case(greedy=60, actor=72), case(greedy=80, actor=82), case(greedy=20)])
    assert "in 2 of 3 cases" in text
    assert "+10.0 [+2.5, +20.0]" in text
