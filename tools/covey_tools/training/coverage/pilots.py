"""The coverage actor as it flies in training."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from covey.core.coverage import CoverageActor, Scorer, Surveyor
from covey.errors import InputError
from covey_tools.parallel import Workers
from covey_tools.training.coverage.rehearsal import Rehearsal
from covey_tools.training.coverage.stage import Site
from covey_tools.training.coverage.worlds import Worlds

_SAMPLE_FLIGHTS, _SAMPLES_A_FLIGHT = 12, 100


def actor(site: Site, score: Scorer, predict_shapes: bool = True) -> CoverageActor:
    return CoverageActor(Surveyor(site.scenario.plan, site.grid, predict_shapes), score)


def distinct(features: np.ndarray) -> np.ndarray:
    """Which rows are candidates, and not the repeats that fill the model's input. Takes any number of inputs."""
    repeats = (features == features[..., :1, :]).all(axis=-1)
    return repeats.cumsum(axis=-1) == 1


@dataclass
class Diary:
    """Every decision of one drone."""

    times_s: list[float] = field(default_factory=list)
    features: list[np.ndarray] = field(default_factory=list)
    choices: list[int] = field(default_factory=list)


def fly_noted(site: Site, score: Scorer) -> tuple[Rehearsal, list[Diary]]:
    def noting(diary: Diary) -> Scorer:
        def note(features: np.ndarray) -> np.ndarray:
            scores = score(features)
            diary.times_s.append(flight.now_s)
            diary.features.append(features)
            diary.choices.append(int(scores.argmax()))
            return scores

        return note

    diaries = [Diary() for _ in site.pads]
    flight = Rehearsal(site, [actor(site, noting(diary)) for diary in diaries])
    return flight.fly(), diaries


def sample(workers: Workers, worlds: Worlds, score: Scorer, first: int = 0) -> np.ndarray:
    """Inputs that the model meets on a few worlds."""
    flights = workers.map(partial(_inputs_met, worlds, score), range(first, first + _SAMPLE_FLIGHTS))
    if len(inputs := [features for flight in flights for features in flight]) < 2 * _SAMPLE_FLIGHTS:
        raise InputError("--maps: these maps are seen whole from the start, which leaves nothing to learn")
    return np.array(inputs)


def _inputs_met(worlds: Worlds, score: Scorer, number: int) -> list[np.ndarray]:
    inputs = [features for diary in fly_noted(worlds.site(number), score)[1] for features in diary.features]
    return inputs[:: 1 + len(inputs) // _SAMPLES_A_FLIGHT]
