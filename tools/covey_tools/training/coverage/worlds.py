"""Where the coverage actor trains, and how a planner is timed there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey.core.grid import Floorplan
from covey.core.planners import CoveragePlanner
from covey.errors import InputError
from covey_sitl import generate
from covey_tools.training.coverage.rehearsal import Rehearsal
from covey_tools.training.coverage.stage import Site

_FLEETS = (1, 2, 2, 2, 2, 3, 4, 4, 4, 4, 6, 10, 10, 10)
_PAPER_EVERY = 11
_SIDES_GAPS = (18, 32)  # small worlds are cheap, but an actor that never meets distant work does not learn its cost
_DRAWS, _FLEET_DRAWS = 50, 35  # a cramped map gets its last chances with a lone drone


@dataclass(frozen=True)
class Worlds:
    """An endless numbered series of scenarios: on pieces of the user's maps, or on generated ones if there are none."""

    split: generate.Split
    maps: Sequence[Floorplan] = ()

    def site(self, number: int) -> Site:
        if not self.maps and number % _PAPER_EVERY == 0:
            return Site(generate.paper_like(number, self.split))
        rng = np.random.default_rng([generate.SPLITS.index(self.split), number])
        kind = generate.KINDS[number % len(generate.KINDS)]
        for attempt in range(_DRAWS):
            seed, drones = number * _DRAWS + attempt, int(rng.choice(_FLEETS)) if attempt < _FLEET_DRAWS else 1
            try:
                gap_m = 10 * generate.scenario(kind, seed, self.split, drones=1).floorplan.grid.cell_m
                side_m = gap_m * rng.uniform(*_SIDES_GAPS)
                truth = _piece(self.maps[number % len(self.maps)], side_m, rng) if self.maps else None
                return Site(generate.scenario(kind, seed, self.split, drones=drones, side_m=side_m, truth=truth))
            except ValueError:
                continue
        raise InputError(f"--maps: map {number % len(self.maps) + 1} in name order has no room for a drone")


def _piece(floorplan: Floorplan, side_m: float, rng: np.random.Generator) -> Floorplan:
    """A square of a map, round some free cell. Raises ValueError if there is none."""
    side = round(side_m / floorplan.grid.cell_m)
    middle = np.unravel_index(rng.choice(np.flatnonzero(~floorplan.solid)), floorplan.solid.shape)
    starts = (
        max(min(int(at) - side // 2, size - side), 0) for at, size in zip(middle, floorplan.grid.shape, strict=True)
    )
    rows, cols = (slice(at, min(at + side, size)) for at, size in zip(starts, floorplan.grid.shape, strict=True))
    return Floorplan(floorplan.grid.part(rows, cols), floorplan.solid[rows, cols])


def fly(site: Site, planner: CoveragePlanner) -> Rehearsal:
    """The whole fleet under one planner."""
    return Rehearsal(site, [planner] * len(site.pads)).fly()
