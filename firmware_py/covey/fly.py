"""`covey fly`: run the daemon ten times a second until told to stop."""

import argparse
import asyncio
import ctypes
import gc
import logging
import queue
import signal
import time
from collections.abc import Callable
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path

from covey.check.enquiry import Enquiries
from covey.daemon import Daemon
from covey.options import number
from covey.site import read_site
from covey.supervisor import Supervisor

speedup = number(float, 0.1, 20)

# numpy keeps small blocks for reuse, which pin the heap's holes: left to glibc, they grow by 3 MB an hour.
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", lambda pad: 0)
_TRIM_EVERY_S = 30.0  # it takes half a millisecond


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="SITE.toml", help="the fleet's site file")
    parser.add_argument("--watch-only", action="store_true", help="run and log everything, and command nothing")
    parser.add_argument(
        "--speedup", type=speedup, default=1.0, metavar="N", help="keep pace with a simulator that runs N times fast"
    )


def run(args: argparse.Namespace) -> int:
    site = read_site(args.config)
    daemon, enquiries = Daemon(site, watch_only=args.watch_only), Enquiries(args.config)
    # A terminal or a journal that stops reading must not stop the control loop.
    lines: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[QueueHandler(lines)])
    printer = QueueListener(lines, logging.StreamHandler())
    printer.start()
    for note in site.notes:
        logging.warning("%s", note)
    began_s = time.monotonic()

    def clock() -> float:
        return (time.monotonic() - began_s) * args.speedup

    gc.freeze()  # a collection need never walk the libraries, which would take a whole tick on a small board
    try:
        asyncio.run(_loop(daemon, enquiries, clock, args.speedup))
    finally:
        daemon.close(clock())
        enquiries.close()
        printer.stop()
    return 0


async def _loop(daemon: Daemon, enquiries: Enquiries, clock: Callable[[], float], pace: float) -> None:
    stop, supervisor = asyncio.Event(), Supervisor()
    for ending in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(ending, stop.set)
    due_s = trim_s = clock()
    while not stop.is_set():
        data = daemon.listen(clock())
        now_s = clock()
        daemon.tick(now_s, data)
        supervisor.ticked(now_s, daemon.status)
        enquiries.answer(daemon.report)
        if now_s >= trim_s:
            _trim_heap(ctypes.c_size_t(0))
            trim_s = now_s + _TRIM_EVERY_S
        # Ticks that were missed are let go, not made up.
        due_s = max(due_s + daemon.tick_s, now_s + 0.8 * daemon.tick_s)
        await asyncio.sleep((due_s - clock()) / pace)
    supervisor.close()
