"""What a run borrows from this machine, and is sure to give back: processes and port numbers."""

import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

LOOPBACK = "127.0.0.1"
_PORTS = range(21000, 32000)  # below those that the system hands out by itself
# Waits for our end of a pipe to close, which even SIGKILL brings about, and then kills its own process group.
_REAPER = "trap '' HUP INT TERM; read _; kill -s KILL 0"


class RunError(Exception):
    """A process of the run has failed. The message says where its output is."""


class Host(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._children: list[subprocess.Popen[bytes]] = []
        self._reaper = subprocess.Popen(["/bin/sh", "-c", _REAPER], stdin=subprocess.PIPE, preexec_fn=os.setpgrp)
        self._ports = iter(_PORTS)
        self.callback(self._reap)

    def spawn(self, command: list[str], output: Path, folder: Path | None = None) -> subprocess.Popen[bytes]:
        """Start a process that cannot outlive the run. Its output is added to a file."""
        with output.open("ab") as file:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                cwd=folder,
                env={name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"},
                preexec_fn=lambda: os.setpgid(0, self._reaper.pid),
            )
        self._children.append(child)
        return child

    def claim_udp_port(self) -> int:
        """A port for a child to bind. We hold the TCP port of that number, so no other run takes it meanwhile."""
        for port in self._ports:
            claim = socket.socket()
            try:
                claim.bind((LOOPBACK, port))
                with socket.socket(type=socket.SOCK_DGRAM) as trial:
                    trial.bind((LOOPBACK, port))
            except OSError:
                claim.close()
            else:
                self.enter_context(claim)
                return port
        raise RunError(f"no port is free on {LOOPBACK}; is the loopback interface up?")

    def udp_socket(self) -> socket.socket:
        udp = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind((LOOPBACK, 0))
        udp.setblocking(False)
        return udp

    def _reap(self) -> None:
        self._reaper.communicate()
        for child in self._children:
            child.wait()


def drain(udp: socket.socket) -> list[tuple[bytes, tuple[str, int]]]:
    datagrams = []
    while True:
        try:
            datagrams.append(udp.recvfrom(65536))
        except BlockingIOError:
            return datagrams


def last_words(output: Path) -> str:
    """For a `RunError`."""
    lines = output.read_text(errors="replace").strip().splitlines()
    return f"{lines[-1] if lines else 'it said nothing'} (see {output})"
