"""Read a flight log as far as it is whole."""

import struct
from collections.abc import Iterator
from pathlib import Path

import msgspec
from mcap.exceptions import McapError
from mcap.records import Channel, Message
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from covey.errors import InputError
from covey.flightlog.records import FORMAT, TOPICS, Record, Start, decode

_MAX_RECORD_BYTES = 1 << 26
_KINDS = {topic: kind for kind, topic in TOPICS.items()}


class _Versioned(msgspec.Struct):
    format: int


def read_log(path: Path) -> Iterator[Record]:
    """The records in order, the `Start` first. Raises InputError if not even that can be read."""
    started = False
    try:
        for kind, data in _messages(path):
            if kind is Start and (version := decode(data, _Versioned).format) > FORMAT:
                raise InputError(f"{path}: log format {version} needs a newer release of Covey")
            yield decode(data, kind)
            started = True
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: a record is not one of Covey's: {error}") from error
    if not started:
        raise InputError(f"{path}: not a flight log, or cut off before its first record")


def _messages(path: Path) -> Iterator[tuple[type, bytes]]:
    kinds: dict[int, type] = {}
    with path.open("rb") as file:
        try:
            for record in StreamReader(file, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES).records:
                if isinstance(record, Channel) and record.topic in _KINDS:
                    kinds[record.id] = _KINDS[record.topic]
                elif isinstance(record, Message) and record.channel_id in kinds:
                    yield kinds[record.channel_id], record.data
        except (McapError, ZstdError, struct.error, ValueError):
            return  # the power was cut here
