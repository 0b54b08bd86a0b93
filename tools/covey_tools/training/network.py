"""Small dense networks, and what trains them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np


class Network:
    """ReLU layers and a linear output. Every weight is a view of the one flat `parameters`: change that in place."""

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator | None = None) -> None:
        """All zero without `rng`."""
        self.sizes = tuple(sizes)
        self.parameters = np.zeros(sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes)), np.float32)
        self.gradient = np.zeros_like(self.parameters)
        self.layers, self._slopes = self._split(self.parameters), self._split(self.gradient)
        self._inputs: list[np.ndarray] = []
        if rng is not None:
            for weights, _ in self.layers:
                weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The outputs for float32 rows of inputs."""
        self._inputs = []
        for weights, biases in self.layers:
            if self._inputs:
                np.maximum(values, np.zeros(len(weights), np.float32), out=values)  # faster than against a scalar
            self._inputs.append(values)
            values = values @ weights
            values += biases
        return values

    def backward(self, slope: np.ndarray) -> None:
        """Set `gradient`, given a loss's slope at the outputs of the last call."""
        for depth in reversed(range(len(self.layers))):
            np.matmul(self._inputs[depth].T, slope, out=self._slopes[depth][0])
            np.matmul(np.ones(len(slope), np.float32), slope, out=self._slopes[depth][1])
            if depth:
                slope = self._through(depth, slope)

    def input_slope(self, slope: np.ndarray) -> np.ndarray:
        """A loss's slope at the inputs of the last call, given that at its outputs."""
        for depth in reversed(range(1, len(self.layers))):
            slope = self._through(depth, slope)
        return slope @ self.layers[0][0].T

    def copy(self) -> "Network":
        twin = Network(self.sizes)
        twin.parameters[:] = self.parameters
        return twin

    def track(self, other: "Network", rate: float) -> None:
        """Move a little toward another network, as a target network does."""
        self.parameters += np.float32(rate) * (other.parameters - self.parameters)

    def _through(self, depth: int, slope: np.ndarray) -> np.ndarray:
        slope = np.dot(slope, self.layers[depth][0].T)
        slope *= self._inputs[depth] > 0
        return slope

    def _split(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        layers = []
        for inputs, outputs in pairwise(self.sizes):
            block, flat = np.split(flat, [(inputs + 1) * outputs])
            layers.append((block[:-outputs].reshape(inputs, outputs), block[-outputs:]))
        return layers


class Adam:
    """Kingma and Ba's optimiser, on a flat array that it changes in place."""

    def __init__(self, parameters: np.ndarray) -> None:
        self._parameters = parameters
        self._mean, self._square = np.zeros_like(parameters), np.zeros_like(parameters)
        self._steps = np.zeros(1, np.int64)
        self.arrays: list[np.ndarray] = [parameters, self._mean, self._square, self._steps]

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self._steps += 1
        steps = int(self._steps[0])
        # The tiny constants keep a dead unit's moments from decaying into subnormal numbers, which are slow.
        self._mean += 0.1 * (gradient - self._mean + 1e-20)
        self._square += 0.001 * (gradient * gradient - self._square + 1e-20)
        rate *= (1 - 0.999**steps) ** 0.5 / (1 - 0.9**steps)
        self._parameters -= float(rate) * self._mean / (np.sqrt(self._square) + 1e-8)
