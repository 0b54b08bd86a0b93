"""Write flight logs. Pulling the battery is the normal way to shut down, so a log never needs its ending."""

import itertools
import logging
import os
import queue
import re
import threading
import time
from pathlib import Path
from typing import BinaryIO

from mcap.writer import IndexType, Writer

from covey.flightlog.records import TOPICS, Record, Start, Tick, encode

_NAME = re.compile(r"(\d{5,})-uav\d+\.mcap")
_SYNC_S = 0.9  # so that a cut loses at most the last second
_BACKLOG_RECORDS = 600  # a minute of ticks, or about 5 MB
_CLOSE_S = 3.0

log = logging.getLogger(__name__)


def logs_in(folder: Path) -> list[Path]:
    """The folder's flight logs, oldest first."""
    return sorted((path for path in folder.iterdir() if _NAME.fullmatch(path.name)), key=_number)


def _number(path: Path) -> int:
    return int(path.name.partition("-")[0])


def _create(folder: Path, system_id: int) -> BinaryIO:
    """Named by a counter, because a board with no clock boots at the same time every day."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count(max(map(_number, logs_in(folder)), default=0) + 1)
    while True:
        try:
            return (folder / f"{next(numbers):05d}-uav{system_id}.mcap").open("xb")
        except FileExistsError:
            continue


class LogFile:
    """One new log in a folder, written on the caller's thread. Raises OSError."""

    def __init__(self, folder: Path, start: Start) -> None:
        self._file = _create(folder, start.system_id)
        self.path = Path(self._file.name)
        self._writer = Writer(self._file, chunk_size=1 << 17, index_types=IndexType.CHUNK)
        self._writer.start(profile="")
        self._channels = {kind: self._writer.register_channel(topic, "json", 0) for kind, topic in TOPICS.items()}
        self._unwritten: Start | None = start

    def write(self, record: Record) -> None:
        if isinstance(record, Tick):
            self._add(record, record.inputs.now_s, record.inputs.gps_time_s)
        else:
            self._add(record, getattr(record, "time_s", 0.0), None)

    def sync(self) -> int:
        """Put everything on the disk, and return the file's size."""
        self._writer.flush()
        os.fsync(self._file.fileno())
        return self._file.tell()

    def close(self) -> None:
        with self._file:
            self._begin(0)
            self._writer.finish()

    def _add(self, record: Record, now_s: float, gps_time_s: float | None) -> None:
        time_ns = max(round(now_s * 1e9), 0)
        self._begin(time_ns)
        published_ns = time_ns if gps_time_s is None else round(gps_time_s * 1e9)
        self._writer.add_message(self._channels[type(record)], time_ns, encode(record), published_ns)

    def _begin(self, time_ns: int) -> None:
        """The start takes the first record's time, so that a viewer's timeline opens there."""
        if self._unwritten:
            self._writer.add_message(self._channels[Start], time_ns, encode(self._unwritten), time_ns)
            self._writer.flush()
            self._unwritten = None


class BackgroundLog:
    """A log that never makes its caller wait. A slow disk loses records; a full one ends the log."""

    def __init__(self, folder: Path, start: Start, folder_limit_bytes: int) -> None:
        self.problem = ""
        self._folder, self._limit_bytes = folder, folder_limit_bytes
        self._records: queue.Queue[Record] = queue.Queue(_BACKLOG_RECORDS)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(start,), name="flight log", daemon=True)
        self._thread.start()

    def write(self, record: Record) -> None:
        try:
            self._records.put_nowait(record)
        except queue.Full:
            self.problem = self.problem or "the disk was too slow: the flight log has a gap"

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CLOSE_S)

    def _run(self, start: Start) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            older = [(path, path.stat().st_size) for path in logs_in(self._folder)]
            file = LogFile(self._folder, start)
            log.info("logging to %s", file.path)
            try:
                self._pump(file, older)
            finally:
                file.close()
        except OSError as error:
            self.problem = f"the flight log has stopped: {self._folder}: {error.strerror}"

    def _pump(self, file: LogFile, older: list[tuple[Path, int]]) -> None:
        while True:
            last = self._closing.wait(_SYNC_S)
            while not self._records.empty():
                file.write(self._records.get())
                time.sleep(0)  # hand the interpreter back to the control loop
            size = file.sync()
            while older and size + sum(other for _, other in older) > self._limit_bytes:
                older.pop(0)[0].unlink(missing_ok=True)
            if size > self._limit_bytes:
                self.problem = "the flight log has stopped: it has reached log.max_mb"
            if last or size > self._limit_bytes:
                return
