"""The operator's actions that come through the autopilot: an RC switch, or a command to our component."""

from covey.autopilot.codec import Codec, Message, mavlink
from covey.core.modes import TRANSITIONS, Action, Mode

COMMAND = mavlink.MAV_CMD_USER_1  # its first parameter is the action's number
_ACTIONS: dict[float, Action] = {action: action for action in Action if action != Action.RELEASE}
_HIGH_US, _LOW_US = 1800, 1700  # ArduPilot's own switches go high at 1800
_VALID_US = range(800, 2201)
_LATE_S = 1.0
_LOW_THROTTLE_US = 1300


class Controls:
    def __init__(self, codec: Codec, switch_channel: int | None) -> None:
        self.throttle_low = False
        self._codec, self._switch_channel = codec, switch_channel
        self._switch_high: bool | None = None  # None while there is no receiver, so that finding it high is no edge
        self._actions: list[Action] = []
        self._unanswered: list[tuple[Message, Action | None]] = []

    def hear_channels(self, message: Message, age_s: float) -> None:
        self.throttle_low = message.chancount >= 3 and _VALID_US.start <= message.chan3_raw < _LOW_THROTTLE_US
        if self._switch_channel is None:
            return
        pulse_us = getattr(message, f"chan{self._switch_channel}_raw")
        if message.chancount < self._switch_channel or pulse_us not in _VALID_US:
            self._switch_high = None
            return
        high = pulse_us > (_HIGH_US if self._switch_high is False else _LOW_US)
        if self._switch_high is not None and high != self._switch_high:
            self._take(Action.ENGAGE if high else Action.HOLD, age_s)
        self._switch_high = high

    def hear_command(self, message: Message, age_s: float) -> None:
        action = _ACTIONS.get(message.param1) if message.command == COMMAND else None
        if action is not None:
            self._take(action, age_s)
        self._unanswered.append((message, action))

    def forget_switch(self) -> None:
        self._switch_high = None

    def take_actions(self) -> tuple[Action, ...]:
        actions, self._actions = tuple(self._actions), []
        return actions

    def answer(self, mode: Mode) -> None:
        """Acknowledge this tick's commands by what came of them."""
        for message, action in self._unanswered:
            if action is None:
                result = mavlink.MAV_RESULT_UNSUPPORTED
            elif mode == TRANSITIONS[action][1] or (action, mode) == (Action.ENGAGE, Mode.FINISHED):
                result = mavlink.MAV_RESULT_ACCEPTED
            else:
                result = mavlink.MAV_RESULT_TEMPORARILY_REJECTED
            sender = message.get_srcSystem(), message.get_srcComponent()
            self._codec.send.command_ack_send(message.command, result, 0, 0, *sender)
        self._unanswered.clear()

    def _take(self, action: Action, age_s: float) -> None:
        """What lay in a buffer may no longer be wanted; only a hold is always safe to obey."""
        if action == Action.HOLD or age_s < _LATE_S:
            self._actions.append(action)
