"""One drone's whole mind. Call `Core.step` every TICK_S."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial

from covey.core import health, wire
from covey.core.divide import Wishes
from covey.core.fence import Fence
from covey.core.fleet import ERROR_UNIT_M, Fleet
from covey.core.helm import Helm
from covey.core.inbox import Inbox
from covey.core.intent import WISH_S, Intent, Navigation
from covey.core.limits import Limits
from covey.core.modes import Action, Event, Mode, after
from covey.core.navigator import Navigator
from covey.core.observe.watch import Watch
from covey.core.outbox import Outbox
from covey.core.plan import MARGIN_M, Plan
from covey.core.planners import Planners
from covey.core.reasons import Reason
from covey.core.shared_map import SharedMap
from covey.core.sight import DRIFT_MPS, Sight
from covey.core.signals import Inputs, Outputs, Setpoint, Vehicle
from covey.core.terrain import Terrain
from covey.core.track import Track

_STALL_S = 1.0  # a gap between ticks after which the operator must look before we go on
_ADRIFT_MPS = 0.5  # a drone that moves this fast without our setpoints is being flown by something else
_SETTLED_MPS = 0.15
_UNDER_WAY = Mode.WORKING, Mode.FINISHED, Mode.HOMING

Hold = tuple[Reason, int]  # and the peer concerned


class Core:
    def __init__(self, plan: Plan, system_id: int, planners: Planners | Callable[[Track], Navigation]) -> None:
        """In place of the planners, a function may supply the whole of navigation."""
        self._plan, self._me = plan, system_id
        self.counts: Counter[str] = Counter()
        self._track, self._fence = Track(plan.flight.max_speed_mps), Fence(plan)
        self._sight, self._helm = Sight(plan), Helm(plan, self._track)
        self._watch = Watch(plan, system_id) if plan.mission.kind == "observe" else None
        gossip = self._watch.gossip if self._watch else None
        self.fleet, self._outbox = Fleet(plan, system_id, self._track), Outbox(plan, gossip)
        self._battery, self._terrain = health.Battery(plan.flight), Terrain(plan)
        self._navigator: Navigation = (
            planners(self._track)
            if callable(planners)
            else Navigator(plan, system_id, planners, self._track, self._fence, self._watch)
        )
        self._inbox = Inbox(plan, system_id, self.fleet, self._navigator.shared, self.counts, gossip)
        self._mode, self._why = Mode.IDLE, Reason.NOT_ENGAGED
        self._vehicle: Vehicle | None = None  # the last whose position could be flown on
        self._tick_s = math.inf
        self._loose = True  # no line holds us: we have only just started, or something else is flying
        self._upset = False  # on this tick, the loop woke from a stall or a new epoch began

    def step(self, inputs: Inputs) -> Outputs:
        now_s, vehicle = inputs.now_s, inputs.vehicle
        self._upset = now_s - self._tick_s > _STALL_S
        if self._upset:
            self._change(Event.UPSET, Reason.LOOP_STALLED)
        self._tick_s = now_s
        actions = self._inbox.take(inputs)
        if fault := health.position_fault(vehicle, now_s):
            return self._without_position(vehicle, fault, actions, now_s)
        assert vehicle is not None
        self._follow(vehicle, inputs)

        unfit = self._unfit(vehicle, inputs)
        self._obey(actions, unfit)
        hold = unfit or self.fleet.objection(now_s)
        watch, at_work = self._watch, not unfit and self._mode in _UNDER_WAY
        observations = watch.look(vehicle, inputs, at_work) if watch else ()
        intent = self._intend(vehicle, hold, now_s)
        wishes = intent.wishes(vehicle, self._helm.stop)
        if not self._loose:
            blocker = intent.about if intent.reason is Reason.PEER_IN_WAY else 0
            self.fleet.negotiate(partial(self._helm.path, now_s), wishes, intent.rank, blocker, now_s)
        setpoint = None if self._mode is Mode.IDLE else self._command(intent, hold, now_s)

        reason, about = hold or self._explain(intent)
        ready, blame = self._ready(hold), None if intent.velocity is None else self._helm.blame
        return Outputs(
            mode=self._mode,
            reason=reason,
            text=reason.text(about) + (f": {vehicle.objection}" if reason is Reason.OBJECTION else intent.note),
            ready=ready,
            setpoint=setpoint,
            land=self._mode is Mode.LANDING and abs(vehicle.velocity) < _SETTLED_MPS,
            payloads=self._speak(vehicle, inputs, intent, wishes, (reason, about), ready),
            goal=intent.goal,
            corrected=blame is not None,
            blame=blame,
            mission_s=watch.mission_s if watch else None,
            observations=observations,
            points=watch.learned() if watch else (),
        )

    @property
    def shared(self) -> SharedMap | None:
        return self._navigator.shared

    def recollect(self) -> tuple[wire.Message, ...]:
        """All that it would tell a peer that knew nothing. Given back as its own packets, it survives a restart."""
        tiles = [wire.Tiles(self._plan.digest, data) for data in self.shared.everything()] if self.shared else []
        return (*tiles, *(self._watch.recollect() if self._watch else ()))

    def _change(self, cause: Action | Event, why: Reason = Reason.NONE) -> None:
        if (mode := after(self._mode, cause)) is not self._mode:
            if self._mode is Mode.IDLE:
                self._helm.gaze.look_round()
            if mode is Mode.IDLE:
                self._helm.let_go()
            self._mode, self._why = mode, why

    def _without_position(self, vehicle: Vehicle | None, fault: Reason, actions: list[Action], now_s: float) -> Outputs:
        """Send nothing. The last setpoint is a safe place to stop, and silent drones keep their side of each line."""
        self._obey(actions, (fault, 0))
        if vehicle and health.control_fault(vehicle):
            self._change(Event.LEFT_GUIDED, Reason.NOT_ENGAGED)
            self._loose = True
        if fault is not Reason.STALE_POSITION or not (vehicle and now_s - vehicle.time_s < health.LOST_S):
            self._change(Event.LOST, Reason.NOT_ENGAGED)
        return Outputs(mode=self._mode, reason=fault, text=fault.text(), ready=False)

    def _follow(self, vehicle: Vehicle, inputs: Inputs) -> None:
        """Take in the autopilot's account and the scans."""
        before, self._vehicle, now_s = self._vehicle or vehicle, vehicle, inputs.now_s
        taken_over = vehicle.takeovers != before.takeovers
        if taken_over or health.control_fault(vehicle):
            self._change(Event.LEFT_GUIDED, Reason.NOT_ENGAGED)
        if jumped := health.jumped(before, vehicle):
            # Left alone, the autopilot would fly the length of the jump to regain the old setpoint.
            self._change(Event.UPSET, Reason.POSITION_JUMP)
            self._helm.let_go()
            self._track.forget()
            self._sight, self._terrain = Sight(self._plan), Terrain(self._plan)
            self._navigator.forget()
            self.counts["position jumps"] += 1
        self._track.add(vehicle)

        radio, idle = self._plan.radio_bytes_per_s is not None, self._mode is Mode.IDLE
        adrift = idle and abs(vehicle.velocity) > _ADRIFT_MPS + self._track.gust_m
        carried_over = idle and radio and not self._loose and self.fleet.astray(0.0)
        if (vehicle.airborne and not vehicle.guided) or taken_over or adrift or carried_over or jumped:
            self._loose = True
        elif (self._loose or self.fleet.void) and (inputs.gps_time_s is not None or not radio):
            self._loose, self._upset = False, True
            self.fleet.begin(_epoch(inputs), now_s)

        self._sight.take(inputs.scans, self._track, now_s)
        self._terrain.take(inputs.ground_m, vehicle, self._mode in _UNDER_WAY, now_s)
        self._sight.banks = self._terrain.banks(vehicle.position)
        if inputs.scans and health.at_height(vehicle, self._plan.flight):
            self._navigator.observe(self._sight, self.fleet, now_s)
        self._battery.update(vehicle, self._navigator.home_m)

    def _unfit(self, vehicle: Vehicle, inputs: Inputs) -> Hold | None:
        """What about this drone itself forbids it to move."""
        fault = health.control_fault(vehicle) or health.flight_fault(vehicle, self._plan.flight)
        if not fault and self._loose:
            no_time = inputs.gps_time_s is None and self._plan.radio_bytes_per_s is not None
            fault = (
                Reason.NO_GPS_TIME if no_time else Reason.ADRIFT if self._mode is Mode.IDLE else Reason.POSITION_JUMP
            )
        if not fault and (inputs.sensor_lost or self._sight.blind):
            fault = Reason.STALE_SENSOR
        if not fault and self._fence.strayed(vehicle.position):
            fault = Reason.OUTSIDE_AREA
        if fault is Reason.POOR_GPS:  # peers widen their berth by what the receiver reports
            return fault, math.ceil(min((vehicle.accuracy_m or 0.0) / ERROR_UNIT_M, 255))
        return (fault, 0) if fault else None

    def _obey(self, actions: list[Action], unfit: Hold | None) -> None:
        for action in actions:
            if action is Action.HOLD:
                self._change(action, Reason.OPERATOR_HOLD)
            elif self._upset:
                pass  # it was asked for before the operator could know
            elif not unfit or (action is not Action.ENGAGE and self._mode is not Mode.IDLE):
                self._change(action)  # going home waits for whatever makes the drone unfit; landing does not

    def _intend(self, vehicle: Vehicle, hold: Hold | None, now_s: float) -> Intent:
        if self._battery.low:
            self._change(Event.BATTERY_LOW, Reason.LOW_BATTERY)
        if hold or self._helm.gaze.looking_round or self._mode not in _UNDER_WAY:
            return Intent()
        if self._terrain.intent:
            return self._terrain.intent
        member, mission = self._plan.roster[self._me], self._plan.mission
        place = member.pad if self._mode is Mode.HOMING else member.goal if mission.kind == "goto" else None
        intent = self._navigator.advise(place, self.fleet, self._helm.blame, self._helm.facing_away, now_s)
        if intent.look_round:
            self._helm.gaze.look_round()
        if not intent.done:
            self._change(Event.MORE_WORK)
        elif self._mode is Mode.HOMING:
            self._change(Event.AT_PAD)
        else:
            self._change(Action.HOME if mission.when_done == "home" else Event.DONE)
        return intent.within(self._plan.flight.max_speed_mps)

    def _ready(self, hold: Hold | None) -> bool:
        """Whether to engage it now. One that could drift into an obstacle should not wait for its lines first."""
        if self._battery.low:
            return False
        if hold and hold[0] is Reason.NO_LINE:
            flight = self._plan.flight
            nearest_m = self._sight.nearest_m(self._track.vehicle.position)
            return nearest_m < flight.clearance_m + MARGIN_M + 2 * flight.position_error_m
        return not hold or hold[0] is Reason.TOO_NEAR

    def _command(self, intent: Intent, hold: Hold | None, now_s: float) -> Setpoint:
        vehicle, flight, reason = self._track.vehicle, self._plan.flight, hold[0] if hold else None
        if reason is Reason.NO_LINE:
            drift_m = min(DRIFT_MPS * (now_s - self.fleet.begun_s), 2 * flight.position_error_m)
            return self._helm.stand(self._sight, drift_m, now_s)
        if reason is Reason.POOR_GPS and not self._sight.blind and health.at_height(vehicle, flight):
            return self._helm.stand(self._sight, 2 * (vehicle.accuracy_m or 0.0), now_s)
        if reason not in (None, Reason.TOO_NEAR):
            return self._helm.keep()
        position = vehicle.position
        limits = Limits.join(
            self._sight.limits(position, now_s), self._fence.limits(position), self.fleet.limits(now_s)
        )
        return self._helm.steer(intent, self._sight, limits, now_s)

    def _explain(self, intent: Intent) -> Hold:
        if self._mode is Mode.LANDING:
            return Reason.LANDING, 0
        if self._mode is not Mode.IDLE and (self._helm.gaze.looking_round or self._helm.facing_away):
            return Reason.LOOKING, 0
        return intent.reason or self._why, intent.about

    def _speak(
        self, vehicle: Vehicle, inputs: Inputs, intent: Intent, wishes: Wishes, why: Hold, ready: bool
    ) -> tuple[bytes, ...]:
        fleet, now_s = self.fleet, inputs.now_s
        if inputs.gps_time_s is None or self._plan.radio_bytes_per_s is None:
            return ()
        if self._loose and not fleet.epoch:
            fleet.begin(_epoch(inputs), now_s)
        pairs = () if self._loose else fleet.pairs.values()
        beacon = wire.Beacon(
            epoch=fleet.epoch,
            digest=self._plan.digest,
            position=vehicle.position,
            velocity=vehicle.velocity,
            stop=self._helm.stop,
            wishes=wishes,
            goal=intent.goal,
            mode=self._mode,
            ready=ready,
            loose=self._loose,
            reason=why[0],
            about=why[1],
            rank=intent.rank,
            hears=fleet.hearing(now_s),
            battery_pct=255 if vehicle.battery_pct is None else min(max(round(vehicle.battery_pct), 0), 100),
            obeyed=self._inbox.obeyed,
            proposals=tuple(pair.proposal for pair in pairs if pair.proposal),
            answers=tuple(pair.answer for pair in pairs if pair.answer),
        )
        near_m = self._plan.flight.spacing_m + 2 * WISH_S * self._plan.flight.max_speed_mps
        near = any(abs(peer.beacon.position - vehicle.position) < near_m for peer in fleet.peers.values())
        return self._outbox.post(beacon, self.shared, near, now_s)


def _epoch(inputs: Inputs) -> int:
    """GPS time in hundredths of a second. It only goes forward, even across a restart."""
    return round((inputs.gps_time_s or 0) * 100) % wire.EPOCHS
