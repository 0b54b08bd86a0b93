"""`covey train path`: a warm start that imitates plain descent, then DDPG with TD3's fixes."""

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from covey.core.grid import Floorplan
from covey.core.path.actor import FEATURES, INPUT_SHAPE, MODEL_NAME, SAMPLED, PathActor, mirrored
from covey.inference import Model
from covey.options import not_negative
from covey_tools.parallel import Workers, add_worker_arguments
from covey_tools.training.export import Trained, quantise, write_model
from covey_tools.training.maps import add_maps_argument, read_maps
from covey_tools.training.network import Adam, Network
from covey_tools.training.path_flights import Flyer, Reward, measure, trials
from covey_tools.training.run import Run
from covey_tools.training.td3 import TRACKING_RATE, Replay, TwinCritics

STATE = FEATURES + 2
_ACTION_GAINS = np.array([3, 1], np.float32)  # the headings that matter are small
_USUAL_WORTH = 5.0  # the critics learn the difference from this, so that they start about right
_ACTION_LIMIT = 1.15  # past the end of its range, so that full speed survives quantising


@dataclass(frozen=True)
class Settings:
    rounds: int = 50
    flyers: int = 16
    steps: int = 200  # of each flyer in a round
    tries: int = 4  # actions tried from each state
    updates: int = 1500  # of the critics in a round; the actor has half as many
    batch: int = 64  # states
    replay: int = 80_000  # states
    actor_sizes: tuple[int, ...] = (FEATURES, 128, 64, 2)
    critic_sizes: tuple[int, ...] = (STATE + 2, 128, 96, 1)
    discount: float = 0.93
    actor_rate: float = 2e-4
    critic_rate: float = 1e-3
    noise: tuple[float, float] = (0.25, 0.5)  # on heading and speed
    target_noise: float = 0.03
    trips: int = 16  # for the learning curves
    reward: Reward = field(default_factory=Reward)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rounds",
        type=not_negative,
        default=Settings.rounds,
        metavar="N",
        help="after the warm start; default: %(default)s",
    )
    add_maps_argument(parser)
    add_worker_arguments(parser)


def run(args: argparse.Namespace) -> int:
    command = ["covey", "train", "path", "--seed", str(args.seed), "--rounds", str(args.rounds)]
    command += ["--maps", str(args.maps)] if args.maps else []
    maps = read_maps(args.maps) if args.maps else []
    settings = Settings(rounds=args.rounds)
    with Workers(args.jobs, args.scheduler) as workers:
        learner = train(settings, args.seed, args.out, maps, workers)
    states = learner.replay.sample(np.random.default_rng(args.seed), 4000)[0]
    trained = Trained(
        MODEL_NAME,
        learner.actor,
        states[:, :FEATURES].reshape(-1, *INPUT_SHAPE),
        shlex.join([*command, "--out", "DIR"]),
        args.seed,
    )
    trained.save(args.out / "actor.npz")
    content = quantise(trained)
    trained = replace(
        trained, results=measure(PathActor(Model(content)), trials(3 * settings.trips, "validation", maps))
    )
    trained.save(args.out / "actor.npz")
    write_model(trained, content, args.out / "path.tflite")
    print(f"To fly it, set path_model in the [mission] table. The learning curves are in {args.out / 'curves.png'}.")
    return 0


def train(settings: Settings, seed: int, folder: Path, maps: Sequence[Floorplan], workers: Workers) -> "Learner":
    learner = Learner(settings, np.random.default_rng(seed))
    walls = [int(floorplan.solid.sum()) for floorplan in maps]
    progress = Run(folder, seed, {**asdict(settings), "maps": walls}, learner.arrays)
    trips = trials(settings.trips, "validation", maps)
    for number, rng in progress.rounds(1 + settings.rounds):
        reward = learner.fly(workers, maps, rng, number == 0)
        if number == 0:
            learner.imitate(rng)
        # The rates fall to a twentieth, which lets the last rounds settle.
        error = learner.improve(rng, 1 - 0.95 * number / max(settings.rounds, 1), critics_only=number == 0)
        progress.log(reward=reward, critic_error=error)
        if number % 5 == 0 or number == settings.rounds:
            progress.log(**measure(PathActor(learner.actor), trips))
    return learner


class Learner:
    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        self._settings, tries = settings, settings.tries
        self.actor = Network(settings.actor_sizes, rng)
        self._target, self._adam = self.actor.copy(), Adam(self.actor.parameters)
        self._critics = TwinCritics(settings.critic_sizes, rng)
        self.replay = Replay(settings.replay, [(STATE,), (tries, 2), (tries,), (tries,), (tries, STATE)])
        self.arrays = [*self._adam.arrays, self._target.parameters, *self._critics.arrays, *self.replay.arrays]

    def fly(self, workers: Workers, maps: Sequence[Floorplan], rng: np.random.Generator, by_descent: bool) -> float:
        """Fill the replay buffer. Returns the mean reward for a step that was flown on from."""
        work = partial(_gather, self._settings, None if by_descent else self.actor, maps)
        flights = workers.map(work, rng.integers(1 << 62, size=self._settings.flyers).tolist())
        states, actions, rewards, ended, after = map(np.concatenate, zip(*flights, strict=True))
        self.replay.add(states, actions, rewards, ended, after)
        self.replay.add(_mirrored(states), actions * [-1, 1], rewards, ended, _mirrored(after))
        return float(rewards[:, 0].mean())

    def imitate(self, rng: np.random.Generator) -> None:
        for _ in range(self._settings.updates):
            states = self.replay.sample(rng, self._settings.batch * self._settings.tries)[0]
            self.actor.backward((self.actor(states[:, :FEATURES]) - _descent(states)) / len(states))
            self._adam.step(self.actor.gradient, self._settings.critic_rate)
        self._target.track(self.actor, 1.0)

    def improve(self, rng: np.random.Generator, pace: float, *, critics_only: bool) -> float:
        """One round of TD3's updates, at this share of the learning rates. Returns the critics' mean error."""
        errors = []
        for update in range(self._settings.updates):
            errors.append(self._teach_critics(rng, pace))
            if update % 2 and not critics_only:
                self._teach_actor(rng, pace)
        return float(np.mean(errors))

    def _teach_critics(self, rng: np.random.Generator, pace: float) -> float:
        settings = self._settings
        states, actions, rewards, ended, after = self.replay.sample(rng, settings.batch)
        states, actions, after = states.repeat(settings.tries, axis=0), actions.reshape(-1, 2), after.reshape(-1, STATE)
        smoothing = settings.target_noise * rng.standard_normal(actions.shape, np.float32)
        later = self._critics.target_worth(_joined(after, self._target(after[:, :FEATURES]) + smoothing))
        worth = rewards.ravel() + settings.discount * (1 - ended.ravel()) * (later + _USUAL_WORTH) - _USUAL_WORTH
        return self._critics.learn(_joined(states, actions), worth, settings.critic_rate * pace, settings.tries)

    def _teach_actor(self, rng: np.random.Generator, pace: float) -> None:
        settings = self._settings
        states = self.replay.sample(rng, settings.batch * settings.tries)[0]
        chosen = self.actor(states[:, :FEATURES])
        gain = self._critics.slope(_joined(states, chosen))[:, STATE:] * _ACTION_GAINS
        excess = chosen - chosen.clip(-_ACTION_LIMIT, _ACTION_LIMIT)
        self.actor.backward((5 * excess - gain) / len(states))
        self._adam.step(self.actor.gradient, settings.actor_rate * pace)
        self._target.track(self.actor, 2 * TRACKING_RATE)


def _gather(settings: Settings, actor: Network | None, maps: Sequence[Floorplan], seed: int) -> list[np.ndarray]:
    """One flyer's steps, as the replay buffer's columns. With no actor it flies plain descent."""
    rng = np.random.default_rng(seed)
    flyer, steps = Flyer(rng, maps, settings.reward), []
    for _ in range(settings.steps):
        state = flyer.state
        chosen = actor(state[None, :FEATURES]) if actor else _descent(state[None])
        # Small and large errors both: the first teach fine steering, the second what else could be done.
        sizes = rng.uniform(0, 1.3, (settings.tries, 1)) ** 2
        sizes[0] *= 0.4
        actions = (chosen.clip(-1, 1) + rng.normal(0, settings.noise, (settings.tries, 2)) * sizes).clip(-1, 1)
        steps.append((state, actions, *flyer.step(actions)))
    return [np.array(column) for column in zip(*steps, strict=True)]


def _joined(states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return np.concatenate([states, actions.clip(-1, 1) * _ACTION_GAINS], axis=1)


def _descent(states: np.ndarray) -> np.ndarray:
    """Roughly the answers that fly straight downhill at full speed."""
    downhill_rad = np.arctan2(states[:, SAMPLED + 3], states[:, SAMPLED + 2])
    return np.stack([downhill_rad.clip(-1, 1), np.ones_like(downhill_rad)], axis=1)


def _mirrored(states: np.ndarray) -> np.ndarray:
    """Every step is learnt both ways round."""
    return np.concatenate([mirrored(states), states[..., FEATURES:] * np.array([1, -1], np.float32)], axis=-1)
