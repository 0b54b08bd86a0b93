"""Seeded worlds and whole scenarios, for training and measuring.

The three splits draw from separate random streams, so no seed of one gives a world of another. Train on "train",
choose between models on "validation", and fly "test" only to report.
"""

import math
from typing import Literal

import numpy as np
from numpy.random import Generator

from covey.core.grid import Floorplan, Grid
from covey.core.plan import COMFORT_M, Flight, Member, Mission
from covey_sitl.layouts import LAYOUTS
from covey_sitl.scenario import Radio, Scenario, Sensor
from covey_sitl.world import World

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
KINDS = tuple(LAYOUTS)

PAPER_FLIGHT = Flight(max_speed_mps=0.6, clearance_m=0.3, separation_m=1.0, position_error_m=0.05)
PAPER_SENSOR = Sensor(range_m=2.0)

_GAP_CELLS = 10
_SIDES_CELLS = (180, 400)


def floorplan(
    kind: str, seed: int, split: Split = "train", *, side_m: float | None = None, gap_m: float = 1.0
) -> Floorplan:
    """A walled world about `side_m` square (18 to 40 gaps if not given), whose passages are `gap_m` or wider."""
    rng = _stream(kind, seed, split, 0)
    cell_m = gap_m / _GAP_CELLS
    side, stretch = rng.uniform(*_SIDES_CELLS), rng.uniform(0.8, 1.25)
    if side_m is not None:
        side, stretch = side_m / cell_m, 1.0
    image = np.zeros((round(side / stretch), round(side * stretch)), np.uint8)
    LAYOUTS[kind](image, rng, _GAP_CELLS)
    image[[0, -1]] = image[:, [0, -1]] = 1
    return Floorplan(Grid(0j, cell_m, *image.shape), image > 0)


def scenario(
    kind: str,
    seed: int,
    split: Split = "train",
    *,
    mission: Literal["explore", "goto"] = "explore",
    drones: int | None = None,
    corners: bool | None = None,
    side_m: float | None = None,
    flight: Flight | None = None,
    sensor: Sensor | None = None,
    radio: Radio | None = None,
    truth: Floorplan | None = None,
) -> Scenario:
    """Whatever is not given is drawn. Giving one thing leaves the other draws as they were, so runs pair up.

    `truth` is a map to fly in place of a drawn one. The fleet starts together, or from the corners.
    Raises ValueError if it does not fit in the world.
    """
    rng = _stream(kind, seed, split, 1)
    outdoors = kind in ("forest", "field") and rng.random() < 0.5
    drawn = _flight(rng, outdoors), _sensor(rng, outdoors), _radio(rng), int(rng.integers(1, 11)), rng.random() < 0.35
    flight, sensor, radio, drones = flight or drawn[0], sensor or drawn[1], radio or drawn[2], drones or drawn[3]
    corners = drawn[4] if corners is None else corners
    gap_m = max(1.0, round(2 * (flight.clearance_m + COMFORT_M), 1))
    truth = truth or floorplan(kind, seed, split, side_m=side_m, gap_m=gap_m)
    places = _places(World(truth), flight)
    apart_m = flight.spacing_m + 2 * COMFORT_M + 0.3
    pads = _spread(places, _anchors(rng, truth.grid, places, corners), drones, apart_m)
    goals = _goals(rng, places, pads, apart_m) if mission == "goto" else [None] * drones
    # Several times what one drone needs to sweep the world, so that only a fleet that is stuck runs out of time.
    sweep_m = truth.solid.size * truth.grid.cell_m**2 / min(sensor.range_m, 3 * gap_m)
    return Scenario(
        name=f"{kind}-{split}-{seed}",
        floorplan=truth,
        duration_s=round(60 + 2 * sweep_m / flight.max_speed_mps / math.sqrt(drones)),
        mission=Mission(kind=mission),
        flight=flight,
        roster={number: Member(pad, goal) for number, (pad, goal) in enumerate(zip(pads, goals, strict=True), 1)},
        sensor=sensor,
        radio=radio,
    )


def paper_like(
    seed: int, split: Split = "train", drones: int = 4, mission: Literal["explore", "goto"] = "explore"
) -> Scenario:
    """The exploration paper's setting on a new world: 20 m of blocks, a 2 m scanner, starts in the corners."""
    return scenario(
        "blocks",
        seed,
        split,
        mission=mission,
        drones=drones,
        corners=True,
        side_m=20.0,
        flight=PAPER_FLIGHT,
        sensor=PAPER_SENSOR,
        radio=Radio(),
    )


def _stream(kind: str, seed: int, split: Split, purpose: int) -> Generator:
    return np.random.default_rng([SPLITS.index(split), KINDS.index(kind), purpose, seed])


def _flight(rng: Generator, outdoors: bool) -> Flight:
    ranges = [(1.5, 3), (0.5, 1), (2, 4), (0.3, 1.5)] if outdoors else [(0.6, 2), (0.2, 0.35), (1, 1), (0.05, 0.05)]
    speed_mps, clearance_m, separation_m, error_m = (round(rng.uniform(*bounds), 2) for bounds in ranges)
    return Flight(max_speed_mps=speed_mps, clearance_m=clearance_m, separation_m=separation_m, position_error_m=error_m)


def _sensor(rng: Generator, outdoors: bool) -> Sensor:
    range_m = rng.uniform(6, 12) if outdoors else 2 * 4 ** rng.random()
    return Sensor(range_m=round(range_m, 1), fov_deg=float(rng.choice([360, 270, 87], p=[0.8, 0.05, 0.15])))


def _radio(rng: Generator) -> Radio:
    loss, delay_s = round(rng.uniform(0, 0.4), 2), round(rng.uniform(0, 0.3), 2)
    links = [
        Radio(),
        Radio(loss=loss, delay_s=delay_s, jitter_s=delay_s),
        Radio(loss=0.1, delay_s=0.1, bytes_per_s=5760),
    ]
    return links[rng.choice(len(links), p=[0.5, 0.3, 0.2])]


def _places(world: World, flight: Flight) -> np.ndarray:
    """Where a drone can start or stop: roomy cells of the largest connected region, clear of the area's edge."""
    regions = world.regions(flight.clearance_m)
    largest = 1 + np.bincount(regions.ravel(), minlength=2)[1:].argmax()
    rim = math.ceil((flight.position_error_m + flight.clearance_m + 2 * COMFORT_M) / world.grid.cell_m)
    fits = (regions == largest) & (world.room_m >= flight.clearance_m + 1.5 * COMFORT_M)
    rows, cols = np.nonzero(fits[rim:-rim:2, rim:-rim:2])
    if not len(rows):
        raise ValueError("the world has no room for a drone")
    return world.grid.centres(2 * rows + rim, 2 * cols + rim).round(3)


def _anchors(rng: Generator, grid: Grid, places: np.ndarray, corners: bool) -> list[complex]:
    if not corners:
        return [rng.choice(places)]
    width_m, height_m = grid.cols * grid.cell_m, grid.rows * grid.cell_m
    inset = [(0.07, 0.07), (0.93, 0.93), (0.93, 0.07), (0.07, 0.93)]
    return [grid.corner + complex(x * width_m, y * height_m) for x, y in inset]


def _spread(places: np.ndarray, anchors: list[complex], count: int, apart_m: float) -> list[complex]:
    """For each anchor in turn, the nearest place that keeps its distance from those already taken."""
    taken: list[complex] = []
    for index in range(count):
        if not len(places):
            raise ValueError(f"the world has no room for {count} drones")
        taken.append(complex(places[np.abs(places - anchors[index % len(anchors)]).argmin()]))
        places = places[np.abs(places - taken[-1]) >= apart_m]
    return taken


def _goals(rng: Generator, places: np.ndarray, pads: list[complex], apart_m: float) -> list[complex | None]:
    """Each goal lies in the farther half of the world from its pad."""
    wishes = [rng.choice(places[(away_m := np.abs(places - pad)) >= np.median(away_m)]) for pad in pads]
    return [*_spread(places, wishes, len(pads), apart_m)]
