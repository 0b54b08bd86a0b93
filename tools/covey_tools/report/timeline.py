"""A fleet's logs on one clock: where each drone was, what the fleet had seen, and what became of the points."""

import math
from functools import cached_property

import numpy as np
import shapely

from covey.core.geo import Frame
from covey.core.grid import Grid
from covey.core.observe.points import Standing, listed
from covey.core.plan import TICK_S
from covey.core.shared_map import WALL
from covey.flightlog.records import Start
from covey_tools.report.sortie import Sortie

GAP_S = 1.0  # a track is not drawn across a longer gap in a log
_CLIMB_MPS = 0.3  # ArduCopter lands at 0.5


class Timeline:
    """Sampled every TICK_S from `zero_s`, which is a GPS time. Arrays are [sample, drone], and NaN where unknown."""

    def __init__(self, start: Start, sorties: list[Sortie], zero_s: float, duration_s: float) -> None:
        self.start, self.zero_s = start, zero_s
        self.sorties = sorted((s for s in sorties if len(s.ticks)), key=lambda s: s.gps_s(s.ticks["t_s"][:1])[0])
        self.uavs = sorted({*start.roster, *(sortie.uav for sortie in sorties)})
        self.dated = all(sortie.dated for sortie in self.sorties)  # else the clock is one drone's own
        self.times_s = np.arange(round(duration_s / TICK_S) + 1) * TICK_S
        self.duration_s = round(float(self.times_s[-1]), 3)
        shape = len(self.times_s), len(self.uavs)
        self.positions = np.full(shape, complex(math.nan, math.nan))
        self.heights_m, self.yaws_rad = np.full(shape, math.nan), np.full(shape, math.nan)
        self.airborne, self.running = np.zeros(shape, bool), np.zeros(shape, bool)
        for sortie in self.sorties:
            self._follow(sortie)
        for sortie in self.sorties:
            for sender in np.unique(sortie.beacons["sender"]).astype(int).tolist():
                beacons = sortie.beacons[sortie.beacons["sender"] == sender]
                self._trace(self.uavs.index(sender), self.t_s(sortie, beacons["t_s"]), beacons, sortie.start.frame)

    def t_s(self, sortie: Sortie, own_s: np.ndarray | list[float]) -> np.ndarray:
        """From a drone's clock to the timeline's."""
        return sortie.gps_s(own_s) - self.zero_s

    def sample(self, t_s: np.ndarray) -> np.ndarray:
        return np.rint(t_s / TICK_S).astype(int).clip(0, len(self.times_s) - 1)

    def of(self, uav: int) -> list[Sortie]:
        return [sortie for sortie in self.sorties if sortie.uav == uav]

    @cached_property
    def current(self) -> list[Sortie]:
        """Less those of a drone that woke with an earlier mission's map and points, and then turned to this one."""
        return [
            sortie
            for at, sortie in enumerate(self.sorties, 1)
            if not any(
                later.uav == sortie.uav and later.start.afresh > sortie.start.afresh for later in self.sorties[at:]
            )
        ]

    def _follow(self, sortie: Sortie) -> None:
        column, ticks = self.uavs.index(sortie.uav), sortie.ticks
        self.running[self._covered(np.sort(self.t_s(sortie, ticks["t_s"]))), column] = True
        if len(ticks := ticks[ticks["position_age_s"] < GAP_S]):
            self._trace(column, self.t_s(sortie, ticks["t_s"]) - ticks["position_age_s"], ticks, sortie.start.frame)

    def _trace(self, column: int, times_s: np.ndarray, fixes: np.ndarray, frame: Frame) -> None:
        times_s, firsts = np.unique(times_s, return_index=True)
        fixes, rows = fixes[firsts], self._covered(times_s)

        def sampled(values: np.ndarray) -> np.ndarray:
            return np.interp(self.times_s[rows], times_s, values)

        self.positions[rows, column] = sampled(_moved(fixes["x_m"] + 1j * fixes["y_m"], frame, self.start.frame))
        self.airborne[rows, column] = sampled(fixes["airborne"]) > 0.5
        if "yaw_rad" in (fixes.dtype.names or ()):  # a beacon has neither
            self.heights_m[rows, column] = sampled(fixes["height_m"])
            self.yaws_rad[rows, column] = sampled(np.unwrap(fixes["yaw_rad"]))

    def _covered(self, times_s: np.ndarray) -> np.ndarray:
        """The samples that lie among these rising times, and not in a gap between them."""
        rows = np.arange(*np.searchsorted(self.times_s, (times_s[0] - TICK_S / 2, times_s[-1] + TICK_S / 2)))
        before = np.maximum(np.searchsorted(times_s, self.times_s[rows] + 1e-3) - 1, 0)
        brief = np.diff(times_s, append=times_s[-1])[before] <= GAP_S
        return rows[brief | (self.times_s[rows] - times_s[before] < TICK_S / 2)]

    @cached_property
    def aloft(self) -> np.ndarray:
        """`airborne` leaves out taking off and landing, which show as a change of height."""
        earlier = np.maximum(np.arange(len(self.times_s)) - round(1 / TICK_S), 0)
        return self.airborne | (np.abs(self.heights_m - self.heights_m[earlier]) > _CLIMB_MPS)

    @cached_property
    def standings(self) -> list[Standing]:
        """Each point, by the drone that knew most of it."""
        first = listed(self.start.rest().get("points", ()))
        known = [*first.values(), *(standing for sortie in self.current for standing in sortie.standings.values())]
        return list({standing.number: standing for standing in sorted(known, key=_how_settled)}.values())

    @cached_property
    def mission_zero_s(self) -> float | None:
        """When the clock of the points' windows began."""
        begun = [self.t_s(s, [s.mission_began_s])[0] for s in self.current if s.mission_began_s is not None]
        return float(min(begun)) if begun else None


class Survey:
    """The map that the fleet made between them."""

    def __init__(self, timeline: Timeline) -> None:
        start = timeline.start
        mapped = [s for s in timeline.current if s.grid and (s.start.frame, s.start.area) == (start.frame, start.area)]
        self.grid = grid = start.grid or next((s.grid for s in mapped if s.grid), None) or _one_cell(start.area)
        self.states, self.first_seen_s = np.zeros(grid.shape, np.uint8), np.full(grid.shape, np.inf)
        for sortie in mapped:
            if sortie.grid == grid and (changes := sortie.changes):
                cells = np.concatenate([change.cells for change in changes])
                times_s = timeline.t_s(sortie, [change.time_s for change in changes]).clip(0, timeline.duration_s)
                np.maximum.at(self.states.ravel(), cells, np.concatenate([change.states for change in changes]))
                np.minimum.at(self.first_seen_s.ravel(), cells, times_s.repeat([len(c.cells) for c in changes]))
        centres = grid.centres(*np.indices(grid.shape))
        self.inside = shapely.contains_xy(start.area, centres.real, centres.imag)
        self.solid = self.states == WALL
        seen = np.searchsorted(np.sort(self.first_seen_s[self.inside]), timeline.times_s + 1e-6)
        self.covered_pct = 100 * seen / max(self.inside.sum(), 1)


def _one_cell(area: shapely.Geometry) -> Grid:
    west, south, east, north = area.bounds
    return Grid(complex(west, south), max(east - west, north - south), 1, 1)


def _moved(points: np.ndarray, theirs: Frame, ours: Frame) -> np.ndarray:
    return points if theirs == ours else np.array([ours.to_metres(*theirs.to_degrees(point)) for point in points])


def _how_settled(standing: Standing) -> tuple[int, float, bool, bool]:
    first_s = -math.inf if standing.observed_s is None else -standing.observed_s
    return standing.number, first_s, standing.withdrawn, standing.out_of_reach
