"""Turns a mission into a wanted velocity: keeps the map, the course and the field fresh, and notices being stuck."""

import math
from collections import deque
from collections.abc import Generator

import numpy as np
from msgspec.structs import replace

from covey.core.atlas import Atlas, without
from covey.core.fence import Fence
from covey.core.field import Field, build_field, within_sight
from covey.core.fleet import Fleet
from covey.core.intent import WISH_S, Intent
from covey.core.limits import AREA, OBSTACLE, Disc
from covey.core.observe.tour import Tour
from covey.core.observe.watch import Watch
from covey.core.plan import MARGIN_M, TICK_S, Plan
from covey.core.planners import Knowledge, Planners
from covey.core.reasons import Reason
from covey.core.recall import MEMORY_S
from covey.core.right_of_way import RightOfWay
from covey.core.route import ahead_of, along
from covey.core.router import Course, Router
from covey.core.shared_map import SharedMap
from covey.core.sight import Sight
from covey.core.track import Track
from covey.core.traffic import Lookout
from covey.core.vectors import capped, unit

_ARRIVED_M = 0.15
_ROUND_S, _HURRIED_S, _LEISURE_S = 1.0, 0.4, 2.0  # between the starts of two planning rounds
_FIELD_S, _HURRIED_FIELD_S = 0.5, 0.3  # between two fields; sooner once the guard has met what the field lacks
_REFRESH_S, _IDLE_REFRESH_S = 0.4, 0.8  # of the coarse map: with a field, so that slow work shares a tick; or alone
_CELLS_A_TICK = 30_000  # a stage of planning costs by the coarse grid's size, so a small site runs several at once
_DAMPING_S, _BRAKING_S = 0.2, 0.35  # the autopilot alone overshoots a setpoint by up to 0.2 m, and comes back
_STUCK_S, _SHUT_S, _FRUITLESS_S = 1.0, 3.0, 10.0
_STUCK_PACE = 0.25


class Navigator:
    def __init__(
        self, plan: Plan, me: int, planners: Planners, track: Track, fence: Fence, watch: Watch | None = None
    ) -> None:
        self._plan, self._me, self._path, self._track = plan, me, planners.path, track
        self._speed_mps = plan.flight.max_speed_mps
        self._flight = within_sight(plan.flight, plan.range_m)
        self._atlas = Atlas(plan, fence, track)
        self.shared: SharedMap | None = self._atlas.shared
        self._router = Router(plan, me, self._atlas, planners.coverage, track)
        self._tour = Tour(plan, me, watch, planners.observe, track) if watch else None
        self._lookout = Lookout(plan, me, self._atlas.chart)
        self._manners = RightOfWay(plan, me, track)
        self._stages = max(_CELLS_A_TICK // (plan.coarse.rows * plan.coarse.cols), 1)
        self._refreshed_s = self._advised_s = self._looked_s = -math.inf
        self._place: complex | None = None
        self._restart()

    def _restart(self) -> None:
        self._course = Course(reason=Reason.PLANNING)
        self._round: Generator[None, None, None] | None = None
        self._field: Field | None = None
        self._discs: list[Disc] = []
        self._way = 0j
        self._round_s = self._field_s = self._peer_blamed_s = -math.inf
        self._wake: deque[tuple[complex, int]] = deque(maxlen=round(_FRUITLESS_S / TICK_S))  # position, cells seen
        self._blame, self._facing_ticks = OBSTACLE, 0
        self._looked_at: complex | None = None
        self._look_round = False

    @property
    def home_m(self) -> float:
        return self._router.home_m

    def forget(self) -> None:
        self._atlas.chart.forget()
        self._restart()

    def observe(self, sight: Sight, fleet: Fleet, now_s: float) -> None:
        position = self._track.vehicle.position
        hits = np.append(sight.hits, sight.banks) if len(sight.banks) else sight.hits
        hits = self._lookout.without_peers(hits, position, fleet, now_s)
        self._atlas.chart.observe(position, sight.outline(position), hits)
        self._refresh(_IDLE_REFRESH_S, now_s)

    def advise(self, place: complex | None, fleet: Fleet, blame: int | None, turning: bool, now_s: float) -> Intent:
        if place != self._place or now_s - self._advised_s > _STUCK_S:
            self._place, self._manners.returning = place, False
            self._restart()
        self._advised_s, position = now_s, self._track.vehicle.position
        self._manners.returning |= place is not None and self._done
        if self._tour and place is None and self._manners.to is None:
            self._manners.returning = self._course.reason is Reason.WAITING  # so it yields to those with a point
            if self._round is None and self._tour.stirred(now_s):
                self._round_s = -math.inf
        stuck = self._stuck(_STUCK_S, _STUCK_PACE)
        if self._manners.listen(fleet.in_touch(now_s), not self._done, self._way, stuck, now_s):
            self._round, self._round_s = None, -math.inf
        if self._round is None and now_s - self._round_s > self._pause_s(position) - TICK_S / 2:
            self._round, self._round_s = self._plan_round(fleet, now_s), now_s
        for _ in range(self._stages):
            if self._round and next(self._round, True):
                self._round = None

        course, giving_way = self._course, self._manners.refuge is not None
        look_round, self._look_round = self._look_round, False
        at_rest = Intent(
            goal=course.goal,
            look_round=look_round,
            done=self._done,
            reason=Reason.GIVING_WAY if giving_way else course.reason,
            about=self._manners.to or 0 if giving_way else course.about,
            note=course.note,
            rank=self._manners.rank(not self._done, now_s),
        )
        if course.goal is None or (course.final and self._is_at(course.goal)):
            self._wake.clear()
            self._way = 0j
            return replace(at_rest, spot=None if course.goal is None else self._damped(course.goal))
        return self._pursue(replace(at_rest, done=False, note=""), fleet, blame, turning, now_s)

    @property
    def _done(self) -> bool:
        course, place = self._course, self._place
        if place is None:
            return course.reason in (Reason.EXPLORED, Reason.OBSERVED)
        # A pad may be nearer the area's edge than the estimate can go. The estimate is no better than that anyway.
        slack_m = self._plan.flight.position_error_m + 0.3 if place == self._plan.roster[self._me].pad else 0.0
        there = course.goal is not None and abs(course.goal - place) <= slack_m and self._is_at(course.goal)
        return there and self._manners.refuge is None

    def _is_at(self, place: complex) -> bool:
        return abs(place - self._track.vehicle.position) < _ARRIVED_M + 1.5 * self._track.gust_m

    def _pause_s(self, position: complex) -> float:
        course = self._course
        if self._done:
            return _LEISURE_S
        nearly_there = (
            course.goal is not None and not course.final and abs(course.goal - position) < 1.5 * self._speed_mps
        )
        if nearly_there or (self._field and self._field.blocked):
            return _HURRIED_S
        # Little changes on the coarse grid while the drone stays in one cell of it.
        return min(max(_ROUND_S, self._atlas.grid.cell_m / self._speed_mps), _LEISURE_S)

    def _pursue(self, intent: Intent, fleet: Fleet, blame: int | None, turning: bool, now_s: float) -> Intent:
        vehicle, course = self._track.vehicle, self._course
        position, route = vehicle.position, ahead_of(course.route, vehicle.position)
        pause_s = _HURRIED_FIELD_S if blame == OBSTACLE else _FIELD_S
        if self._field is None or now_s - self._field_s > pause_s - TICK_S / 2:
            traffic = self._lookout.traffic(fleet, now_s)
            self._discs, self._field_s = traffic.lost + traffic.parked + traffic.resting, now_s
            self._refresh(_REFRESH_S, now_s)
            window = self._atlas.window(position, traffic.sides)
            self._field = build_field(*window, position, route, self._discs, self._flight)
        field = self._field
        blame = self._discs[field.blocker].owner if field.blocker is not None else OBSTACLE if field.blocked else blame
        # Pressed between a peer and a wall, it is the peer that can be asked to move.
        if blame is not None and blame > 0:
            self._blame, self._peer_blamed_s = blame, now_s
        elif now_s - self._peer_blamed_s > 2 * _STUCK_S:
            self._blame = blame or OBSTACLE
        self._facing_ticks = 0 if turning else self._facing_ticks + 1
        self._wake.append((position, self._atlas.chart.cells_seen))

        intent = replace(intent, wish=along(route, WISH_S * self._speed_mps))
        self._way = along(route, self._plan.flight.spacing_m) - position
        if intent.reason is Reason.ARRIVED:
            intent = replace(intent, reason=Reason.NONE, about=0)
        # A drone that is only going somewhere to wait asks nobody to make way.
        explained = intent.reason is Reason.WAITING or (intent.reason is Reason.NO_ROUTE and self._blame <= 0)
        if not explained and self._stalled(_STUCK_S, _STUCK_PACE):
            held = (
                Reason.PEER_IN_WAY if self._blame > 0 else Reason.AREA_EDGE if self._blame == AREA else Reason.OBSTACLE
            )
            intent = replace(intent, reason=held, about=max(self._blame, 0))
        if self._plan.fov_rad < math.tau and now_s - self._looked_s > MEMORY_S and self._stalled(2 * _STUCK_S, 0.08):
            # While it waited, what it had seen to its sides went stale, and it cannot slide past anything.
            self._looked_s, self._look_round = now_s, True
        self._break_out(route, now_s)

        lead_m = abs(vehicle.motion.lead(self._speed_mps))
        left_m = float(np.abs(np.diff(route)).sum()) - _BRAKING_S * abs(vehicle.velocity) if course.final else math.inf
        if len(route) == 2 and left_m < max(lead_m, 0.6) and field.blocker is None:
            return replace(intent, spot=self._damped(complex(route[1])))
        velocity = self._path.steer(field, position, vehicle.velocity)
        return replace(intent, velocity=capped(velocity, self._speed_mps * max(left_m / lead_m, 0.2)))

    def _damped(self, goal: complex) -> complex:
        return goal - _DAMPING_S * self._track.vehicle.velocity

    def _stalled(self, span_s: float, pace: float) -> bool:
        """Stuck, and not for having had to turn, nor already getting under way."""
        slow = abs(self._track.vehicle.velocity) < 0.35 * self._speed_mps + self._track.gust_m
        return slow and self._facing_ticks * TICK_S >= span_s and self._stuck(span_s, pace)

    def _stuck(self, span_s: float, pace: float) -> bool:
        """Whether the drone has stayed within what it flies in `span_s` at this part of its speed."""
        ticks = round(span_s / TICK_S)
        return (
            len(self._wake) >= ticks
            and abs(self._wake[-1][0] - self._wake[-ticks][0])
            < pace * span_s * self._speed_mps + self._track.gust_m / 2
        )

    def _break_out(self, route: np.ndarray, now_s: float) -> None:
        """When the map promises a way that is not there, strike that way out."""
        position, goal = self._track.vehicle.position, complex(route[-1])
        fruitless = self._stuck(_FRUITLESS_S, 0.12) and self._wake[0][1] == self._wake[-1][1]
        if self._blame <= 0 and (fruitless or self._stalled(_SHUT_S, 0.08)):
            radius_m = max(0.3, self._atlas.grid.cell_m)
            if not (self._course.final and abs(goal - position) < 2 * radius_m):
                way = unit(along(route, 2 * radius_m) - position)
                self._atlas.bar(Disc(position + way * (radius_m + 2 * MARGIN_M), radius_m), now_s)
                self._round_s = -math.inf
                self._wake = deque([(position, 0)], self._wake.maxlen)
        elif fruitless and not self._course.final:
            self._atlas.give_up(self._atlas.knowledge(now_s), goal, self._plan.range_m / 4)
            self._wake.clear()

    def _plan_round(self, fleet: Fleet, now_s: float) -> Generator[None, None, None]:
        self._refresh(TICK_S, now_s)
        knowledge, traffic = self._atlas.knowledge(now_s), self._lookout.traffic(fleet, now_s)
        if self._manners.to is not None:
            passable = without(knowledge.passable, knowledge.grid, traffic.parked, traffic.sides)
            position = self._track.vehicle.position
            yield from self._manners.review(passable, knowledge.grid, position, fleet.in_touch(now_s), now_s)
        place = self._place if self._manners.refuge is None else self._manners.refuge
        if place is not None:
            self._course = yield from self._router.to_place(place, knowledge, traffic)
        elif self._tour:
            cells_seen = self._atlas.chart.cells_seen
            self._course = yield from self._tour.course(self._router, knowledge, traffic, cells_seen, now_s)
        else:
            self._course = yield from self._router.to_unseen(self._course.goal, knowledge, traffic, now_s)
            self._check_worth(knowledge)
        self._field = None

    def _check_worth(self, knowledge: Knowledge) -> None:
        """A viewpoint that is chosen while we stand on it shows nothing new: look round once, then give it up."""
        goal, near_m = self._course.goal, max(0.35, 1.5 * knowledge.grid.cell_m)
        if goal is None or abs(goal - self._track.vehicle.position) > near_m:
            return
        if self._plan.fov_rad < math.tau and (self._looked_at is None or abs(goal - self._looked_at) > 4 * near_m):
            self._looked_at, self._look_round = goal, True
        else:
            self._atlas.give_up(knowledge, goal, self._plan.range_m * 0.9)

    def _refresh(self, age_s: float, now_s: float) -> None:
        if now_s - self._refreshed_s > age_s - TICK_S / 2:
            self._atlas.refresh(self._track.vehicle.position)
            self._refreshed_s = now_s
