"""The files through which beats reach the HDL transactors, and come back.

Each is rewritten in place, as the pages of a new file cost more than filling them does. So the
transactor says how many of a file's records are new.
"""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.stream import Beats
from npu_models.numerics.arrays import Array


def record_columns(channel: Channel) -> list[int]:
    """The bytes of each part of a beat in a transactor's file; the last fills a 32-bit word."""
    stream = channel.stream
    keep = -(-stream.data.bytes // 8) * (stream.keep or not channel.is_source)
    sizes = [4 * (not channel.is_source), stream.data.bytes, stream.user.bytes, keep]
    return [*sizes, 4 - sum(sizes) % 4]


def create_files(sources: int, sinks: int) -> None:
    for stem, count in (("source", sources), ("accepted", sources), ("sink", sinks)):
        for index in range(count):
            Path(f"{stem}{index}.bin").touch()


def write_source(index: int, beats: Beats, channel: Channel) -> None:
    keep = [np.packbits(beats.keep, axis=1, bitorder="little")] if channel.stream.keep else []
    records, start = np.zeros((len(beats), sum(record_columns(channel))), np.uint8), 0
    for column in (beats.data, beats.user, *keep, beats.last[:, None]):
        _copy(column, records[:, start : start + column.shape[1]])
        start += column.shape[1]
    with Path(f"source{index}.bin").open("r+b") as file:
        file.write(records.data)


def read_packet_cycles(index: int, count: int, last: Array) -> tuple[Array, Array]:
    """When each of a source's packets started, and when each ended."""
    beat, cycle = _read(f"accepted{index}.bin", count, 8).view("<u4").T.astype(np.int64, "C")
    return cycle[(beat == 0) | last[beat - 1]], cycle[last[beat]]


def read_sink(index: int, count: int, channel: Channel) -> Beats:
    stream, sizes = channel.stream, record_columns(channel)
    if not count:
        return stream.no_beats()
    records = _read(f"sink{index}.bin", count, sum(sizes))
    _, data, user, keep, flags = _split(records, sizes)
    keep = np.unpackbits(keep.ravel(), bitorder="little").view(bool).reshape(count, -1)
    return Beats(
        data,
        user,
        keep[:, : stream.data.bytes],
        flags[:, 0] & 1 != 0,
        records.view("<u4")[:, 0].astype(np.int64),
        flags[:, 0] & 2 != 0,
    )


def _read(name: str, count: int, size: int) -> Array:
    records = np.empty((count, size), np.uint8)
    with Path(name).open("rb") as file:
        if count and file.readinto(records.data) != records.nbytes:
            raise ToolError(f"{name}: the simulator did not write all of it; is the disk full?")
    return records


def _split(records: Array, sizes: Sequence[int]) -> list[Array]:
    return [
        records[:, end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)
    ]


def _copy(column: Array, into: Array) -> None:
    """A row as one item, as numpy would otherwise start a loop for each row's few bytes."""
    if column.shape[1] > 1 and column.strides[1] == 1 and column.dtype == np.uint8:
        row = np.dtype(f"V{column.shape[1]}")
        column, into = column.view(row), into.view(row)
    into[...] = column
