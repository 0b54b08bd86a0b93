"""What DDPG needs beside an actor: a replay buffer, and TD3's twin critics (Fujimoto et al., 2018)."""

from collections.abc import Sequence

import numpy as np

from covey_tools.training.network import Adam, Network

TRACKING_RATE = 0.01
_DIFFERENCE_WEIGHT = 5


class Replay:
    """The newest transitions. Each is several arrays, of the shapes given."""

    def __init__(self, capacity: int, shapes: Sequence[tuple[int, ...]]) -> None:
        self._columns = [np.zeros((capacity, *shape), np.float32) for shape in shapes]
        self._added = np.zeros(1, np.int64)
        self._capacity = capacity
        self.arrays: list[np.ndarray] = [*self._columns, self._added]

    def __len__(self) -> int:
        return min(int(self._added[0]), self._capacity)

    def add(self, *batch: np.ndarray) -> None:
        slots = (self._added[0] + np.arange(len(batch[0]))) % self._capacity
        for column, values in zip(self._columns, batch, strict=True):
            column[slots] = values
        self._added += len(slots)

    def sample(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        slots = rng.integers(len(self), size=count)
        return [column.take(slots, axis=0) for column in self._columns]


class TwinCritics:
    """Two estimates of an action's worth. Each row of `inputs` is a state and an action, joined by the caller."""

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator) -> None:
        self._critics = [Network(sizes, rng) for _ in range(2)]
        self._targets = [critic.copy() for critic in self._critics]
        self._optimisers = [Adam(critic.parameters) for critic in self._critics]
        self.arrays = [array for adam in self._optimisers for array in adam.arrays]
        self.arrays += [target.parameters for target in self._targets]

    def target_worth(self, inputs: np.ndarray) -> np.ndarray:
        """The lesser of the slow copies' estimates, which keeps errors from being learnt as gains."""
        first, second = self._targets
        return np.minimum(first(inputs), second(inputs))[:, 0]

    def learn(self, inputs: np.ndarray, worth: np.ndarray, rate: float, tries: int = 1) -> float:
        """One step toward `worth` on the Huber loss. Returns the mean absolute error before it.

        Where each run of `tries` rows holds actions tried from one state, their differences weigh most, since
        those are all that the actor learns from.
        """
        for critic, target, adam in zip(self._critics, self._targets, self._optimisers, strict=True):
            error = critic(inputs) - worth[:, None]
            pull = error.clip(-1, 1).reshape(-1, tries)
            pull += _DIFFERENCE_WEIGHT * (pull - pull.mean(axis=1, keepdims=True))
            critic.backward(pull.reshape(-1, 1) / len(error))
            adam.step(critic.gradient, rate)
            target.track(critic, TRACKING_RATE)
        return float(np.abs(error).mean())

    def slope(self, inputs: np.ndarray) -> np.ndarray:
        """How the first critic's estimate grows with each input."""
        critic = self._critics[0]
        return critic.input_slope(np.ones_like(critic(inputs)))
