"""What a drone makes of its scans, and what the fleet shares."""

import math
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import shapely

from core.yard import Run, yard
from covey.core.atlas import Atlas
from covey.core.chart import Chart
from covey.core.fence import Fence
from covey.core.grid import Grid
from covey.core.shared_map import WALL, SharedMap
from covey.core.sight import Sight
from covey.core.signals import Ray, Scan, Vehicle
from covey.core.track import Track
from covey_sitl.scenario import Fault, Radio, Sensor

PLAN = yard([(7 + 4j, 8 + 4j)]).plan


def rays(bearings_deg, ranges_m, time_s=0.0, ages_s=0.0, **more):
    bearing = np.radians(bearings_deg, dtype=np.float32)
    return Scan(
        time_s=time_s,
        age_s=np.broadcast_to(np.float32(ages_s), bearing.shape),
        bearing_rad=bearing,
        range_m=np.broadcast_to(np.float32(ranges_m), bearing.shape),
        kind=np.full(bearing.shape, Ray.HIT, np.uint8),
        width_rad=math.radians(0.8),
        **more,
    )


def hits(scan, *vehicles):
    track, sight = Track(2), Sight(PLAN)
    for vehicle in vehicles:
        track.add(Vehicle(**{"time_s": 0, "position": 0j, "velocity": 0j, "height_m": 2, "yaw_rad": 0, **vehicle}))
    sight.take((scan,), track, scan.time_s)
    return sight.hits


@pytest.mark.parametrize(
    ("bearing_deg", "attitude"),
    [(0, {"pitch_rad": -0.349}), (180, {"pitch_rad": 0.349}), (-90, {"roll_rad": 0.349}), (90, {"roll_rad": -0.349})],
)
def test_tilted_20_degrees_the_ground_is_dropped_and_a_nearer_wall_is_kept_at_its_level_distance(bearing_deg, attitude):
    assert len(hits(rays([bearing_deg], 5.85), attitude)) == 0
    assert hits(rays([bearing_deg], 4.0), attitude) == pytest.approx(
        [3.759 * np.exp(1j * np.radians(bearing_deg))], abs=0.01
    )
    assert len(hits(rays([bearing_deg + 180], 5.85), attitude)) == 1


def test_each_ray_is_placed_by_the_pose_and_mount_at_its_own_moment():
    before, after = {"time_s": 0.0, "yaw_rad": math.pi / 2}, {"time_s": 0.1, "position": 0.3, "yaw_rad": math.pi / 2}
    placed = hits(rays([0, -90], 2, 0.1, [0.1, 0], mount=0.2), before, after)
    assert placed == pytest.approx([2.2j, 2.3 + 0.2j], abs=0.001)


def test_a_backlog_of_old_rays_is_not_taken_for_a_view():
    assert len(hits(rays([0], 2, 0.0, 1.0), {})) == 0


def test_what_has_gone_fades_and_a_single_stray_return_makes_no_wall():
    chart, here, post = Chart(PLAN), 7 + 4j, np.array([9.05 + 4.05j])
    outline = here + 3.5 * np.exp(1j * np.linspace(0, math.tau, 360))

    def walled(looks, returns):
        for _ in range(looks):
            chart.observe(here, outline, returns)
        chart.refresh(here, 0.0)
        return chart.wall.any()

    assert not walled(1, post[:0])
    assert not walled(1, post)
    assert walled(9, post)
    assert walled(3, post[:0])
    assert not walled(7, post[:0])


def test_a_peer_is_not_mapped_as_a_wall_but_a_post_is():
    run = Run(yard([(3 + 4j, 3 + 4j), (6 + 4j, 6 + 4j)], walls=[(3, 6, 3.2, 6.2)]))
    run.wait(3)
    cells, grid = run.cores[1]._navigator.shared.cells, run.scenario.plan.coarse
    walls = grid.centres(*np.nonzero(cells == WALL))
    assert np.abs(walls - (6 + 4j)).min() > 2
    assert np.abs(walls - (3.1 + 6j)).min() < 0.2


def test_maps_merge_to_the_same_whatever_the_order_and_an_inventory_repairs_what_was_lost():
    grid, rng = Grid(0j, 0.2, 50, 70), np.random.default_rng(0)
    maps, packets = [SharedMap(grid) for _ in range(3)], []
    for shared in maps:
        seen = rng.random(grid.shape) < 0.4
        found = SimpleNamespace(seen=seen, wall=seen & (rng.random(grid.shape) < 0.2), roomy=np.zeros_like(seen))
        shared.add(found, (slice(0, 50), slice(0, 70)))
        packets += [shared.tiles(np.array([index])) for index in shared.due()]
        shared.sent(shared.due())
    whole = np.max([shared.cells for shared in maps], axis=0)
    for seed in (0, 1):
        for packet in random.Random(seed).sample(packets * 2, 2 * len(packets)):
            maps[seed].merge(packet)
        assert (maps[seed].cells == whole).all()
    assert not len(maps[0].due())
    maps[0].compare(maps[2].inventory())
    maps[2].merge(maps[0].tiles(maps[0].due()))
    assert (whole - maps[2].cells).sum() <= 3  # an inventory counts in fours


def test_a_restarted_drone_gets_the_coverage_back_over_a_lossy_link():
    faults = (Fault(kind="restart", uav=1, from_s=1, until_s=2),)
    trips = [(2 + 4j, 2 + 4j), (22 + 4j, 22 + 4j)]
    run = Run(yard(trips, size=(24, 8), faults=faults, radio=Radio(loss=0.3)))
    run.until(lambda: run.t_s > 2)
    far = run.scenario.plan.coarse.cell(20 + 4j)
    assert not run.cores[1]._navigator.shared.cells[far]
    run.until(lambda: run.cores[1]._navigator.shared.cells[far], 30)


def test_on_a_large_site_a_trunk_does_not_shut_its_coarse_cell_but_a_thin_wall_does():
    plan = replace(
        yard([(4 + 4j,)], kind="explore", sensor=Sensor(range_m=12)).plan, area=shapely.box(0, 0, 1000, 1000)
    )
    chart, here, trunk = Chart(plan), 500 + 500j, 494 + 494j
    wall = 507 + 1j * np.arange(488, 512, 0.1)
    chart.observe(here, here + 12 * np.exp(1j * np.linspace(0, 6.28, 90)), np.append(wall, trunk))
    chart.refresh(here, 0.0)
    assert not chart.tight[plan.coarse.cell(trunk)]
    assert chart.wall[plan.coarse.cells(wall[60:-60])].all()


@pytest.mark.parametrize("with_prior", [False, True])
def test_a_raster_that_follows_the_drone_charts_what_one_over_the_whole_site_does(with_prior, monkeypatch):
    rng = np.random.default_rng(0)
    posts = rng.uniform(1, 59, 300).round(1) + 1j * rng.uniform(1, 39, 300).round(1) + (0.05 + 0.05j)
    scenario = yard([(3 + 3j, 4 + 4j)], [(20, 30, 50, 30.3)], size=(60, 40), sensor=Sensor(range_m=3))
    plan = replace(scenario.plan, prior=scenario.floorplan if with_prior else None)
    whole = Chart(plan)
    monkeypatch.setattr("covey.core.chart._SPAN_CELLS", 0)
    following = Chart(plan)
    assert following._evidence.size < whole._evidence.size / 2
    assert following.wall.any() == with_prior and (following.wall == whole.wall).all()
    for here in np.concatenate([np.linspace(3 + 3j, 57 + 20j, 90), np.linspace(57 + 20j, 50 + 37j, 30)]).tolist():
        for chart in (whole, following):
            chart.observe(here, here + 0.5 * np.exp(1j * np.arange(7)), posts[np.abs(posts - here) < 3])
            chart.refresh(here, 0.0)
        assert (following.window(here)[1] == whole.window(here)[1]).all()
    assert whole.wall.sum() > 40
    assert (following.wall == whole.wall).all() and (following.tight == whole.tight).all()


def look(atlas, here, boxes, range_m=8.0):
    ways, reach_m = np.exp(1j * np.radians(np.arange(360) + 0.5)), np.full(360, range_m)
    for box in boxes:
        corners = (np.reshape(box, (2, 2, 1)) - [[here.real], [here.imag]]) / [ways.real, ways.imag]
        enters_m, leaves_m = corners.min(axis=0).max(axis=0), corners.max(axis=0).min(axis=0)
        reach_m = np.where((enters_m > 0) & (enters_m < leaves_m), np.minimum(reach_m, enters_m), reach_m)
    ends = here + ways * reach_m
    atlas.chart.observe(here, ends, ends[reach_m < range_m])
    atlas.refresh(here)


@pytest.mark.parametrize("door_shut_in", ["the prior", "the first look"])
def test_a_wall_and_its_door_stay_as_last_seen_once_the_raster_has_left_them_behind(door_shut_in):
    walls, door = [(10, 0, 10.3, 9.3), (10, 10.7, 10.3, 20)], (10, 9, 10.3, 11)
    scenario = yard([(3 + 10j, 4 + 4j)], [*walls, door], size=(250, 20), sensor=Sensor(range_m=8))
    plan = replace(scenario.plan, prior=scenario.floorplan if door_shut_in == "the prior" else None)
    atlas = Atlas(plan, Fence(plan), SimpleNamespace(gust_m=0.0))

    def fly(start, end, looks, boxes=walls):
        for here in np.linspace(start, end, looks).tolist():
            look(atlas, here, boxes)

    fly(3 + 2j, 3 + 18j, 20, walls if plan.prior else [*walls, door])
    fly(3 + 10j, 20 + 10j, 110)
    fly(20 + 10j, 230 + 10j, 40)
    seen = atlas.chart.cells_seen
    for here in np.linspace(230 + 10j, 13 + 10j, 120).tolist():
        look(atlas, here, walls)
        passable = atlas.knowledge(0).passable
        assert passable[atlas.grid.cell(10.15 + 10j)] and not passable[atlas.grid.cell(10.15 + 5j)]
    assert atlas.chart.cells_seen < 1.1 * seen
    fly(13 + 10j, 13 + 10j, 3, [*walls, door])
    assert not atlas.knowledge(0).passable[atlas.grid.cell(10.15 + 10j)]


def test_rising_ground_beyond_the_sensors_range_is_charted_only_where_it_is():
    plan = yard([(3 + 10j, 4 + 4j)], size=(300, 20), sensor=Sensor(range_m=25)).plan
    chart = Chart(plan)
    for east_m in range(3, 260):
        here = east_m + 10j
        chart.observe(here, np.full(3, here), np.array([here + 38.5]))
        assert chart._fine.centre(*chart._fine.cell(here + 38.5)) == pytest.approx(here + 38.5, abs=plan.fine_cell_m)
