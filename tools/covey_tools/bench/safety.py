"""`covey bench safety`: thousands of encounters that try to break a limit, and Covey beside ORCA."""

import argparse
import json
import math
from pathlib import Path
from statistics import fmean, median
from typing import Any

from covey.options import positive
from covey_sitl.generate import SPLITS
from covey_tools.encounters.flights import Encounter, campaign, drifts, fly
from covey_tools.parallel import Workers, add_worker_arguments
from covey_tools.runs import make_folder

Result = dict[str, Any]
_RIVALS = {"bare": "Covey's guard and lines", "orca": "ORCA", "unguarded": "No guard"}
_RIVAL_S = 45.0
_BATCH = 150
_ENCOUNTERS_A_DRIFT = 25


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the results go")
    parser.add_argument("--encounters", type=positive, default=3000, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--rivals", type=int, default=200, metavar="N", help="encounters flown by ORCA too (%(default)s)"
    )
    parser.add_argument("--split", choices=SPLITS, default="test", help="which worlds (default: %(default)s)")
    add_worker_arguments(parser)


def run(args: argparse.Namespace) -> int:
    make_folder(args.out)
    ours = campaign(args.encounters, args.split) + drifts(math.ceil(args.encounters / _ENCOUNTERS_A_DRIFT), args.split)
    rivals = [
        Encounter(seed, mind, trial="calm", duration_s=_RIVAL_S, split=args.split)
        for seed in range(args.rivals)
        for mind in ("bare", "orca", "unguarded")
    ]
    encounters, results = ours + rivals, []
    with (
        Workers(args.jobs, args.scheduler) as workers,
        (args.out / "encounters.jsonl").open("w", encoding="utf-8") as file,
    ):
        for first in range(0, len(encounters), _BATCH):
            batch = workers.map(fly, encounters[first : first + _BATCH], f"from {first} of {len(encounters)}")
            print(*map(json.dumps, batch), sep="\n", file=file, flush=True)
            results += batch
    table = report(results)
    (args.out / "safety.md").write_text(table, encoding="utf-8")
    print(table)
    guarded = [result for result in results if result["mind"] in ("full", "bare")]
    return int(any(result["broken"] or result["faults_fired"] < result["faults"] for result in guarded))


def report(results: list[Result]) -> str:
    rough = [result for result in results if result["trial"] == "rough"]
    lines = _table(
        "Encounters on a bad link",
        {
            "Full core, our actors, flown to the end": [r for r in rough if r["mind"] == "full" and not r["vice"]],
            "Full core, random, hostile or NaN actor": [r for r in rough if r["mind"] == "full" and r["vice"]],
            "Guard and lines, shortest routes": [r for r in rough if r["mind"] == "bare" and not r["vice"]],
            "Guard and lines, random, hostile or NaN": [r for r in rough if r["mind"] == "bare" and r["vice"]],
        },
    )
    fired, drawn = (sum(result[key] for result in rough) for key in ("faults_fired", "faults"))
    lines += ["", f"Faults fired: {fired} of {drawn}."]
    if rates := [result["radio_bytes_per_s"] for result in rough if result["drones"] == 10]:
        lines.append(f"Ten drones sent {fmean(rates):.0f} B/s each on average, and {max(rates):.0f} at most.")

    blinkered = [result for result in results if result["trial"] == "blinkered"]
    groups = {
        "Full core, our actors": [r for r in blinkered if not r["vice"]],
        "Guard and lines, random or hostile": [r for r in blinkered if r["vice"]],
    }
    lines += ["", *_table("A narrow view, and the fastest drift", groups)]

    calm = {mind: [r for r in results if r["trial"] == "calm" and r["mind"] == mind] for mind in _RIVALS}
    lines += ["", *_table("The same worlds on a good link", {_RIVALS[mind]: group for mind, group in calm.items()})]
    times = [(a["finish_s"], b["finish_s"]) for a, b in zip(calm["bare"], calm["orca"], strict=True)]
    if both := [(ours_s, orca_s) for ours_s, orca_s in times if ours_s and orca_s]:
        total = sum(ours_s for ours_s, _ in both) / sum(orca_s for _, orca_s in both)
        ratios = [ours_s / orca_s for ours_s, orca_s in both]
        lines += [
            "",
            f"Over the {len(both)} that both finish, Covey takes {total:.3f} times ORCA's total time "
            f"(mean ratio {fmean(ratios):.3f}, median {median(ratios):.3f}).",
        ]
    return "\n".join(lines) + "\n"


def _least(group: list[Result], key: str) -> str:
    known = [result[key] for result in group if result[key] is not None]
    return f"{min(known):.2f}" if known else ""


def _table(title: str, groups: dict[str, list[Result]]) -> list[str]:
    header = ["Runs", "Broke separation", "Broke clearance or area", "Least spare separation, m"]
    header += ["Least spare clearance, m", "Finished"]
    rows: list[list[object]] = [[title, *header], ["---"] * (len(header) + 1)]
    rows += [
        [
            name,
            len(group),
            sum("separation_m" in result["broken"] for result in group),
            sum(bool({"clearance_m", "area"} & set(result["broken"])) for result in group),
            *(_least(group, key) for key in ("separation_spare_m", "clearance_spare_m")),
            sum(result["finish_s"] is not None for result in group),
        ]
        for name, group in groups.items()
        if group
    ]
    return ["| " + " | ".join(map(str, row)) + " |" for row in rows]
