"""A drone's part in an observe mission, tick by tick: the clock, what is active, and what it has observed."""

import math

import numpy as np

from covey.core import wire
from covey.core.observe.gossip import Gossip
from covey.core.observe.ledger import Ledger
from covey.core.observe.points import Entry, Observation, Standing
from covey.core.observe.scene import RECENT
from covey.core.plan import Plan
from covey.core.signals import Inputs, Vehicle

_ASKING_S = 4.0  # how long an engaged drone waits to hear whether the mission began earlier


class Watch:
    def __init__(self, plan: Plan, me: int) -> None:
        self._plan, self._me, self._member = plan, me, plan.roster[me]
        self._alone = plan.radio_bytes_per_s is None or len(plan.roster) == 1
        self._ledger = Ledger(plan)
        self.gossip = Gossip(plan, self._ledger)
        self.mission_s: float | None = None
        self.active: list[Standing] = []  # those that we have the payload for
        self.places = np.empty(0, complex)  # theirs
        self.all_places = self.places  # of the active points for any payload
        self.recent: list[Standing] = []  # the last to turn active, for any payload
        self.expecting = True  # one of ours has yet to turn active. This says when the work is over, never where to go
        self.revision = 0  # goes up when any of these may have changed
        self._engaged_gps_s = self._sorted_until_s = math.inf
        self._sorted_revision = -1

    def look(self, vehicle: Vehicle, inputs: Inputs, at_work: bool) -> tuple[Observation, ...]:
        """Call on each tick with a position. `at_work` says that the drone is engaged and fit to fly."""
        ledger, gps_time_s = self._ledger, inputs.gps_time_s
        if gps_time_s is None:
            self.mission_s = None
            return ()
        if at_work and ledger.start_ds is None:
            self._engaged_gps_s = min(self._engaged_gps_s, gps_time_s)
            if self._alone or self.gossip.tallies_heard or gps_time_s - self._engaged_gps_s > _ASKING_S:
                ledger.begin(round(self._engaged_gps_s * 10))
        self.mission_s = ledger.mission_s(gps_time_s)
        then_gps_s = gps_time_s - (inputs.now_s - vehicle.time_s)
        if (then_s := ledger.mission_s(then_gps_s)) is None:
            return ()
        self._sort(then_s)
        near = np.flatnonzero(np.abs(self.places - vehicle.position) <= self._plan.sure_radius_m) if at_work else ()
        observed = [self.active[index] for index in near]
        for standing in observed:
            self.gossip.tell(self._entry(standing.number, observed=(round(then_s * 10), self._me)))
        self._sort(then_s)
        return tuple(
            Observation(
                number=standing.number,
                point=standing.point,
                mission_s=then_s,
                gps_time_s=then_gps_s,
                position=vehicle.position,
                height_m=vehicle.height_m,
            )
            for standing in observed
        )

    def give_up(self, standing: Standing) -> None:
        """Tell the fleet that we have found no way to a point."""
        if self._me not in self._ledger.standings[standing.number].given_up_by:
            self.gossip.tell(self._entry(standing.number, given_up_by=(self._me,)))

    def learned(self) -> tuple[Standing, ...]:
        """The points of which something has been learned since the last call."""
        numbers, self._ledger.changed = sorted(self._ledger.changed), set()
        return tuple(self._ledger.standings[number] for number in numbers)

    def recollect(self) -> tuple[wire.Message, ...]:
        """All that it would tell a peer that knows nothing."""
        ledger, digest = self._ledger, self._plan.digest
        return wire.Tally(digest, ledger.start_ds, ledger.sums), wire.News(digest, tuple(ledger.entries.values()))

    def _entry(self, number: int, observed: tuple[int, int] | None = None, given_up_by: tuple[int, ...] = ()) -> Entry:
        added = self._ledger.entries.get(number, Entry(number)).added
        return Entry(number, added, observed=observed, given_up_by=given_up_by)

    def _sort(self, mission_s: float) -> None:
        if self._sorted_revision == self._ledger.revision and mission_s < self._sorted_until_s:
            return
        standings = self._ledger.standings.values()
        opened = [one for one in standings if one.point.from_s <= mission_s and not one.withdrawn]
        self.recent = sorted(opened, key=lambda one: (one.point.from_s, one.number))[-RECENT:]
        unseen = [one.point for one in opened if not one.observer]
        self.all_places = np.array([point.at for point in unseen if mission_s < point.closes_s], complex)
        ours = [one for one in standings if not (one.observer or one.withdrawn) and self._member.serves(one.point)]
        self.active = [one for one in ours if one.point.from_s <= mission_s < one.point.closes_s]
        self.places = np.array([one.point.at for one in self.active], complex)
        openings_s = [one.point.from_s for one in ours if one.point.from_s > mission_s]
        self.expecting = bool(openings_s) or not standings  # a mission with no points waits for the operator's
        changes_s = [*(one.point.from_s for one in standings), *(point.closes_s for point in unseen)]
        self._sorted_until_s = min((time_s for time_s in changes_s if time_s > mission_s), default=math.inf)
        self._sorted_revision = self._ledger.revision
        self.revision += 1
