"""How a rehearsed drone moves: rough rules in place of the path actor, the guard, the lines and the autopilot.

The numbers are fitted to the tracks of full runs.
"""

import cmath
import math

from covey.core.vectors import capped, dot, unit
from covey_tools.training.coverage.stage import Site

_LAG_S = 0.48  # with which the velocity follows the wanted one
_BEND = 0.4  # of its speed, shed for a turn of a right angle or more
_CUT_S = 0.6  # a corner is cut this long before it is reached
_YAW_RPS = math.radians(60)
# A drone closes on a peer no faster than would take it to the spacing in this long. A crowded radio lengthens it.
_CLOSING_S, _CLOSING_S_A_DRONE = 1.3, 0.05
_SLACK_M, _TRUST_S = 0.25, 0.6  # kept beyond the spacing; and how far ahead the peer's motion is counted on
_STALLED, _ASK_S, _GIVE_WAY_S = 0.3, 0.9, 1.8  # under this share of its speed, for so long, it asks for way
# Each peer that is close takes this much off the speed, whichever way the drone flies; less as the gap takes longer.
_PRESS, _PRESS_A_DRONE, _PRESS_S = 0.2, 0.025, 0.8
_SQUEEZE_MPS, _JAM_S = 0.3, 5.0  # drones pass through each other, slowly, where real ones would back out
_SWERVES = [cmath.rect(max(math.cos(rad), 0.3), side * rad) for rad in (0, 0.6, 1.1, 1.6) for side in (1, -1)][1:]


class Flyer:
    def __init__(self, site: Site, rank: int) -> None:
        self._site, self.rank = site, rank
        self.position, self.velocity, self.yaw_rad = site.pads[rank], 0j, 0.0
        self.route: list[complex] = []  # the corners that are left
        self.still_s = self.giving_way_s = self._stalled_s = self.unturned_rad = 0.0
        self.blocked = False  # by a wall
        self._aside = 0j
        self._fov_rad, self._spacing_m = site.scenario.plan.fov_rad, site.scenario.flight.spacing_m + _SLACK_M
        self._closing_s = _CLOSING_S + _CLOSING_S_A_DRONE * len(site.pads)
        self.look_round()

    def look_round(self) -> None:
        if self._fov_rad < math.tau:
            self.unturned_rad = math.tau - 0.8 * self._fov_rad

    def tick(self, fleet: list["Flyer"]) -> None:
        site = self._site
        wanted = self._face(self._wanted())
        bend = 1 - max(dot(unit(wanted), unit(self.velocity)), 0.0)
        wanted *= 1 - _BEND * bend * min(2 * abs(self.velocity) / site.top_mps, 1.0)
        if wanted:
            wanted = self._round_walls(self._round_peers(wanted, fleet))
        self.velocity += (wanted - self.velocity) * (1 - math.exp(-site.tick_s / _LAG_S))
        if self._meets_wall(step := self.velocity * site.tick_s):
            self.velocity = wanted / 2
            step = self.velocity * site.tick_s
        self.position += step
        self.still_s = self.still_s + site.tick_s if abs(self.velocity) < 0.15 else 0.0
        self.giving_way_s = max(self.giving_way_s - site.tick_s, 0.0)

    def _wanted(self) -> complex:
        row, col = self._site.grid.cell(self.position)
        speed_mps, route, cell_m = self._site.speed_mps[row][col], self.route, self._site.grid.cell_m
        if self.giving_way_s:
            return self._aside * speed_mps / 2
        while len(route) > 1 and (gap_m := abs(route[0] - self.position)) < max(_CUT_S * speed_mps, cell_m):
            if gap_m > cell_m / 2 and self._meets_wall(capped(route[1] - self.position, 6 * cell_m)):
                break
            route.pop(0)
        if not route:
            return 0j
        leg = route[0] - self.position
        return unit(leg) * min(speed_mps, abs(leg) / self._site.tick_s)

    def _face(self, wanted: complex) -> complex:
        """A narrow view must be turned before the drone can move."""
        turn_rad = _YAW_RPS * self._site.tick_s
        if self.unturned_rad > 0:
            self.yaw_rad, self.unturned_rad = self.yaw_rad + turn_rad, self.unturned_rad - turn_rad
            return 0j
        if self._fov_rad >= math.tau or not wanted:
            return wanted
        off_rad = math.remainder(cmath.phase(wanted) - self.yaw_rad, math.tau)
        self.yaw_rad += min(max(off_rad, -turn_rad), turn_rad)
        return wanted if abs(off_rad) < self._fov_rad / 2 else 0j

    def _round_peers(self, wanted: complex, fleet: list["Flyer"]) -> complex:
        site, blocker, allowed = self._site, None, wanted
        reach_m = self._spacing_m + (self._closing_s + _TRUST_S) * site.top_mps
        near = [(gap_m, peer) for peer in fleet if 0 < (gap_m := abs(peer.position - self.position)) < reach_m]
        for gap_m, peer in sorted(near, key=lambda each: -each[0]):
            way = (peer.position - self.position) / gap_m
            most_mps = (gap_m - self._spacing_m + _TRUST_S * dot(peer.velocity, way)) / self._closing_s
            squeezing = peer.giving_way_s or self._stalled_s > _JAM_S
            if (excess_mps := dot(allowed, way) - max(most_mps, _SQUEEZE_MPS if squeezing else 0.0)) > 0:
                allowed, blocker = allowed - way * excess_mps * (1 + 0.25j), peer  # each keeps to its right
        if self._stalled_s <= _JAM_S:
            press = sum(math.exp((self._spacing_m - gap_m) / (_PRESS_S * site.top_mps)) for gap_m, _ in near)
            allowed /= 1 + (_PRESS + _PRESS_A_DRONE * len(fleet)) * press
        stalled = blocker is not None and dot(self.velocity, unit(wanted)) < _STALLED * site.top_mps
        self._stalled_s = self._stalled_s + site.tick_s if stalled else 0.0
        if blocker and self._stalled_s > _ASK_S:
            deadlocked = self._stalled_s > _JAM_S or blocker.is_stuck_facing(self.position)
            if not blocker.route or (blocker.rank > self.rank and deadlocked):
                blocker.give_way(self.position, unit(wanted))
        return allowed

    def is_stuck_facing(self, asker: complex) -> bool:
        way = self.route[0] - self.position if self.route else 0j
        return self._stalled_s > _ASK_S and dot(way, asker - self.position) > 0

    def give_way(self, asker: complex, lane: complex) -> None:
        if not self.giving_way_s:
            side = math.copysign(1, dot(self.position - asker, 1j * lane))
            self.giving_way_s, self._aside = _GIVE_WAY_S, unit(lane * (0.5 + side * 1j))

    def _round_walls(self, wanted: complex) -> complex:
        ahead = unit(wanted) * max(abs(wanted) * self._site.tick_s, self._site.grid.cell_m)
        swerve = next((swerve for swerve in _SWERVES if not self._meets_wall(ahead * unit(swerve))), 0j)
        self.blocked = abs(swerve) < 0.5
        return wanted * swerve

    def _meets_wall(self, step: complex) -> bool:
        site = self._site
        parts = math.ceil(abs(step) / (0.8 * site.grid.cell_m))
        return any(site.solid[site.grid.cell(self.position + step * (part + 1) / parts)] for part in range(parts))
