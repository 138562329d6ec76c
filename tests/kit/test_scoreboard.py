from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv.kit.bench.candidates import shorter_ranges
from npu_dv.kit.bench.job import MESSAGES
from npu_dv.kit.bench.phases import draw_case
from npu_dv.kit.check.comparison import row_places
from npu_dv.kit.check.scoreboard import Scoreboard
from npu_dv.kit.core.failure import CheckError
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import Stalls
from npu_dv.npu.benches import BENCHES
from npu_dv.npu.block import int8_results
from support import plant, play

STREAM = int8_results(4)
TENSOR = np.arange(18).reshape(3, 6)


def beats_of(tensor, fault=0):
    places = row_places(tensor.shape, 4)
    return replace(
        STREAM.pack({"result": tensor.ravel()[places], "fault": fault}), keep=places >= 0
    )


def check(beats, *tensors):
    board = Scoreboard(STREAM)
    for tensor in tensors:
        board.expect(tensor)
    board.observe(beats)
    board.check()
    return board.compared


def test_the_right_beats_pass():
    assert check(beats_of(TENSOR), TENSOR) == 18


@given(st.integers(0, 2), st.integers(0, 5), st.integers(0, 6))
def test_any_one_wrong_bit_fails_and_is_located(row, column, bit):
    wrong = TENSOR.copy()
    wrong[row, column] ^= 1 << bit
    with pytest.raises(CheckError, match=rf"1 of 18 values differ; first at \[{row}, {column}\]"):
        check(beats_of(wrong), TENSOR)


GOOD = beats_of(TENSOR)


@pytest.mark.parametrize(
    ("beats", "tensors", "phrase"),
    [
        (GOOD[:5], [TENSOR], "only 5 of 6 beats"),
        (GOOD, [TENSOR, TENSOR], "only 6 of 12 beats"),
        (GOOD[:0], [TENSOR], "only 0 of 6 beats"),
        (Beats.join([GOOD, GOOD[:1]]), [TENSOR], "surplus"),
        (GOOD[:0], [], "compared no values"),
        (replace(GOOD, last=np.zeros(6, bool)), [TENSOR], "tlast is missing"),
        (replace(GOOD, last=np.ones(6, bool)), [TENSOR], "tlast comes early"),
        (replace(GOOD, keep=np.ones((6, 4), bool)), [TENSOR], "tkeep is 1111 for 2 live lanes"),
        (beats_of(TENSOR, fault=1), [TENSOR], "expected 0, got a fault"),
    ],
)
def test_failures(beats, tensors, phrase):
    with pytest.raises(CheckError, match=phrase):
        check(beats, *tensors)


@pytest.mark.parametrize("chance", [0, 0.3, 0.9])
def test_stalls_come_at_the_asked_rate(chance):
    pauses = Stalls(chance, seed=5).pauses()
    assert np.mean([next(pauses) for _ in range(20_000)]) == pytest.approx(chance, abs=0.015)


@pytest.mark.parametrize("block", ["requant", "eltwise", "pool", "top"])
def test_random_stimulus_keeps_most_results_off_the_rails(block):
    bench = BENCHES[block]()
    operations = [op for phase in draw_case(bench, "random", 1).phases for op in phase.operations]
    expected = [each for op in operations for each in bench.expect(op) if not each.render]
    values = np.concatenate([e.values.ravel() for e in expected if "SOFTMAX" not in e.name])
    assert np.mean((values > -128) & (values < 127)) > 0.75


@pytest.mark.parametrize("block", [each for each in BENCHES if each != "soc"])
def test_a_case_depends_only_on_its_seed_and_survives_saving(block, tmp_path):
    bench = BENCHES[block]()

    def stream(case):
        return [
            bench.encode(op)["s_axis"].data.tobytes()
            for phase in case.phases
            for op in phase.operations
        ]

    for test in bench.tests():
        MESSAGES.save(tmp_path / "case.npz", draw_case(bench, test, 7, small=True))
        assert stream(MESSAGES.load(tmp_path / "case.npz")) == stream(
            draw_case(bench, test, 7, small=True)
        )
    assert stream(draw_case(bench, "random", 7, small=True)) != stream(
        draw_case(bench, "random", 8, small=True)
    )


def test_one_stale_bit_in_a_dead_byte_of_a_reply(tmp_path):
    edit = ("~({BITS{1'b1}} <<", "~(~(BITS'(1) << 31) & {BITS{1'b1}} <<")
    rtl = plant(tmp_path / "rtl", "npu_responder", edit)
    assert play("top.random", tmp_path, rtl=rtl, sim="icarus").failure.kind == "stale byte"


@given(st.integers(0, 5000))
def test_the_shrinkers_ranges_are_shorter_and_never_empty(length):
    kept = list(shorter_ranges(length))
    assert bool(kept) == (length > 1)
    assert all(0 <= each.start < each.stop <= length and len(each) < length for each in kept)
