"""The simulated operator: engages each drone that reports ready, and calls the end of the run."""

from collections.abc import Mapping

from covey.core import wire
from covey.core.modes import Action, Mode
from covey.ground.station import Station, pause_s
from covey.peerlink import PeerLink
from covey_sitl.airframe import Pose
from covey_sitl.faults import Faults
from covey_sitl.scenario import Scenario

PRE_ROLL_LIMIT_S = 30.0  # time 0 comes when all are ready, or after this long
_SETTLED_MPS = 0.1
_BUFFETING = 0.08  # gusts move a hovering drone at up to this share of the wind's speed
_SETTLED_S = 2.0  # long enough for a finished drone to hear of more work, or to set off home


class Operator:
    """Knows the fleet by its beacons. Where there is no radio, tell it what each drone reports with `see`."""

    def __init__(self, scenario: Scenario, faults: Faults, key: bytes) -> None:
        self._roster, self._faults = scenario.roster, faults
        self._link = PeerLink(key, wire.OPERATOR_ID)
        self._station = Station(key, scenario.plan.frame)
        self._ready: dict[int, bool] = {}  # and not at work
        self._plan, self._due_s = scenario.plan, 0.0
        any_order = wire.Order(to=0, epoch=0, number=0, action=Action.ENGAGE)
        self._order_bytes = wire.FRAMING_BYTES + len(wire.encode(any_order, scenario.plan.frame))

    @property
    def beacons(self) -> dict[int, wire.Beacon]:
        return {uav: report.beacon for uav, report in self._station.reports.items()}

    @property
    def all_ready(self) -> bool:
        return all(self._ready.get(uav) for uav in self._roster)

    def hear(self, data: bytes, now_s: float, gps_time_s: float) -> None:
        for report in self._station.hear(self._link.open(data, now_s, gps_time_s), now_s):
            self.see(report.uav, report.beacon.mode, report.beacon.ready)

    def see(self, uav: int, mode: Mode, ready: bool) -> None:
        self._ready[uav] = ready and mode in (Mode.IDLE, Mode.HOLDING)

    def to_engage(self, t_s: float) -> list[int]:
        """The drones to ask now. Each is asked again and again until it is seen to be at work."""
        if t_s < self._due_s - 1e-6:
            return []
        due = [uav for uav, ready in self._ready.items() if ready and not self._faults.disabled(uav, t_s)]
        if due:
            self._due_s = t_s + pause_s(len(due) * self._order_bytes, self._plan)
        return due

    def order(self, uav: int, gps_time_s: float, action: Action = Action.ENGAGE) -> bytes:
        """A signed frame for a drone that has been heard."""
        return self._station.seal(self._station.reports[uav].next_order(action), gps_time_s)


class Ending:
    """A run is over at its duration, or once every drone that can has finished or landed, and all are still."""

    def __init__(self, scenario: Scenario, faults: Faults) -> None:
        self._duration_s, self._faults = scenario.duration_s, faults
        self._still_mps = _SETTLED_MPS + _BUFFETING * scenario.wind_mps
        self._busy_s = 0.0
        self.finished = False

    def reached(self, t_s: float, modes: Mapping[int, Mode], poses: Mapping[int, Pose]) -> bool:
        done = {uav for uav, pose in poses.items() if modes.get(uav) == Mode.FINISHED or pose.height_m < 0.1}
        if not all(
            abs(pose.velocity) < self._still_mps and (uav in done or self._faults.disabled_for_good(uav, t_s))
            for uav, pose in poses.items()
        ):
            self._busy_s = t_s
        settled = t_s - self._busy_s >= _SETTLED_S
        self.finished = settled and bool(done)
        return settled or t_s >= self._duration_s - 1e-6
