"""npu_soc: its formats, and the bugs that its bench must find."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv.kit.bench.case_file import load_case
from npu_dv.kit.bench.job import MESSAGES
from npu_dv.kit.bench.phases import draw_case
from npu_dv.kit.core import paths
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run.target import Target
from npu_dv.kit.signoff import formal
from npu_dv.kit.signoff.stream_rules import stream_proof
from npu_dv.kit.sim.toolchain import toolchain
from npu_dv.npu import rtl
from npu_dv.npu.cell_proofs import cell_proof
from npu_dv.npu.soc import registers
from npu_dv.npu.soc.bench import SocBench
from npu_dv.npu.soc.programs import framed
from npu_dv.npu.soc.scenario import Options
from npu_models import NpuConfig
from support import NO_ASSERTIONS, ROOT, block_job, npu_dv, plant, play, run, some_long

PACKAGE = (paths.RTL / "soc/npu_soc_pkg.sv").read_text()
PAST_THE_BLOCK = "npu_soc_bursts", (" - burst_words_t'(word_q[BLOCK_BITS-1:0])", "")
# Each bug's test, the kind of failure that it must give, and its module and edits
BUGS = {
    "done before the last response": (
        *("long_transfers", "early done", "npu_soc_control"),
        (" && !running_o && bus_idle_i;", " && !running_o;"),
        NO_ASSERTIONS,
    ),
    "a burst across 4 KiB": ("long_transfers", "memory_a[rw] 4 KiB boundary", *PAST_THE_BLOCK),
    "a word past the capacity": (
        *("bad_buffers", "memory_w stray write", "npu_soc_writer"),
        ("running_i && room_o != '0 &&", "running_i &&"),
    ),
    "a word past the program": (
        *("random", "memory_ar stray read", "npu_soc_reader"),
        ("<= words_i;", "<= words_i + 1;"),
    ),
    "a failed write is ignored": (
        *("bus_errors", "wrong ending", "npu_soc_control"),
        ("bvalid_i && bresp_i[1]", "1'b0"),
    ),
    "a failed read is passed on": (
        *("bus_errors", "wrong (ending|reply)|.*unknown payload|.*stray write", "npu_soc_reader"),
        ("rvalid_i && !rresp_i[1] && !failed;", "rvalid_i;"),
    ),
    "an abort is ignored": ("stops", ".*hang", "npu_soc_control", ("if (abort_i)", "if (1'b0)")),
    "the NPU is not reset between runs": (
        *("stops", ".*", "npu_soc"),
        ("= rst_ni && running;", "= rst_ni;"),
    ),
    "the limit is counted twice": (
        *("random", "wrong cycles_left", "npu_soc_control"),
        ("cycles_left_o - 1'b1;", "cycles_left_o - 32'd2;"),
    ),
    "the room is off by one": (
        *("long_transfers", "wrong count", "npu_soc_writer"),
        ("start_i ? capacity_i :", "start_i ? capacity_i + 1 :"),
    ),
    "the interrupt cannot be disabled": (
        *("random", "wrong interrupt", "npu_soc_registers"),
        ("= done_q && interrupt_enable_q;", "= done_q;"),
    ),
    "done cannot be cleared": (
        *("long_transfers", "wrong status", "npu_soc_registers"),
        ("!acknowledged && ", ""),
    ),
    "a gap after each word": (
        *("long_transfers", "too slow", "npu_soc_fifo"),
        ("output_free && stored_o", "!valid_o && stored_o"),
    ),
    "a dead byte is not zero": (
        *("random", "stale byte", "npu_soc"),
        (".word_i    (m_axis_tdata)", ".word_i    (m_axis_tdata | {!m_axis_tkeep[7], 63'd0})"),
    ),
    "an unmapped write is taken": (
        *("mishaps_together", "wrong value", "npu_soc_registers"),
        ("write_address_i & ~12'd3", "write_address_i & 12'h03c"),
    ),
}
PROOF_BUGS = {
    "bursts": PAST_THE_BLOCK,
    "dma": ("npu_soc_bursts", ("else if (ready_i) begin", "else begin")),
    "soc": ("npu_soc_lite_port", ("arvalid && s_axil_arready)", "arvalid)")),
}
IN_CI = ("done before the last response", "a word past the capacity")


def test_the_codes_equal_the_rtl():
    def codes(prefix):
        found = re.findall(rf"\b{prefix}_(\w+)\s*= \d+'h(\w+)", PACKAGE)
        return {name: int(code, 16) for name, code in found if not name.endswith("_HIGH")}

    declared = registers.registers(NpuConfig())
    assert codes("ENDING") == {each.name: each for each in registers.Ending}
    assert codes("REG") == {name.upper(): each.address for name, each in declared.items()}
    manual = (ROOT / "docs/soc.md").read_text()
    assert all(f"| `{each.address:#04x}` | `{name}` |" in manual for name, each in declared.items())


@given(st.lists(st.integers(0, 300), min_size=1, max_size=6), st.sampled_from([8, 16, 32]))
def test_a_program_in_memory_gives_its_packets_back(lengths, width):
    packets = [np.full((n, width), n % 251, np.uint8) for n in lengths]
    words = framed(packets)
    for packet in packets:
        count = int.from_bytes(words[0].tobytes(), "little")
        np.testing.assert_array_equal(words[1 : 1 + count], packet)
        words = words[1 + count :]
    assert not len(words)


def test_a_case_depends_only_on_its_seed_and_survives_saving(tmp_path):
    def digest(test, seed):
        MESSAGES.save(tmp_path / "case.npz", draw_case(bench, test, seed, small=True))
        return MESSAGES.digest(MESSAGES.load(tmp_path / "case.npz"))

    bench = SocBench()
    for test in bench.tests():
        assert digest(test, 7) == digest(test, 7) != digest(test, 8)


@pytest.mark.parametrize("name", some_long(BUGS, *(BUGS.keys() - IN_CI)))
def test_the_bench_finds_a_planted_bug(name, tmp_path):
    test, kind, *edits = BUGS[name]
    folder, failures = plant(tmp_path / "rtl", *edits), []
    for seed in range(1, 9):  # the small forms draw little
        job = block_job("soc", test, seed, small=True)
        failures += filter(None, [play(job, tmp_path, sim="icarus", rtl=folder).failure])
        if failures:
            break
    assert failures and re.fullmatch(kind, failures[0].kind), failures


@pytest.mark.long
def test_a_failure_is_shrunk_to_its_one_mishap(tmp_path):
    folder = plant(tmp_path / "rtl", *BUGS["a failed write is ignored"][2:])
    flags = ("--test", "soc.bus_errors", "--rtl", folder, "--sim", "icarus")
    assert npu_dv("regress", *flags, cwd=tmp_path).returncode == 1
    done = npu_dv("replay", "sim_build/failures/soc.bus_errors-1.npz", "--shrink", cwd=tmp_path)
    assert done.returncode == 1 and "expected WRITE_SLVERR" in done.stdout, done.output
    (phase,) = load_case(tmp_path / "sim_build/failures/soc.bus_errors.shrunk-1.npz").case.phases
    (scenario,) = (task.values["scenario"] for task in phase.operations)
    assert scenario.options == Options(bad_write=0)
    assert scenario.model.inputs[0].tolist() == [[[0, 0]]]  # one word: a reshape keeps whole rows


@pytest.mark.parametrize("name", some_long(PROOF_BUGS, "dma", "soc"))
def test_each_proof_holds_and_fails_on_a_planted_bug(name, tmp_path, monkeypatch):
    monkeypatch.setattr(formal, "SECONDS_UNCUT", 3)

    def result(folder):
        prove = stream_proof if name == "soc" else cell_proof
        return formal.prove(Yosys.find(), prove(name, Target.of(SocBench(), folder)))

    assert result(None) == formal.PROVED
    assert result(plant(tmp_path / "rtl", *PROOF_BUGS[name])) == formal.REFUTED


def test_another_axi_library_can_drive_it_from_the_manual(tmp_path):
    makefiles = run(Path(sys.executable).with_name("cocotb-config"), "--makefiles", cwd=tmp_path)
    knobs = {
        "SIM": "icarus",
        "VERILOG_SOURCES": " ".join(map(str, rtl.sources_of("npu_soc", {}))),
        "COCOTB_TOPLEVEL": "npu_soc",
        "COCOTB_TEST_MODULES": "soc_on_axi_ram",
        "PYTHONPATH": str(ROOT / "tests/npu/designs"),
        "PATH": f"{Path(sys.executable).parent}:{toolchain().environment()['PATH']}",
    }
    done = run("make", "-f", f"{makefiles.stdout.strip()}/Makefile.sim", cwd=tmp_path, **knobs)
    (case,) = ElementTree.parse(tmp_path / "results.xml").iter("testcase")
    assert done.returncode == 0 and case.find("failure") is None, done.output
    assert "PASS=1 FAIL=0" in done.stdout
