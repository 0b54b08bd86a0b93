"""`covey bench observe`: full runs of the observe actor and of greedy, on points whose windows are short."""

import argparse
import dataclasses
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from covey.actors import SHIPPED, load_planners
from covey.core.drone import Core
from covey.core.observe.actor import INPUT_NAME, INPUT_SHAPE, OUTPUT_SHAPE, ObserveActor
from covey.core.observe.greedy import Greedy
from covey.core.observe.scene import ObservePlanner
from covey.core.plan import Plan
from covey.inference import Model, load_model
from covey.options import not_negative, positive
from covey_sitl.generate import SPLITS, Split
from covey_sitl.lockstep import Lockstep
from covey_sitl.outcome import summarise
from covey_sitl.scenario import Scenario
from covey_tools.bench.comparison import ratio_interval
from covey_tools.bench.tables import markdown
from covey_tools.parallel import Workers, add_worker_arguments
from covey_tools.runs import make_folder
from covey_tools.training.observe import trials
from covey_tools.training.observe.rehearsal import Rehearsal

BAND_PCT = (60, 85)
_AIM = sum(BAND_PCT) / 200
_STRETCHES = np.geomspace(0.5, 2.5, 24)
_TRIES = 4
_METHOD = """Each case's windows are scaled until greedy, in a full run, observes {} to {}% of the value. The others
then fly it once, with the same seed. Brackets are 95% bootstrap intervals over cases."""

Case = dict[str, Any]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="for results.md and runs.json")
    add("--cases", type=positive, default=68, metavar="N", help="each on a world of its own; default: %(default)s")
    add("--first", type=not_negative, default=0, metavar="N", help="the number of the first world; default: 0")
    add("--split", choices=SPLITS, default="validation", help="keep test for the final figures (default: validation)")
    add("--model", type=Path, default=SHIPPED / "observe.tflite", metavar="FILE", help="default: the shipped actor")
    add("--posted", action="store_true", help="also fly a greedy that waits at well-chosen posts")
    add("--tune", action="store_true", help="first search for greedy's best settings, in rehearsals, and fly those")
    add_worker_arguments(parser)


def run(args: argparse.Namespace) -> int:
    load_model(args.model, INPUT_NAME, INPUT_SHAPE, OUTPUT_SHAPE)
    make_folder(args.out)
    with Workers(args.jobs, args.scheduler) as workers:
        greedy = trials.tune_greedy(workers) if args.tune else Greedy()
        work = partial(fly_case, args.split, greedy, args.model.read_bytes(), args.posted)
        cases = workers.map(work, range(args.first, args.first + args.cases), "cases")
    (args.out / "runs.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n", "utf-8")
    (args.out / "results.md").write_text(text := f"{report(cases)}\n{greedy}\n", "utf-8")
    print(f"{text}\nWritten to {args.out.absolute()}")
    return int(any(summary["broken"] for case in cases for summary in case["runs"].values()))


def fly_case(split: Split, greedy: Greedy, model: bytes, posted: bool, number: int) -> Case:
    site, drawn = trials.missions(split, number, 1)
    stretched = drawn.take(np.zeros(len(_STRETCHES), int)).stretched(_STRETCHES)
    rehearsed = np.sort(Rehearsal(site, stretched).fly(greedy).team)
    untried, error = np.ones(len(rehearsed), bool), 0.0
    for _ in range(_TRIES):
        index = int(np.where(untried, np.abs(rehearsed + error - _AIM), np.inf).argmin())
        scenario = stretched.scenario(site, index)
        runs = {"greedy": _fly(scenario, greedy)}
        if in_band := BAND_PCT[0] <= runs["greedy"]["observed_pct"] <= BAND_PCT[1]:
            break
        untried[index], error = False, runs["greedy"]["observed_pct"] / 100 - rehearsed[index]
    if in_band:
        runs["actor"] = _fly(scenario, ObserveActor(Model(model)))
        runs |= {"posted greedy": _fly(scenario, trials.PostedGreedy(greedy))} if posted else {}
    groups = [f"fleet of {site.drones}", "payloads" if drawn.payload.any() else "no payloads"]
    return {"groups": groups, "window_s": round(float(stretched.window_s[index].mean()), 1), "runs": runs}


def _fly(scenario: Scenario, planner: ObservePlanner) -> dict[str, Any]:
    def make_core(plan: Plan, system_id: int) -> Core:
        return Core(plan, system_id, dataclasses.replace(load_planners(plan), observe=planner))

    return summarise(Lockstep(scenario, make_core=make_core).run())


def report(cases: list[Case]) -> str:
    kept = [case for case in cases if "actor" in case["runs"]]
    count = f"Greedy was brought into the band in {len(kept)} of {len(cases)} cases."
    groups = {name: [c for c in kept if name in c["groups"]] for name in sorted({g for c in kept for g in c["groups"]})}
    rows = [_row(name, group) for name, group in ({"all": kept} | groups).items() if group]
    broken = sum(bool(summary["broken"]) for case in cases for summary in case["runs"].values())
    sections = [_METHOD.format(*BAND_PCT), f"{count} Runs that broke a limit: {broken}."]
    return "\n\n".join([*sections, markdown(rows)] if rows else sections) + "\n"


def _row(name: str, cases: list[Case]) -> dict[str, object]:
    shares = {who: np.array([case["runs"][who]["observed_pct"] for case in cases]) for who in cases[0]["runs"]}
    row: dict[str, object] = {"cases": name, "count": len(cases)}
    row |= {f"{who}, %": f"{share.mean():.1f}" for who, share in shares.items()}
    ours = shares.pop("actor")
    for rival, theirs in shares.items():
        low, high = 100 * (ratio_interval(ours, theirs) - 1)
        row[f"actor over {rival}, %"] = f"{100 * (ours.sum() / theirs.sum() - 1):+.1f} [{low:+.1f}, {high:+.1f}]"
    return row
