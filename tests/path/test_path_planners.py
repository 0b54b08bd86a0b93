import numpy as np
import pytest

from covey.actors import load_path_planner
from covey.core.field import build_field
from covey.core.grid import Grid, room_m
from covey.core.limits import Disc
from covey.core.path.actor import PathActor, observe
from covey.core.plan import Flight, Mission
from covey_tools.training.path_flights import Drone, measure, trials

GRID = Grid(-3.75 - 3.75j, 0.1, 75, 75)
FLIGHT = Flight(max_speed_mps=1.0, clearance_m=0.3)


def planner(name):
    return load_path_planner(Mission(kind="goto", path=name))


def field_of(solid, goal, position=0j, peers=()):
    return build_field(GRID, room_m(solid, 0.1), position, np.array([position, goal]), peers, FLIGHT)


def fly(name, solid, goal, peers=()):
    steering, drone, track = planner(name), Drone(0j, FLIGHT.max_speed_mps), [0j]
    while len(track) < 150 and abs(drone.position - goal) > 0.3:
        field = field_of(solid, goal, drone.position, peers)
        for _ in range(3):
            drone.tick(steering.steer(field, drone.position, drone.velocity))
            track.append(drone.position)
    return np.array(track)


def walls(*boxes):
    solid = np.zeros(GRID.shape, bool)
    for box in boxes:
        solid[box] = True
    return solid


# The classic field turns too late for a drone with inertia, and leaves its clearance to the guard.
@pytest.mark.parametrize(("name", "least_m"), [("actor", 0.3), ("descent", 0.3), ("astar", 0.3), ("apf", 0.1)])
def test_every_planner_passes_a_post_with_no_guard(name, least_m):
    solid = walls(np.s_[38:42, 50:54])
    track = fly(name, solid, 3 + 0j)
    assert abs(track[-1] - 3) <= 0.3
    assert room_m(solid, 0.1)[GRID.cells(track)].min() >= least_m


@pytest.mark.parametrize(("name", "arrives"), [("actor", True), ("descent", True), ("astar", True), ("apf", False)])
def test_only_the_classic_field_is_caught_in_a_cup(name, arrives):
    cup = walls(np.s_[25:51, 48:52], np.s_[25:27, 33:50], np.s_[49:51, 33:50])
    assert (abs(fly(name, cup, 3 + 0j)[-1] - 3) <= 0.3) == arrives


@pytest.mark.parametrize("name", ["actor", "descent", "astar"])
def test_a_planner_draws_up_short_of_a_peer_in_a_corridor(name):
    track = fly(name, walls(np.s_[:29], np.s_[46:]), 3.5 + 0j, [Disc(3 + 0j, 1.0)])
    assert 1.6 < track[-1].real < 2.05
    assert abs(track[-1] - track[-2]) < 0.01


def test_the_actor_sees_the_same_when_the_world_is_turned():
    solid = walls(np.s_[30:50, 50:54])
    features, facing = observe(field_of(solid, 3 + 0j), 0j, 0.5 - 0.2j)
    turned, turned_facing = observe(field_of(solid[::-1, ::-1].copy(), -3 + 0j), 0j, -0.5 + 0.2j)
    assert turned_facing == pytest.approx(-facing, abs=0.02)
    assert turned == pytest.approx(features, abs=0.05)


def test_the_fitted_curve_through_a_steady_wish_asks_for_that_wish():
    straight_on = PathActor(lambda _: np.array([[0.0, 1.0]] * 2))
    assert straight_on.steer(field_of(walls(), 30 + 0j), 0j, 0.2 + 0j) == pytest.approx(1.0, abs=0.04)


def test_the_shipped_actor_flies_shorter_smoother_and_safer_than_descent():
    trips = trials(8, "validation", [])
    actor, descent = (measure(planner(name), trips) for name in ("actor", "descent"))
    assert actor["arrived_pct"] == 100
    assert actor["length_ratio"] < min(descent["length_ratio"], 1.05)
    assert actor["turn_deg_per_m"] < 0.75 * descent["turn_deg_per_m"]
    assert actor["alarms_pct"] < 0.6 * descent["alarms_pct"]
