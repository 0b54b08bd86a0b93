"""Paired statistics over planners' runs. Intervals resample whole worlds, since runs on one world are alike."""

from typing import Any, NamedTuple

import numpy as np

from covey_tools.bench.tables import markdown

_RESAMPLES = 4000
_LEAST_WORLDS = 3  # fewer give no interval worth printing

MEASURES = {
    "explore": {
        "t80_s": "to 80%, s",
        "t95_s": "to 95%, s",
        "t99_s": "to 99%, s",
        "corrected_pct": "ticks corrected, %",
    },
    "goto": {
        "arrival_s": "arrival, s",
        "length_ratio": "length / shortest",
        "mean_turn_deg": "mean turn, deg",
        "corrected_pct": "ticks corrected, %",
    },
}
COMPARED = {"explore": ("t95_s", "t99_s"), "goto": ("arrival_s", "mean_turn_deg")}
_METHOD = """Brackets are 95% bootstrap intervals over worlds. A run that never reaches a mark counts its whole
time limit, and is counted under "short". A ratio is the geometric mean over paired runs: under 1, the
first planner is better."""


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        digits = 1 if self.mean >= 10 else 3
        interval = "" if np.isnan(self.low) else f" [{self.low:.{digits}f}, {self.high:.{digits}f}]"
        return "-" if np.isnan(self.mean) else f"{self.mean:.{digits}f}{interval}"


def estimate(values: np.ndarray, worlds: np.ndarray) -> Estimate:
    """The mean of the values that are not NaN."""
    known = ~np.isnan(values)
    _, world = np.unique(worlds[known], return_inverse=True)
    sums, counts = np.bincount(world, values[known]), np.bincount(world)
    if len(sums) < _LEAST_WORLDS:
        return Estimate(values[known].mean() if len(sums) else np.nan, np.nan, np.nan)
    return Estimate(values[known].mean(), *ratio_interval(sums, counts))


def ratio_interval(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The 95% bootstrap interval of one sum over another. Each has a term for each world."""
    picks = np.random.default_rng(0).integers(len(above), size=(_RESAMPLES, len(above)))
    return np.percentile(above[picks].sum(axis=1) / below[picks].sum(axis=1), [2.5, 97.5])


class Comparison:
    """Takes results in which every planner has the same cases in the same order."""

    def __init__(self, results: list[dict[str, Any]]) -> None:
        self.mission = results[0]["mission"]
        self.runs: dict[str, list[dict[str, Any]]] = {}
        for result in results:
            self.runs.setdefault(result["planner"], []).append(result)
        self.first, *self.rivals = self.runs
        self.worlds, kinds, drones = (self._column(self.first, key) for key in ("scenario", "kind", "drones"))
        everything = {"all": np.ones(len(kinds), bool)}
        fleets = {f"fleet of {count}": drones == count for count in np.unique(drones)}
        self.fleets = fleets if len(fleets) > 1 else everything
        self.groups = everything | self.fleets | {str(kind): kinds == kind for kind in np.unique(kinds)}

    def values(self, planner: str, key: str) -> np.ndarray:
        values = self._column(planner, key).astype(float)
        return np.where(np.isnan(values), self._column(planner, "limit_s"), values) if key.endswith("_s") else values

    def ratio(self, rival: str, key: str, among: np.ndarray) -> Estimate:
        ours, theirs = (np.maximum(self.values(planner, key)[among], 1e-3) for planner in (self.first, rival))
        return Estimate(*np.exp(estimate(np.log(ours / theirs), self.worlds[among])))

    def text(self) -> str:
        measures, compared = MEASURES[self.mission], COMPARED[self.mission]
        means = [
            {
                "planner": planner,
                "group": name,
                "runs": among.sum(),
                "broke a limit": sum(bool(run["broken"]) for run, pick in zip(runs, among, strict=True) if pick),
                "short": np.isnan(self._column(planner, compared[0]).astype(float)[among]).sum(),
                **{
                    label: estimate(self.values(planner, key)[among], self.worlds[among])
                    for key, label in measures.items()
                },
            }
            for name, among in self.fleets.items()
            for planner, runs in self.runs.items()
        ]
        sections = [_METHOD, "## Means", markdown(means)]
        for rival in self.rivals:
            ratios = [
                {
                    "group": name,
                    "pairs": among.sum(),
                    **{measures[key]: self.ratio(rival, key, among) for key in compared},
                }
                for name, among in self.groups.items()
            ]
            sections += [f"## {self.first} / {rival}", markdown(ratios)]
        return "\n\n".join(sections) + "\n"

    def _column(self, planner: str, key: str) -> np.ndarray:
        return np.array([run[key] for run in self.runs[planner]])
