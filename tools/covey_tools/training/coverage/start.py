"""The networks that the trainers start from, and the few directions in which evolution moves them."""

from dataclasses import dataclass

import numpy as np

from covey.actors import SHIPPED
from covey.core.coverage import FEATURES
from covey.inference import read_card
from covey_tools.training.network import Network

# Each pair has two hidden units, through which the worth of the first feature depends on the second.
PAIRS = (
    ("scraps", "load"), ("nearer", "load"), ("nearer_near", "load"), ("share", "progress"), ("pocket", "progress"),
    ("nearer", "openness"), ("claimed", "openness"), ("lead", "travel"), ("reversal", "haste"), ("held", "fleet"),
)  # fmt: skip
# Those units bend where their features have the values usual for a chosen viewpoint; zero if not listed.
_USUAL = {
    "scraps": -0.4, "nearer": 0.6, "nearer_near": 0.1, "share": 0.8, "pocket": 0.4, "openness": 0.3, "lead": 0.5,
    "travel": -0.3, "haste": -0.4, "held": 0.4,
}  # fmt: skip
SIZES = (len(FEATURES), 2 + 2 * len(PAIRS), 1)
NAMES = (*FEATURES, *map(" by ".join, PAIRS))  # of the genes
GENES = len(NAMES)


@dataclass(frozen=True)
class Start:
    weights: dict[str, float]  # by gene
    rates: tuple[float, float]  # of evolution, first and last: a start that is known better is moved less

    @property
    def genes(self) -> np.ndarray:
        return np.array([self.weights.get(name, 0.0) for name in NAMES])


def plain() -> Start:
    """Ground seen for distance flown, and nothing about peers."""
    return Start({"gain_log": 2.0, "travel": -2.0}, rates=(1.0, 0.2))


def shipped() -> Start:
    return Start(read_card(SHIPPED / "coverage.json").genes, rates=(0.2, 0.1))


STARTS = {"plain": plain, "shipped": shipped}


def express(genes: np.ndarray) -> Network:
    """The network for some genes. Two units carry the linear part, one for each sign."""
    network = Network(SIZES)
    (inner, biases), (outer, _) = network.layers
    direct, paired = np.split(genes, [len(FEATURES)])
    inner[:, 0], inner[:, 1] = direct, -direct
    for index, (first, second) in enumerate(PAIRS, 1):
        units = slice(2 * index, 2 * index + 2)
        inner[FEATURES.index(first), units] = 1
        inner[FEATURES.index(second), units] = 1, -1
    biases[2:] = [-_USUAL.get(name, 0.0) for name in FEATURES] @ inner[:, 2:]
    outer[:, 0] = np.outer([1, *paired], [1, -1]).ravel()
    return network


def effects(features: np.ndarray) -> np.ndarray:
    """What a unit of each gene adds to the score of each row of features."""
    return np.concatenate([express(gene)(features) for gene in np.eye(GENES)], axis=1)
