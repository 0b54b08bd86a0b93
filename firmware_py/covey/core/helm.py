"""Turns an intent into a setpoint, by way of the guard. Nothing else makes setpoints."""

from msgspec.structs import replace

from covey.core import guard
from covey.core.gaze import Gaze
from covey.core.intent import Intent
from covey.core.limits import UNSEEN, Limits
from covey.core.plan import Plan
from covey.core.sight import Sight
from covey.core.signals import Setpoint
from covey.core.track import StoppingPath, Track
from covey.core.vectors import capped

_TRIM_GAIN, _TRIM_RECOVERY = 0.08, 0.001  # each tick
_SHUFFLE_M = 0.3  # so short a move needs no turn to look


class Helm:
    def __init__(self, plan: Plan, track: Track) -> None:
        self._flight, self._track, self.gaze = plan.flight, track, Gaze(plan.fov_rad, track)
        self._standing: Setpoint | None = None
        self._anchor: complex | None = None  # where it began to stand
        self._holding, self._trim = False, 1.0
        self.blame: int | None = None
        self.facing_away = False

    @property
    def stop(self) -> complex:
        """The setpoint in force, or else about where the drone would come to rest."""
        vehicle = self._track.vehicle
        return self._standing.position if self._standing else vehicle.position + vehicle.velocity * vehicle.motion.lag_s

    def let_go(self) -> None:
        """Forget the standing setpoint: it is no longer ours, or no longer where it was."""
        self._standing, self._anchor, self._holding, self.blame = None, None, False, None
        self.gaze.let_go()

    def path(self, now_s: float) -> StoppingPath:
        return self._track.stopping_path(now_s, self.stop, self.stop)

    def keep(self) -> Setpoint:
        """The standing setpoint. It was a safe place to stop when it was chosen, and needs no sensor to stay so."""
        vehicle = self._track.vehicle
        self._standing = self._standing or Setpoint(self.stop, vehicle.height_m, vehicle.yaw_rad)
        self._holding, self.blame = True, None
        return self._standing

    def stand(self, sight: Sight, drift_m: float, now_s: float) -> Setpoint:
        """Stay truly still: give way to an obstacle that the estimate drifts toward, but by no more than `drift_m`."""
        kept = self.keep()
        anchor = kept.position if self._anchor is None else self._anchor
        moved = self.steer(Intent(), sight, sight.limits(self._track.vehicle.position, now_s), now_s)
        self._anchor, self._standing = (
            anchor,
            replace(moved, position=anchor + capped(moved.position - anchor, drift_m)),
        )
        return self._standing

    def steer(self, intent: Intent, sight: Sight, limits: Limits, now_s: float) -> Setpoint:
        vehicle, standing, self._anchor = self._track.vehicle, self.stop, None
        base, top_mps = self._track.carried_to(now_s), self._govern()
        wanted = (
            intent.spot if intent.velocity is None else base + vehicle.motion.lead(capped(intent.velocity, top_mps))
        )

        way = 0j if wanted is None or (intent.velocity is None and abs(wanted - base) < _SHUFFLE_M) else wanted - base
        self.facing_away = bool(way) and not sight.sees(way)
        hidden = self.facing_away or (self.blame == UNSEEN and not sight.all_round)
        yaw_rad = self.gaze.face(way, (self._standing or vehicle).yaw_rad, hidden=hidden)
        if wanted is None or self.facing_away or self.gaze.looking_round:
            # A hold is active: the guard moves it away from whatever drifts or walks too near.
            wanted = standing if self._holding else base + vehicle.velocity * (vehicle.motion.lag_s / 2)
            self._holding = True
        else:
            self._holding = False

        def path_to(setpoint: complex) -> StoppingPath:
            return self._track.stopping_path(now_s, standing, setpoint)

        lead_m = abs(vehicle.motion.lead(top_mps))
        verdict = guard.judge(
            wanted, standing, base, lead_m, limits, path_to, self._flight.position_error_m, sight.turn_m
        )
        if self.gaze.narrow and not self.gaze.looking_round:
            yaw_rad = self.gaze.glance(sight.doubt(limits, vehicle.position, verdict.setpoint, now_s), yaw_rad)
        self.blame, self._standing = verdict.blame, Setpoint(verdict.setpoint, self._flight.height_m, yaw_rad)
        return self._standing

    def _govern(self) -> float:
        """The speed to ask for at most. An airframe that is livelier than the model would settle over the limit."""
        limit_mps = self._flight.max_speed_mps
        excess = self._track.pace_mps / limit_mps - 1
        self._trim = min(max(self._trim + min(-_TRIM_GAIN * excess, _TRIM_RECOVERY), 0.8), 1.0)
        return limit_mps * (self._trim - min(max(excess, 0.0), 0.3))
