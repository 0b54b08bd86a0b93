import dataclasses
import json
from importlib.util import find_spec
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from covey.actors import SHIPPED, load_coverage_planner
from covey.cli import main
from covey.core.coverage import FEATURES, NearestFrontier
from covey.core.plan import Mission
from covey.inference import read_card
from covey_sitl import generate
from covey_sitl.lockstep import Lockstep
from covey_sitl.outcome import summarise
from covey_tools.parallel import Workers
from covey_tools.training.coverage import ddpg, evolution, pilots, rewards, start
from covey_tools.training.coverage.rehearsal import Rehearsal
from covey_tools.training.coverage.stage import Site
from covey_tools.training.coverage.worlds import Worlds, fly
from covey_tools.training.export import Trained

needs_train_extra = pytest.mark.skipif(not find_spec("tensorflow"), reason="needs the train extra")
PLAIN = start.plain()


def small(number, side_m=9.0):
    limits = {"flight": generate.PAPER_FLIGHT, "sensor": generate.PAPER_SENSOR}
    return generate.scenario("clutter", number, "validation", drones=2, side_m=side_m, **limits)


class SmallWorlds:
    def site(self, number):
        return Site(dataclasses.replace(small(number % 24, 6.0), duration_s=16))


def write_map(folder, image):
    folder.mkdir()
    cv2.imwrite(str(folder / "map.png"), image.astype(np.uint8))
    keys = "resolution: 0.1\norigin: [-3, 5, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    (folder / "map.yaml").write_text("image: map.png\n" + keys)
    return folder


def test_a_rehearsal_takes_about_as_long_as_the_full_run_which_ends_by_itself():
    scenario = small(1, 11.0)
    full = summarise(Lockstep(scenario, 0).run())
    site = Site(scenario)
    rehearsed = Rehearsal(site, [pilots.actor(site, load_coverage_planner(scenario.plan).score)] * 2).fly()
    assert full["finished"] and full["covered_pct"] >= 99 and not full["broken"]
    assert rehearsed.times_s((0.8,))[0] == pytest.approx(full["t80_s"], rel=0.35)


def test_the_shipped_actor_is_sooner_than_nearest_frontier():
    sites = [Worlds("validation").site(number) for number in range(2, 8)]
    score = load_coverage_planner(sites[0].scenario.plan).score
    ours = np.mean([rewards.lateness(fly(site, pilots.actor(site, score))) for site in sites])
    theirs = np.mean([rewards.lateness(fly(site, NearestFrontier(site.scenario.plan))) for site in sites])
    assert ours < theirs - 0.05


@pytest.mark.parametrize("kind", generate.KINDS)
def test_a_rehearsed_fleet_never_sticks_at_a_corner_or_in_a_jam(kind):
    site = Site(generate.scenario(kind, 3, "validation", drones=4, side_m=16))
    flight = fly(site, NearestFrontier(site.scenario.plan))
    assert flight.times_s((0.95,))[0] <= flight.now_s < site.scenario.duration_s / 2


def test_a_rehearsed_scanner_sees_no_further_than_a_real_one():
    site = Site(small(0))
    seen = np.isfinite(fly(site, SimpleNamespace(choose=lambda _: (yield from ()))).seen_s[0]).reshape(site.grid.shape)
    reach_m = np.abs(site.grid.centres(*np.nonzero(seen)) - site.grid.centre(*site.grid.cell(site.pads[0]))).max()
    assert 0.9 < reach_m / site.scenario.plan.range_m <= 1


def test_the_difference_reward_pays_nothing_for_what_a_peer_saw_anyway():
    never = np.inf
    seen_s = np.array([[0, 2, 2, 4, never], [never, 2, never, 6.5, never]])
    flight = SimpleNamespace(seen_s=seen_s, now_s=10, site=SimpleNamespace(counted=np.ones(5, bool)))
    assert rewards.credit(flight, "difference")[2].tolist() == [0, 1, 0.5]
    assert rewards.credit(flight, "selfish")[2].tolist() == [1, 1, 1]
    assert rewards.earnings(flight, "difference", 8) == pytest.approx([(0.75 + 0.25) * 2 / 3, 0])


def test_the_plain_start_is_its_formula_exactly():
    features = np.random.default_rng(0).uniform(-1, 1, (50, len(FEATURES))).astype(np.float32)
    formula = sum(weight * features[:, FEATURES.index(name)] for name, weight in PLAIN.weights.items())
    assert start.express(PLAIN.genes)(features)[:, 0] == pytest.approx(formula, abs=1e-5)


def test_the_shipped_model_is_the_genes_on_its_card_and_was_trained_from_the_plain_start():
    score, network = load_coverage_planner(small(0).plan).score, start.express(start.shipped().genes)
    card = read_card(SHIPPED / "coverage.json")
    for example in np.array(card.example_inputs, np.float32).reshape(-1, *card.input.shape):
        assert score(example).max() == pytest.approx(network(example).max(), abs=3 * card.quantisation["max_error"])
    assert "--start plain" in card.command


def test_evolution_changes_its_reward_on_time_and_keeps_the_mean_of_its_late_parents(monkeypatch):
    asked, parents = [], []

    def duel(worlds, reward, genes, shape, number):
        asked.append(reward)
        rng = np.random.default_rng(number)
        return rng.normal(size=(1, start.GENES)) @ shape.T, rng.normal(size=1), np.zeros(2)

    monkeypatch.setattr(evolution, "_duel", duel)
    monkeypatch.setattr(pilots, "_SAMPLE_FLIGHTS", 2)
    learner = evolution.Evolution(SmallWorlds(), {0: "difference", 0.3: "team"}, PLAIN)
    for number in range(5):
        learner.learn(Workers(1), np.random.default_rng(number), number / 5)
        parents.append(learner._parent.copy())
    assert asked[::16] == ["difference"] * 2 + ["team"] * 3
    assert learner.genes == pytest.approx(np.mean(parents[3:], axis=0))
    assert learner.genes != pytest.approx(parents[-1])


def test_evolution_improves_a_poor_start():
    poor = start.Start({"travel": -0.3, "turn": 0.5, "on_frontier": 0.5}, PLAIN.rates)
    worlds = SmallWorlds()
    learner = evolution.Evolution(worlds, {0: "team"}, poor)

    def lateness():
        return np.mean([rewards.lateness(pilots.fly_noted(worlds.site(n), learner.actor)[0]) for n in range(8)])

    before, rng = lateness(), np.random.default_rng(0)
    for _ in range(4):
        learner.learn(Workers(1), rng, 0)
    assert lateness() < before - 0.1


def test_ddpg_learns_to_choose_what_is_rewarded(monkeypatch):
    room = FEATURES.index("room")

    def explore(worlds, reward, parameters, number):
        inputs = np.random.default_rng(number).normal(0, 0.1, (50, 32, len(FEATURES))).astype(np.float32)
        return [[inputs, inputs[:, 0], inputs[:, 0, room], np.ones(50), inputs]], 0

    monkeypatch.setattr(ddpg, "_explore", explore)
    monkeypatch.setattr(ddpg, "_ACTOR_RATE", 0.01)
    learner, inputs = ddpg.Ddpg(None, "difference", PLAIN, 0), explore(None, None, None, 0)[0][0][0]

    def chosen_room():
        return np.mean([each[learner.actor(each).argmax(), room] for each in inputs])

    assert chosen_room() < 0.05
    learner.learn(Workers(1), np.random.default_rng(0), 0.5)
    assert chosen_room() > 0.15


@needs_train_extra
@pytest.mark.parametrize("trainer", ["evolution", "ddpg"])
def test_a_run_on_own_maps_resumes_to_the_same_model_which_flies(trainer, tmp_path, monkeypatch):
    image = np.full((70, 70), 255)
    image[25:45, 25:45] = 0
    monkeypatch.setattr(evolution, "_PAIRS_A_ROUND", 2)
    monkeypatch.setattr(pilots, "_SAMPLE_FLIGHTS", 3)
    monkeypatch.setattr(ddpg, "_FLIGHTS_A_ROUND", 3)
    monkeypatch.setattr(ddpg, "_UPDATES_A_ROUND", 10)
    monkeypatch.setattr(ddpg, "_REPLAY", 200)
    options = f"--trainer {trainer} --rounds 2 --worlds 1 --jobs 1".split()
    command = ["train", "coverage", *options, "--maps", str(write_map(tmp_path / "maps", image)), "--out"]
    assert main([*command, str(tmp_path / "whole")]) == 0

    kind = {"evolution": evolution.Evolution, "ddpg": ddpg.Ddpg}[trainer]
    learn = kind.learn

    def interrupted(self, workers, rng, done):
        if done:
            raise KeyboardInterrupt
        return learn(self, workers, rng, done)

    with monkeypatch.context() as patch:
        patch.setattr(kind, "learn", interrupted)
        assert main([*command, str(tmp_path / "parts")]) == 130
    assert main([*command, str(tmp_path / "parts")]) == 0

    whole, parts = (Trained.load(tmp_path / name / "actor.npz").network for name in ("whole", "parts"))
    assert (whole.parameters == parts.parameters).all()
    assert whole.layers[1][0][2:].any()  # zero in the plain start
    assert f"--trainer {trainer}" in json.loads((tmp_path / "whole/coverage.json").read_text())["command"]
    scenario = small(0, 7.0)
    plan = dataclasses.replace(
        scenario.plan, mission=Mission(kind="explore", coverage_model=str(tmp_path / "whole/coverage.tflite"))
    )
    site = Site(scenario)
    flight = Rehearsal(site, [pilots.actor(site, load_coverage_planner(plan).score)] * 2).fly()
    assert flight.times_s((0.95,))[0] <= flight.now_s


@needs_train_extra
@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((50, 50)), [], "no room"),
        (np.full((22, 22), 255), [], "nothing to learn"),
        (np.full((50, 50), 255), ["--trainer", "ddpg", "--reward", "team"], "each step"),
    ],
)
def test_what_cannot_be_trained_on_gets_one_line(image, options, cause, tmp_path, capsys):
    maps = write_map(tmp_path / "maps", image)
    assert (
        main(["train", "coverage", "--jobs", "1", "--maps", str(maps), "--out", str(tmp_path / "out"), *options]) == 2
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
