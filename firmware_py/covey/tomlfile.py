"""Read a TOML file into a typed table, or say in one line why it cannot be used."""

import math
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from covey.errors import InputError

MAX_BYTES = 1 << 20

T = TypeVar("T")


def read(path: Path, table: type[T]) -> T:
    """Raises InputError for a file that is missing, too large, malformed, or does not fit the type."""
    try:
        document = msgspec.toml.decode(read_text(path))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    return convert(path, document, table)


def read_text(path: Path) -> str:
    """A small UTF-8 file, with or without a byte order mark."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
    return text


def convert(path: Path, document: object, table: type[T], *, strict: bool = True) -> T:
    """Check a parsed document against a type. Unless strict, a number may be written as text."""
    try:
        typed = msgspec.convert(document, table, strict=strict)
        _refuse_non_finite(typed, "$")
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {_in_plain_words(str(error))}") from error
    return typed


def _refuse_non_finite(value: object, place: str) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise msgspec.ValidationError(f"Expected a finite number, got {value} - at `{place}`")
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        for key, item in value.items():
            _refuse_non_finite(item, f"{place}.{key}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _refuse_non_finite(item, f"{place}[{index}]")


def _in_plain_words(message: str) -> str:
    """msgspec counts from 0 and speaks of objects and fields; users count drones from 1 and write keys."""
    cause, _, place = message.partition(" - at `$.")
    cause = cause.replace("Object contains unknown field", "unknown key")
    cause = cause.replace("Object missing required field", "missing key").replace("Invalid enum value", "unknown value")
    place = re.sub(r"\[(\d+)\]", lambda index: f" #{int(index[1]) + 1}", place.rstrip("`"))
    return (f"{place}: " if place else "") + cause[:1].lower() + cause[1:]
