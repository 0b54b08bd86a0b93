"""What a flight was worth: to the team, and to each drone."""

from typing import Literal

import numpy as np

from covey_tools.training.coverage.rehearsal import Rehearsal

RewardName = Literal["team", "difference", "selfish"]

_MARKS = (0.8, 0.9, 0.93, 0.94, 0.95, 0.96, 0.97, 0.99)
_GRACE_S = 2.0  # keeps a world that is seen at a glance from counting for much
_SOON = 0.5  # of the flight's length: ground that a peer saw this much later was no longer found in vain


def lateness(flight: Rehearsal) -> float:
    """The mean logarithm of the times to eight marks from 80 to 99%. The team's reward is its negative."""
    return float(np.log(flight.times_s(_MARKS) + _GRACE_S).mean())


def credit(flight: Rehearsal, reward: RewardName) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell seen after the start: who saw it first, when, and what share of the cell that drone has earned.

    A selfish drone earns all of it. The difference reward is the team's coverage less what it would have been
    without that drone's sightings: nothing for a cell that a peer saw a moment later, and all for one that none did.
    """
    seen_s = flight.seen_s[:, flight.site.counted.ravel()]
    first_s = seen_s.min(axis=0)
    seen_s = seen_s[:, np.isfinite(first_s) & (first_s > 0)]
    first_s, second_s = np.sort(np.vstack([seen_s, np.full_like(seen_s[:1], np.inf)]), axis=0)[:2]
    shares = np.minimum((second_s - first_s) / (_SOON * flight.now_s), 1)
    return seen_s.argmin(axis=0), first_s, np.ones_like(shares) if reward == "selfish" else shares


def earnings(flight: Rehearsal, reward: RewardName, horizon_s: float) -> np.ndarray:
    """Each drone's reward for a whole flight. A cell is worth less the later it is seen, and nothing at the horizon."""
    finder, first_s, shares = credit(flight, reward)
    drones = len(flight.seen_s)
    return np.bincount(finder, shares * (1 - first_s / horizon_s), drones) * drones / max(len(finder), 1)
