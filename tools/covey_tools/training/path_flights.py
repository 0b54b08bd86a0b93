"""Flights that the path actor learns from, and the paper's reward for each step of them."""

import cmath
import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey.core.field import Field
from covey.core.grid import Floorplan
from covey.core.motion import RESPONSE_S, Motion
from covey.core.path.actor import LEAST_SPEED, STEP_S, asked_velocity, observe
from covey.core.plan import MARGIN_M, TICK_S
from covey.core.planners import PathPlanner
from covey.core.signals import Vehicle
from covey.core.track import Track
from covey.core.vectors import capped
from covey_sitl.generate import Split
from covey_tools.training.path_worlds import Course, draw_course

TICKS_PER_STEP = round(STEP_S / TICK_S)
_MOTION = Motion()
_ARRIVED_M = 0.3
_STEPS_PER_COURSE = 150
_NEW_GOAL_CHANCE = 0.06  # at each step: an exploring drone is sent somewhere else every few seconds


@dataclass(frozen=True)
class Reward:
    """The paper's equation 2, and the terms that a speed output and a guard call for. Each is for one step."""

    hit: float = -10.0
    goal: float = 10.0
    downhill: float = 1.0  # for the drop in potential that full speed gives
    turn: float = 2.5  # a radian
    time: float = 0.35  # enough that flying on for ever is worth less than the goal
    curvature: float = 3.0  # a radian squared over each cell flown, so that slowing down makes no corner cheap
    astray: float = 0.1  # a radian off downhill: discounting would otherwise pay for putting a turn off
    waste: float = 1.5  # for flying a full step's length that gains nothing
    guard: float = 0.4  # a cell squared by which the stopping path is too near, at full speed
    buffer_cells: float = 0.7  # the map is this unsure of where the guard's limit lies


class Drone:
    """The autopilot's shaper, answering each setpoint as late as the airframe does."""

    def __init__(self, position: complex, top_mps: float) -> None:
        self.position, self.velocity, self.accel, self._standing = position, 0j, 0j, position
        self._time_s, self._top_mps = 0.0, top_mps
        self._track = Track(top_mps)
        self._report()

    def tick(self, asked: complex) -> None:
        setpoint = self._setpoint(asked)
        for point, dt_s in ((self._standing, RESPONSE_S), (setpoint, TICK_S - RESPONSE_S)):
            point -= self.velocity * dt_s / 2  # as it lies from the middle of so long a step
            self.position, self.velocity, self.accel = _MOTION.advance(
                self.position, self.velocity, self.accel, point, dt_s
            )
        self._standing = setpoint
        self._time_s += TICK_S
        self._report()

    def twin(self) -> "Drone":
        twin = copy.copy(self)
        twin._track = Track(self._top_mps)
        twin._track.add(self._track.vehicle)
        return twin

    def stopping_room_cells(self, field: Field, asked: complex) -> float:
        """What the guard would find to spare along the stopping path, were the map exact."""
        path = self._track.stopping_path(self._time_s, self._standing, self._setpoint(asked))
        spare = field.sample(field.place(path.points[None, 1:]).astype(np.complex64))[0, :, 1]  # type: ignore[arg-type, attr-defined]
        return float((spare - (path.margin_m[1:] - MARGIN_M) / field.grid.cell_m).min())

    def _setpoint(self, asked: complex) -> complex:
        return self._track.carried_to(self._time_s) + _MOTION.lead(capped(asked, self._top_mps))

    def _report(self) -> None:
        # This drone never leans, which in an airborne one would be read as wind.
        self._track.add(
            Vehicle(
                time_s=self._time_s,
                position=self.position,
                velocity=self.velocity,
                height_m=0,
                yaw_rad=0,
                airborne=False,
            )
        )


class Flyer:
    """One drone that flies from goal to goal for ever, and tries several actions from every state it reaches.

    Building a field costs far more than flying a step, and actions tried side by side are what a critic needs.
    The flight goes on from the first of them.
    """

    state: np.ndarray

    def __init__(self, rng: np.random.Generator, maps: Sequence[Floorplan], reward: Reward) -> None:
        self._rng, self._maps, self._reward = rng, maps, reward
        self._steps_left = 0
        self._begin()

    def step(self, actions: np.ndarray) -> tuple[list[float], list[bool], list[np.ndarray]]:
        """For each action: its reward, whether it ends the trip, and the state that follows."""
        twins, rewards, ended = zip(*(self._try(*action) for action in actions.tolist()), strict=True)
        self._drone = twins[0]
        self._look()
        states = [self.state, *(self._state(twin)[0] for twin in twins[1:])]
        self._steps_left -= 1
        if ended[0] or self._steps_left <= 0:
            self._begin()
        elif self._rng.random() < _NEW_GOAL_CHANCE:
            self._goal = self._rng.choice(self._course.goals).item()
            self._look()
        return list(rewards), list(ended), states

    def _begin(self) -> None:
        rng = self._rng
        if self._steps_left <= 0:
            self._course, self._steps_left = draw_course(rng, "train", self._maps), _STEPS_PER_COURSE
        start = rng.choice(self._course.places).item() + complex(*rng.uniform(-0.05, 0.05, 2))
        self._drone = Drone(start, self._course.flight.max_speed_mps)
        self._goal = rng.choice(self._course.goals).item()
        self._look()

    def _look(self) -> None:
        self._field = self._course.field(self._drone.position, self._goal)
        self.state, self._facing = self._state(self._drone)

    def _state(self, drone: Drone) -> tuple[np.ndarray, complex]:
        """The actor's input, then the acceleration, which only the critics are told."""
        features, facing = observe(self._field, drone.position, drone.velocity)
        accel = drone.accel / facing / _MOTION.accel_mps2
        return np.concatenate([features, np.array([accel.real, accel.imag], np.float32)]), facing

    def _try(self, turn: float, pace: float) -> tuple[Drone, float, bool]:
        field, before, weights = self._field, self._drone, self._reward
        top_mps, cell_m = field.flight.max_speed_mps, field.grid.cell_m
        asked = asked_velocity(turn, pace, self._facing, top_mps)
        after = before.twin()
        for _ in range(TICKS_PER_STEP):
            after.tick(asked)
        places = np.array([[field.place(before.position), field.place(after.position)]], np.complex64)
        (was, _), (now, spare) = field.sample(places)[0].tolist()
        if spare * cell_m < -MARGIN_M - cell_m / 2:
            return after, weights.hit, True
        if _arrived(after, self._goal, top_mps):
            return (
                after,
                weights.goal - 2 * weights.turn * _angle_rad(after.velocity, self._goal - after.position),
                True,
            )

        stride_cells, flown_cells = top_mps * STEP_S / cell_m, abs(after.position - before.position) / cell_m
        drop = min(max((was - now) / stride_cells, -1.5), 1.5)
        setting_out = min(abs(before.velocity) / (LEAST_SPEED * top_mps), 1.0)  # from rest, no way is a turn
        turned_rad = _angle_rad(after.velocity, before.velocity) * setting_out
        too_near = min(max(weights.buffer_cells - before.stopping_room_cells(field, asked), 0.0), 2.0)
        costs = (
            weights.time,
            weights.turn * turned_rad,
            weights.curvature * min(turned_rad**2 / max(flown_cells, 0.3), 0.2),
            weights.astray * _angle_rad(after.velocity, field.downhill(after.position)),
            weights.waste * (flown_cells / stride_cells - drop),
            # Scaled by the speed, so that creeping through a tight gap always pays better than stopping short.
            weights.guard * too_near**2 * abs(asked) / top_mps,
        )
        return after, weights.downhill * drop - sum(costs), False


def _angle_rad(first: complex, second: complex) -> float:
    """Capped, so that stopping and going back costs no more than it must."""
    return min(abs(cmath.phase(first * second.conjugate())), 0.8)


def _arrived(drone: Drone, goal: complex, top_mps: float) -> bool:
    """Near enough for the core to make the last approach."""
    return abs(goal - drone.position) < max(_ARRIVED_M, abs(_MOTION.lead(drone.velocity)), top_mps * STEP_S)


def trials(count: int, split: Split, maps: Sequence[Floorplan]) -> list[tuple[Course, complex, complex]]:
    """The same trips every time: a course, a start and a goal."""
    rng = np.random.default_rng(count)
    courses = [draw_course(rng, split, maps) for _ in range(count)]
    return [
        (course, course.goals[0], max(course.goals, key=lambda goal: abs(goal - course.goals[0]))) for course in courses
    ]


def measure(planner: PathPlanner, trips: list[tuple[Course, complex, complex]]) -> dict[str, float]:
    """Quick figures for the learning curves, flown tick by tick with no guard and no noise."""
    rows = []
    for course, start, goal in trips:
        top_mps = course.flight.max_speed_mps
        shortest_m = np.abs(np.diff(course.route(start, goal, math.inf))).sum()
        drone, track, alarms = Drone(start, top_mps), [start], 0
        while not _arrived(drone, goal, top_mps) and len(track) * TICK_S < 5 + 4 * shortest_m / top_mps:
            if (len(track) - 1) % TICKS_PER_STEP == 0:
                field = course.field(drone.position, goal)
            asked = planner.steer(field, drone.position, drone.velocity)
            alarms += drone.stopping_room_cells(field, asked) < 0
            drone.tick(asked)
            track.append(drone.position)
        legs, left_m = np.diff(track), abs(goal - drone.position)
        turned_deg = np.degrees(np.abs(np.angle(legs[1:] * legs[:-1].conj()))).sum()
        length_m, time_s = np.abs(legs).sum() + left_m, len(legs) * TICK_S + left_m / top_mps
        arrived = _arrived(drone, goal, top_mps)
        rows.append(
            (
                time_s * top_mps / shortest_m,
                100 * alarms / len(track),
                turned_deg / length_m,
                length_m / shortest_m,
                100 * arrived,
            )
        )
    names = ("time_ratio", "alarms_pct", "turn_deg_per_m", "length_ratio", "arrived_pct")
    return dict(zip(names, np.mean(rows, axis=0).tolist(), strict=True))
