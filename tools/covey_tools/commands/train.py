"""`covey train ACTOR`. Each trainer is a module with `configure(parser)` and `run(args) -> exit code`."""

import argparse
import importlib
from pathlib import Path

from covey.options import not_negative
from covey_tools.training.export import require_train_extra

TRAINERS = {
    "path": ("covey_tools.training.path", "the actor that steers over the potential field"),
    "coverage": ("covey_tools.training.coverage.command", "the actor that chooses where to look next"),
    "observe": ("covey_tools.training.observe.command", "the actor that chooses which point to observe next"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    actors = parser.add_subparsers(required=True, metavar="ACTOR")
    for name, (module_name, summary) in TRAINERS.items():
        actor = actors.add_parser(name, help=summary, description=f"Train {summary}.")
        actor.add_argument("--out", type=Path, required=True, metavar="DIR", help="give the same one again to resume")
        actor.add_argument("--seed", type=not_negative, default=0, metavar="N", help="default: 0")
        module = importlib.import_module(module_name)
        module.configure(actor)
        actor.set_defaults(train=module.run)


def run(args: argparse.Namespace) -> int:
    if not getattr(args, "domain", None):  # the payload paper's team is never converted
        require_train_extra()
    return int(args.train(args))
