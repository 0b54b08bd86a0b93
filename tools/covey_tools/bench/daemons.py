"""What a whole `covey fly` process costs, watched from outside as `covey sitl` flies it."""

import dataclasses
import math
import statistics
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil

from covey.core.plan import TICK_S
from covey.flightlog.reader import read_log
from covey.flightlog.records import Start, Tick
from covey.flightlog.writer import logs_in
from covey_sitl.live.launcher import Launcher
from covey_sitl.recording import Recording
from covey_sitl.scenario import Fault, Radio, Scenario
from covey_sitl.scenario_file import DEMO, read_scenario
from covey_tools.runs import LOGS

_LINKS = {"no loss": Radio(), "57,600 baud, 10% lost": Radio(loss=0.1, bytes_per_s=5760)}
_RESTARTS = tuple(Fault(kind="restart", uav=uav, from_s=2 * uav, until_s=2 * uav + 1) for uav in (1, 4, 7, 10))
_START_UP_SAMPLES = 3  # left out of the share of a core
_MARKS_MIN = (0, 10, 30, 60, 90, 120)
_SPEEDUP = 12


class _Sample(NamedTuple):
    t_s: float
    used_s: float
    resident_mb: float


def in_a_crowd(folder: Path) -> Iterator[dict[str, object]]:
    """Start-up is timed on daemons that restart, as they alone start with nine peers in the air."""
    crowd = read_scenario(DEMO.with_name("crowd.toml"))
    for number, (link, radio) in enumerate(_LINKS.items()):
        scenario = dataclasses.replace(crowd, radio=radio, faults=_RESTARTS, duration_s=30)
        recording, lives = _fly(scenario, run := folder / str(number), speedup=1)
        spans = [(life[_START_UP_SAMPLES], life[-1]) for life in lives if len(life) > 4 * _START_UP_SAMPLES]
        shares = [100 * (last.used_s - first.used_s) / (last.t_s - first.t_s) for first, last in spans]
        readies_s = dict(map(_ready_gps_s, logs_in(run / LOGS)))  # each drone's last log wins
        waits_s = [readies_s[fault.uav or 0] - recording.start_gps_s - (fault.until_s or 0) for fault in _RESTARTS]
        yield {
            "link": link,
            "median % of a core": round(statistics.median(shares), 1),
            "most % of a core": round(max(shares), 1),
            "peak resident, MB": round(max(sample.resident_mb for life in lives for sample in life)),
            "each start to ready, wall s": " ".join(f"{wait_s:.1f}" for wait_s in waits_s),
        }


def over_hours(scenario: Scenario, folder: Path) -> Iterator[dict[str, object]]:
    _, lives = _fly(scenario, folder, _SPEEDUP)
    for first, last in pairwise(_MARKS_MIN):
        if sizes_mb := [one.resident_mb for life in lives for one in life if first < one.t_s / 60 <= last]:
            yield {
                "flown, min": f"{first} to {last}",
                "median resident, MB": round(statistics.median(sizes_mb), 1),
                "most, MB": round(max(sizes_mb), 1),
            }


def _fly(scenario: Scenario, folder: Path, speedup: float) -> tuple[Recording, list[list[_Sample]]]:
    """Each daemon is sampled once a second of wall time."""
    folder.mkdir(exist_ok=True)
    launcher = Launcher(scenario, 0, folder / LOGS, speedup, None)
    lives: dict[int, list[_Sample]] = {}

    def sample() -> None:
        t_s = launcher.recording.duration_s
        for child in () if round(t_s / TICK_S) % round(speedup / TICK_S) else psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                if "fly" in child.cmdline():
                    taken = _Sample(t_s, sum(child.cpu_times()[:2]), child.memory_info().rss / 1e6)
                    lives.setdefault(child.pid, []).append(taken)

    return launcher.run(sample), list(lives.values())


def _ready_gps_s(log: Path) -> tuple[int, float]:
    """Whose log it is, and when that daemon was first ready."""
    start, *records = read_log(log)
    assert isinstance(start, Start)
    ready = (tick for tick in records if isinstance(tick, Tick) and tick.outputs and tick.outputs.ready)
    return start.system_id, next((tick.inputs.gps_time_s or 0.0 for tick in ready), math.inf)
