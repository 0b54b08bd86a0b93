"""The autopilot's parameters that the guard depends on. They are read, and never written."""

import math

from covey.core.motion import Motion

# Each setting's names, oldest first, with the factor to metres. A name that is not there gets no reply at all.
_NAMES = {
    "accel": {"WPNAV_ACCEL": 0.01, "WP_ACC": 1.0},
    "jerk": {"PSC_JERK_XY": 1.0, "PSC_JERK_NE": 1.0, "PSC_NE_JERK": 1.0},
    "speed": {"WPNAV_SPEED": 0.01, "WP_SPD": 1.0},
    "options": {"GUID_OPTIONS": 1.0},
}
_LIMITS = {"accel": (0.5, 5.0, "m/s/s"), "jerk": (1.0, 20.0, "m/s/s/s")}  # the ranges that ArduPilot documents
_UNSAFE_OPTIONS = {
    4: "switches off position control",
    5: "switches off velocity control",
    6: "makes streamed setpoints crawl",
}
_RETRY_S = 1.0
_REFRESH_S = 5.0  # a change made over another port may not be announced on ours


class Parameters:
    def __init__(self, max_speed_mps: float) -> None:
        self._max_speed_mps = max_speed_mps
        self.motion = Motion()
        self._found: dict[str, tuple[str, float]] = {}
        self._asked_s = -math.inf
        self.objection = self._judge()

    def hear(self, name: str, value: float) -> None:
        for setting, names in _NAMES.items():
            if name in names and math.isfinite(value):
                self._found[setting] = name, value * names[name]
                self.objection = self._judge()
                if not self.objection:
                    self.motion = Motion(self._found["accel"][1], self._found["jerk"][1])

    def due(self, now_s: float) -> list[str]:
        """The names to ask for now."""
        if now_s - self._asked_s < (_REFRESH_S if len(self._found) == len(_NAMES) else _RETRY_S):
            return []
        self._asked_s = now_s
        return [
            name for key, names in _NAMES.items() for name in (self._found[key][:1] if key in self._found else names)
        ]

    def _judge(self) -> str:
        for setting, names in _NAMES.items():
            if setting not in self._found:
                return f"waiting to read {' or '.join(names)}"
        for bit, effect in _UNSAFE_OPTIONS.items():
            if int(self._found["options"][1]) >> bit & 1:
                return f"clear GUID_OPTIONS bit {bit} ({1 << bit}): it {effect}"
        for setting, (least, most, unit) in _LIMITS.items():
            name, value = self._found[setting]
            if not least <= value <= most:
                return f"{name} is {value:g} {unit}; set {least:g} to {most:g}"
        name, value = self._found["speed"]
        if value < self._max_speed_mps - 0.005:
            return f"{name} is {value:g} m/s; raise it to max_speed_mps, {self._max_speed_mps:g}"
        return ""
