"""Each way in which the stock cocotb flows report a false pass, shown to fail here."""

import re
import threading
from dataclasses import replace

import pytest

from npu_dv.kit.bench.job import MESSAGES, OUTCOME_FILE, Outcome
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.run.runner import Result, Runner, Settings, exit_status, verdict
from npu_dv.kit.sim.embedding import embedding_environment
from npu_dv.kit.sim.executors import LocalExecutor
from npu_dv.kit.sim.launch import Launch, simulate
from npu_dv.kit.sim.simulators import simulator_named
from npu_models import NpuConfig
from support import SPIN, adding, assert_refused, block_job, copied, edit, npu_dv, plant, play

SIMULATORS = ["verilator", "icarus"]
JOB = block_job("requant", "ties", 1, small=True)


def test_a_filter_that_matches_no_test(tmp_path):
    assert_refused(npu_dv("regress", "--test", "tie", cwd=tmp_path), "no test matches 'tie'")
    assert_refused(npu_dv("regress", "--test", "ties,nothing", cwd=tmp_path), "'nothing'")
    assert exit_status([]) != 0


TEST = "import cocotb, os, signal\n@cocotb.test({})\nasync def test(dut):\n    {}\n"
MODULES = {
    "failed": TEST.format("", "assert False"),
    "import_error": "import no_such_module",
    "exit_0_in_mid_run": TEST.format("", "os._exit(0)"),
    "killed": TEST.format("", "os.kill(os.getpid(), signal.SIGKILL)"),
    "no_tests": "",
    "skipped": TEST.format("skip=True", "pass"),
    "256_failures": TEST.format(")\n@cocotb.parametrize(n=range(256)", "assert False").replace(
        "dut", "dut, n"
    ),
    "skipped_by_pytest": "import pytest\n" + TEST.format("", "pytest.skip()"),
    "nothing_raised": "import pytest\n" + TEST.format("", "with pytest.raises(KeyError): pass"),
    "passes": "import pytest\n" + TEST.format("", "assert 0.1 + 0.2 == pytest.approx(0.3)"),
}


@pytest.mark.parametrize("sim", SIMULATORS)
@pytest.mark.parametrize("name", MODULES)
def test_a_cocotb_run_that_did_not_pass(name, sim, tmp_path, monkeypatch):
    """The folder already holds the files of a pass, as an earlier run might have left them."""
    (tmp_path / "module_under_test.py").write_text(MODULES[name])
    (tmp_path / "results.xml").write_text("<testsuites><testcase/></testsuites>")
    MESSAGES.save(tmp_path / OUTCOME_FILE, Outcome(compared=1))
    monkeypatch.setattr("npu_dv.kit.sim.launch.embedding_environment", _with_folder(tmp_path))
    shared = Runner(Settings(sim=sim))
    launch = Launch(shared.build(shared.spec(JOB, False)), tmp_path, 1, 60, "module_under_test")
    assert (verdict(simulate(launch), tmp_path).failure is None) == (name == "passes")


def _with_folder(folder):
    settings = embedding_environment()
    return lambda: settings | {"PYTHONPATH": f"{folder}:{settings['PYTHONPATH']}"}


def test_a_pass_needs_an_outcome_that_compared_something(tmp_path):
    assert verdict(None, tmp_path).failure
    MESSAGES.save(tmp_path / OUTCOME_FILE, Outcome(compared=0))
    assert verdict(None, tmp_path).failure.kind == "nothing compared"


def test_exactly_256_failures():
    failed = Result(JOB, Outcome(failure=Failure("wrong value", ("",))), 0)
    assert exit_status([failed] * 256) == 1


@pytest.mark.parametrize("sim", SIMULATORS)
@pytest.mark.parametrize(
    ("statement", "kind"),
    [('$error("planted")', "RTL error"), ("assert (0)", "RTL error"), ("$finish", "ended early")],
)
def test_an_rtl_error_though_all_data_is_right(sim, statement, kind, tmp_path):
    code = f"always @(posedge clk_i) if (rst_ni && m_axis_tvalid && m_axis_tlast) {statement};"
    result = play(JOB, tmp_path, sim=sim, rtl=plant(tmp_path, "npu_requant", adding(code)))
    assert result.failure.kind == kind
    assert exit_status([result]) == 1


def test_expected_beats_that_never_come(tmp_path):
    edit = ("(result_valid_q),", "(result_valid_q && !last_q),")
    assert not play(JOB, tmp_path, sim="icarus", rtl=plant(tmp_path, "npu_requant", edit)).passed


@pytest.mark.parametrize("sim", SIMULATORS)
def test_a_build_is_never_stale(sim, tmp_path, monkeypatch):
    folder = plant(tmp_path, "npu_scale", adding('`include "extra.svh"'))
    header = folder / "extra.svh"
    header.write_text("")
    shared = Runner(Settings(sim=sim, rtl=folder))
    spec = replace(shared.spec(JOB, False), level=0)

    def compiles(spec):
        compiled = []
        LocalExecutor(sim, 1, threading.Event(), compiled.append).build(spec)
        return bool(compiled)

    assert [compiles(spec) for _ in range(2)] == [True, False]

    header.write_text("// an included file")
    assert compiles(spec)
    plant(tmp_path, "npu_scale", adding("// a source"))
    assert compiles(spec)
    narrow = shared.spec(block_job("requant", "ties", 1, NpuConfig(requant_lanes=4)), False)
    assert compiles(replace(narrow, level=0))
    simulator = simulator_named(sim)
    recipe = simulator.recipe(spec, simulator.toolchain())
    flagged = replace(recipe, commands=[[*recipe.commands[0], "-DFLAG"], *recipe.commands[1:]])
    monkeypatch.setattr(simulator, "recipe", lambda *_: flagged)
    assert compiles(spec)


def test_an_edit_in_another_block_rebuilds_nothing(tmp_path):
    ours = Runner(Settings(sim="icarus"))
    edited = Runner(Settings(sim="icarus", rtl=plant(tmp_path, "npu_pool", adding("// edit"))))
    assert ours.spec(JOB, False).design.sources == edited.spec(JOB, False).design.sources


@pytest.mark.parametrize("sim", SIMULATORS)
def test_a_loop_without_delay(sim, tmp_path):
    folder = plant(tmp_path, "npu_requant", adding(SPIN))
    assert play(JOB, tmp_path, sim=sim, rtl=folder, timeout=5).failure.kind == "time stands still"


def test_a_run_that_breaks_off_leaves_no_old_results(tmp_path):
    (tmp_path / "results.xml").write_text("<testsuites/>")
    folder = plant(tmp_path / "rtl", "npu_scale", adding("not verilog"))
    flags = ["--block", "requant", "--sim", "icarus", f"--rtl={folder}", f"--build-dir={tmp_path}"]
    assert_refused(npu_dv("regress", *flags, cwd=tmp_path), "rejects the RTL")
    assert not (tmp_path / "results.xml").exists()


def test_cocotb_settings_in_the_environment_change_nothing(tmp_path, monkeypatch):
    plain = play(JOB, tmp_path).outcome
    monkeypatch.setenv("COCOTB_RANDOM_SEED", "99")
    monkeypatch.setenv("COCOTB_TEST_FILTER", "nothing")
    assert play(JOB, tmp_path).outcome == plain
    assert plain.compared and not plain.failure


def test_an_rtl_folder_that_replaces_nothing_in_use(tmp_path):
    (tmp_path / "requant.sv").write_text("")
    assert_refused(npu_dv("regress", "--rtl", ".", cwd=tmp_path), "nothing of yours")
    plant(tmp_path, "npu_pool")
    assert_refused(
        npu_dv("regress", "--rtl", ".", "--block", "requant", cwd=tmp_path), "nothing of yours"
    )


@pytest.mark.parametrize(
    "logic",
    [
        "always @(negedge clk) if (ce) $error;",
        "wire inverted = !clk; always @(posedge inverted) if (ce) $error;",
        "int n = 0; always @(posedge clk) n <= n + 1; always_comb if (!clk && n > 99) $error;",
        "always @(posedge clk) if (ce) #7 if (!clk) $error;",
    ],
)
def test_a_design_that_reads_the_low_clock_gets_its_falling_edges(logic, tmp_path):
    folder = copied("examples/pipeline", tmp_path)
    edit(
        folder, "rescale.sv", "endmodule", logic.replace("$error", '$error("low")') + "\nendmodule"
    )
    done = npu_dv("regress", "--design", "bench.py", "--test", "random", cwd=folder)
    assert done.returncode == 1 and re.search(r"reported an error.*\n.*: low", done.stdout), (
        done.output
    )
