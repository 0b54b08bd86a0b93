"""Evolution strategies (Salimans et al., 2017): fly a mutant and its mirror image on one world, and lean to the better.

A flight's time is noisy, so only the genes of `start` move, each mutation changes decisions about equally, and
both mutants meet the same world. On the team's reward the whole fleet shares a mutation. On the difference and
selfish rewards each drone has its own, and answers for it alone.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from covey.core.coverage import FEATURES
from covey_tools.parallel import Workers
from covey_tools.training.coverage import pilots, rewards, start
from covey_tools.training.coverage.rehearsal import Rehearsal
from covey_tools.training.coverage.worlds import Worlds
from covey_tools.training.network import Network

_PAIRS_A_ROUND = 16
_MUTATION = 0.11  # of each gene, in the spread of scores among the likely candidates
_PAIRED_MUTATION = 0.7  # of that, for the genes of the hidden pairs
_SPREAD = 0.5  # only the scores' order matters, so their spread is held at this
_OUTLIER = 2.0  # in a round's rms: one freak flight counts no more than this
_RESHAPE_EVERY = 25  # rounds: the likely candidates change as the actor does
_AVERAGE_FROM = 0.55  # of the rounds: the parents from then on wander round the best, and their mean is kept


class Evolution:
    def __init__(self, worlds: Worlds, stages: Mapping[float, rewards.RewardName], origin: start.Start) -> None:
        """`stages` holds each reward by the share of the rounds after which it takes over."""
        self._worlds, self._stages, self._rates = worlds, stages, origin.rates
        self._parent, self.genes = origin.genes, origin.genes
        self._covariance = np.zeros((start.GENES, start.GENES))  # of the genes' effects on the likely candidates
        self._rounds, self._averaged = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self.arrays = [self._parent, self.genes, self._covariance, self._rounds, self._averaged]

    @property
    def actor(self) -> Network:
        return start.express(self.genes)

    def learn(self, workers: Workers, rng: np.random.Generator, done: float) -> dict[str, float]:
        """One round. `done` is the share of all rounds that came before it."""
        if self._rounds[0] % _RESHAPE_EVERY == 0:
            inputs = pilots.sample(workers, self._worlds, start.express(self._parent), int(rng.integers(1 << 24)))
            self._covariance[:] = _covariance(inputs, self._parent)
        self._parent *= _SPREAD / np.sqrt(self._parent @ self._covariance @ self._parent)
        reward = self._stages[max(share for share in self._stages if share <= done)]
        work = partial(_duel, self._worlds, reward, self._parent, self._shape())
        duels = workers.map(work, range(first := int(rng.integers(1 << 24)), first + _PAIRS_A_ROUND))
        mutations, margins, lateness = (np.concatenate(column) for column in zip(*duels, strict=True))
        margins = (margins / (np.sqrt(np.mean(margins**2)) + 1e-9)).clip(-_OUTLIER, _OUTLIER)
        rate = self._rates[0] ** (1 - done) * self._rates[1] ** done
        self._parent += rate * (margins @ mutations) / np.sqrt(len(margins) * _PAIRS_A_ROUND)
        self._rounds += 1
        self._averaged += done >= _AVERAGE_FROM
        self.genes += (self._parent - self.genes) / max(self._averaged[0], 1)
        return {"training_time_s": float(np.exp(lateness.mean()))}

    def _shape(self) -> np.ndarray:
        """Turns standard normal numbers into a mutation."""
        sizes, axes = np.linalg.eigh(self._covariance + 0.004 * np.eye(start.GENES))
        # A feature that is the same for all candidates cannot sway a choice, except through its pairs.
        freedom = np.where(np.arange(start.GENES) < len(FEATURES), self._covariance.diagonal() > 1e-6, _PAIRED_MUTATION)
        return freedom[:, None] * (axes / np.sqrt(sizes)) @ axes.T * _MUTATION * _SPREAD


def _covariance(inputs: np.ndarray, genes: np.ndarray) -> np.ndarray:
    effects = start.effects(inputs.reshape(-1, len(FEATURES))).reshape(*inputs.shape[:2], -1)
    scores = effects @ genes
    likely = np.exp((scores - scores.max(axis=1, keepdims=True)) / (0.8 * np.sqrt(scores.var(axis=1).mean())))
    likely *= pilots.distinct(inputs)
    likely /= likely.sum(axis=1, keepdims=True)
    effects -= np.einsum("dc,dcg->dg", likely, effects)[:, None]
    rows = (effects * np.sqrt(likely)[..., None]).reshape(-1, start.GENES)
    return rows.T @ rows / len(inputs)


def _duel(
    worlds: Worlds, reward: rewards.RewardName, genes: np.ndarray, shape: np.ndarray, number: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mutations tried on one world, by how much each beat its mirror image, and the two flights' lateness."""
    site = worlds.site(number)
    mutants = 1 if reward == "team" else len(site.pads)
    mutations = np.random.default_rng(number).standard_normal((mutants, start.GENES)) @ shape.T
    flights = []
    for sign in (1, -1):
        actors = [pilots.actor(site, start.express(genes + sign * mutation)) for mutation in mutations]
        flights.append(Rehearsal(site, [*actors] * (len(site.pads) // mutants)).fly())
    lateness = np.array([rewards.lateness(flight) for flight in flights])
    if reward == "team":
        return mutations, np.diff(lateness), lateness
    horizon_s = 1.2 * max(flight.now_s for flight in flights) + 1
    plus, minus = (rewards.earnings(flight, reward, horizon_s) for flight in flights)
    return mutations, plus - minus, lateness
