"""The real `covey fly` process, against the stand-in on a socket and the lidar on a pty."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from covey.autopilot.codec import Codec
from covey.autopilot.status import read_heartbeat
from covey.core.modes import Mode
from covey.flightlog.reader import read_log
from covey.flightlog.records import Tick
from covey.flightlog.writer import logs_in
from covey_sitl.live.host import LOOPBACK, Host, drain
from covey_sitl.live.lidar import Lidar
from covey_sitl.live.standin import SWITCH_CHANNEL
from covey_sitl.scanner import Scanner
from covey_sitl.scenario import FRAME
from covey_sitl.scenario_file import DEMO, read_scenario
from shell.rig import STEP_S, standin_at

ROOT = Path(__file__).parents[2]
SPEEDUP = 2
# Runs `covey` on a board whose wall clock leaps between 1970 and 2040 each time it is read.
MAD_CLOCK = """
import itertools, sys, time
leaps = itertools.cycle([5, 2.2e9, 2.2e9 - 3600])
time.time, time.time_ns = lambda: next(leaps), lambda: int(next(leaps) * 1e9)
from covey.cli import main
sys.exit(main())
"""


class Bench:
    def __init__(self, host, folder, system_id=2):
        scenario = read_scenario(DEMO)
        pad = scenario.roster[1].pad
        self.standin, self.host, self.folder = standin_at(pad, system_id), host, folder
        self.lidar = Lidar(Scanner(scenario.world, scenario.sensor, np.random.default_rng(0)))
        host.callback(self.lidar.close)
        self.udp, self.port = host.udp_socket(), host.claim_udp_port()
        self.systemd = host.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.systemd.bind(str(folder / "notify"))
        self.systemd.setblocking(False)
        self.notices, self.sent, self.tap = [], [], Codec(0, 0)
        self.began_s, self.now_s = time.monotonic(), 0.0
        corners = [list(FRAME.to_degrees(complex(*corner))) for corner in scenario.plan.area.exterior.coords]
        (folder / "site.toml").write_text(f"""
            mission = {{ kind = "explore" }}
            flight = {{ max_speed_mps = 1.0, clearance_m = 0.3, position_error_m = 0.05 }}
            area = {{ boundary = {corners} }}
            uav = [{{ id = 2, pad = {list(FRAME.to_degrees(pad))} }}]
            autopilot = {{ port = "udpin:{LOOPBACK}:{self.port}", switch_channel = {SWITCH_CHANNEL} }}
            sensor = [{{ model = "ld06", port = "{self.lidar.device}", range_m = {scenario.sensor.range_m} }}]
            radio = {{ kind = "none" }}
        """)

    def start(self):
        self.standin.companion = None
        command = ["env", f"NOTIFY_SOCKET={self.folder / 'notify'}", sys.executable, "-c", MAD_CLOCK, "fly"]
        command += ["--config", str(self.folder / "site.toml"), "--speedup", str(SPEEDUP)]
        self.process = self.host.spawn(command, self.folder / "output")

    def until(self, done):
        deadline_s = time.monotonic() + 60
        while not done():
            assert time.monotonic() < deadline_s, self.output
            self.now_s += STEP_S
            time.sleep(max(self.began_s + self.now_s / SPEEDUP - time.monotonic(), 0))
            self.standin.airframe.advance(STEP_S)
            for data, _ in drain(self.udp):
                self.standin.receive(data, self.now_s)
                self.sent += self.tap.parse(data)
            self.udp.sendto(self.standin.emit(self.now_s), (LOOPBACK, self.port))
            self.lidar.sweep(STEP_S, self.standin.airframe.pose, [])
            self.notices += [data.decode() for data, _ in drain(self.systemd)]

    def wait(self, seconds):
        end_s = self.now_s + seconds
        self.until(lambda: self.now_s >= end_s)

    def engage(self):
        self.standin.channels_us[SWITCH_CHANNEL - 1] = 1000
        self.wait(0.6)
        self.until(lambda: self.state[2])
        self.standin.channels_us[SWITCH_CHANNEL - 1] = 2000
        self.until(lambda: self.state[0] == Mode.WORKING)

    def setpoints_in(self, seconds):
        self.sent.clear()
        self.wait(seconds)
        return sum(message.get_type() == "SET_POSITION_TARGET_LOCAL_NED" for message in self.sent)

    @property
    def state(self):
        return read_heartbeat(self.standin.companion) if self.standin.companion else (None, None, False)

    @property
    def output(self):
        return (self.folder / "output").read_text()


@pytest.fixture
def host():
    with Host() as host:
        yield host


def test_a_daemon_flies_gives_way_to_the_pilot_and_comes_back_disengaged_whatever_the_wall_clock_does(host, tmp_path):
    bench = Bench(host, tmp_path)
    airframe = bench.standin.airframe
    pad = airframe.pose.position
    bench.start()
    bench.until(lambda: bench.state[2])
    assert bench.setpoints_in(0.5) == 0
    bench.engage()
    bench.until(lambda: abs(airframe.pose.position - pad) > 1)

    airframe.take_over()
    bench.until(lambda: bench.state[0] == Mode.IDLE)
    airframe.hand_back()
    assert bench.setpoints_in(1.5) == 0
    bench.engage()
    assert bench.setpoints_in(1) > 0

    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{bench.process.pid}/status").read_text())[1])
    assert peak_kb < 150 * 1024
    bench.process.terminate()
    bench.until(lambda: bench.process.poll() is not None and "STOPPING=1" in bench.notices)
    assert bench.process.returncode == 0, bench.output
    assert "READY=1\nWATCHDOG=1" in bench.notices[0]

    bench.start()  # in the air, in GUIDED, with the switch still up
    bench.until(lambda: bench.state[2])
    assert (bench.setpoints_in(1), bench.state[0]) == (0, Mode.IDLE)
    logs = logs_in(tmp_path / "logs")
    assert [path.name for path in logs] == ["00001-uav2.mcap", "00002-uav2.mcap"]
    ticks = [record for record in read_log(logs[0]) if isinstance(record, Tick)]
    assert [tick.number for tick in ticks] == list(range(len(ticks)))
    assert 0 < ticks[-1].inputs.gps_time_s - 1.8e9 < bench.now_s


def test_a_stalled_daemon_starves_its_watchdog_and_wakes_with_no_burst_and_no_old_scan(host, tmp_path):
    bench = Bench(host, tmp_path)
    bench.start()
    bench.engage()
    bench.wait(2)
    bench.process.send_signal(signal.SIGSTOP)
    os.waitpid(bench.process.pid, os.WUNTRACED)
    bench.wait(0.1)
    bench.notices.clear()
    bench.wait(2)
    assert bench.notices == []
    bench.process.send_signal(signal.SIGCONT)
    bench.until(lambda: len(bench.notices) > 2)
    bench.process.terminate()
    bench.process.wait()
    inputs = [record.inputs for record in read_log(logs_in(tmp_path / "logs")[0]) if isinstance(record, Tick)]
    gaps_s = [after.now_s - before.now_s for before, after in pairwise(inputs)]
    assert min(gaps_s) > 0.07
    assert max(gaps_s) > 1
    assert inputs[np.argmax(gaps_s) + 1].scans == ()


def test_a_drone_that_is_not_in_the_site_file_says_so(host, tmp_path):
    bench = Bench(host, tmp_path, system_id=9)
    bench.start()
    bench.until(lambda: "system 9, which is not a uav of the site file" in bench.output and bench.standin.companion)
    assert bench.state[::2] == (Mode.IDLE, False)


def test_a_bad_site_file_gets_one_line_and_exit_2(tmp_path):
    (tmp_path / "site.toml").touch()
    command = [sys.executable, "-m", "covey", "fly", "--config", "site.toml"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (2, "covey: site.toml: missing key `mission`\n")
