"""The regression as users run it."""

import re
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import pywellen

from npu_dv import Traffic
from npu_dv.kit.bench.case import Phase
from npu_dv.kit.bench.tests import PER_BEAT
from npu_dv.npu.benches import BENCHES, job_of
from npu_dv.operators.operation import Operation
from npu_models import MaxPool, load_model
from support import DIGITS, TIES_UP, block_job, npu_dv, plant, play, run, some_long

SIMULATORS = ["verilator", "icarus"]


@pytest.mark.parametrize("sim", some_long(SIMULATORS, "icarus"))
def test_the_whole_regression_passes(sim, tmp_path):
    done = npu_dv("regress", "--sim", sim, cwd=tmp_path)
    assert done.returncode == 0, done.output
    suites = ElementTree.parse(tmp_path / "sim_build/results.xml").getroot()
    ran = {(case.get("classname"), case.get("name")) for case in suites.iter("testcase")}
    drawn = {(b, f"{test}[seed=1]") for b, bench in BENCHES.items() for test in bench().tests()}
    assert ran == drawn | {("top", "budget.digits[seed=1]")}
    assert suites.get("failures") == suites.get("errors") == "0"


def test_no_bench_meets_an_x(tmp_path):
    done = npu_dv("regress", "--sim", "icarus", "--test", "random", cwd=tmp_path)
    assert done.returncode == 0, done.output


def test_a_failure_names_its_element_operands_seed_and_command(tmp_path):
    folder = plant(tmp_path / "my <rtl> & 'more'", *TIES_UP)
    done = npu_dv("regress", "--test", "requant.ties", "--seed", 77, "--rtl", folder, cwd=tmp_path)
    assert done.returncode == 1
    assert "FAIL requant.ties  seed 77  verilator" in done.stdout
    first = re.search(r"first at \[\d+, \d+\], lane \d, output beat \d+, cycle \d+", done.stdout)[0]
    assert re.search(
        r"acc=-\d+ multiplier=\d+ shift=-\d+ .* expected -?\d+, got -?\d+", done.stdout
    )
    (failure,) = ElementTree.parse(tmp_path / "sim_build/results.xml").iter("failure")
    assert first in failure.text

    again = run(*shlex.split(re.search("again: (.*)", done.stdout)[1]), cwd=tmp_path)
    assert again.returncode == 1
    assert first in again.stdout


@pytest.mark.parametrize("sim", SIMULATORS)
def test_waves_leave_an_fst_of_the_whole_run(sim, tmp_path):
    result = play("requant.ties", tmp_path, sim=sim, waves=True)
    assert result.passed and result.waves == tmp_path / "sim_build/waves/requant.ties-1.fst"
    waves = pywellen.Waveform(str(result.waves))
    assert waves.file_format == "FST"
    (valid,) = [v for v in waves.all_vars() if v.full_name.endswith("harness.dut.m_axis_tvalid")]
    last_change = max(time for time, _ in valid.signal)
    assert result.outcome.cycles - 100 < last_change // 10_000 < result.outcome.cycles


@pytest.mark.parametrize("block", ["requant", "softmax"])
def test_both_transports_on_both_simulators_take_the_same_cycles(block, tmp_path):
    case = block_job(block, "random", 3, small=True).case()
    jobs = [job_of(case), job_of(replace(case, transport=PER_BEAT))]
    outcomes = [play(job, tmp_path, sim=sim).outcome for job in jobs for sim in SIMULATORS]
    assert outcomes[0].failure is None
    assert len({(each.failure, each.compared, each.cycles) for each in outcomes}) == 1


def test_a_hang_is_told_as_it_stood_though_the_last_ready_cycles_free_it(tmp_path):
    waits_for_ready = ("(!m_axis_tvalid || m_axis_tready);", "m_axis_tready;")
    rtl = plant(tmp_path / "rtl", "npu_pool", waits_for_ready)
    three_windows = Operation(MaxPool((1, 1)), (np.zeros((3, 1, 1), np.int8),))
    phase = Phase((three_windows,), Traffic(ready_after_valid=True))
    case = replace(block_job("pool", "random", 1, small=True).case(), phases=(phase,))
    for job in (job_of(case), job_of(replace(case, transport=PER_BEAT))):
        first, second, *_ = play(job, tmp_path, sim="icarus", rtl=rtl).outcome.failure.lines
        assert first.startswith("hang: s_axis is stuck after 2 of 3 beats")
        assert second == "also waiting: m_axis after 0 of 3 beats"


def test_run_writes_what_the_rtl_produced(tmp_path):
    folder = plant(tmp_path / "rtl", "npu_softmax", (">> growth_q);", ">> growth_q) ^ 8'd1;"))
    np.save(tmp_path / "x.npy", np.load(DIGITS / "images.npz")["input_0"][0])
    flags = ("--input", "x.npy", "--output", "y.npz", "--rtl", folder, "--sim", "icarus")
    done = npu_dv("run", DIGITS / "digits.tflite", *flags, cwd=tmp_path)
    assert done.returncode == 1
    assert "layer 9 (SOFTMAX): 10 of 10 values differ" in done.stdout
    (right,) = load_model(DIGITS / "digits.tflite")(np.load(tmp_path / "x.npy"))
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["output_0"], right ^ 1)
