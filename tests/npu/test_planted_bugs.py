"""From red to a small case with waves, for realistic bugs across the blocks."""

import re
from dataclasses import dataclass

import pytest

from npu_dv.kit.bench.case_file import load_case
from npu_dv.kit.run.replay import case_counts
from npu_dv.npu.benches import job_of
from npu_dv.perf import shrinking
from support import DIGITS, TIES_UP, npu_dv, plant, some_long, traced_cycles, value_in_cycle


@dataclass
class Bug:
    edit: tuple
    test: str | None  # None: found by running a whole model
    says: str
    handshake: bool = False
    sim: str = "verilator"


BUGS = {
    "wrong_tie_rule": Bug(TIES_UP, "requant.ties", "explains every difference: ties round up\n"),
    "beat_dropped_under_backpressure": Bug(
        ("npu_skid_buffer", ("spare_full_q <= 1'b1;", "spare_full_q <= 1'b0;")),
        "requant.random",
        "sink pausing",
        handshake=True,
    ),
    "wrong_right_edge_padding": Bug(
        ("npu_window_walker", ("< PLACE_BITS'(input_width_i)", "<= PLACE_BITS'(input_width_i)")),
        "top.convolution",
        "layer 0 (CONV_2D)",
    ),
    "accumulator_not_cleared": Bug(
        ("npu_mac_cell", ("{1'b0, bias_i}", "{1'b0, bias_i + (shift_i ? running_q[31:0] : 0)}")),
        "mac_array.random",
        "SUMS: ",
    ),
    "unreset_register": Bug(
        ("npu_softmax", ("      index_q   <= '0;\n", "")), "softmax.random", "FAIL", handshake=True
    ),
    "hang": Bug(
        ("npu_pool", ("(!m_axis_tvalid || m_axis_tready);", "m_axis_tready;")),
        "pool.random",
        "hang: s_axis is stuck",
        handshake=True,
    ),
    "missing_zero_point": Bug(
        ("npu_eltwise", ("is_b_q ? s_axis_tuser.b_zero_point", "is_b_q ? 8'd0")),
        "eltwise.random",
        "b's zero point is missing",
    ),
    "wrap_for_saturate": Bug(
        ("npu_pkg", ("x < 33'(lowest)", "0"), ("x > 33'(highest)", "0")),
        "requant.rails",
        "wraps instead of saturating",
        sim="icarus",
    ),
    "padding_with_zero": Bug(
        ("npu_activation_memory", ("{LANES{fill_i}}", "'0")),
        "top.depthwise",
        "the padding counts as the value 0",
        sim="icarus",
    ),
    "last_maximum_for_first": Bug(
        ("npu_reduce", ("(value > best_q)", "(value >= best_q)")),
        "reduce.random",
        "ARG_MAX: ",
        sim="icarus",
    ),
    "entry_written_on_a_lookup": Bug(
        ("npu_lookup", ("take && s_axis_tuser.is_entry", "take")),
        "lookup.random",
        "LOOKUP: ",
        sim="icarus",
    ),
    "jump_of_the_other_side": Bug(
        ("npu_copy", ("jumps_q[63:32]", "jumps_q[31:0]")), "copy.random", "MOVES: ", sim="icarus"
    ),
    "copy_turned_the_wrong_way": Bug(
        ("npu_apu", ("lane - LANE_BITS'", "lane + LANE_BITS'")),
        "top.movement",
        "layer 0 (",
        sim="icarus",
    ),
    "sticky_bit_lost": Bug(
        ("npu_vpu_round_pkg", ("kept[1] || sticky", "kept[1]")),
        "vpu.stores",
        " from LOAD",
        sim="icarus",
    ),
    "planes_in_the_wrong_order": Bug(
        ("npu_planes", ("+plane_q*8+:8", "+(3-plane_q)*8+:8")),
        "top.int32_sums",
        "(int32 0x",
        sim="icarus",
    ),
    "truncating_average_in_a_whole_model": Bug(
        ("npu_pool_lane", (" + (24'(count_i) >> 1)", "")), None, "layer 6 (AVERAGE_POOL_2D)"
    ),
}
# Each of these needs Verilator builds of its own.
SLOW = ("wrong_right_edge_padding", "accumulator_not_cleared", "hang", "missing_zero_point")
SLOW += ("truncating_average_in_a_whole_model",)
# These shrink npu_top on Icarus, as padding_with_zero does.
SLOW += ("copy_turned_the_wrong_way", "planes_in_the_wrong_order")


def first_line(done):
    return re.search(r"^FAIL .*\n(.*)", done.stdout, re.MULTILINE)[1]


@pytest.mark.parametrize("name", some_long(BUGS, *SLOW))
def test_from_red_to_a_small_case(name, tmp_path):
    bug = BUGS[name]
    flags = ("--rtl", plant(tmp_path / "rtl", *bug.edit), "--sim", bug.sim)
    model = ("run", DIGITS / "digits.tflite", "--input", DIGITS / "images.npz", "--jobs", 1)
    red = npu_dv(*(("regress", "--test", bug.test) if bug.test else model), *flags, cwd=tmp_path)
    assert red.returncode == 1, red.output
    assert bug.says in red.stdout

    (case,) = tmp_path.glob("sim_build/failures/*.npz")
    assert_waves_hold_the_failure(case)
    again = npu_dv("replay", case, cwd=tmp_path)
    assert again.returncode == 1
    assert first_line(again) == first_line(red)

    shrinking = npu_dv("replay", case, "--shrink", cwd=tmp_path)
    assert shrinking.returncode == 1, shrinking.output
    (small,) = tmp_path.glob("sim_build/failures/*.shrunk-*.npz")
    assert load_case(small).failure.signature == load_case(case).failure.signature
    counts = case_counts(job_of(load_case(small).case))
    assert counts["input beats"] <= 8 if bug.handshake else counts["output values"] <= 16, counts
    assert_waves_hold_the_failure(small)

    for saved in (case, small):
        assert npu_dv("replay", saved, "--our-rtl", cwd=tmp_path).returncode == 0


def assert_waves_hold_the_failure(case):
    fst, failure = case.parents[1] / "waves" / f"{case.stem}.fst", load_case(case).failure
    assert failure.cycle in traced_cycles(fst)
    if failure.kind == "wrong value":
        assert value_in_cycle(fst, "mismatch", failure.cycle) == 1
        assert value_in_cycle(fst, "m_axis_tready", failure.cycle) == 1


@pytest.mark.parametrize("block", shrinking.BUGS)
def test_the_bugs_of_make_bench_can_still_be_planted(block, tmp_path):
    module, *edit = shrinking.BUGS[block]
    planted = plant(tmp_path, module, edit) / f"{module}.sv"
    assert edit[1] in planted.read_text()
