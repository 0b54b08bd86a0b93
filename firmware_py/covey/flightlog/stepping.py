"""Step a core and log the tick, the same way in flight and in simulation."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Protocol

from covey.core.signals import Inputs, Outputs
from covey.flightlog.records import Tick


class Stepper(Protocol):
    """A Core, or a stand-in for one."""

    counts: Counter[str]

    def step(self, inputs: Inputs) -> Outputs: ...


class LoggedCore:
    def __init__(self, core: Stepper, write: Callable[[Tick], None] | None) -> None:
        self.core, self._write = core, write
        self.outputs: Outputs | None = None
        self.step_ms = 0.0  # the processor time of the last step
        self._ticks = 0

    def step(self, inputs: Inputs) -> Outputs:
        self.outputs, began_s = None, time.thread_time()
        try:
            self.outputs = self.core.step(inputs)
        finally:  # the inputs that crash a core are those most wanted afterwards
            self.step_ms = (time.thread_time() - began_s) * 1000
            if self._write:
                self._write(Tick(self._ticks, inputs, self.outputs, self.step_ms))
            self._ticks += 1
        return self.outputs
