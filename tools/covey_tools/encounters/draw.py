"""Draw an encounter: a small world that the whole fleet must cross, on a bad link, with faults."""

import itertools
import math
import random
from dataclasses import replace

from msgspec import structs

from covey.core.plan import COMFORT_M, Flight, Member, Mission
from covey_sitl import generate
from covey_sitl.scenario import Fault, FaultKind, Radio, Scenario, Sensor

_FAULTS: tuple[FaultKind, ...] = (
    "radio_off",
    "radio_off",
    "deaf",
    "mute",
    "restart",
    "restart",
    "freeze",
    "sensor_stall",
)
ELBOW_S = 0.09  # times the wind: the room that gusts take, without which the guard refuses a gap
_FLEETS = (2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10)


def calm(seed: int, split: generate.Split = "test", elbow_m: float = 0.0) -> Scenario:
    """On a good link, with no wind and no faults. Each drone's goal is another's pad.

    Gaps and pads are laid out as if each drone needed `elbow_m` more room than it is promised.
    """
    rng = random.Random(f"{split} world {seed}")
    drones, outdoors = rng.choice(_FLEETS), rng.random() < 0.25
    bounds = [(1.5, 3), (0.5, 1), (2, 4), (0.3, 1.5)] if outdoors else [(0.8, 2), (0.2, 0.4), (0.8, 1.2), (0.02, 0.1)]
    speed_mps, clearance_m, separation_m, error_m = (round(rng.uniform(*bound), 2) for bound in bounds)
    flight = Flight(
        max_speed_mps=speed_mps, clearance_m=clearance_m, separation_m=separation_m, position_error_m=error_m
    )
    roomy = structs.replace(flight, clearance_m=clearance_m + elbow_m, separation_m=separation_m + 2 * elbow_m)
    kind = rng.choice(("forest", "field") if outdoors else generate.KINDS)
    sensor = Sensor(range_m=round(rng.uniform(4, 8), 1))
    for growth in itertools.count():
        side_m = round(max(12, 2.6 * roomy.spacing_m * (1 + math.sqrt(drones))) * 1.15**growth)
        try:
            world = generate.scenario(
                kind,
                seed,
                split,
                drones=drones,
                corners=True,
                side_m=side_m,
                flight=roomy,
                sensor=sensor,
                radio=Radio(),
            )
        except ValueError:  # no room for this fleet
            continue
        break
    # The generator deals pads to opposite corners in turn, so neighbours on the roster swap across the middle.
    pads = [member.pad for member in world.roster.values()]
    goals = [pads[index ^ 1 if index ^ 1 < drones else index] for index in range(drones)]
    if drones % 2:
        goals[-1], goals[0] = goals[0], goals[-1]
    roster = {number: Member(pad, goal) for number, pad, goal in zip(world.roster, pads, goals, strict=True)}
    return replace(world, mission=Mission(kind="goto"), flight=flight, roster=roster)


def rough(seed: int, split: generate.Split = "test") -> Scenario:
    """The same, with loss, delay, wind, and faults that all begin within 8 s and all end."""
    rng = random.Random(f"{split} weather {seed}")
    wind_mps = rng.choice([0, 0, round(rng.uniform(0, 5), 1), 5])
    scenario = calm(seed, split, ELBOW_S * wind_mps)
    late_s = rng.choice([0, rng.uniform(0, 0.5), rng.uniform(0, 0.5), rng.uniform(0.5, 2), 2])
    steady = rng.random()
    radio = Radio(
        loss=round(rng.choice([0, rng.uniform(0, 0.5), rng.uniform(0, 0.5), rng.uniform(0.5, 0.9), 0.9]), 2),
        delay_s=round(late_s * steady, 2),
        jitter_s=round(late_s * (1 - steady), 2),
    )
    faults, kinds = [], dict.fromkeys(rng.choices(_FAULTS, k=rng.randint(1, 3)))
    # Each hits another drone, since a fault cannot fire on a process that another has stopped.
    for kind, victim in zip(kinds, rng.sample(list(scenario.roster), len(scenario.roster)), strict=False):
        from_s = round(rng.uniform(2, 8), 1)
        uav = None if kind == "radio_off" else victim
        faults.append(Fault(kind=kind, uav=uav, from_s=from_s, until_s=round(from_s + rng.uniform(1.5, 6), 1)))
    sensor = Sensor(range_m=scenario.sensor.range_m, fov_deg=rng.choice([360] * 8 + [270, 87]))
    return replace(scenario, radio=radio, faults=tuple(faults), wind_mps=wind_mps, sensor=sensor)


def blinkered(seed: int, split: generate.Split = "test") -> Scenario:
    """One or two drones with a narrow view and plain GPS explore a small, close world."""
    rng = random.Random(f"{split} blinkers {seed}")
    bounds = (1, 3), (0.4, 1), (0.5, 1.5)
    speed_mps, clearance_m, error_m = (round(rng.uniform(*bound), 2) for bound in bounds)
    return generate.scenario(
        rng.choice(("forest", "forest", "clutter", "rooms", "maze", "traps")),
        seed,
        split,
        drones=rng.choice([1, 1, 1, 2]),
        side_m=36 * (clearance_m + COMFORT_M),
        flight=Flight(max_speed_mps=speed_mps, clearance_m=clearance_m, separation_m=2, position_error_m=error_m),
        sensor=Sensor(range_m=6, fov_deg=rng.choice([70, 87, 87, 180])),
        radio=Radio(),
    )
