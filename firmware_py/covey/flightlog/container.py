"""An MCAP file (mcap.dev/spec) that is complete after every flush, since a drone is shut down by pulling its battery.

Each flush appends a chunk and a short ending, which the next one overwrites. Closing adds the index.
`mcap.writer.Writer` does not serve: it ends a file only once, and keeps 0.8 kB for each chunk, which is 3.6 MB
an hour of the daemon's memory.
"""

import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from io import FileIO
from pathlib import Path
from tempfile import SpooledTemporaryFile

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.writer import MCAP0_MAGIC

from covey import __version__


def _bytes(parts: Iterable[records.McapRecord]) -> bytes:
    builder = RecordBuilder()
    for part in parts:
        part.write(builder)
    return bytes(builder.end())


def _footer(summary_start: int) -> bytes:
    return _bytes([records.Footer(summary_start=summary_start, summary_offset_start=0, summary_crc=0)]) + MCAP0_MAGIC


_DATA_END = _bytes([records.DataEnd(data_section_crc=0)])
_ENDING = _DATA_END + _footer(0)
_HELD_INDEX_BYTES = 1 << 16  # the rest of the index, 0.7 MB an hour, waits on the disk
_SPARE_BYTES = 512  # covers the ending, the statistics and one entry of the index


class Container:
    """JSON messages by topic. Raises OSError, and leaves the file complete as of the flush before."""

    def __init__(self, file: FileIO, schemas: dict[str, tuple[str, bytes]], claim: Callable[[int], None]) -> None:
        """`schemas` has each topic's type name and schema. `claim` is told each size before the file has it."""
        self._file, self._claim = file, claim
        self._channels = {topic: number for number, topic in enumerate(schemas, 1)}
        self._preface = _bytes(
            records.Schema(id=number, name=name, encoding="jsonschema", data=schema)
            for number, (name, schema) in enumerate(schemas.values(), 1)
        ) + _bytes(
            records.Channel(id=number, schema_id=number, topic=topic, message_encoding="json", metadata={})
            for topic, number in self._channels.items()
        )
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._chunk, self._places = RecordBuilder(), dict[int, list[tuple[int, int]]]()
        self._chunk.write(self._preface)
        self._index = SpooledTemporaryFile(_HELD_INDEX_BYTES, dir=str(Path(file.name).parent))  # noqa: SIM115
        self._chunks = self._index_bytes = 0
        self._counts: Counter[int] = Counter()
        self._span_ns: tuple[int, ...] = ()
        self._end = 0  # of the data, where the ending begins
        self._append(MCAP0_MAGIC + _bytes([records.Header(profile="", library=f"covey {__version__}")]), _ENDING)

    def add(self, topic: str, data: bytes, time_ns: int, published_ns: int) -> None:
        channel = self._channels[topic]
        self._places.setdefault(channel, []).append((time_ns, self._chunk.count))
        message = records.Message(
            channel_id=channel, log_time=time_ns, publish_time=published_ns, sequence=0, data=data
        )
        message.write(self._chunk)

    def flush(self) -> None:
        if not self._places:
            return
        content, places, self._places = self._chunk.end(), self._places, {}
        times_ns = [time_ns for entries in places.values() for time_ns, _ in entries]
        chunk = records.Chunk(
            message_start_time=min(times_ns),
            message_end_time=max(times_ns),
            uncompressed_size=len(content),
            uncompressed_crc=zlib.crc32(content),
            compression="zstd",
            data=self._compress(content),
        )
        builder, offsets = RecordBuilder(), {}
        chunk.write(builder)
        chunk_length = builder.count
        for channel, entries in places.items():  # Foxglove refuses an indexed file that lacks these
            offsets[channel] = self._end + builder.count
            records.MessageIndex(channel_id=channel, records=entries).write(builder)
        entry = records.ChunkIndex(
            message_start_time=chunk.message_start_time,
            message_end_time=chunk.message_end_time,
            chunk_start_offset=self._end,
            chunk_length=chunk_length,
            message_index_offsets=offsets,
            message_index_length=builder.count - chunk_length,
            compression=chunk.compression,
            compressed_size=len(chunk.data),
            uncompressed_size=len(content),
        )
        self._claim(self._end + builder.count + len(self._preface) + self._index_bytes + _SPARE_BYTES)
        self._index.seek(self._index_bytes)
        self._index.write(_bytes([entry]))
        self._append(bytes(builder.end()), _ENDING)
        self._index_bytes = self._index.tell()  # an entry counts only once its chunk is in the file
        self._chunks += 1
        self._counts.update({channel: len(entries) for channel, entries in places.items()})
        self._span_ns = min(*self._span_ns, *times_ns, times_ns[0]), max(*self._span_ns, *times_ns, 0)

    def sync(self) -> None:
        self.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file, self._index:
            self.flush()
            if self._chunks:
                statistics = records.Statistics(
                    message_count=self._counts.total(),
                    schema_count=len(self._channels),
                    channel_count=len(self._channels),
                    attachment_count=0,
                    metadata_count=0,
                    chunk_count=self._chunks,
                    message_start_time=self._span_ns[0],
                    message_end_time=self._span_ns[1],
                    channel_message_counts=self._counts,
                )
                self._index.seek(0)
                summary = self._preface + _bytes([statistics]) + self._index.read(self._index_bytes)
                self._append(b"", _DATA_END + summary + _footer(self._end + len(_DATA_END)))

    def _append(self, data: bytes, ending: bytes) -> None:
        try:
            self._write(data + ending)
        except OSError:
            self._file.truncate(self._end + len(_ENDING))
            self._write(_ENDING)  # into room that the file already has
            raise
        self._end += len(data)

    def _write(self, data: bytes) -> None:
        self._file.seek(self._end)
        while data:  # a disk that is nearly full takes only a part
            data = data[self._file.write(data) :]
