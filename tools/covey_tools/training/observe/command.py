"""`covey train observe`: the actor that flies or, with --domain, the payload paper's team."""

import argparse
from dataclasses import dataclass, replace

import numpy as np

from covey.core.observe.actor import INPUT_NAME, INPUT_SHAPE, ObserveActor
from covey.core.observe.greedy import Greedy
from covey.core.observe.scene import ObservePlanner
from covey.errors import InputError
from covey.inference import Model
from covey.options import not_negative, positive
from covey_tools.parallel import Workers, add_worker_arguments
from covey_tools.payload import command as paper
from covey_tools.training.export import Trained, quantise, write_model
from covey_tools.training.network import Network
from covey_tools.training.observe import trials
from covey_tools.training.observe.evolution import DIFFERENCE, TEAM, Evolution, express
from covey_tools.training.observe.rehearsal import Rehearsal
from covey_tools.training.run import Run

_CURVE_EVERY = 25
_SAMPLES_A_SITE = 150
_ACTOR_DEFAULTS = {"rounds": 100, "team_rounds": 100, "worlds": 24, "scheduler": None}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rounds", type=positive, metavar="N", help="on difference evaluations; default: %(default)s")
    add("--team-rounds", type=not_negative, metavar="N", help="then on the team's score; default: %(default)s")
    add("--worlds", type=positive, metavar="N", help="validation worlds for the card; default: %(default)s")
    add_worker_arguments(parser)
    paper.configure(parser)
    parser.set_defaults(**_ACTOR_DEFAULTS)


def run(args: argparse.Namespace) -> int:
    if args.domain:
        if given := next((name for name, usual in _ACTOR_DEFAULTS.items() if getattr(args, name) != usual), None):
            raise InputError(f"--{given.replace('_', '-')} is for training the actor, and does not go with --domain")
        return paper.run(args)
    paper.refuse_without_domain(args)
    settings = {"rounds": args.rounds, "team-rounds": args.team_rounds}
    options = settings | {"seed": args.seed, "worlds": args.worlds, "out": "DIR"}
    command = " ".join(["covey train observe", *(f"--{key} {value}" for key, value in options.items())])
    stages = ((DIFFERENCE, args.rounds), (TEAM, args.team_rounds))
    schedule = [(stage, number / count) for stage, count in stages for number in range(count)]
    learner = Evolution(args.seed)
    first, few = express(learner.genes), 1 + args.worlds // 4
    progress = Run(args.out, args.seed, settings, learner.arrays)

    with Workers(args.jobs, args.scheduler) as workers:
        for number, rng in progress.rounds(1 + len(schedule)):
            if number:
                progress.log(**learner.learn(workers, rng, *schedule[number - 1]))
            if number % _CURVE_EVERY == 0 or number == len(schedule):
                planners: list[ObservePlanner] = [ObserveActor(express(learner.genes)), Greedy()]
                ours, greedy = trials.observed_pct(workers, "validation", few, planners)
                progress.log(validation_observed_pct=ours, gain_over_greedy_pct=100 * (ours / greedy - 1))

        network = express(learner.genes)
        samples = np.concatenate(workers.map(_Sampler(network).inputs_met, range(few)))
        trained = Trained(INPUT_NAME, network, samples, command, args.seed)
        content = quantise(trained)
        entrants: dict[str, ObservePlanner] = {
            "int8": ObserveActor(Int8Scorer(content)),
            "float": ObserveActor(network),
            "first_parent": ObserveActor(first),
            "greedy": Greedy(),
            "posted_greedy": trials.PostedGreedy(),
        }
        means = trials.observed_pct(workers, "validation", args.worlds, list(entrants.values()))
    trained = replace(trained, results={f"{name}_pct": float(m) for name, m in zip(entrants, means, strict=True)})
    trained.save(args.out / "actor.npz")
    write_model(trained, content, args.out / "observe.tflite")
    print(f"Share of the value observed, in rehearsals on {args.worlds} validation worlds:")
    for name, mean in zip(entrants, means, strict=True):
        print(f"  {name:16}{mean:5.1f}%")
    print(f"To fly it, set observe_model in [mission]. The learning curves are in {args.out / 'curves.png'}.")
    return 0


def _as_in_flight(rows: np.ndarray) -> np.ndarray:
    """Rehearsals have fewer rows for points than the model takes. Empty rows go in front."""
    inputs = np.zeros((rows[..., 0, 0].size, *INPUT_SHAPE), np.float32)
    inputs[:, -rows.shape[-2] :] = rows.reshape(-1, *rows.shape[-2:])
    return inputs


@dataclass(frozen=True)
class Int8Scorer:
    content: bytes

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        model = Model(self.content)
        scores = np.array([model(inputs) for inputs in _as_in_flight(rows)])
        return scores[:, -rows.shape[-2] :].reshape(*rows.shape[:-1], 1)


@dataclass(frozen=True)
class _Sampler:
    network: Network

    def inputs_met(self, number: int) -> np.ndarray:
        met = []

        def score(rows: np.ndarray) -> np.ndarray:
            met.append(_as_in_flight(rows))
            return self.network(rows)

        Rehearsal(*trials.missions("train", number, 6)).fly(ObserveActor(score))
        return np.random.default_rng(number).choice(np.concatenate(met), _SAMPLES_A_SITE, replace=False)
