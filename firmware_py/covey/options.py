"""Types for command-line options."""

import argparse
import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

N = TypeVar("N", int, float)


def number(kind: type[N], least: float, most: float) -> Callable[[str], N]:
    def parse(text: str) -> N:
        with suppress(ValueError):
            if least <= (value := kind(text)) <= most:
                return value
        noun = "a whole number" if kind is int else "a number"
        span = f"from {least:,} to {most:,}" if most < math.inf else f"of {least:,} or more"
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} {span}")

    return parse


positive = number(int, 1, 10**9)
not_negative = number(int, 0, math.inf)
