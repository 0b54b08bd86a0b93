import cmath

import pytest

from covey.core.plan import TICK_S
from covey_sitl.airframe import Pose
from covey_sitl.recording import Recording


@pytest.fixture(scope="session")
def record():
    """Make a recording of drones that follow `place(uav, t_s)`, nose first."""

    def record(scenario, seconds, place):
        recording = Recording(scenario, 0, "sim")
        for tick in range(round(seconds / TICK_S) + 1):
            ends = {uav: (place(uav, tick * TICK_S), place(uav, (tick + 1) * TICK_S)) for uav in scenario.roster}
            recording.add({uav: Pose(here, cmath.phase(then - here)) for uav, (here, then) in ends.items()})
        return recording

    return record
