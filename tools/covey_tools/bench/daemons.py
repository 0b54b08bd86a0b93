"""What a whole `covey fly` process costs, watched from outside while `covey sitl` flies ten of them."""

import statistics
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from covey.flightlog.reader import read_log
from covey.flightlog.records import Tick
from covey_sitl.scenario_file import DEMO

_SCENARIO = DEMO.with_name("crowd.toml")
_POLL_S = 0.1
_START_UP_S = 10.0  # left out of the share of a core: ten daemons load their libraries at once


@dataclass
class _Life:
    born_s: float
    steady: tuple[float, float] | None = None  # the time, and processor time, once started up
    share: float | None = None
    used_s: float = 0.0
    peak_bytes: int = 0

    def sample(self, process: psutil.Process, now_s: float) -> None:
        used_s = self.used_s = sum(process.cpu_times()[:2])
        self.peak_bytes = max(self.peak_bytes, process.memory_info().rss)
        if self.steady:
            self.share = (used_s - self.steady[1]) / (now_s - self.steady[0])
        elif now_s - self.born_s > _START_UP_S:
            self.steady = now_s, used_s


def measure(folder: Path) -> dict[str, object]:
    """Start-up is timed on the daemon that the scenario restarts, as it alone starts with nine peers in the air."""
    lives: dict[int, _Life] = {}
    logs: dict[Path, tuple[float, float]] = {}  # as each appeared: the newest daemon's age and processor time
    command = [sys.executable, "-m", "covey", "sitl", str(_SCENARIO), "--out", str(folder)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            now_s = time.monotonic()
            with suppress(psutil.NoSuchProcess):  # a process can end between any two of these calls
                for child in run.children():
                    if "fly" in child.cmdline():
                        lives.setdefault(child.pid, _Life(now_s)).sample(child, now_s)
            for path in folder.rglob("*.mcap"):
                newest = next(reversed(lives.values()))
                logs.setdefault(path, (now_s - newest.born_s, newest.used_s))
            time.sleep(_POLL_S)
    if run.returncode:
        raise RuntimeError(f"covey sitl exited with {run.returncode}")
    newest_log, (age_s, used_s) = logs.popitem()
    ticks = [record for record in read_log(newest_log) if isinstance(record, Tick)]
    ready_s = next(tick.inputs.now_s for tick in ticks if tick.outputs and tick.outputs.ready) - ticks[0].inputs.now_s
    shares = [100 * life.share for life in lives.values() if life.share is not None]
    return {
        "median % of a core": round(statistics.median(shares), 1),
        "most % of a core": round(max(shares), 1),
        "peak resident, MB": round(max(life.peak_bytes for life in lives.values()) / 1e6),
        "start to first tick, s": round(used_s, 2),
        "start to first tick, wall s": round(age_s, 2),
        "then to ready, wall s": round(ready_s, 2),
    }
