"""The peers as navigation sees them: things to plan round, and to leave out of the map."""

import math
from dataclasses import dataclass

import numpy as np

from covey.core.chart import Chart
from covey.core.fleet import Fleet, Peer
from covey.core.limits import Disc, Side
from covey.core.modes import Mode
from covey.core.plan import MARGIN_M, Plan
from covey.core.planners import Teammate
from covey.core.reasons import Reason
from covey.core.right_of_way import FIXED
from covey.core.vectors import capped

_BODY_M = 0.4  # returns this near a peer's centre are the peer
_TRAIL_M = 1.5  # over more than this, a peer may have rounded a corner
_RESTING_S = 1.0


@dataclass(frozen=True)
class Traffic:
    """The peers, as far planning needs them."""

    sides: list[Side]  # lines that cannot be moved now
    lost: list[Disc]  # where drones that fell silent with no line may be by now
    parked: list[Disc]  # drones that will not step aside
    resting: list[Disc]  # drones that are still, but step aside if asked
    teammates: tuple[Teammate, ...]


class Lookout:
    def __init__(self, plan: Plan, me: int, chart: Chart) -> None:
        self._plan, self._me, self._chart = plan, me, chart
        self._observed_s = -math.inf

    def traffic(self, fleet: Fleet, now_s: float) -> Traffic:
        in_touch = {peer.number: peer for peer in fleet.in_touch(now_s)}
        berth_m = fleet.berth_m
        parked = {disc.owner: Disc(disc.centre, disc.radius_m + berth_m / 2, disc.owner) for disc in fleet.discs(now_s)}
        lost = [parked.pop(disc.owner, disc) for disc in fleet.discs(now_s, silent=True)]
        resting = []
        for number, peer in in_touch.items():
            disc = Disc(peer.beacon.position, self._plan.flight.spacing_m + berth_m, number)
            if peer.beacon.rank == FIXED and peer.beacon.reason is not Reason.LOOKING:
                parked.setdefault(number, disc)
            elif now_s - peer.moving_s > _RESTING_S and number not in parked:
                resting.append(disc)
        teammates = tuple(
            Teammate(peer.position(now_s), peer.beacon.goal, number < self._me, number, peer.beacon.velocity)
            for number, peer in in_touch.items()
            if peer.beacon.mode is Mode.WORKING and peer.beacon.rank != FIXED
        )
        sides = [side for side in fleet.sides() if side.owner not in in_touch]
        return Traffic(sides, lost, list(parked.values()), resting, teammates)

    def without_peers(self, hits: np.ndarray, position: complex, fleet: Fleet, now_s: float) -> np.ndarray:
        """The returns that cannot come from a peer."""
        flight, range_m = self._plan.flight, self._plan.range_m
        least_m, doubt_mps = _BODY_M + 2 * flight.position_error_m, 0.3 * flight.max_speed_mps
        centres, doubts_m = [], []
        for peer in fleet.within(position, range_m + least_m + 2 * doubt_mps, now_s):
            doubt_m = least_m + doubt_mps * min(now_s - peer.sent_s, 2.0)
            if abs((centre := peer.position(now_s)) - position) < range_m + doubt_m:
                centres.append(centre)
                doubts_m.append(doubt_m)
                if peer.heard_s > self._observed_s:
                    self._lay_ghost(peer, now_s)
        self._observed_s = now_s
        if centres:
            hits = hits[(np.abs(hits - np.array(centres)[:, None]) > np.array(doubts_m)[:, None]).all(axis=0)]
        return hits

    def _lay_ghost(self, peer: Peer, now_s: float) -> None:
        """A peer is drawn as a wall while its beacons are late. Where it now says that it has been, there is none."""
        flight, here = self._plan.flight, peer.beacon.position
        radius_m = min(_BODY_M, flight.clearance_m + MARGIN_M - self._plan.fine_cell_m / 2)
        if 2 * flight.position_error_m <= flight.clearance_m:  # else its trail could lie over a real wall
            self._chart.clear(here + capped(peer.was - here, _TRAIL_M), here, radius_m)
        elif now_s - peer.moving_s > _RESTING_S:
            self._chart.clear(here, here, radius_m)
