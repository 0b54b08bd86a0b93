import dataclasses
import errno
import os
import threading

import numpy as np
import pytest
from mcap.reader import make_reader
from msgspec.structs import replace

from covey.core.modes import Action
from covey.core.signals import Inputs, Packet
from covey.errors import InputError
from covey.flightlog.reader import read_log
from covey.flightlog.records import Note, Start, Tick, encode
from covey.flightlog.writer import BackgroundLog, LogFile, logs_in
from covey.sensors.ld06 import Ld06
from covey_sitl.live.lidar import encode as ld06_bytes
from covey_sitl.scenario_file import DEMO, read_scenario
from shell.rig import standin_at, working


@pytest.fixture(scope="module")
def plan():
    scenario = read_scenario(DEMO)
    return dataclasses.replace(scenario.plan, mission=replace(scenario.mission, coverage="nearest-frontier"))


def tick(number, rays=12):
    ranges_m = np.random.default_rng(number).uniform(1, 5, rays)
    inputs = Inputs(
        now_s=number / 10,
        gps_time_s=1.8e9 + number / 10,
        vehicle=standin_at(1 / 3 + 1j / 7).airframe.estimate(number / 10),
        scans=(Ld06(6).feed(ld06_bytes(0, ranges_m), 0, 0.1),),
        packets=(Packet(2, 0.5, b"\0\xff", 7),),
        actions=(Action.ENGAGE,),
    )
    return Tick(number, inputs, working(np.complex128(0.1 + 0.2j), np.float32(3)), 0.5)


def test_a_log_gives_back_the_plan_and_every_tick_bit_for_bit(plan, tmp_path):
    with_prior = dataclasses.replace(plan, prior=read_scenario(DEMO).floorplan)
    log, written = LogFile(tmp_path, Start.of(with_prior, 3)), [tick(0), Note(0.1, "hello"), tick(1)]
    for record in written:
        log.write(record)
    log.close()
    start, *read = read_log(log.path)
    assert (start.system_id, len(start.models["path"])) == (3, 64)
    assert dataclasses.replace(start.plan(), prior=None) == plan
    assert (start.plan().prior.solid == with_prior.prior.solid).all()
    assert [encode(record) for record in read] == [encode(record) for record in written]
    assert read[0].inputs.vehicle == written[0].inputs.vehicle
    assert read[0].inputs.scans[0].range_m.dtype == np.float32
    with log.path.open("rb") as file:
        ticks = [message for _, _, message in make_reader(file).iter_messages("/tick")]
    assert [message.publish_time / 1e9 for message in ticks] == pytest.approx([1.8e9, 1.8e9 + 0.1], abs=1e-3)


def test_a_log_cut_at_any_byte_gives_all_that_had_been_synced(plan, tmp_path):
    log, synced = LogFile(tmp_path, Start.of(plan, 1)), []
    for number in range(3):
        log.write(tick(number))
        synced.append(log.sync())
    log.close()
    whole, cut = log.path.read_bytes(), tmp_path / "cut"
    for length in range(len(whole)):
        for tail in (b"", bytes(4096)) if length % 16 == 0 else (b"",):  # a file system may pad with zeros
            cut.unlink(missing_ok=True)  # overwriting would make ext4 wait for the disk
            cut.write_bytes(whole[:length] + tail)
            try:
                numbers = [record.number for record in read_log(cut) if isinstance(record, Tick)]
            except InputError:
                numbers = []
            assert numbers == [0, 1, 2][: len(numbers)]
            assert len(numbers) >= sum(size <= length for size in synced)


def test_a_newer_format_and_a_foreign_file_are_refused_by_name(plan, tmp_path):
    log = LogFile(tmp_path, replace(Start.of(plan, 1), format=2))
    log.close()
    with pytest.raises(InputError, match="newer release"):
        list(read_log(log.path))
    with pytest.raises(InputError, match="not a flight log"):
        list(read_log(DEMO))


def test_logs_are_named_by_a_counter_and_only_the_oldest_logs_make_room(plan, tmp_path):
    for name in ("00007-uav1.mcap", "00010-uav1.mcap", "holiday.mcap"):
        (tmp_path / name).write_bytes(bytes(60_000))
    log = BackgroundLog(tmp_path, Start.of(plan, 1), 100_000)
    log.write(tick(0))
    log.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["00010-uav1.mcap", "00011-uav1.mcap", "holiday.mcap"]
    assert log.problem == ""


def test_a_log_that_reaches_the_cap_ends_whole_and_says_so(plan, tmp_path):
    log = BackgroundLog(tmp_path, Start.of(plan, 1), 10_000)
    for number in range(20):
        log.write(tick(number, 444))
    log.close()
    assert "log.max_mb" in log.problem
    assert len(list(read_log(logs_in(tmp_path)[0]))) > 1


def test_a_blocked_disk_never_holds_the_caller_and_a_full_one_is_reported(plan, tmp_path, monkeypatch):
    blocked, release = threading.Event(), threading.Event()

    def fsync(_):
        blocked.set()
        release.wait()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    log = BackgroundLog(tmp_path, Start.of(plan, 1), 10**9)
    assert blocked.wait(20)
    for _ in range(2000):
        log.write(Note(0, "meanwhile"))
    assert "too slow" in log.problem
    release.set()
    log.close()
    assert "No space left" in log.problem
