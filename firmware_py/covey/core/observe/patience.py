"""When to stop chasing a point, when to try it again, and when to stop leaving it to others."""

import math
from collections import defaultdict
from dataclasses import dataclass

_WALLED_S = 5.0  # the map shows no way for this long: longer than a peer's ghost lasts on it
_BLOCKED_S = 60.0  # only silent or parked peers are in the way
_STALLED_S = 25.0  # of flying to it with no gain in distance, and no new ground seen
_AWAY_S = 15.0  # after this long on other things, the way back to where it was may take longer than a stall
_REST_S = 45.0
_DAWDLING_S = 10.0
_TRIES = 3
_GAIN_M = 0.3
_LONGEST_ROUND_S = 3.0  # a longer gap between rounds was spent on something else


@dataclass
class _Chase:
    shut_s: float = 0.0  # how long there has been no way
    stalled_s: float = 0.0
    nearest_m: float = math.inf
    flown_s: float | None = None  # when it was last flown to, since it was last given up
    failures: int = 0
    retry_s: float = -math.inf


class Patience:
    """Each planning round calls `begin`, `wants` for every active point, and `chase` for the one flown to."""

    def __init__(self) -> None:
        self._chases: defaultdict[int, _Chase] = defaultdict(_Chase)
        self._now_s, self._round_s = -math.inf, 0.0
        self._cells_seen, self._explored = 0, False
        self._dawdled_s = 0.0

    def begin(self, now_s: float, cells_seen: int) -> None:
        self._round_s, self._now_s = min(now_s - self._now_s, _LONGEST_ROUND_S), now_s
        self._explored, self._cells_seen = cells_seen != self._cells_seen, cells_seen

    def wants(self, number: int, reachable: bool, walled: bool) -> bool:
        """False while the point is given up."""
        chase = self._chases[number]
        chase.shut_s = 0.0 if reachable else chase.shut_s + self._round_s
        shut = chase.shut_s > (_WALLED_S if walled else _BLOCKED_S)
        if chase.flown_s is not None and (shut or chase.stalled_s > _STALLED_S):
            self._chases[number] = chase = _Chase(chase.shut_s, failures=chase.failures + 1)
            chase.retry_s = math.inf if chase.failures >= _TRIES else self._now_s + _REST_S * (not shut)
        return not shut and self._now_s >= chase.retry_s

    def will_retry(self, number: int, within_s: float) -> bool:
        """Whether the point is given up only for now."""
        return 0 < self._chases[number].retry_s - self._now_s < within_s

    def has_dawdled(self, unclaimed: bool, waiting: bool) -> bool:
        """Whether we have long waited while nobody flew to a point. No planner may do that for ever."""
        self._dawdled_s = self._dawdled_s + self._round_s * waiting if unclaimed else 0.0
        return self._dawdled_s > _DAWDLING_S

    def chase(self, number: int, travel_m: float) -> None:
        chase = self._chases[number]
        if chase.flown_s is not None and self._now_s - chase.flown_s > _AWAY_S:
            chase.nearest_m = max(chase.nearest_m, travel_m)
        chase.flown_s = self._now_s
        if travel_m < chase.nearest_m - _GAIN_M or self._explored:
            chase.nearest_m, chase.stalled_s = travel_m, 0.0
        else:
            chase.stalled_s += self._round_s
