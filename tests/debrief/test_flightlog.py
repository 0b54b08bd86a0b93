import base64
import dataclasses
import errno
import json
import math
import os
import resource
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.writer import Writer
from msgspec.structs import replace

from covey.actors import load_planners
from covey.cli import main
from covey.core.drone import Core
from covey.core.modes import Action, Mode
from covey.core.observe.points import Point
from covey.core.signals import Inputs, Packet
from covey.errors import InputError
from covey.flightlog.blackbox import BlackBox
from covey.flightlog.codec import decode, encode
from covey.flightlog.reader import DamagedLog, read_log
from covey.flightlog.records import FORMAT, Note, Start, Tick
from covey.flightlog.writer import BackgroundLog, LogFile, logs_in
from covey.sensors.ld06 import Ld06
from covey.site import read_site
from covey_sitl.devices.ld06 import encode as ld06_bytes
from covey_sitl.scenario_file import DEMO, read_scenario
from debrief.samples import write
from shell.rig import standin_at, working

EARLIER = Path(__file__).parent / "logs"
EXAMPLE = Path(__file__).parents[2] / "docs" / "site.example.toml"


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


def bare_tick(number):
    return Tick(number, Inputs(now_s=number / 10, gps_time_s=None, vehicle=None), None)


def numbers(path):
    return [record.number for record in read_log(path) if isinstance(record, Tick)]


def test_a_log_gives_back_the_plan_and_every_tick_bit_for_bit(plan, tmp_path):
    mission = replace(plan.mission, kind="observe", observe="greedy")
    plan = dataclasses.replace(plan, mission=mission, points=(Point(at=3 + 4j / 3, until_s=9.5),))
    with_prior = dataclasses.replace(plan, prior=read_scenario(DEMO).floorplan)
    written = [tick(0), Note(0.1, "hello"), tick(1)]
    start, *read = read_log(write(tmp_path, Start.of(with_prior, 3), written))
    assert (start.format, start.system_id, len(start.models["path"])) == (FORMAT, 3, 64)
    assert dataclasses.replace(start.plan(), prior=None) == plan
    assert (start.plan().prior.solid == with_prior.prior.solid).all()
    assert [encode(record) for record in read] == [encode(record) for record in written]
    assert read[0].inputs.vehicle == written[0].inputs.vehicle
    assert read[0].inputs.scans[0].range_m.dtype == np.float32


def test_values_that_json_lacks_come_back_as_they_were():
    vehicle = replace(tick(0).inputs.vehicle, height_m=math.nan, accuracy_m=math.inf, velocity=complex(1, -math.inf))
    assert repr(decode(encode(vehicle), type(vehicle))) == repr(vehicle)
    image = np.arange(6, dtype=np.uint16).reshape(2, 3)
    assert decode(encode(image), np.ndarray).tolist() == image.tolist()


@pytest.mark.parametrize("path", sorted(EARLIER.glob("*/*.mcap")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_value_in_a_log_of_an_earlier_release_is_still_read(path):
    def within(part, whole):
        if isinstance(part, dict):
            return all(key in whole and within(value, whole[key]) for key, value in part.items())
        if isinstance(part, list):
            return len(part) == len(whole) and all(map(within, part, whole))
        return part == whole

    with path.open("rb") as file:
        messages = NonSeekingReader(file).iter_messages(log_time_order=False)
        written = [json.loads(message.data) for _, channel, message in messages if "/view" not in channel.topic]
    records = list(read_log(path))
    assert len(records) > 10
    assert within(written, [json.loads(encode(record)) for record in records])
    assert len(records[0].plan().roster) == 2


def test_a_log_cut_at_any_byte_opens_short_of_at_most_a_second(plan, tmp_path):
    path = write(tmp_path, Start.of(plan, 1), map(bare_tick, range(25)))
    with path.open("rb") as file:
        last = SeekingReader(file).get_summary().chunk_indexes[-1]
    size, data_end = path.stat().st_size, last.chunk_start_offset + last.chunk_length
    counts = []
    for length in (*range(size - 1, data_end, -101), *range(data_end, -1, -1)):
        os.truncate(path, length)
        counts.append(len(found := numbers(path)))
        assert found == list(range(len(found)))
        if length % 16 == 0:
            os.truncate(path, length + 4096)  # a file system may pad with zeros
            assert numbers(path) == found
    assert (counts[0], counts[-1]) == (25, 0)
    assert np.diff(counts).max() == 0
    assert np.diff(counts).min() >= -10


@pytest.mark.parametrize("which", [0, 1, -1], ids=["first", "middle", "last"])
def test_damage_to_any_chunk_is_not_taken_for_a_cut(plan, tmp_path, which):
    path = write(tmp_path, Start.of(plan, 1), map(bare_tick, range(25)))
    with path.open("rb") as file:
        chunk = SeekingReader(file).get_summary().chunk_indexes[which]
    head = range(chunk.chunk_start_offset, chunk.chunk_start_offset + 60)
    places = [*head, *range(head.stop, head.start + chunk.chunk_length, 29)]
    whole, raised = path.read_bytes(), 0
    for at in places:
        with path.open("r+b") as file:
            file.write(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            assert numbers(path) == list(range(25))  # the byte was one that reading does not use
        except DamagedLog:
            raised += 1
    assert raised > len(places) / 2


def test_a_newer_format_and_a_foreign_file_are_refused_by_name(plan, tmp_path):
    with pytest.raises(InputError, match="newer release"):
        list(read_log(write(tmp_path, replace(Start.of(plan, 1), format=FORMAT + 1), [])))
    with pytest.raises(InputError, match="not a flight log"):
        list(read_log(DEMO))
    writer = Writer(str(tmp_path / "ros.mcap"))
    writer.start()
    writer.add_message(writer.register_channel("/tick", "json", 0), 0, b"{}", 0)
    writer.finish()
    with pytest.raises(InputError, match="not a flight log of Covey's"):
        list(read_log(tmp_path / "ros.mcap"))


def describes(schema, value):
    """Whether a value fits a schema, which must keep to what Foxglove's parser takes."""
    assert not {"$ref", "anyOf", "allOf"} & set(schema)
    if value is None:
        return schema["nullable"]
    if schema["type"] == "object":
        return all(describes(part, value[name]) for name, part in schema["properties"].items())
    if schema["type"] == "array":
        assert schema["items"]["type"] != "array"
        assert "contentEncoding" not in schema["items"]
        return all(describes(schema["items"], item) for item in value)
    return isinstance(value, {"number": int | float, "integer": int, "string": str, "boolean": bool}[schema["type"]])


def test_a_closed_log_has_the_index_schemas_and_views_that_foxglove_needs(flown, logs):
    counts, last, schemas = Counter(), {}, {}
    with logs_in(logs)[0].open("rb") as file:
        reader = SeekingReader(file, validate_crcs=True)
        summary = reader.get_summary()
        for schema, channel, message in reader.iter_messages():
            assert (channel.message_encoding, schema.encoding) == ("json", "jsonschema")
            counts[channel.id] += 1
            last[schema.name], schemas[schema.name] = json.loads(message.data), json.loads(schema.data)
            assert describes(schemas[schema.name], last[schema.name])
            if channel.topic == "/tick":
                assert message.publish_time / 1e9 == pytest.approx(last[schema.name]["inputs"]["gps_time_s"], abs=1e-3)
    assert counts == summary.statistics.channel_message_counts
    assert all(chunk.message_index_length for chunk in summary.chunk_indexes)
    modes = schemas["covey.Tick"]["properties"]["outputs"]["properties"]["mode"]["oneOf"]
    assert {"title": "WORKING", "const": Mode.WORKING} in modes

    plan, fix, grid = flown[0].scenario.plan, last["foxglove.LocationFix"], last["foxglove.Grid"]
    assert abs(plan.frame.to_metres(fix["latitude"], fix["longitude"]) - flown[0].tracks()[0][-1, 0]) < 1
    assert json.loads(last["foxglove.GeoJSON"]["geojson"])["geometry"]["type"] == "MultiPolygon"
    shades = np.frombuffer(base64.b64decode(grid["data"]), np.uint8).reshape(-1, grid["column_count"])
    assert (shades[plan.coarse.cell(2 + 2j)], shades[plan.coarse.cell(23 + 2j)]) == (255, 127)


def test_a_log_whose_battery_is_pulled_is_a_complete_mcap_file(plan, tmp_path):
    log = LogFile(tmp_path, Start.of(plan, 1))
    for number in range(3):
        log.write(tick(number))
        log.sync()
        with log.path.open("rb") as file:
            assert len(list(SeekingReader(file, validate_crcs=True).iter_messages("/tick"))) == number + 1
    log.close()


def test_logs_are_named_by_a_counter_and_only_the_oldest_logs_make_room(plan, tmp_path):
    for name in ("00007-uav1.mcap", "00010-uav1.mcap", "holiday.mcap"):
        (tmp_path / name).write_bytes(bytes(60_000))
    log = BackgroundLog(tmp_path, Start.of(plan, 1), 100_000)
    log.write(tick(0))
    log.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["00010-uav1.mcap", "00011-uav1.mcap", "holiday.mcap"]
    assert log.problem == ""


def test_a_log_ends_whole_within_the_cap_and_says_so(plan, tmp_path):
    log = BackgroundLog(tmp_path, Start.of(plan, 1), 100_000)
    for number in range(60):
        log.write(tick(number, 444))
    log.close()
    assert "log.max_mb" in log.problem
    assert 50_000 < logs_in(tmp_path)[0].stat().st_size <= 100_000
    assert 10 < len(numbers(logs_in(tmp_path)[0])) < 60


def test_a_long_log_has_its_whole_index_and_leaves_nothing_beside_it(plan, tmp_path):
    log = LogFile(tmp_path, Start.of(plan, 1))
    for second in range(1000):
        log.write(bare_tick(10 * second))
    log.close()
    with log.path.open("rb") as file:
        reader = SeekingReader(file)
        assert len(reader.get_summary().chunk_indexes) == len(list(reader.iter_messages("/tick"))) == 1000
    assert list(tmp_path.iterdir()) == [log.path]


def test_a_disk_that_fills_in_the_middle_of_a_write_leaves_a_complete_file(plan, tmp_path):
    log, ticks = LogFile(tmp_path, Start.of(plan, 1)), [tick(number, 444) for number in range(40)]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            list(map(log.write, ticks))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with log.path.open("rb") as file:
        assert len(list(SeekingReader(file).iter_messages("/tick"))) == len(numbers(log.path)) > 5
    log.close()


@pytest.fixture
def fly_again(logs, tmp_path):
    """Give a log's inputs to a core that writes to a card, and see that it decides as it did."""

    def fly_again(watch_only=False):
        start, *records = read_log(logs_in(logs)[0])
        (tmp_path / "site.toml").write_text(EXAMPLE.read_text())
        (tmp_path / "fleet.key").write_text("ab" * 32)
        site = dataclasses.replace(read_site(tmp_path / "site.toml"), plan=start.plan(), log_dir=tmp_path / "card")
        box = BlackBox(Core(site.plan, 1, load_planners(site.plan)), site, start, 1, watch_only)
        for record in records[:50]:
            if isinstance(record, Tick):
                assert encode(box.step(record.inputs)) == encode(record.outputs)
        return box

    return fly_again


@pytest.mark.parametrize(("watch_only", "files"), [(False, [".json", ".mcap"]), (True, [".mcap"])])
def test_a_flight_leaves_a_memory_beside_its_log_unless_it_only_watched(fly_again, tmp_path, watch_only, files):
    fly_again(watch_only).close()
    assert sorted(path.suffix for path in (tmp_path / "card").iterdir()) == files


def test_a_blocked_disk_and_then_a_full_one_change_no_decision_and_are_reported(fly_again, monkeypatch):
    blocked, release = threading.Semaphore(0), threading.Event()

    def fsync(_):
        blocked.release()
        release.wait()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    box = fly_again()
    assert all(blocked.acquire(timeout=30) for _ in ("the log", "the memory"))
    for _ in range(1000):
        box.log.write(Note(0, "meanwhile"))
    assert "too slow" in box.notices[0]
    release.set()
    box.close()
    assert ["No space left" in notice for notice in box.notices] == [True, True]


@pytest.mark.parametrize("content", [b"", bytes(4096), EXAMPLE.read_bytes()[:400]], ids=["empty", "zeros", "cut"])
def test_a_site_file_that_lost_its_power_is_refused_and_left_as_it_is(content, tmp_path, capsys):
    (site := tmp_path / "site.toml").write_bytes(content)
    assert main(["fly", "--config", str(site)]) == 2
    assert str(site) in capsys.readouterr().err
    assert site.read_bytes() == content
