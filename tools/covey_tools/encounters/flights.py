"""Fly one encounter and judge it."""

import random
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from msgspec import structs

from covey.actors import load_planners
from covey.core.drone import Core
from covey.core.plan import TICK_S, Plan
from covey.core.planners import Planners
from covey_sitl.generate import Split
from covey_sitl.lockstep import Lockstep, Stepper
from covey_sitl.outcome import ARRIVED_M, summarise
from covey_sitl.scenario import Scenario
from covey_tools.encounters import draw
from covey_tools.encounters.pilots import Bare, Route, Vandal, Vice

Mind = Literal["full", "bare", "orca", "unguarded"]
Trial = Literal["rough", "calm", "blinkered"]
_DRAWS = {"rough": draw.rough, "calm": draw.calm, "blinkered": draw.blinkered}
_DRIFTING_S = 150.0  # many times the memory of what is out of view
SHORT_S = 16.0  # past the start of every fault, and through the first meeting
_TRIES, _LONGER_S = 6, 5.0


@dataclass(frozen=True)
class Encounter:
    seed: int
    mind: Mind
    vice: Vice | None = None  # what replaces the actor or the route
    trial: Trial = "rough"
    duration_s: float = SHORT_S
    split: Split = "test"

    def scenario(self) -> Scenario:
        return replace(_DRAWS[self.trial](self.seed, self.split), duration_s=self.duration_s)

    def lockstep(self, scenario: Scenario) -> Lockstep:
        sim = Lockstep(scenario, self.seed, lambda plan, uav: self._core(scenario, plan, uav))
        for airframe in sim.sky.airframes.values():
            airframe.wander.flat_out = self.trial == "blinkered"
        return sim

    def _core(self, scenario: Scenario, plan: Plan, uav: int) -> Stepper:
        rng = random.Random(f"{self.seed} {uav}")
        vandal = Vandal(self.vice, rng, plan.flight.max_speed_mps) if self.vice else None
        if self.mind == "full":
            ours = load_planners(plan)
            return Core(plan, uav, Planners(ours.coverage, vandal or ours.path))
        if self.mind == "bare":
            at_walls = rng.random() < 0.3 or self.trial == "blinkered"
            return Core(plan, uav, lambda track: Bare(track, vandal or Route(scenario, uav), at_walls))
        from covey_tools.encounters import rivals  # needs pyrvo

        return (rivals.Orca if self.mind == "orca" else rivals.Unguarded)(scenario, uav)


def campaign(count: int, split: Split = "test") -> list[Encounter]:
    """Of every 30: ten have vicious actors, two of them on the full core; one flies our own actors to the end."""
    vices = get_args(Vice)
    return [
        Encounter(seed, "full", duration_s=600.0, split=split)
        if seed % 30 == 1
        else Encounter(seed, "bare" if seed % 15 else "full", None if seed % 3 else vices[seed // 3 % 3], split=split)
        for seed in range(count)
    ]


def drifts(count: int, split: Split = "test") -> list[Encounter]:
    """With a narrow view. In turn: our own actors, one that rams walls, our own again, and one that wanders."""
    turns: tuple[tuple[Mind, Vice | None], ...] = (
        ("full", None),
        ("bare", "hostile"),
        ("full", None),
        ("bare", "random"),
    )
    return [Encounter(seed, *turns[seed % 4], "blinkered", _DRIFTING_S, split) for seed in range(count)]


class _Watch:
    """Ends a calm run once no drone has got anywhere for 8 s, and counts it as unfinished."""

    def __init__(self) -> None:
        self._since_s, self._places = 0.0, np.zeros(1, complex)

    def __call__(self, sim: Lockstep) -> bool:
        places = np.array([pose.position for pose in sim.sky.poses.values()])
        if np.abs(places - self._places).max() > 0.5:
            self._since_s, self._places = sim.t_s, places
        return sim.t_s - self._since_s > 8.0


def fly(encounter: Encounter) -> dict[str, Any]:
    """A fault can find nothing to bite, as when no packet comes while a drone is deaf. The encounter is then flown
    again with that fault prolonged, unless it has already broken a limit.
    """
    scenario = encounter.scenario()
    for _ in range(_TRIES):
        sim = encounter.lockstep(scenario)
        result = _judge(encounter, sim)
        if result["broken"] or result["faults_fired"] == result["faults"]:
            break
        fired = {index for index, _ in sim.recording.fired}
        faults = tuple(
            fault if index in fired else structs.replace(fault, until_s=(fault.until_s or 0) + _LONGER_S)
            for index, fault in enumerate(scenario.faults)
        )
        scenario = replace(scenario, faults=faults, duration_s=scenario.duration_s + _LONGER_S)
    return result


def _judge(encounter: Encounter, sim: Lockstep) -> dict[str, Any]:
    recording, scenario = sim.run(_Watch() if encounter.trial == "calm" else lambda _: False), sim.scenario
    summary = summarise(recording, coverage=False)
    positions, _ = recording.tracks()
    west, south, east, north = scenario.plan.area.bounds
    inside = (positions.real > west) & (positions.real < east) & (positions.imag > south) & (positions.imag < north)
    finish_s = _finish_s(scenario, positions) if summary["finished"] else None
    apart_m = summary["separation_m"]
    return {
        **vars(encounter),
        "world": scenario.name,
        "drones": len(scenario.roster),
        "loss": scenario.radio.loss,
        "late_s": scenario.radio.delay_s + scenario.radio.jitter_s,
        "broken": summary["broken"] + ([] if inside.all() else ["area"]),
        "clearance_spare_m": round(summary["clearance_m"] - scenario.flight.clearance_m, 3),
        "separation_spare_m": None if apart_m is None else round(apart_m - scenario.flight.separation_m, 3),
        "separation_m": apart_m,
        "faults": summary["faults"],
        "faults_fired": summary["faults_fired"],
        "finish_s": finish_s,
        "radio_bytes_per_s": summary["radio_bytes_per_s"],
        "last_words": summary["last_words"] if finish_s is None else {},
    }


def _finish_s(scenario: Scenario, positions: np.ndarray) -> float | None:
    if scenario.mission.kind == "explore":
        return round((len(positions) - 1) * TICK_S, 1)
    # With plain GPS a drone cannot know that it is within ARRIVED_M, and gusts move it, so both are allowed on top.
    gaps_m = np.abs(positions - [member.goal for member in scenario.roster.values()])
    there = (gaps_m <= ARRIVED_M + scenario.flight.position_error_m + draw.ELBOW_S * scenario.wind_mps).all(axis=1)
    return round(there.argmax() * TICK_S, 1) if there[-1] else None
