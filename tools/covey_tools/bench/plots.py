"""The picture of a comparison: how each planner gets on, and where the first one wins."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covey_tools.bench.comparison import COMPARED, MEASURES, Comparison


def draw(comparison: Comparison, path: Path) -> None:
    keys = COMPARED[comparison.mission] if comparison.rivals else ()
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure((4.6 * (1 + len(keys)), max(4, 0.3 * len(comparison.groups))), layout="constrained")
        progress, *ratios = figure.subplots(1, 1 + len(keys), squeeze=False)[0]
        (_coverage if comparison.mission == "explore" else _arrivals)(progress, comparison)
        progress.grid(alpha=0.3)
        progress.legend(loc="lower right")
        for axes, key in zip(ratios, keys, strict=True):
            _ratios(axes, comparison, key)
        figure.savefig(path, dpi=110)


def _coverage(axes: Axes, comparison: Comparison) -> None:
    """Worlds differ in size, so time is in units of the first planner's time to 95% on the same world."""
    units_s = comparison.values(comparison.first, "t95_s")
    shares = np.linspace(0, 2, 101)
    for planner, runs in comparison.runs.items():
        curves = [
            np.interp(shares * unit_s, np.arange(len(run["covered_pct_each_s"])), run["covered_pct_each_s"])
            for run, unit_s in zip(runs, units_s, strict=True)
        ]
        axes.plot(shares, np.mean(curves, axis=0), label=planner)
    axes.set(xlabel=f"time / {comparison.first}'s time to 95%", ylabel="covered, %", ylim=(0, 100))


def _arrivals(axes: Axes, comparison: Comparison) -> None:
    for planner, runs in comparison.runs.items():
        ratios = np.sort([run["length_ratio"] for run in runs if run["length_ratio"]])
        axes.step(ratios, 100 * np.arange(1, len(ratios) + 1) / len(runs), where="post", label=planner)
    axes.set(xlabel="length / shortest", ylabel="runs that arrived within it, %", ylim=(0, 101))


def _ratios(axes: Axes, comparison: Comparison, key: str) -> None:
    places = np.arange(len(comparison.groups))
    for index, rival in enumerate(comparison.rivals):
        mean, low, high = np.array([comparison.ratio(rival, key, among) for among in comparison.groups.values()]).T
        rows = places + 0.2 * (index - (len(comparison.rivals) - 1) / 2)
        axes.hlines(rows, low, high, f"C{index + 1}")
        axes.plot(mean, rows, "o", color=f"C{index + 1}", markersize=4)
    axes.axvline(1, color="0.3", linewidth=1)
    axes.set_yticks(places, comparison.groups)
    axes.set_ylim(len(places) - 0.5, -0.5)
    axes.set(title=MEASURES[comparison.mission][key], xlabel=f"{comparison.first} / rival (left of 1 is better)")
