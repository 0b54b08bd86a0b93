"""`covey train coverage`: by evolution or by DDPG, from a warm start, on rehearsed flights."""

import argparse
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

from covey.core.coverage import INPUT_NAME, DistanceAdvantage, NearestFrontier
from covey.core.planners import CoveragePlanner
from covey.errors import InputError
from covey.inference import Model
from covey.options import not_negative, positive
from covey_tools.bench.comparison import Estimate, estimate
from covey_tools.bench.tables import markdown
from covey_tools.parallel import Workers, add_worker_arguments
from covey_tools.training.coverage import pilots, start
from covey_tools.training.coverage.ddpg import Ddpg
from covey_tools.training.coverage.evolution import Evolution
from covey_tools.training.coverage.rewards import RewardName
from covey_tools.training.coverage.stage import Site
from covey_tools.training.coverage.worlds import Worlds, fly
from covey_tools.training.export import Trained, quantise, write_model
from covey_tools.training.maps import add_maps_argument, read_maps
from covey_tools.training.network import Network
from covey_tools.training.run import Run

MARKS_PCT = (80, 95, 99)
_CURVE_EVERY = 25
# Each reward, by the share of the rounds after which it takes over.
_STAGES: dict[str, dict[float, RewardName]] = {
    "staged": {0: "difference", 0.08: "team"},
    **{name: {0: name} for name in get_args(RewardName)},
}

Entrant = Callable[[Site], CoveragePlanner]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--trainer", choices=("evolution", "ddpg"), default="evolution", help="default: %(default)s")
    add("--reward", choices=_STAGES, help="default: staged, which is difference and then team; for ddpg, difference")
    add("--start", choices=start.STARTS, default="plain", help="the first weights; default: %(default)s")
    add("--rounds", type=not_negative, default=250, metavar="N", help="20 s of a core each; default: 250")
    add("--worlds", type=positive, default=160, metavar="N", help="validation worlds for the card; default: 160")
    add_maps_argument(parser)
    add_worker_arguments(parser)


def run(args: argparse.Namespace) -> int:
    reward = args.reward or ("difference" if args.trainer == "ddpg" else "staged")
    if args.trainer == "ddpg" and "team" in _STAGES[reward].values():
        raise InputError(f"--reward {reward}: DDPG needs a reward for each step; give difference or selfish")
    maps = read_maps(args.maps) if args.maps else []
    training, validation, origin = Worlds("train", maps), Worlds("validation", maps), start.STARTS[args.start]()
    settings = {"trainer": args.trainer, "reward": reward, "start": args.start, "rounds": args.rounds}
    options = settings | {"seed": args.seed, "worlds": args.worlds} | ({"maps": args.maps} if maps else {})
    command = shlex.join(["covey", "train", "coverage", *(w for k, v in options.items() for w in (f"--{k}", str(v)))])

    with Workers(args.jobs, args.scheduler) as workers:
        formula = start.express(origin.genes)
        pilots.sample(workers, training, formula)  # so that maps with nothing to learn are refused at once
        learner: Evolution | Ddpg = (
            Evolution(training, _STAGES[reward], origin)
            if args.trainer == "evolution"
            else Ddpg(training, _STAGES[reward][0], origin, args.seed)
        )
        progress = Run(args.out, args.seed, settings | {"maps": [int(m.solid.sum()) for m in maps]}, learner.arrays)
        for number, rng in progress.rounds(1 + args.rounds):
            if number:
                progress.log(**learner.learn(workers, rng, (number - 1) / args.rounds))
            if number % _CURVE_EVERY == 0 or number == args.rounds:
                entrant: dict[str, Entrant] = {"validation": partial(_float_actor, learner.actor)}
                progress.log(**_means(race(workers, validation, 1 + args.worlds // 10, entrant)))

        network = learner.actor
        calibration = _contenders(pilots.sample(workers, training, network), network)
        trained = Trained(INPUT_NAME, network, calibration, f"{command} --out DIR", args.seed)
        content = quantise(trained)
        entrants: dict[str, Entrant] = {
            "int8": partial(_int8_actor, content, True),
            "float": partial(_float_actor, network),
            "no_shapes": partial(_int8_actor, content, False),
            "warm_start": partial(_float_actor, formula),
            "nearest_frontier": partial(_classical, NearestFrontier),
            "distance_advantage": partial(_classical, DistanceAdvantage),
        }
        times = race(workers, validation, args.worlds, entrants, "measuring")
    genes = (
        dict(zip(start.NAMES, learner.genes.round(4).tolist(), strict=True)) if isinstance(learner, Evolution) else {}
    )
    trained = replace(trained, results=_means(times), genes=genes)
    trained.save(args.out / "actor.npz")
    write_model(trained, content, args.out / "coverage.tflite")
    print(f"\nOn {args.worlds} rehearsed validation worlds, with 95% intervals:\n\n{table(times)}\n")
    print(f"To fly it, set coverage_model in [mission]. The learning curves are in {args.out / 'curves.png'}.")
    return 0


def race(
    workers: Workers, worlds: Worlds, count: int, entrants: dict[str, Entrant], label: str | None = None
) -> dict[str, np.ndarray]:
    """The logarithm of each entrant's seconds, by world and mark."""
    times_s = np.array(workers.map(partial(_race, worlds, list(entrants.values())), range(count), label))
    return dict(zip(entrants, np.log(np.maximum(times_s, 1)).swapaxes(0, 1), strict=True))


def table(times: dict[str, np.ndarray]) -> str:
    """Each entrant's times, and the first's over them."""
    (first, ours), *_ = times.items()
    rows = []
    for name, theirs in times.items():
        row: dict[str, object] = {"planner": name}
        for mark, own, other in zip(MARKS_PCT, ours.T, theirs.T, strict=True):
            row[f"to {mark}%, s"] = f"{np.exp(other.mean()):.1f}"
            ratio = Estimate(*np.exp(estimate(own - other, np.arange(len(own)))))
            row[f"{first} / that, {mark}%"] = "" if name == first else ratio
        rows.append(row)
    return markdown(rows)


def _means(times: dict[str, np.ndarray]) -> dict[str, float]:
    return {
        f"{name}_t{mark}_s": float(np.exp(mean))
        for name, logs in times.items()
        for mark, mean in zip(MARKS_PCT, logs.mean(axis=0), strict=True)
    }


def _contenders(inputs: np.ndarray, network: Network) -> np.ndarray:
    """The inputs with the best row in place of each hopeless one, so that the int8 steps are spent on close calls."""
    scores = np.array([network(each) for each in inputs])
    best = np.take_along_axis(inputs, scores.argmax(axis=1, keepdims=True), axis=1)
    return np.where(scores > np.median(scores, axis=1, keepdims=True), inputs, best)


def _race(worlds: Worlds, entrants: list[Entrant], number: int) -> list[np.ndarray]:
    site = worlds.site(number)
    return [fly(site, entrant(site)).times_s(tuple(mark / 100 for mark in MARKS_PCT)) for entrant in entrants]


def _float_actor(network: Network, site: Site) -> CoveragePlanner:
    return pilots.actor(site, network)


def _int8_actor(content: bytes, predict_shapes: bool, site: Site) -> CoveragePlanner:
    return pilots.actor(site, Model(content), predict_shapes)


def _classical(kind: type[NearestFrontier], site: Site) -> CoveragePlanner:
    return kind(site.scenario.plan)
