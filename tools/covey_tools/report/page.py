"""Pack a recording into the page. Everything that a user wrote travels as JSON and is shown as text."""

import base64
import hashlib
import json
import math
import zlib
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import cv2
import msgspec
import numpy as np

from covey.core.plan import TICK_S
from covey_sitl.outcome import Summary, separations_m
from covey_sitl.recording import Recording
from covey_sitl.scenario import Scenario

_WALL_PIXELS, _SEEN_PIXELS = 2048, 600  # the longest side of each layer of the map
_CHART_POINTS = 600
_LAST, _UNSEEN, _UNCOUNTED = 65000, 65534, 65535  # a cell's first sighting, as a share of the run


class Figure(msgspec.Struct, frozen=True):
    label: str
    value: str
    note: str
    broken: bool = False


def headlines(scenario: Scenario, summary: Summary) -> list[Figure]:
    """The few figures that say how a run went, for the page and the terminal."""
    flight = scenario.flight
    if scenario.mission.kind == "explore":
        note = "95% never reached" if summary["t95_s"] is None else f"95% at {summary['t95_s']:.1f} s"
        figures = [Figure("Covered", f"{summary['covered_pct']:.1f}%", note)]
    else:
        note = "some fell short" if summary["arrival_s"] is None else f"the last at {summary['arrival_s']:.1f} s"
        figures = [Figure("Arrived", f"{summary['arrived_pct']:.0f}%", note)]
    figures.append(
        Figure("Time", f"{summary['duration_s']:.1f} s", "finished" if summary["finished"] else "unfinished")
    )
    for label, key in (("Least clearance", "clearance_m"), ("Least separation", "separation_m")):
        if summary[key] is not None:
            limit = f"limit {getattr(flight, key):g} m"
            figures.append(Figure(label, f"{summary[key]:.3f} m", limit, key in summary["broken"]))
    figures.append(Figure("Top speed", f"{summary['speed_mps']:.2f} m/s", f"limit {flight.max_speed_mps:g} m/s"))
    if scenario.faults:
        figures.append(Figure("Faults fired", str(summary["faults_fired"]), f"of {len(scenario.faults)}"))
    return figures


def write_report(recording: Recording, summary: Summary, path: Path) -> None:
    assets = files("covey_tools.report")
    page, style, script = (assets.joinpath(f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    # With no "<" in the data, nothing in it can end its element. The policy then lets only our own script run.
    data = json.dumps(_contents(recording, summary), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    path.write_text(Template(page).substitute(style=style, script=script, digest=digest, data=data), "utf-8")


def _contents(recording: Recording, summary: Summary) -> dict[str, Any]:
    scenario = recording.scenario
    grid, mission = scenario.world.grid, scenario.mission
    positions, yaws_rad = recording.tracks()
    charts = _charts(recording, positions)
    planners = f"coverage: {mission.coverage} · " * (mission.kind == "explore") + f"path: {mission.path}"
    return {
        "name": scenario.name,
        "about": f"{mission.kind} · {planners} · covey {recording.runner}, seed {recording.seed}",
        "broken": bool(summary["broken"]),
        "figures": msgspec.to_builtins(headlines(scenario, summary)),
        "duration_s": recording.duration_s,
        "tick_s": TICK_S,
        "separation_m": scenario.flight.separation_m,
        "box": [*_pair(grid.corner), grid.cols * grid.cell_m, grid.rows * grid.cell_m],
        "walls": _walls_png(scenario.world.solid),
        "seen": _sightings(recording),
        "tracks": _packed(np.stack([positions.real.T, positions.imag.T, yaws_rad.T], axis=-1).round(2), "<f4"),
        "drones": [
            {
                "id": uav,
                "pad": _pair(member.pad),
                "goal": _pair(member.goal),
                "statuses": [[round(s.t_s, 1), s.mode, s.text, _pair(s.goal)] for s in recording.statuses[uav]],
            }
            for uav, member in scenario.roster.items()
        ],
        "faults": [
            {"kind": (fault := scenario.faults[index]).kind, "uav": uav, "from_s": from_s, "until_s": fault.until_s}
            for (index, uav), from_s in recording.fired.items()
        ],
        "charts": charts,
    }


def _charts(recording: Recording, positions: np.ndarray) -> list[dict[str, Any]]:
    """Each point is the least value of its stretch of time, so that no near miss is smoothed away."""
    world, flight = recording.scenario.world, recording.scenario.flight
    stride = math.ceil(len(positions) / _CHART_POINTS)
    nearest = positions[np.arange(len(positions)), world.room_m[world.grid.cells(positions)].argmin(axis=1)]
    series = [
        ("Covered", "%", np.array(recording.covered_pct()), None),
        ("Least separation", " m", separations_m(positions), flight.separation_m),
        ("Least clearance", " m", world.clearances_m(nearest), flight.clearance_m),
    ]
    return [
        {
            "label": label,
            "unit": unit,
            "limit": limit,
            "step_s": stride * TICK_S,
            "values": np.minimum.reduceat(values, np.arange(0, len(values), stride)).round(2).tolist(),
        }
        for label, unit, values, limit in series
        if np.isfinite(values).all()  # one drone has no separation
    ]


def _walls_png(solid: np.ndarray) -> str:
    shrink = min(_WALL_PIXELS / max(solid.shape), 1)
    share = cv2.resize(solid[::-1] * np.uint8(255), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    bgra = np.array([(0, 0, 0, 0), (68, 52, 41, 255)], np.uint8)[(share > 0).view(np.uint8)]
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", bgra)[1].tobytes()).decode()


def _sightings(recording: Recording) -> dict[str, Any]:
    recording.covered_pct()
    coverage = recording.coverage
    shares = coverage.first_seen_s * np.float32(_LAST / max(recording.duration_s, TICK_S))
    cells = np.where(coverage.flyable, np.minimum(shares, _UNSEEN), _UNCOUNTED).astype(np.uint16)[::-1]
    shrink = min(_SEEN_PIXELS / max(cells.shape), 1)
    shown = cv2.resize(cells, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_NEAREST_EXACT)
    return {"width": shown.shape[1], "cells": _packed(shown, "<u2"), "last": _LAST, "uncounted": _UNCOUNTED}


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(zlib.compress(values.astype(dtype).tobytes())).decode()


def _pair(point: complex | None) -> list[float]:
    return [] if point is None else [round(point.real, 3), round(point.imag, 3)]
