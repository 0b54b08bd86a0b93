import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import shapely

from covey.cli import main
from covey.errors import InputError
from covey.site import named_files, read_site
from covey_sitl.scenario_file import DEMO

EXAMPLE = (Path(__file__).parents[2] / "docs/site.example.toml").read_text()
FROM_FILES = re.sub(
    r"(?s)boundary = .*?\n\n", 'boundary = "paddock.plan"\nkeep_outs = ["zones.csv"]\n\n', EXAMPLE, count=1
)
FROM_FILES = (
    FROM_FILES.replace("149.16505", "149.16495").replace("149.16530", "149.16508").replace("149.16555", "149.16529")
)
FROM_FILES = FROM_FILES.replace('"explore"', '"observe"') + '[[poi]]\nat = "points.csv"\nuntil_s = 60\n'
FROM_FILES += "[[poi]]\nat = [-35.3634, 149.165]\nvalue = 3\n"
MANY_UAVS = "".join(f"[[uav]]\nid = {number}\npad = [-35.3634, 149.165]\n" for number in range(4, 22))


@pytest.fixture
def site(tmp_path):
    for name in ("paddock.plan", "courtyard.yaml", "courtyard.png"):
        shutil.copy(DEMO.with_name(name), tmp_path)
    (tmp_path / "zones.csv").write_text("lat,lon,radius\n-35.36322,149.16505,2\n35.36322,-30.83495,9000\n")
    (tmp_path / "points.csv").write_text("name,lat,lon\ngate,-35.36345,149.16495\ntrough,-35.36340,149.16510\n")

    def read(text=EXAMPLE, key="ab" * 32 + "\r\n"):
        (tmp_path / "fleet.key").write_text(key)
        (tmp_path / "site.toml").write_bytes(text.encode())
        return read_site(tmp_path / "site.toml")

    return read


def test_the_example_becomes_a_plan_in_metres(site):
    read = site()
    plan = read.plan
    assert plan.area.bounds == pytest.approx((0, 0, 72.6, 77.9), abs=0.1)
    assert not shapely.contains_xy(plan.area, 57, 58)
    assert plan.roster[2].pad == pytest.approx(36.3 + 7.8j, abs=0.1)
    assert (plan.range_m, read.key, read.log_dir) == (6, b"\xab" * 32, Path("/var/lib/covey"))


def test_a_file_saved_on_windows_is_the_same_site(site):
    assert site("\ufeff" + EXAMPLE.replace("\n", "\r\n")).plan.digest == site().plan.digest


def test_a_fleet_with_no_radio_needs_no_key_and_a_serial_one_is_told_its_capacity(site):
    assert site(EXAMPLE.replace('"udp"', '"none"'), key="").plan.radio_bytes_per_s is None
    assert site(EXAMPLE.replace('"udp"', '"serial"\nport = "/dev/radio"')).plan.radio_bytes_per_s == 5760


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (EXAMPLE, "", "missing key"),
        ("format = 1", "format = 2\nnovelty = 1", "newer release"),
        ("height_m", "heigth_m", "unknown key `heigth_m`"),
        ("height_m = 3.0", "height_m = nan", "height_m"),
        ("id = 2", "id = 1", "two uavs have id 1"),
        ("[log]", MANY_UAVS + "[log]", "a fleet has 1 to 20 drones, not 21"),
        ("id = 2", "id = 255", "uav #2.id"),
        ("[-35.36343, 149.16505]", "[149.16505, -35.36343]", "uav #1.pad"),
        ("[-35.36343, 149.16505]", "[-35.36300, 149.16550]", "outside the area or in a keep-out"),
        ("[-35.36343, 149.16505]", "[-35.36343, 149.16527]", "m apart"),
        ("[-35.36280, 149.16570]", "[-35.36380, 149.16530]", "crosses itself"),
        ("[-35.36280, 149.16570]", "[-35.26280, 149.16570]", "the limit is 1500 m"),
        ("keep_outs = [", "keep_outs = [[[1, 1], [1, 2], [2, 2]],", "keep-out #1 does not touch"),
        ("keep_outs = [", "keep_outs = [" + "[[1, 1], [1, 2], [2, 2]]," * 700, "limit of 2,000 corners"),
        ("[-35.36343, 149.16505]", "[35.36343, 149.16505]", "the pad of uav 1 is about 7,873 km from the area"),
        ("keep_outs = [", 'keep_outs = ["absent.kml",', "absent.kml: No such file"),
        ("keep_outs = [", 'keep_outs = [{ file = "zones.csv", nmae = "x" },', "did you mean `name`?"),
        ("keep_outs = [", 'keep_outs = [{ file = "zones.csv", name = "circle 2" },', "does not touch the area"),
        ("keep_outs = [", "keep_outs = [7,", "expected text in quotes or a table or a list"),
        ("keep_outs = [", "keep_outs = [[[-36, 149], [-36, 150], [-35, 149.1]],", "leave nothing of the area"),
        ("[log]", '[[poi]]\nat = "points.csv"\n[log]', "points are for"),
        ("[log]", "[[poi]]\nat = [-35.3634, 149.165]\n" * 501 + "[log]", "500"),
        ("keep_outs", "origin = [0, 0]\nkeep_outs", "area.origin is over"),
        ('"explore"', '"goto"', "needs a goal"),
        ('"explore"', '"explore"\nprior_map = "map.yaml"', "needs area.origin"),
        ('address = "192.168.4.12"', "", "uav 2 needs an address"),
        ("192.168.4.12", "192.168.4.11:14650", "uav 1 and uav 2 have the same address"),
        ("[log]", "[world]", "this is a scenario file"),
        ('"/dev/serial', '"dev/serial', "sensor #1.port: expected a path that begins with /"),
        ("192.168.4.12", "drone2.local", "not an IPv4 address"),
        ("192.168.4.12", "192.168.4.12:70000", "not an IPv4 address"),
        ("/dev/ttyAMA0", "COM3", "not a device"),
        ("/dev/ttyAMA0", "tcp:127.0.0.1", "not an IPv4 address and port"),
        ("baud = 921600", "system_id = 9", "no uav has that id"),
        ('"udp"', '"serial"', "go together"),
        ('"udp"', '"serial"\nport = "/dev/ttyAMA0"', "two devices"),
        ('"ld19"', '"a1"', "unknown value 'a1'; use one of ld06, ld19"),
        ("range_m = 6.0", "range_m = 1.0", "too short"),
        ('"fleet.key"', '"other.key"', "other.key: No such file"),
        ('"fleet.key"', '"site.toml"', "64 hexadecimal digits"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_refused_with_the_file_and_the_cause(site, old, new, words):
    assert old in EXAMPLE
    with pytest.raises(InputError, match=r"site\.toml") as refusal:
        site(EXAMPLE.replace(old, new))
    assert words in str(refusal.value)


def test_area_keep_outs_and_points_come_from_files_and_what_is_not_flown_is_noted(site):
    read = site(FROM_FILES)
    plan = read.plan
    assert plan.area.bounds == pytest.approx((-2, 0, 42, 34), abs=0.01)
    assert (
        len(plan.area.interiors) == 3
        and not shapely.contains_xy(plan.area, [30, 27, 8, 13.6], [25, 7.5, 22, 31.2]).any()
    )
    assert [(point.until_s, point.value) for point in plan.points] == [(60, 1), (60, 1), (None, 3)]
    assert plan.points[0].at == pytest.approx(4.5 + 5.6j, abs=0.1)
    assert read.notes[-1].endswith("zones.csv: 1 of its 2 keep-outs touch the area")


def test_a_file_with_its_axes_swapped_is_caught_by_the_pads(site, tmp_path):
    (tmp_path / "field.poly").write_text("8.0 47.0\n8.001 47.0\n8.001 47.001\n")
    text = re.sub(r"(?s)boundary = .*?\n\n", 'boundary = "field.poly"\n', EXAMPLE, count=1)
    with pytest.raises(InputError, match="latitude and longitude are swapped"):
        site(text.replace("[-35.36343, 149.16505]", "[47.0002, 8.0008]"))


def with_prior(text, heading_deg=90):
    text = text.replace("[area]", f"[area]\norigin = [-35.3635, 149.1649]\nmap_heading_deg = {heading_deg}")
    return text.replace("[mission]", '[mission]\nprior_map = "courtyard.yaml"')


def test_a_prior_map_is_turned_to_its_heading(site):
    east, turned = (site(with_prior(EXAMPLE, heading_deg)).plan.prior for heading_deg in (90, 30))
    walls, ground = (east.grid.centres(*mask.nonzero()) for mask in (east.solid, ~east.solid))
    turn = 0.5 + 0.75**0.5 * 1j  # 60 degrees anticlockwise
    assert turned.solid[turned.grid.cells(walls * turn)].mean() > 0.99
    assert turned.solid[turned.grid.cells(ground * turn)].mean() < 0.03


def test_a_site_and_the_files_that_it_names_are_the_same_site_elsewhere(site, tmp_path):
    digest, copy = site(with_prior(FROM_FILES)).plan.digest, tmp_path / "copy"
    copy.mkdir()
    for path in (tmp_path / "site.toml", *named_files(tmp_path / "site.toml")):
        path.rename(copy / path.relative_to(tmp_path))
    assert (read_site(copy / "site.toml").plan.digest, list(tmp_path.iterdir())) == (digest, [copy])
    (copy / "site.toml").write_text(FROM_FILES.replace("zones.csv", "../copy/zones.csv"))
    with pytest.raises(InputError, match="cannot travel"):
        named_files(copy / "site.toml")


def test_a_site_with_no_shape_files_loads_none_of_their_readers(site, tmp_path):
    site()
    script = "import sys, pathlib, covey.site as s; s.read_site(pathlib.Path('site.toml')); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert "covey.area" in loaded and not {"lxml", "covey.geofiles.reader", "PIL"} & set(loaded)


def test_init_writes_a_site_that_reads_and_a_private_key_and_never_overwrites(tmp_path, capsys):
    folder, mask = tmp_path / "field", os.umask(0)
    try:
        assert main(["init", str(folder)]) == main(["init", str(tmp_path)]) == 0
    finally:
        os.umask(mask)
    path, key = folder / "site.toml", read_site(folder / "site.toml").key
    assert (folder / "fleet.key").stat().st_mode & 0o777 == 0o600
    assert key != read_site(tmp_path / "site.toml").key
    assert main(["site", str(path)]) == 0
    assert "P pad" in (out := capsys.readouterr().out) and key.hex() not in out
    path.write_text("mine")
    assert (main(["init", str(folder)]), path.read_text()) == (2, "mine")
    path.unlink()
    assert (main(["init", str(folder)]), read_site(path).key) == (0, key)


def test_the_keys_that_init_leaves_commented_out_are_real(tmp_path):
    main(["init", str(tmp_path)])
    text = re.sub(r"(?m)^# (?!boundary)(?=\w+ = |\[\[\w+\]\]$)", "", (tmp_path / "site.toml").read_text())
    (tmp_path / "site.toml").write_text(text.replace('"wires.kml", ', "").replace('"explore"', '"observe"'))
    read = read_site(tmp_path / "site.toml")
    assert (len(read.plan.roster), len(read.plan.points), read.file.autopilot.watch_only) == (2, 1, True)
