"""The files between Python and the HDL transactors."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv import Field, Layout, Stream
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.ports import records
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.stream import Beats


def stream_of(data_bytes, user_bytes):
    user = [Field("u", 8 * user_bytes)] if user_bytes else []
    return Stream("s", Layout(Field("d", 8 * data_bytes)), Layout(*user), keep=True)


def record_of(beats, row, flags):
    keep = sum(int(bit) << n for n, bit in enumerate(beats.keep[row]))
    keep = keep.to_bytes(-(-beats.data.shape[1] // 8), "little")
    record = bytes(beats.data[row]) + bytes(beats.user[row]) + keep + bytes([flags])
    return record + bytes(-len(record) % 4)


@given(st.integers(1, 20), st.integers(0, 5), st.integers(1, 9), st.sampled_from("CF"))
def test_records_are_the_transactors_and_stale_ones_are_left(data_bytes, user_bytes, count, order):
    rng, stream = np.random.default_rng(count), stream_of(data_bytes, user_bytes)
    data, user = (rng.integers(256, size=(count, n), dtype="u1") for n in (data_bytes, user_bytes))
    keep, (last, held) = rng.random(data.shape) < 0.5, rng.random((2, count)) < 0.5
    cycles = rng.integers(2**32, size=count)
    beats = Beats(np.asarray(data, order=order), user, keep, last, cycles, held)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        records.create_files(1, 1)
        records.write_source(0, beats, Channel("s", stream, True))
        sent = [record_of(beats, n, int(last[n])) for n in range(count)]
        assert Path("source0.bin").read_bytes() == b"".join(sent)

        taken = [
            int(cycles[n]).to_bytes(4, "little") + record_of(beats, n, last[n] + 2 * held[n])
            for n in range(count)
        ]
        Path("sink0.bin").write_bytes(b"".join(taken * 2))
        read = records.read_sink(0, count, Channel("s", stream, False))
    for name in ("data", "user", "keep", "last", "cycle", "held"):
        np.testing.assert_array_equal(getattr(read, name), getattr(beats, name), strict=True)


def test_a_file_that_ends_early_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sink0.bin").write_bytes(bytes(8))
    with pytest.raises(ToolError, match="did not write all"):
        records.read_sink(0, 2, Channel("s", stream_of(2, 0), False))
