"""Drones without Covey's guard, on the same airframe, routes, beacons and margins: no avoidance at all, and ORCA."""

import cmath
from collections import Counter

import cv2
import numpy as np
from pyrvo import RVOSimulator

from covey.core import wire
from covey.core.modes import Action, Mode
from covey.core.outbox import Outbox
from covey.core.plan import MARGIN_M, TICK_S
from covey.core.reasons import Reason
from covey.core.signals import Inputs, Outputs, Packet, Setpoint, Vehicle
from covey.core.track import Track
from covey.core.vectors import capped
from covey_sitl.scenario import Scenario
from covey_tools.encounters.pilots import Route

_PEER_HORIZON_S, _WALL_HORIZON_S = 2.0, 2.0  # these three did best of six settings on validation encounters
_HURRY = 0.5


class Unguarded:
    """Flies its route whatever is in the way."""

    def __init__(self, scenario: Scenario, uav: int) -> None:
        self.counts: Counter[str] = Counter()
        self._plan, self._uav, self._route = scenario.plan, uav, Route(scenario, uav)
        self._track, self._outbox = Track(scenario.flight.max_speed_mps), Outbox(scenario.plan)
        self._heard: dict[int, tuple[Packet, wire.Beacon]] = {}
        self._obeyed = 0

    def step(self, inputs: Inputs) -> Outputs:
        vehicle, flight, now_s = inputs.vehicle, self._plan.flight, inputs.now_s
        assert vehicle
        self._track.add(vehicle)
        for packet in inputs.packets:
            message = wire.decode(packet.payload, self._plan.frame)
            if isinstance(message, wire.Order) and (message.to, message.action) == (self._uav, Action.ENGAGE):
                self._obeyed = 1
            elif isinstance(message, wire.Beacon):
                self._heard[packet.sender] = max(
                    (packet, message), self._heard.get(packet.sender, (packet, message)), key=lambda one: one[0].serial
                )
        intent, base = self._route.intent(vehicle.position), self._track.carried_to(now_s)
        mode = Mode.IDLE if not self._obeyed else Mode.FINISHED if intent.done else Mode.WORKING
        setpoint = None
        if self._obeyed:
            wanted = intent.velocity or capped(self._route.goal - base, flight.max_speed_mps)
            setpoint = Setpoint(base + vehicle.motion.lead(self._filter(wanted, vehicle, now_s)), flight.height_m, 0.0)
        here = vehicle.position
        beacon = wire.Beacon(
            epoch=0, digest=0, position=here, velocity=vehicle.velocity, stop=here, wishes=(here, here), mode=mode,
            ready=True, obeyed=self._obeyed,
        )  # fmt: skip
        payloads = self._outbox.post(beacon, None, True, now_s)
        return Outputs(mode=mode, reason=Reason.NONE, text="", ready=True, setpoint=setpoint, payloads=payloads)

    def _filter(self, wanted: complex, vehicle: Vehicle, now_s: float) -> complex:
        return wanted


class Orca(Unguarded):
    """Filters its velocity through ORCA. It is given the true walls, and its peers as their beacons predict them."""

    def __init__(self, scenario: Scenario, uav: int) -> None:
        super().__init__(scenario, uav)
        self._orca, grid = RVOSimulator(), scenario.world.grid
        self._orca.set_time_step(TICK_S)
        outlines, _ = cv2.findContours(scenario.world.solid.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        for outline in outlines:  # as loose segments, since an outline may touch itself
            cols, rows = cv2.approxPolyDP(outline, 0.7, True)[:, 0].T
            corners = grid.centres(rows, cols).tolist()
            for start, end in zip(corners, [*corners[1:], corners[0] + 0.01], strict=True):
                self._orca.add_obstacle([_pair(start), _pair(end)])
        self._orca.process_obstacles()
        self._radius_m = scenario.flight.clearance_m + MARGIN_M + grid.cell_m / 2

    def _filter(self, wanted: complex, vehicle: Vehicle, now_s: float) -> complex:
        orca, flight = self._orca, self._plan.flight
        orca.clear_agents()
        peer_radius_m = flight.spacing_m + 2 * MARGIN_M - self._radius_m
        agents = [(vehicle.position, vehicle.velocity, self._radius_m)] + [
            (beacon.position + beacon.velocity * min(now_s - packet.time_s, 1.0), beacon.velocity, peer_radius_m)
            for packet, beacon in self._heard.values()
        ]
        for position, velocity, radius_m in agents:
            agent = orca.add_agent(
                _pair(position), 100.0, 20, _PEER_HORIZON_S, _WALL_HORIZON_S, radius_m, flight.max_speed_mps
            )
            orca.set_agent_velocity(agent, _pair(velocity))
        orca.set_agent_pref_velocity(0, _pair(wanted * (1 - 0.02j)))  # a nudge to the right breaks exact symmetry
        orca.do_step()
        chosen = complex(*orca.get_agent_velocity(0).to_tuple())
        # ORCA assumes that a velocity is had at once, so ask the autopilot for more than the change.
        hurried = capped(chosen + _HURRY * (chosen - vehicle.velocity), flight.max_speed_mps)
        return hurried if cmath.isfinite(hurried) else 0j


def _pair(point: complex) -> tuple[float, float]:
    return point.real, point.imag
