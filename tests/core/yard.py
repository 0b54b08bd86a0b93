"""Small drawn worlds, and a way to tamper with what the real cores in them are told."""

import numpy as np
from msgspec import structs

from covey.core import wire
from covey.core.grid import Floorplan, Grid
from covey.core.plan import Flight, Member, Mission
from covey.peerlink import PeerLink
from covey_sitl.lockstep import Lockstep, shipped_core
from covey_sitl.outcome import summarise
from covey_sitl.scenario import FRAME, Scenario

FLIGHT = Flight(max_speed_mps=1.5, clearance_m=0.3, separation_m=1.0, position_error_m=0.05)


def yard(trips, walls=(), size=(14, 8), kind="goto", flight=FLIGHT, duration_s=60, when_done="hold", **more):
    """`trips` holds each drone's pad and goal; `walls` holds boxes as west, south, east, north."""
    solid = np.zeros((size[1] * 10, size[0] * 10), bool)
    for box in walls:
        west, south, east, north = (round(edge * 10) for edge in box)
        solid[south:north, west:east] = True
    return Scenario(
        name="yard",
        floorplan=Floorplan(Grid(0j, 0.1, *solid.shape), solid),
        duration_s=duration_s,
        mission=Mission(kind=kind, when_done=when_done),
        flight=flight,
        roster={number: Member(*trip) for number, trip in enumerate(trips, 1)},
        **more,
    )


class Run(Lockstep):
    """`tamper(uav, inputs)` may change a drone's inputs. `said[uav]` collects its outputs."""

    def __init__(self, scenario, make_core=shipped_core):
        self.tamper = lambda uav, inputs: inputs
        self.said = {uav: [] for uav in scenario.roster}
        self.cores = {}
        super().__init__(scenario, 0, lambda plan, uav: _Tapped(self, uav, make_core(plan, uav)))

    def until(self, done, limit_s=60):
        end_s = self.now_s + limit_s
        while not (self.t_s >= 0 and done()):
            assert self.now_s < end_s, [outputs[-1].text for outputs in self.said.values()]
            self.step()

    def wait(self, seconds):
        for _ in range(round(seconds * 10)):
            self.step()

    def last(self, uav=1):
        return self.said[uav][-1]

    def at(self, uav=1):
        return self.sky.poses[uav].position

    def speed(self, uav=1):
        return abs(self.sky.poses[uav].velocity)

    def misreport(self, uav=1, **changes):
        """From now on, change the autopilot's account of one drone. A function is given the true value."""

        def tamper(number, inputs):
            if number != uav:
                return inputs
            new = {k: v(getattr(inputs.vehicle, k)) if callable(v) else v for k, v in changes.items()}
            return structs.replace(inputs, vehicle=structs.replace(inputs.vehicle, **new))

        self.tamper = tamper

    def order(self, uav, action, about=0):
        beacon = self.operator.beacons[uav]
        order = wire.Order(uav, beacon.epoch, (beacon.obeyed + 1) % 256, action, about)
        frame = PeerLink(self._key, wire.OPERATOR_ID).seal(wire.encode(order, FRAME), self.gps_time_s + 0.01)
        self.channel.send(wire.OPERATOR_ID, frame, self.now_s, self.t_s)
        self.wait(0.3)

    def unattended(self):
        """The simulated operator stops engaging whoever is ready."""
        self.operator.to_engage = lambda t_s: []

    def verdict(self):
        return summarise(self.recording, coverage=self.scenario.mission.kind == "explore")


class _Tapped:
    def __init__(self, run, uav, core):
        self._run, self._uav, self._core, self.counts = run, uav, core, core.counts
        run.cores[uav] = core

    def step(self, inputs):
        self._run.said[self._uav].append(self._core.step(self._run.tamper(self._uav, inputs)))
        return self._run.last(self._uav)


def cruising(**more):
    """One drone at full speed across an empty yard, with nobody to engage it again."""
    run = Run(yard([(2 + 4j, 22 + 4j)], size=(24, 8), **more))
    run.until(lambda: run.at().real > 5)
    run.unattended()
    return run
