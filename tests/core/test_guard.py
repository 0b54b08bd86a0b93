"""The guard alone, against limits made by hand."""

import cmath
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covey.core import guard
from covey.core.limits import AREA, UNSEEN, Disc, Limits, Side
from covey.core.motion import RESPONSE_S, Motion
from covey.core.plan import MARGIN_M
from covey.core.signals import Vehicle
from covey.core.track import Track

MOTION = Motion()


class Flown:
    """A drone whose every setpoint passes through the guard."""

    def __init__(self, discs=(), sides=(), top_mps=2.0, position=0j, velocity=0j, error_m=0.0, turn_m=0.0):
        self.discs, self.sides, self.top_mps, self.error_m = list(discs), list(sides), top_mps, error_m
        self.turn_m = turn_m
        self.state, self.track, self.now_s = (position, velocity, 0j), Track(top_mps), 0.0
        self.setpoint, self.trail, self.blame = position + MOTION.lead(velocity), [position], None

    def tick(self, wanted):
        position, velocity, _ = self.state
        self.track.add(
            Vehicle(time_s=self.now_s, position=position, velocity=velocity, height_m=3, yaw_rad=0, airborne=False)
        )
        limits = Limits.join(Limits.of(self.discs), Limits.beyond(self.sides))
        standing, lead_m = self.setpoint, abs(MOTION.lead(self.top_mps))
        verdict = guard.judge(
            wanted,
            standing,
            self.track.carried_to(self.now_s),
            lead_m,
            limits,
            lambda setpoint: self.track.stopping_path(self.now_s, standing, setpoint),
            self.error_m,
            self.turn_m,
        )
        self.coast(RESPONSE_S)
        self.setpoint, self.blame = verdict.setpoint, verdict.blame
        self.coast(0.1 - RESPONSE_S)

    def coast(self, seconds):
        for _ in range(round(seconds * 100)):
            self.state = MOTION.advance(*self.state, self.setpoint, 0.01)
            self.trail.append(self.state[0])
        self.now_s += seconds

    def fly(self, wanted, seconds):
        for _ in range(round(seconds * 10)):
            self.tick(self.setpoint if wanted is None else wanted)
        return self

    def spare_m(self):
        trail = np.array(self.trail)
        gaps = [np.abs(trail - disc.centre).min() - disc.radius_m for disc in self.discs]
        return min(gaps + [side.spare_m(point) for side in self.sides for point in self.trail])


def test_a_safe_setpoint_passes_unchanged():
    drone = Flown([Disc(5j, 1)]).fly(1 + 0j, 0.1)
    assert (drone.setpoint, drone.blame) == (1, None)


@pytest.mark.parametrize("top_mps", [0.3, 1, 2, 3, 5])
def test_an_actor_that_always_says_forward_is_stopped_short_of_the_wall_and_close_to_it(top_mps):
    drone = Flown(sides=[Side(1, 8, AREA)], top_mps=top_mps, position=8 - 4 * top_mps).fly(1000, 12)
    assert MARGIN_M / 2 < drone.spare_m() < MARGIN_M + 0.1
    assert drone.blame == AREA


@pytest.mark.parametrize(("spare_m", "passes"), [(-0.1, False), (0.0, False), (0.07, False), (0.15, True), (0.2, True)])
def test_a_gap_is_flown_only_with_room_to_spare(spare_m, passes):
    posts = [Disc(3 + sign * (0.5 + spare_m + y) * 1j, 0.5) for sign in (1, -1) for y in np.arange(0, 6, 0.1)]
    drone = Flown(posts).fly(6, 15)
    assert (drone.state[0].real > 5) == passes
    assert drone.spare_m() > 0


@pytest.mark.parametrize("bad", [complex(math.nan, 0), complex(0, math.inf)])
def test_a_wish_that_is_no_number_keeps_the_standing_setpoint(bad):
    assert Flown(position=3j).fly(bad, 1).setpoint == 3j


def test_no_wish_makes_it_exceed_the_speed_limit():
    assert 1.9 < abs(Flown().fly(1e9, 8).state[1]) < 2.06


def test_it_slides_along_a_line_and_keeps_most_of_its_speed():
    drone = Flown(sides=[Side(1j, 1, 7)]).fly(cmath.rect(1000, 0.5), 6)
    assert drone.state[1].real > 1.6
    assert drone.blame == 7
    assert drone.spare_m() > 0


def test_from_inside_a_limit_it_creeps_out_whatever_the_wish():
    drone = Flown([Disc(1, 2)])
    for _ in range(80):
        drone.tick(1000)
        assert abs(drone.state[1]) < 0.5 or abs(drone.state[0] - 1) > 2
    assert drone.spare_m() > -1.001
    assert abs(drone.state[0] - 1) > 2


def test_leaving_one_limit_takes_it_no_deeper_into_another():
    drone = Flown(sides=[Side(1, -0.3, 2), Side(-1, -0.1, 3)]).fly(None, 3)
    assert max(abs(point.real) for point in drone.trail) < 0.01


def test_unseen_ground_is_neither_flown_toward_nor_fled_from():
    assert abs(Flown([Disc(0.2, 0.5, UNSEEN)]).fly(None, 2).state[0]) < 0.001
    assert Flown([Disc(0.2, 0.5, UNSEEN)]).fly(5, 2).spare_m() > -0.301


def test_when_something_steps_in_front_it_brakes_harder_than_a_stop_would():
    stopping = Flown(velocity=2 + 0j)
    stopping.setpoint = 0j
    stopping.coast(4)
    drone = Flown(sides=[Side(1, 0.8, AREA)], velocity=2 + 0j).fly(1000, 4)
    assert max(point.real for point in drone.trail) <= max(point.real for point in stopping.trail) + 0.15
    assert drone.state[0].real < 0.8


@pytest.mark.parametrize(("error_m", "least_m", "most_m"), [(0.0, -0.01, 0.01), (0.3, 0.2, 0.3), (1.0, 0.45, 0.7)])
def test_pinned_by_drift_it_gives_the_obstacle_no_more_than_the_position_error(error_m, least_m, most_m):
    drone = Flown(sides=[Side(-1, MARGIN_M, 2)], error_m=error_m)
    for tick in range(100):
        drone.discs = [Disc(1000 + MARGIN_M - 0.005 * tick, 1000)]
        drone.tick(drone.setpoint)
    assert least_m < -drone.state[0].real <= most_m + 0.01


@pytest.mark.parametrize(
    ("allowance_m", "turn_m", "speed_mps", "least_m", "most_m"),
    [(0, 0.25, 0.05, 0.13, 0.2), (0, 0.25, 0.2, 0.15, 0.26), (0.1, 0.25, 0.05, -0.01, 0.01), (0, 0, 0.05, -0.01, 0.01)],
)
def test_only_what_a_narrow_view_sees_can_take_some_of_the_allowance_for_drift_of_what_is_behind_it(
    allowance_m, turn_m, speed_mps, least_m, most_m
):
    drone, far_and_in_view = Flown(error_m=1.0, turn_m=turn_m), Disc(1009j, 1000)
    for tick in range(40):
        ahead = Disc(1000 + allowance_m + MARGIN_M - speed_mps * tick / 10, 1000 + allowance_m)
        drone.discs = [ahead, Disc(-1000.5 - MARGIN_M, 1000.5), far_and_in_view]
        drone.tick(drone.setpoint)
    assert least_m < -drone.state[0].real < most_m


def test_ground_that_turns_unseen_under_way_does_not_make_it_swerve_into_a_wall():
    for rng in map(random.Random, range(60, 90)):
        wall = Side(1j, rng.uniform(0.1, 0.3), AREA)
        drone = Flown(sides=[wall], top_mps=rng.uniform(1, 3)).fly(cmath.rect(1000, 0.3), 2)
        for _ in range(3):
            centre = drone.state[0] + cmath.rect(rng.uniform(0.3, 2), rng.uniform(-2, 0))
            drone.discs.append(Disc(centre, rng.uniform(0.5, 1.5), UNSEEN))
        assert min(map(wall.spare_m, drone.fly(1000, 2).trail)) > MARGIN_M


points = st.builds(cmath.rect, st.floats(0, 8), st.floats(0, math.tau))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(points, st.floats(0.2, 2)), max_size=12),
    st.lists(st.tuples(st.floats(0, math.tau), st.floats(0.1, 6)), min_size=1, max_size=3),
    st.lists(points, min_size=4, max_size=4),
    st.floats(0.5, 5),
    st.integers(5, 60),
)
def test_no_run_of_wishes_breaks_a_limit_even_if_the_process_then_dies(posts, lines, wishes, top_mps, ticks):
    discs = [Disc(centre, radius) for centre, radius in posts if abs(centre) > radius + MARGIN_M]
    drone = Flown(discs, [Side(cmath.rect(1, angle), offset, 2) for angle, offset in lines], top_mps)
    for tick in range(ticks):
        drone.tick(wishes[tick // 15] * 10)
    drone.coast(8)
    assert drone.spare_m() > 0
