import cmath
import math
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

from covey.core.grid import Floorplan, Grid
from covey.core.signals import Ray, Setpoint
from covey_sitl import generate
from covey_sitl.airframe import Airframe, Pose
from covey_sitl.disturbances import WANDER_MPS, Wander, Wind
from covey_sitl.scanner import RAYS, STEP_RAD, Scanner
from covey_sitl.scenario import Sensor
from covey_sitl.world import World


class NoNoise:
    def normal(self, mean, deviation, count):
        return np.zeros(count)


def open_world(*solid_cells):
    solid = np.zeros((400, 400), bool)
    for cell in solid_cells:
        solid[cell] = True
    return World(Floorplan(Grid(-20 - 20j, 0.1, 400, 400), solid))


def airframe(pad=0j, wind=0j, error_m=0.0, endurance_s=None):
    return Airframe(pad, 3.0, Wander(error_m, Random(1)), Wind(wind, Random(2)), endurance_s)


def fly(drone, seconds):
    poses = []
    for _ in range(round(seconds * 10)):
        drone.advance(0.1)
        poses.append(drone.pose)
    return poses


@pytest.mark.parametrize("kind", generate.KINDS)
def test_clearance_is_the_distance_to_the_nearest_solid_square(kind):
    world = World(generate.floorplan(kind, 0, side_m=12))
    points = np.random.default_rng(0).uniform(-0.5, 12.5, (40, 2)).view(complex).ravel()
    offsets = world.grid.centres(*np.nonzero(world.solid)) - points[:, None]
    gaps = np.hypot((np.abs(offsets.real) - 0.05).clip(0), (np.abs(offsets.imag) - 0.05).clip(0)).min(axis=1)
    gaps[world.solid[world.grid.cells(points)]] = 0
    assert world.clearances_m(points) == pytest.approx(gaps)
    assert [world.clearance_m(point) for point in points] == pytest.approx(gaps)
    assert world.least_clearance_m(points[gaps > 0]) == pytest.approx(gaps[gaps > 0].min(), abs=1e-4)


@pytest.mark.parametrize("kind", generate.KINDS)
def test_a_tilted_scan_matches_rays_marched_in_three_dimensions(kind):
    scenario, rng = generate.scenario(kind, 1, drones=1), Random(kind)
    world, position = scenario.world, scenario.roster[1].pad + 0.013 + 0.007j
    yaw, roll, pitch, first = rng.uniform(-3, 3), rng.uniform(-0.4, 0.4), rng.uniform(-0.4, 0.4), rng.random()
    ranges = Scanner(world, Sensor(range_m=5), NoNoise()).ranges_m(Pose(position, yaw, 1.0, roll, pitch), [], first)

    bearings = first + STEP_RAD * np.arange(RAYS)
    forward, left, up = np.cos(bearings), np.sin(bearings) * math.cos(roll), np.sin(bearings) * math.sin(roll)
    forward, up = forward * math.cos(pitch) - up * math.sin(pitch), forward * math.sin(pitch) + up * math.cos(pitch)
    steps = np.arange(0, 5, 0.004)
    points = position + ((forward + 1j * left) * cmath.rect(1, yaw))[:, None] * steps
    blocked = world.solid[world.grid.cells(points)] | (1 + up[:, None] * steps < 0)
    marched = np.where(blocked.any(axis=1), steps[blocked.argmax(axis=1)], 5)
    short_by = marched - ranges.clip(max=5)
    assert short_by.min() > -1e-6  # no ray passes through anything
    assert (short_by < 0.005).mean() > 0.97  # the march steps over a few clipped corners


def test_a_one_cell_post_and_a_peer_are_seen_with_two_centimetres_of_noise():
    scanner = Scanner(open_world((200, 260)), Sensor(range_m=8), np.random.default_rng(0))
    scans = [scanner.scan(0, Pose(0.05j), [-3 + 0.05j]) for _ in range(100)]
    post = [scan.range_m[(scan.kind == Ray.HIT) & (np.abs(scan.bearing_rad) < 1)] for scan in scans]
    assert all(len(hits) for hits in post)
    assert np.concatenate(post).mean() == pytest.approx(6, abs=0.01)
    assert np.concatenate(post).std() == pytest.approx(0.02, abs=0.005)
    peer = scans[0].range_m[(scans[0].kind == Ray.HIT) & (np.abs(scans[0].bearing_rad) > 3)]
    assert len(peer) in (9, 10)
    assert peer.min() == pytest.approx(2.8, abs=0.06)


def test_a_narrow_view_is_centred_on_the_nose():
    scanner = Scanner(open_world((240, 200)), Sensor(fov_deg=87), np.random.default_rng(0))
    facing = Pose(0.05 + 0j, yaw_rad=math.pi / 2)
    scan = scanner.scan(0, facing, [])
    assert np.degrees(scan.bearing_rad[[0, -1]]) == pytest.approx([-43.5, 43.5], abs=1.5)
    assert np.abs(scan.bearing_rad[scan.kind == Ray.HIT]).max() < 0.02
    assert (scanner.scan(0, replace(facing, yaw_rad=0), []).kind == Ray.CLEAR).all()


def test_a_drone_leans_into_the_wind_and_sees_the_ground_upwind():
    poses = fly(airframe(wind=5 + 0j), 300)
    assert np.degrees(np.mean([pose.pitch_rad for pose in poses])) == pytest.approx(11.7, abs=0.7)
    pushes = np.abs([pose.position for pose in poses])
    assert np.percentile(pushes, [50, 95]) == pytest.approx([0.10, 0.25], rel=0.25)  # as ArduCopter in these gusts
    assert 0.3 < pushes.max() < 0.45
    leaning = Pose(0j, height_m=1, pitch_rad=math.radians(11.7))
    ranges = Scanner(open_world(), Sensor(), NoNoise()).ranges_m(leaning, [], 0)
    assert ranges[RAYS // 2] == pytest.approx(4.93, abs=0.01)
    assert ranges[0] == math.inf


@pytest.mark.parametrize("bound_m", [0.05, 1.5])
def test_the_truth_wanders_within_its_bounds_while_the_estimate_holds(bound_m):
    drone = airframe(error_m=bound_m)
    held = drone.estimate(0).position
    assert all(abs(pose.position) < 1e-9 for pose in fly(drone, 5))
    drone.wandering = True
    errors = held - np.array([pose.position for pose in fly(drone, 600)])
    assert drone.estimate(0).position == pytest.approx(held)
    assert 0.9 * bound_m < np.abs(errors).max() <= bound_m + 1e-9
    assert 0 < np.abs(np.diff(errors)).max() <= WANDER_MPS * 0.1 + 1e-9


def test_a_quarter_turn_takes_as_long_as_arducopters():
    drone = airframe()
    drone.command(Setpoint(0j, 3.0, math.pi / 2))
    yaws = np.degrees([pose.yaw_rad for pose in fly(drone, 4)])
    assert 1.4 <= 0.1 * (1 + np.argmax(yaws > 81)) <= 1.7
    assert yaws[-1] == pytest.approx(90, abs=0.5)


def test_the_pilot_brakes_and_setpoints_are_dropped_until_guided_returns():
    drone = airframe()
    for _ in range(80):
        drone.command(Setpoint(drone.pose.position + 1.1, 3.0, 0))
        drone.advance(0.1)
    taken_at = drone.pose.position
    drone.take_over()
    drone.command(Setpoint(100 + 0j, 3.0, 0))
    fly(drone, 5)
    drone.hand_back()
    assert abs(fly(drone, 5)[-1].position - taken_at) == pytest.approx(0.6, abs=0.15)
    assert (drone.estimate(0).guided, drone.estimate(0).takeovers) == (True, 1)


def test_a_flat_battery_lands_the_drone():
    drone = airframe(endurance_s=20)
    fly(drone, 10)
    assert drone.estimate(0).battery_pct == pytest.approx(50)
    fly(drone, 17)
    assert not drone.estimate(0).airborne


@pytest.mark.parametrize(
    "name",
    ["calm_circle_pos", "calm_corner_pos", "pos_carrot_1ms_opt0", "pos_step10_10Hz_opt0", "streamloss_pos_2_timeout3"],
)
def test_the_airframe_follows_arducopters_traces(shared, name):
    trace = np.genfromtxt(shared / "ardupilot" / "data" / f"{name}.csv", delimiter=",", names=True)
    flown, asked = (trace[f"{which}_e"] + 1j * trace[f"{which}_n"] for which in ("est", "cmd"))
    drone, errors = airframe(flown[0]), []
    for dt_s, setpoint, reached in zip(np.diff(trace["t"]), asked, flown[1:], strict=False):
        if not cmath.isnan(setpoint):
            drone.command(Setpoint(complex(setpoint), 3.0, 0))
        if dt_s > 0:
            drone.advance(dt_s)
        errors.append(abs(drone.pose.position - reached))
    assert np.sqrt(np.mean(np.square(errors))) < 0.15
