"""Bugs in a user's design that only resets, long pauses, full buffers or a stated speed show."""

import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_dv import Stalls, Timing
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.bench.timing import TOO_SLOW
from support import ROOT, assert_refused, copied, edit, npu_dv, play

BENCH = """
from npu_dv import *

class Summer(Bench):
    design = Design(
        top="summer", sources=["summer.sv"], clock="clk", reset="rst_n", reset_cycles=1,
        settings=Static(bug=Unsigned("bug")),
        inputs={{"s": AxiStream("s", beats=range(1, 4097), x=Unsigned())}},
        outputs={{"m": AxiStream("m", total=Unsigned())}},
    )
    timing = {timing}

    def constrain(self):
        return {{"bug": {bug}}}

    def reference(self, x):
        return x.sum(axis=1)
"""
STATED = "Timing(rate=1, latency=1)"
# The design's number for each, the test that must find it, and what the note must say
BUGS = {
    "idle timer": (1, "random", "source stopping for 4,"),
    "idle timer of 16 bits": (2, "random", "source stopping for 65,"),
    "stall timer": (3, "random", "sink stopping for 4,"),
    "one more than the FIFO holds": (4, "longest", "the payload changed while its beat waited"),
    "sum a bit too narrow": (5, "longest", "expected 1044480, got 520192"),
    "power-up value for a reset": (6, "random", "after a reset in mid-packet at cycle"),
    "half rate": (7, "random", "too slow"),
    "one more cycle of latency": (8, "random", "the latency 1"),
}


def written(folder, bug, timing=STATED):
    shutil.copy(ROOT / "tests/kit/designs/summer.sv", folder)
    (folder / "bench.py").write_text(BENCH.format(bug=bug, timing=timing))
    return folder / "bench.py"


def regress(folder, bug, *flags, timing=STATED):
    flags = ("--test", "corners", "--sim", "icarus", *flags)
    return npu_dv("regress", "--design", written(folder, bug, timing), *flags, cwd=folder)


def result_of(folder, bug, test, timing=STATED, **options):
    return play(Job(BenchRef(written(folder, bug, timing), "Summer"), test, 1, **options), folder)


@pytest.mark.parametrize("test", ["random", "longest"])
def test_the_good_design_passes(test, tmp_path):
    assert result_of(tmp_path, 0, test).passed


@pytest.mark.parametrize("name", BUGS)
def test_a_bench_with_no_test_of_its_own_finds_it(name, tmp_path):
    bug, test, says = BUGS[name]
    assert says in str(result_of(tmp_path, bug, test).failure)


def shrunk(folder, bug):
    failed = result_of(folder, bug, "random", small=True, thorough=True)
    search = play(replace(failed.job, shrink=failed.failure), folder)
    return search.outcome.shrunk.phases


def beats(*phases):
    return sum(each.values["x"].size for phase in phases for each in phase.operations)


def test_a_long_pause_shrinks_to_the_length_of_the_timer(tmp_path):
    (phase,) = shrunk(tmp_path, 1)
    assert phase.traffic.source.holds == 1 and phase.traffic.source.hold in (4095, 4096)
    assert beats(phase) <= 4


def test_a_reset_shrinks_to_its_victim_and_its_witness(tmp_path):
    victim, witness = shrunk(tmp_path, 6)
    assert victim.interruption and not witness.interruption and beats(victim, witness) <= 8


def test_a_slow_design_shrinks_too(tmp_path):
    assert beats(*shrunk(tmp_path, 7)) <= 2


@pytest.mark.parametrize(
    ("bug", "timing", "kind"),
    [
        (7, "Timing(rate=1 / 2, latency=1)", None),
        (7, "Timing(cycles=lambda x: 2 * x.size, latency=1)", None),
        (7, "Timing(cycles=lambda x: x.size, latency=1)", TOO_SLOW),
        (7, "Timing(latency=1)", None),
        (8, "Timing(latency=1)", TOO_SLOW),
        (8, "Timing(latency=2)", None),
        (8, "None", None),
    ],
)
def test_each_way_to_state_a_speed(bug, timing, kind, tmp_path):
    failure = result_of(tmp_path, bug, "corners", timing, small=True).failure
    assert (failure and failure.kind) == kind


def test_untimed_passes_a_slow_design_and_says_so(tmp_path):
    done = regress(tmp_path, 7, "--untimed")
    assert done.returncode == 0 and "unchecked in summer: rate and latency" in done.stdout


@pytest.mark.parametrize(
    ("timing", "says"),
    [
        ("Timing(rate=2, latency=1)", "above 0 and at most 1"),
        ("Timing(rate=1, latency=0.5)", "whole number of cycles"),
        ("Timing(rate=1, cycles=len, latency=1)", "either a rate"),
        ("Timing(cycles=lambda x: x, latency=1)", "one number of cycles"),
        ("1", "write Timing("),
    ],
)
def test_a_wrong_timing_is_refused(timing, says, tmp_path):
    assert_refused(regress(tmp_path, 0, timing=timing), "bench.py", says)


def test_a_reset_falls_on_a_register_access_too(tmp_path):
    folder = copied("examples/registers", tmp_path)
    edit(
        folder,
        "quantizer.sv",
        "s_axi_bvalid, s_axi_rvalid, m_axis_tvalid}",
        "s_axi_bvalid, m_axis_tvalid}",
    )
    edit(folder, "quantizer.sv", "  wire write =", "  initial s_axi_rvalid = 0;\n  wire write =")
    edit(folder, "quantizer.sv", "always_ff", "always")
    job = Job(BenchRef(folder / "bench.py", "Quantizer"), "random", 1)
    assert "is not low in reset" in str(play(job, folder).failure)


@settings(derandomize=True, max_examples=50)
@given(st.integers(0, 5), st.integers(0, 20), st.integers(1, 20))
def test_holds_come_as_stated(holds, hold, gap):
    pauses = Stalls(holds=holds, hold=hold, gap=gap).pauses()
    wanted = [
        n >= gap + later for later in reversed(range(holds)) for n in range(gap + later + hold)
    ]
    wanted += [False] * 50
    assert [next(pauses) for _ in wanted] == wanted


@settings(derandomize=True, max_examples=50)
@given(st.integers(1, 64), st.integers(1, 64), st.integers(0, 10**6))
def test_a_rate_means_its_fraction(beats, more, groups):
    cycles = beats + more
    assert Timing(rate=beats / cycles, latency=0).at_rate(groups * beats) == groups * cycles
