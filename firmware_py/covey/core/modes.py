"""The modes, and the one table of changes between them.

Covey commands the autopilot only in the ENGAGED modes. The only way into them from IDLE is an operator's
action while the pilot has the drone airborne in GUIDED, and every mode falls back to IDLE when it leaves GUIDED.
"""

from enum import Enum, IntEnum, auto


class Mode(IntEnum):
    IDLE = 0  # sends no setpoints
    WORKING = 1
    HOLDING = 2  # stays put until the operator engages it again
    FINISHED = 3  # stays put, but steps aside for peers and takes up work that turns up
    HOMING = 4
    LANDING = 5


class Action(IntEnum):
    """What an operator can ask for."""

    ENGAGE = 0
    HOLD = 1
    HOME = 2
    LAND = 3
    RELEASE = 4  # stop leaving room for a drone that is gone


class Event(Enum):
    LEFT_GUIDED = auto()
    LOST = auto()  # the position can no longer be flown on
    UPSET = auto()  # the position jumped, or our own loop stopped for a while
    BATTERY_LOW = auto()
    DONE = auto()
    MORE_WORK = auto()
    AT_PAD = auto()


ENGAGED = frozenset(Mode) - {Mode.IDLE}
_ALOFT = ENGAGED - {Mode.LANDING}

TRANSITIONS: dict[Action | Event, tuple[frozenset[Mode] | set[Mode], Mode]] = {
    Action.ENGAGE: ({Mode.IDLE, Mode.HOLDING, Mode.HOMING}, Mode.WORKING),
    Action.HOLD: (_ALOFT, Mode.HOLDING),
    Action.HOME: (_ALOFT | {Mode.IDLE}, Mode.HOMING),
    Action.LAND: (_ALOFT | {Mode.IDLE}, Mode.LANDING),
    Event.LEFT_GUIDED: (ENGAGED, Mode.IDLE),
    Event.LOST: (ENGAGED, Mode.IDLE),
    Event.UPSET: (_ALOFT, Mode.HOLDING),
    Event.BATTERY_LOW: ({Mode.WORKING, Mode.FINISHED}, Mode.HOMING),
    Event.DONE: ({Mode.WORKING}, Mode.FINISHED),
    Event.MORE_WORK: ({Mode.FINISHED}, Mode.WORKING),
    Event.AT_PAD: ({Mode.HOMING}, Mode.LANDING),
}


def after(mode: Mode, cause: Action | Event) -> Mode:
    sources, target = TRANSITIONS[cause]
    return target if mode in sources else mode
