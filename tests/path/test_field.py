import cmath

import cv2
import numpy as np
import pytest

from covey.core.field import build_field, within_sight
from covey.core.grid import Grid, room_m
from covey.core.limits import Disc
from covey.core.motion import Motion
from covey.core.plan import MARGIN_M, WINDOW_CELLS, Flight
from covey.core.signals import Vehicle
from covey.core.track import Track

GRID = Grid(-3.75 - 3.75j, 0.1, WINDOW_CELLS, WINDOW_CELLS)
FLIGHT = Flight(max_speed_mps=1.0, clearance_m=0.3)
CENTRES = GRID.centres(np.arange(GRID.rows)[:, None], np.arange(GRID.cols))
X, Y = CENTRES.real, CENTRES.imag
OPEN = np.zeros(GRID.shape, bool)
CORRIDOR = np.abs(Y) > 0.85


def field_of(solid, goal, peers=(), position=0j):
    return build_field(GRID, room_m(solid, GRID.cell_m), position, np.array([position, goal]), peers, FLIGHT)


@pytest.mark.parametrize("degrees", range(0, 360, 23))
def test_in_the_open_downhill_is_straight_along_the_route(degrees):
    way = cmath.rect(1, np.radians(degrees))
    field = field_of(OPEN, 50 * way)
    assert abs(np.angle(field.downhill(0j) / way, deg=True)) < 1.5
    assert max(abs(field.target.real), abs(field.target.imag)) == pytest.approx(3.7)
    assert not field.blocked


def test_a_cup_between_drone_and_goal_is_left_by_its_mouth():
    cup = ((np.abs(X - 1) < 0.1) & (np.abs(Y) < 1.5)) | ((np.abs(np.abs(Y) - 1.5) < 0.1) & (np.abs(X) < 1.05))
    assert field_of(cup, 3 + 0j).downhill(0j).real < -0.5


def test_a_wall_right_across_the_window_blocks_and_is_approached():
    field = field_of(np.abs(X - 2) < 0.1, 10 + 0j, [Disc(1 + 3j, 0.5)])
    assert (field.blocked, field.blocker) == (True, None)
    assert 1.4 < field.target.real < 1.7
    assert field.speed_limit_mps(field.target) == 0


def test_a_goal_deep_in_a_wall_is_blocked_but_one_beside_it_is_not():
    assert field_of(X > 2, 3 + 0j).blocked
    assert not field_of(X > 2, 1.8 + 0j).blocked


def test_the_peer_that_shuts_a_corridor_is_named():
    field = field_of(CORRIDOR, 10 + 0j, [Disc(-2 + 0j, 1.0), Disc(50j, 1.0), Disc(2 + 0j, 1.0)])
    assert (field.blocked, field.blocker) == (False, 2)
    assert abs(field.target - 1) < 0.2


def test_a_peer_on_the_goal_is_named():
    assert field_of(OPEN, 3 + 0j, [Disc(3 + 0j, 1.0)]).blocker == 0


@pytest.mark.parametrize("peer", [Disc(2 + 0j, 1.0), Disc(3.7 + 0j, 1.0), Disc(10 + 0j, 9.0)])
def test_a_peer_in_the_open_is_flown_round_even_if_larger_than_the_window(peer):
    field = field_of(OPEN, 30 + 0j, [peer], position=0.2j)
    assert field.blocker is None
    assert abs(field.downhill(0.2j).imag) > 0.15


def test_it_leads_out_of_a_wall_s_margin_and_out_of_a_disc():
    assert field_of(Y > 0.15, 3 + 0j).downhill(0j).imag < -0.7
    assert field_of(OPEN, 3 + 0j, [Disc(0.5 + 0j, 1.5)]).downhill(0j).real < 0


@pytest.mark.parametrize(("solid", "peers"), [(~OPEN, []), (np.abs(Y) > 0.15, []), (OPEN, [Disc(0j, 20.0)])])
def test_a_window_with_no_passable_cell_still_gives_a_finite_field(solid, peers):
    field = field_of(solid, 10 + 0j, peers)
    assert np.isfinite(field.layers).all()
    assert field.blocked or field.blocker == 0


@pytest.mark.parametrize("seed", range(40))
def test_in_clutter_no_reachable_cell_but_the_target_is_a_minimum(seed):
    rng = np.random.default_rng(seed)
    solid = rng.random(GRID.shape) < rng.uniform(0, 0.006)
    peers = [Disc(complex(*rng.uniform(-4, 4, 2)), rng.uniform(0.5, 2)) for _ in range(seed % 3)]
    field = field_of(solid, complex(*rng.uniform(-6, 6, 2)), peers)
    reachable = field.travel_m < np.inf
    assert (room_m(solid, GRID.cell_m)[reachable] >= FLIGHT.clearance_m + MARGIN_M).all()
    assert all((np.abs(CENTRES - peer.centre)[reachable] >= peer.radius_m - 1e-6).all() for peer in peers)
    potential = np.ascontiguousarray(field.layers[..., 0])
    minima = reachable & (potential <= cv2.erode(potential, np.ones((3, 3), np.uint8)))
    assert (np.abs(CENTRES[minima] - field.target) < 0.3).all()


@pytest.mark.parametrize("range_m", [1.0, 2.0, 4.0, 8.0])
def test_the_speed_within_sight_is_about_the_most_at_which_the_guard_s_stopping_path_fits(range_m):
    speed_mps = within_sight(Flight(max_speed_mps=5, clearance_m=0.3), range_m).max_speed_mps
    track = Track(speed_mps)
    track.add(Vehicle(time_s=0, position=0j, velocity=speed_mps + 0j, height_m=3, yaw_rad=0))
    setpoint = track.carried_to(0) + Motion().lead(speed_mps + 0j)
    path = track.stopping_path(0, setpoint, setpoint)
    assert 0.8 * range_m < (path.points.real + path.margin_m).max() + 0.3 < range_m
    assert within_sight(FLIGHT, 2 * range_m).max_speed_mps == FLIGHT.max_speed_mps
