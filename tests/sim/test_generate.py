import numpy as np
import pytest

from covey.core.grid import Floorplan, Grid
from covey_sitl import generate


@pytest.mark.parametrize("kind", generate.KINDS)
def test_a_seed_gives_one_world_and_the_splits_share_none(kind):
    worlds = [generate.floorplan(kind, seed, split).solid for split in generate.SPLITS for seed in range(3)]
    assert len({(world.shape, world.tobytes()) for world in worlds}) == len(worlds)
    assert (generate.floorplan(kind, 0).solid == worlds[0]).all()


@pytest.mark.parametrize("kind", generate.KINDS)
def test_every_pad_and_goal_lies_in_one_flyable_region(kind):
    for seed in range(4):
        scenario = generate.scenario(kind, seed, mission="goto", drones=10)
        places = np.array([[member.pad, member.goal] for member in scenario.roster.values()])
        (region,) = np.unique(scenario.world.regions(scenario.flight.clearance_m)[scenario.world.grid.cells(places)])
        assert region > 0


def test_changing_the_fleet_leaves_the_rest_of_a_scenario_alone():
    pair, crowd = (generate.scenario("rooms", 3, drones=drones) for drones in (2, 10))
    assert (pair.flight, pair.sensor, pair.radio) == (crowd.flight, crowd.sensor, crowd.radio)
    assert (pair.floorplan.solid == crowd.floorplan.solid).all()
    assert pair.roster[2] == crowd.roster[2]


def test_the_papers_setting_starts_one_drone_in_each_quarter():
    pads = [member.pad for member in generate.paper_like(0).roster.values()]
    assert len({(pad.real < 10, pad.imag < 10) for pad in pads}) == 4


def test_a_fleet_is_placed_on_a_users_map_wherever_its_origin_lies():
    truth = Floorplan(Grid(-50 + 30j, 0.05, 300, 300), np.zeros((300, 300), bool))
    scenario = generate.scenario("rooms", 0, drones=2, corners=True, truth=truth)
    assert [member.pad for member in scenario.roster.values()] == pytest.approx([-49 + 31j, -36 + 44j], abs=0.2)
