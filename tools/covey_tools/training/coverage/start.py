"""The network that both trainers start from, and the few directions in which evolution moves it."""

import numpy as np

from covey.core.coverage import FEATURES
from covey_tools.training.network import Network

# The warm start: ground seen for distance flown, scraps first, away from peers' goals. The weights are rounded from
# a short pilot run of evolution.
FORMULA = {
    "travel": -2.0, "travel_far": -1.0, "turn": -0.3, "reversal": -0.4, "held": 0.25, "on_frontier": -0.25,
    "gain": 1.2, "gain_log": 0.7, "edge": -0.5, "scraps": 1.5, "scraps_wide": 0.5, "fresh_far": -0.7,
    "pull_mine": 0.5, "lead": 0.4, "claimed": -1.5, "crowd": -0.2,
}  # fmt: skip

# Each pair has two hidden units, through which the worth of the first feature depends on the second.
PAIRS = (
    *((name, "progress") for name in ("travel", "gain", "scraps", "pull", "lead")),
    *((name, "openness") for name in ("travel", "gain", "scraps", "pull")),
    *((name, "travel") for name in ("gain", "lead", "pocket")),
    *((name, "haste") for name in ("turn", "reversal", "room")),
    ("pull", "pocket"),
)
SIZES = (len(FEATURES), 2 + 2 * len(PAIRS), 1)
GENES = len(FEATURES) + len(PAIRS)


def first_genes() -> np.ndarray:
    return np.array([FORMULA.get(name, 0) for name in FEATURES] + [0] * len(PAIRS))


def express(genes: np.ndarray, middle: np.ndarray) -> Network:
    """The network for some genes. `middle` holds each feature's usual value, where the pairs' units bend."""
    network = Network(SIZES)
    (inner, biases), (outer, _) = network.layers
    direct, paired = np.split(genes, [len(FEATURES)])
    inner[:, 0], inner[:, 1] = direct, -direct
    for index, (first, second) in enumerate(PAIRS, 1):
        units = slice(2 * index, 2 * index + 2)
        inner[FEATURES.index(first), units] = 1
        inner[FEATURES.index(second), units] = 1, -1
    biases[2:] = -middle @ inner[:, 2:]
    outer[:, 0] = np.outer([1, *paired], [1, -1]).ravel()
    return network


def effects(features: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """What a unit of each gene adds to the score of each row of features."""
    return np.concatenate([express(gene, middle)(features) for gene in np.eye(GENES)], axis=1)
