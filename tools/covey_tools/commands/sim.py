"""`covey sim`: fly a scenario in lockstep."""

import argparse

from covey.actors import load_planners
from covey_sitl.lockstep import Lockstep
from covey_tools import runs

configure = runs.add_arguments


def run(args: argparse.Namespace) -> int:
    scenario = runs.prepare(args)
    load_planners(scenario.plan)  # a bad model is refused before the progress bar is drawn
    simulation = Lockstep(scenario, args.seed, logs=args.out / runs.LOGS)
    with runs.Progress(simulation.recording) as progress:
        recording = simulation.run(lambda _: progress.update())
    return runs.conclude(recording, args.out)
