"""What a narrow view remembers, and when it must turn to look."""

import cmath
import math

import numpy as np
import pytest

from core.yard import yard
from covey.core.limits import OBSTACLE
from covey.core.plan import Flight
from covey.core.sight import Sight
from covey.core.signals import Ray, Scan, Vehicle
from covey.core.track import Track
from covey_sitl.scenario import Sensor

BEARINGS_RAD = np.radians(np.arange(-35, 35, dtype=np.float32) + 0.5)


class Camera:
    """A 70° view of open ground with one post on it."""

    def __init__(self, post=100j, error_m=1.0):
        flight = Flight(clearance_m=0.5, position_error_m=error_m)
        plan = yard([(7 + 4j, 8 + 4j)], flight=flight, sensor=Sensor(range_m=6, fov_deg=70)).plan
        self.post, self.sight, self.track, self.now_s = post, Sight(plan), Track(2), 0.0

    def look(self, position, yaw_rad):
        self.now_s, self.position = self.now_s + 0.1, position
        self.track.add(Vehicle(time_s=self.now_s, position=position, velocity=0j, height_m=3, yaw_rad=yaw_rad))
        seen = (self.post - position) * np.exp(-1j * (yaw_rad + BEARINGS_RAD))
        hit = (seen.real > 0) & (seen.real < 6) & (np.abs(seen.imag) < 0.06)
        scan = Scan(
            time_s=self.now_s,
            age_s=np.zeros_like(BEARINGS_RAD),
            bearing_rad=BEARINGS_RAD,
            range_m=np.where(hit, seen.real, 6).astype(np.float32),
            kind=np.where(hit, Ray.HIT, Ray.CLEAR).astype(np.uint8),
            width_rad=math.radians(1),
        )
        self.sight.take((scan,), self.track, self.now_s)
        return self.sight.limits(position, self.now_s)

    def turn_round(self):
        for step in range(54):
            limits = self.look(0j, math.tau * step / 53)
        return limits

    def doubt(self, limits, stop=0j):
        return self.sight.doubt(limits, self.position, stop, self.now_s)


@pytest.mark.parametrize("turn_rps", [0.6, 0.8, 1.0, 1.2])
def test_a_post_that_trails_just_outside_the_view_of_a_turning_drone_is_not_lost(turn_rps):
    camera, yaw_rad = Camera(post=0j), 1.0
    for tick in range(25):
        # It circles the post, which leaves the view after half a second and then keeps 3° outside it.
        yaw_rad -= turn_rps / 10
        limits = camera.look(-cmath.rect(1.8, yaw_rad + math.radians(min(28 + 2 * tick, 38))), yaw_rad)
        assert np.abs(limits.start[limits.owner == OBSTACLE]).min(initial=9) < 0.15


def test_a_drone_that_stays_put_looks_behind_it_before_it_forgets_the_ground_there():
    camera = Camera()
    assert not camera.doubt(camera.turn_round())
    doubts = [camera.doubt(camera.look(0j, 0)) for _ in range(90)]
    assert not any(doubts[:40])
    assert doubts[-1].real < 0
    assert not camera.doubt(camera.look(0j, 0), stop=2 + 0j)


@pytest.mark.parametrize(("error_m", "looks"), [(0.05, False), (1.0, True)])
def test_a_post_out_of_view_is_looked_at_again_only_if_it_can_have_drifted_near(error_m, looks):
    camera = Camera(post=-0.95 + 0j, error_m=error_m)
    assert not camera.doubt(camera.turn_round())
    doubt = [camera.doubt(camera.look(0j, 0)) for _ in range(30)][-1]
    assert doubt.real < 0 if looks else not doubt
