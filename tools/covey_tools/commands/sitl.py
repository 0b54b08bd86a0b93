"""`covey sitl`: fly a scenario in real time, with one real daemon for each drone."""

import argparse
import os
import sys
from pathlib import Path

from covey.actors import load_planners
from covey.errors import InputError
from covey.fly import speedup
from covey_sitl.live.host import RunError
from covey_sitl.live.launcher import Launcher
from covey_tools import runs

_NOTICEABLE_LAG_S = 0.3


def configure(parser: argparse.ArgumentParser) -> None:
    runs.add_arguments(parser)
    parser.add_argument(
        "--arducopter", type=Path, metavar="PATH", help="an ArduCopter SITL binary (default: a built-in stand-in)"
    )
    parser.add_argument("--speedup", type=speedup, default=1.0, metavar="N", help="times real time (default: 1)")


def run(args: argparse.Namespace) -> int:
    if args.arducopter and not (args.arducopter.is_file() and os.access(args.arducopter, os.X_OK)):
        raise InputError(f"{args.arducopter}: not an executable file; --arducopter takes an ArduCopter SITL binary")
    scenario = runs.prepare(args)
    load_planners(scenario.plan)  # a bad model is refused once, here, and not by every daemon
    launcher = Launcher(scenario, args.seed, args.out / runs.LOGS, args.speedup, args.arducopter)
    try:
        with runs.Progress(launcher.recording) as progress:
            recording = launcher.run(progress.update)
    except RunError as error:
        print(f"covey: {error}", file=sys.stderr)
        return 3
    if launcher.longest_step_s > _NOTICEABLE_LAG_S:
        lag = f"{launcher.longest_step_s:.1f} s"
        print(f"This machine stalled for up to {lag}, which drones take for faults: it is too busy.", file=sys.stderr)
    return runs.conclude(recording, args.out)
