"""`covey bench speed`. Times are processor time unless marked, so a busy machine changes them little."""

import argparse
import contextlib
import dataclasses
import gc
import io
import platform
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from covey import inference
from covey.actors import SHIPPED
from covey.core.plan import Flight
from covey.options import positive
from covey_sitl import generate
from covey_sitl.lockstep import Lockstep
from covey_sitl.outcome import spread
from covey_sitl.scenario import Radio, Scenario, Sensor
from covey_sitl.scenario_file import DEMO, read_scenario
from covey_tools.bench.tables import markdown
from covey_tools.runs import LOGS, conclude

Rows = Iterator[dict[str, object]]

_FLIGHT = Flight(max_speed_mps=2.0, clearance_m=0.8, separation_m=2.0, position_error_m=0.1)
_SITES = ((20, 2), (100, 2), (1000, 2), (100, 20), (1000, 20))  # metres across, and drones


def configure(parser: argparse.ArgumentParser) -> None:
    quick = [name for name in PARTS if name not in _LONG]
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=quick, help=f"default: {' '.join(quick)}")
    parser.add_argument("--seconds", type=positive, default=30, metavar="N", help="flown for each row of ticks")


def run(args: argparse.Namespace) -> int:
    runtime = inference.Interpreter.__module__.partition(".")[0]
    print(f"{platform.machine()}, Python {platform.python_version()}, numpy {np.__version__}, {runtime}")
    for name in args.parts:
        title, measure = PARTS[name]
        with tempfile.TemporaryDirectory() as folder:
            rows = list(tqdm(measure(args, Path(folder)), name, unit=" rows", leave=False, disable=None))
        print(f"\n## {title}\n\n{markdown(rows)}", flush=True)
    return 0


def _forest(side_m: float, drones: int, duration_s: float) -> Scenario:
    scenario = generate.scenario(
        "forest",
        0,
        "validation",
        drones=drones,
        corners=False,
        side_m=side_m,
        flight=_FLIGHT,
        sensor=Sensor(range_m=8),
        radio=Radio(),
    )
    return dataclasses.replace(scenario, duration_s=duration_s)


def _inference(args: argparse.Namespace, folder: Path) -> Rows:
    for path in sorted(SHIPPED.glob("*.tflite")):
        model = inference.Model(path.read_bytes())
        features = np.zeros(model.input.shape, np.float32)
        timer = timeit.Timer("model(features)", timer=time.process_time, globals={"model": model, "features": features})
        yield {"model": path.name, "one inference, ms": f"{timer.timeit(2000) / 2:.4f}"}


def _ticks(args: argparse.Namespace, folder: Path) -> Rows:
    scenarios = [generate.paper_like(0, "validation"), read_scenario(DEMO)]
    for scenario in chain(scenarios, (_forest(side_m, drones, args.seconds) for side_m, drones in _SITES)):
        gc.freeze()  # as the daemon does
        recording = Lockstep(scenario).run(lambda simulation: simulation.t_s >= args.seconds)
        grid = scenario.floorplan.grid
        yield {
            "site": f"{scenario.name.partition('-')[0]}, {grid.cols * grid.cell_m:.0f} m",
            "drones": len(scenario.roster),
            "ticks": len(recording.tick_ms),
            **{f"{name}, ms": value for name, value in spread(recording.tick_ms).items()},
            "mean, ms": f"{np.mean(recording.tick_ms):.3f}",
        }


def _fly_and_report(scenario: Scenario, folder: Path) -> dict[str, object]:
    began_s = time.process_time()
    recording = Lockstep(scenario, logs=folder / LOGS).run()
    flown_s = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        conclude(recording, folder)
    used_s = time.process_time() - began_s
    return {
        "scenario": scenario.name,
        "drones": len(scenario.roster),
        "flown, s": recording.duration_s,
        "times real time": round(recording.duration_s / used_s, 1),
        "outside the core, ms a drone-tick": round(
            (1000 * used_s - sum(recording.tick_ms)) / len(recording.tick_ms), 2
        ),
        "figures and report, s": round(began_s + used_s - flown_s, 2),
        "report, MB": round((folder / "report.html").stat().st_size / 1e6, 2),
    }


def _sim(args: argparse.Namespace, folder: Path) -> Rows:
    for scenario in (read_scenario(DEMO), generate.paper_like(0, "validation")):
        yield _fly_and_report(scenario, folder / scenario.name)


def _command(args: argparse.Namespace, folder: Path) -> Rows:
    command = [sys.executable, "-m", "covey", "--help"]
    times_s = timeit.repeat(lambda: subprocess.run(command, capture_output=True, check=True), number=1, repeat=5)
    yield {"command": "covey --help", "median wall time, s": f"{np.median(times_s):.3f}"}


def _daemon(args: argparse.Namespace, folder: Path) -> Rows:
    from covey_tools.bench import daemons

    return daemons.in_a_crowd(folder)


def _memory(args: argparse.Namespace, folder: Path) -> Rows:
    from covey_tools.bench import daemons

    return daemons.over_hours(_forest(1000, 1, 7200), folder)


PARTS: dict[str, tuple[str, Callable[[argparse.Namespace, Path], Rows]]] = {
    "inference": ("A bare inference, floats in and out", _inference),
    "ticks": ("One tick of one drone's core", _ticks),
    "sim": ("covey sim, with logs and report", _sim),
    "command": ("The command line", _command),
    "daemon": ("A daemon with a lidar and nine peers", _daemon),
    "memory": ("A daemon's memory over two hours on a 1 km site", _memory),
}
_LONG = ("memory",)
