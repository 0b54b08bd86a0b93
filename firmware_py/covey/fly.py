"""`covey fly`: run the daemon ten times a second until told to stop."""

import argparse
import asyncio
import gc
import logging
import queue
import signal
import time
from collections.abc import Callable
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path

from covey.actors import load_planners
from covey.core.plan import TICK_S
from covey.daemon import Daemon
from covey.options import number
from covey.site import read_site
from covey.supervisor import Supervisor

speedup = number(float, 0.1, 20)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="SITE.toml", help="the fleet's site file")
    parser.add_argument(
        "--speedup", type=speedup, default=1.0, metavar="N", help="keep pace with a simulator that runs N times fast"
    )


def run(args: argparse.Namespace) -> int:
    site = read_site(args.config)
    planners = load_planners(site.plan)
    # A terminal or a journal that stops reading must not stop the control loop.
    lines: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[QueueHandler(lines)])
    printer = QueueListener(lines, logging.StreamHandler())
    printer.start()
    began_s = time.monotonic()

    def clock() -> float:
        return (time.monotonic() - began_s) * args.speedup

    daemon = Daemon(site, planners, clock())
    gc.freeze()  # a collection need never walk the libraries, which would take a whole tick on a small board
    try:
        asyncio.run(_loop(daemon, clock, args.speedup))
    finally:
        daemon.close(clock())
        printer.stop()
    return 0


async def _loop(daemon: Daemon, clock: Callable[[], float], pace: float) -> None:
    stop, supervisor = asyncio.Event(), Supervisor()
    for ending in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(ending, stop.set)
    due_s = clock()
    while not stop.is_set():
        data = daemon.listen(clock())
        now_s = clock()
        daemon.tick(now_s, data)
        supervisor.ticked(now_s, daemon.status)
        due_s = max(due_s + TICK_S, now_s + 0.8 * TICK_S)  # ticks that were missed are let go, not made up
        await asyncio.sleep((due_s - clock()) / pace)
    supervisor.close()
