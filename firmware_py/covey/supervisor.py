"""Tell systemd that we are up, and still turning. Run by hand there is nobody to tell, and this does nothing."""

import os
import socket
from contextlib import suppress

_EVERY_S = 0.5


class Supervisor:
    def __init__(self) -> None:
        path = os.environ.get("NOTIFY_SOCKET", "")
        self._path = "\0" + path[1:] if path.startswith("@") else path
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._due_s = 0.0

    def ticked(self, now_s: float, status: str) -> None:
        """Only the control loop calls this, so a loop that hangs is restarted."""
        if now_s >= self._due_s:
            self._due_s = now_s + _EVERY_S
            self._notify(f"READY=1\nWATCHDOG=1\nSTATUS={status}")

    def close(self) -> None:
        self._notify("STOPPING=1")
        self._socket.close()

    def _notify(self, text: str) -> None:
        if self._path:
            with suppress(OSError):
                self._socket.sendto(text.encode(), self._path)
