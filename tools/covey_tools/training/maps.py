"""A user's own maps, to train on."""

import argparse
from pathlib import Path

from covey.core.grid import Floorplan
from covey.errors import InputError
from covey.floorplan import read_map


def add_maps_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--maps", type=Path, metavar="DIR", help="ROS map_server maps to train on, in place of generated worlds"
    )


def read_maps(folder: Path) -> list[Floorplan]:
    """Every map in a folder and below it, in name order."""
    files = sorted(path for pattern in ("*.yaml", "*.yml") for path in folder.rglob(pattern))
    if not files:
        raise InputError(f"{folder}: no ROS map_server maps (.yaml) in this folder")
    return [read_map(file) for file in files]
