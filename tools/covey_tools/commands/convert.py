"""`covey convert`: a trained actor's float weights become a full-int8 model and its card."""

import argparse
from pathlib import Path

from covey.errors import InputError
from covey_tools.training.export import Trained, quantise, require_train_extra, write_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("weights", type=Path, help="the actor.npz that `covey train` wrote")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.tflite", help="the card goes beside it")


def run(args: argparse.Namespace) -> int:
    require_train_extra()
    if args.out.suffix != ".tflite":
        raise InputError(f"{args.out}: the model's name must end in .tflite")
    trained = Trained.load(args.weights)
    write_model(trained, quantise(trained), args.out)
    return 0
