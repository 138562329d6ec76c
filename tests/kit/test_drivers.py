"""Drivers: what they catch, how that is told, and how their own mistakes are."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv import Axi4, Design, Sram
from npu_dv.commands.suites import users_suite
from npu_dv.kit.bench.case_file import load_case
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.task import Task, shorter_arrays, stored_values
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.host.region import Extent, Region
from support import ROOT, assert_refused, copied, edit, npu_dv, play, value_in_cycle

HOSTED = ROOT / "tests/kit/designs/hosted_benches.py"
FINISHES = "(obi_we && is_last)) {busy, done, error} <= {2'b01, obi_err};"
POLLS = "await host.wait_for_interrupt()", 'await host.poll("status.done")'
LOOPS = POLLS[0], 'while not await host.read("status.done"): await host.idle(5)'
NEVER_DONE = FINISHES, FINISHES.replace("2'b01", "2'b00")
# An edit of the RTL, one of the bench, and what the note says
BUGS = {
    "overrun": (
        ("is_last ? 4'hf >> 2'(-length) : 4'hf", "is_last && !obi_we ? 4'hf >> 2'(-length) : 4'hf"),
        None,
        r"stray write: memory writes 0x\w+ at cycle \d+, 1 byte past target\[\d+\]",
    ),
    "short": (
        ("length - copied <= 16'd4", "length - copied <= 16'd8"),
        None,
        r"result not written: .*\n.*the first is target\[\d+\] at 0x",
    ),
    "early": (
        ("assign irq = done;", "assign irq = done || (busy && obi_we && is_last && !obi_req);"),
        (
            '"error": await host.read("status.error")',
            '"error": [await host.read(n) for n in ("length", "source")] and 0',
        ),
        r'early "done": .* at cycle \d+.*\n.*the first is target\[\d+\] at 0x\w+, at cycle',
    ),
    "wrong": (
        ("obi_wdata <= obi_rdata;", "obi_wdata <= obi_rdata | 32'h100;"),
        None,
        r"target: \d+ of \d+ values differ; first at \[\d+\], address 0x\w+, written at cycle",
    ),
    "no carry": (
        (
            "(obi_we ? target : source) + 32'(copied)",
            "obi_we ? target + 32'(copied) : {source[31:12], source[11:0] + copied[11:0]}",
        ),
        None,
        r"stray read: memory reads 0x\w+000 at cycle \d+, [\d,]+ bytes before source\[0\]",
    ),
    "error lost": (
        ("{2'b01, obi_err}", "3'b010"),
        None,
        r"expected 1, got 0\nmemory gives SLVERR from source\[",
    ),
    "no reset": (("error, obi_req} <= '0;", "error} <= '0;"), None, "memory_a breaks its protocol"),
    "no interrupt": (NEVER_DONE, None, "hang: waiting for the interrupt irq"),
    "not cleared": (
        ("if (writes && apb_paddr == 5'h10 && apb_pwdata[1]) done <= 0;", ""),
        ("draw.size(5, 1)", "5"),
        "irq, which is still high from before",
    ),
    "again": (
        ("assign irq = done;", "assign irq = done ^ (apb_penable && apb_paddr == 5'h10);"),
        None,
        r"the interrupt irq rose again at cycle \d+",
    ),
    "polarity": (("assign irq = done;", "assign irq = !done;"), None, "asserted as the reset ends"),
    "polled": (NEVER_DONE, POLLS, "hang: waiting for status.done at 0x10 to read 1, and its word"),
    "looped": (NEVER_DONE, LOOPS, "hang: waiting for the driver's loop of"),
    "asserted": (
        ("assign irq = done;", "assign irq = done; // as it was"),
        (POLLS[0], 'assert host.interrupted(), "no interrupt yet"'),
        r"the driver's check at bench.py:\d+ fails at cycle \d+: no interrupt yet",
    ),
}
# An edit of the bench, and what its error says
MISTAKES = {
    "no await": ((POLLS[0], "host.wait_for_interrupt()"), "nothing awaits wait_for_interrupt"),
    "not async": (
        (
            "async def drive(self, host, data, faulty):",
            "def drive(self):\n        pass\n\n    async def _drive(self, host, data, faulty):",
        ),
        "needs `async def drive",
    ),
    "names": (
        ('{"target": target, ', '{"copy": target, '),
        "returns copy, error, and the reference",
    ),
    "shape": (('{"target": target, ', '{"target": target[None], '), "gives target the shape (1,"),
    "overlap": (("data.shape, np.uint8)", "1, address=source.address)"), "would overlap source"),
    "unsaved": (('yield {"data": data,', 'yield {"rng": draw, "data": data,'), "rng is a Draw"),
    "no field": (("host, data, faulty):", "host, data, fault):"), "takes fault, which is no field"),
    "no driver": (
        ("Copier(DriverBench)", "Copier(__import__('npu_dv').Bench)"),
        "subclass DriverBench",
    ),
}


def regress(folder, *more):
    return npu_dv("regress", "--design", "bench.py", "--test", "random", *more, cwd=folder)


def outcome(bench, block="copier", sim="icarus", test="random"):
    """Of a test's small form."""
    (ref,) = users_suite(bench, {}).chosen([block])
    return play(Job(ref, test, 1, small=True), bench.parent, sim=sim)


def test_the_example_passes(tmp_path):
    folder = copied("examples/dma", tmp_path)
    done = npu_dv("regress", "--design", "bench.py", cwd=folder)
    assert done.returncode == 0 and "PASSED: 3 tests" in done.stdout, done.output
    edit(folder, "bench.py", *POLLS)
    assert outcome(folder / "bench.py", sim="verilator").passed


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_caught_and_explained(name, tmp_path):
    folder, (bug, driver, says) = copied("examples/dma", tmp_path), BUGS[name]
    edit(folder, "copier.sv", *bug)
    edit(folder, "bench.py", 'interrupt="irq",', 'interrupt="irq", patience=300,')
    if driver:
        edit(folder, "bench.py", *driver)
    failure = outcome(folder / "bench.py").failure
    assert re.search(says, str(failure)), failure


def test_from_red_to_a_small_case(tmp_path):
    folder = copied("examples/dma", tmp_path)
    edit(folder, "copier.sv", *BUGS["no carry"][0])
    assert regress(folder, "--sim", "icarus").returncode == 1
    case = folder / "sim_build/failures/copier.random-1.npz"
    assert npu_dv("replay", case, "--shrink", cwd=folder).returncode == 1
    small = case.with_name("copier.random.shrunk-1.npz")
    saved = load_case(small)
    (phase,) = saved.case.phases
    (task,) = phase.operations
    assert task.values["data"].size <= 8 and phase.traffic.is_calm
    waves = folder / "sim_build/waves" / small.with_suffix(".fst").name
    stray = int(re.search(r"0x\w+", saved.failure.lines[0])[0], 16)
    assert f"{stray:x}" in npu_dv("waves", waves, "--text", cwd=folder).stdout
    assert value_in_cycle(waves, "dut.obi_addr", saved.failure.cycle) == stray
    log = waves.with_suffix(".packets.txt").read_text()
    assert f"read at {stray:#x}: no region" in log and "driver: write 0x1 to 0xc" in log
    good = ROOT / "examples/dma/bench.py"
    assert npu_dv("replay", small, "--design", good, cwd=folder).returncode == 0


@pytest.mark.parametrize("name", MISTAKES)
def test_a_drivers_mistake_is_one_error(name, tmp_path):
    folder, (mistake, says) = copied("examples/dma", tmp_path), MISTAKES[name]
    edit(folder, "bench.py", *mistake)
    assert_refused(regress(folder, "--sim", "icarus"), "bench.py", says)


def test_a_case_takes_the_same_cycles_on_each_simulator(tmp_path):
    case = ROOT / "tests/saved_cases/benches/version_6_copier.npz"
    logs = []
    for sim in ("verilator", "icarus"):
        bench = ROOT / "examples/dma/bench.py"
        done = npu_dv("replay", case, "--design", bench, "--sim", sim, "--waves", cwd=tmp_path)
        assert done.returncode == 0, done.output
        logs += [each.read_text() for each in tmp_path.glob("sim_build/waves/*.packets.txt")]
    assert len(logs) == 2 and logs[0] == logs[1] and "pausing" in logs[0]


@pytest.mark.parametrize(
    ("block", "sim"), [("with_scratch", "icarus"), ("with_driver", "icarus"), ("fetcher", "ghdl")]
)
def test_other_ports_pass_and_can_fail(block, sim, tmp_path):
    folder = copied("tests/kit/designs", tmp_path)
    assert outcome(folder / HOSTED.name, block, sim).passed
    edit(folder, "reverser.sv", "{count, s_axis_tdata}", "{count + 6'(reading), s_axis_tdata}")
    edit(folder, "vhdl/fetcher.vhd", "<= s_axis_tdata;", '<= s_axis_tdata xor x"00000100";')
    says = "read of unwritten bytes: ram reads" if block == "with_scratch" else "stray read: "
    assert says in str(outcome(folder / HOSTED.name, block, sim).failure)


def test_a_driver_is_held_to_its_timing(tmp_path):
    folder = copied("tests/kit/designs", tmp_path)
    edit(folder, HOSTED.name, "3 * len(x)", "2 * len(x)")
    assert "too slow: it took" in str(outcome(folder / HOSTED.name, "with_driver").failure)


def test_a_bridges_own_handshake_is_no_claim(tmp_path):
    done = npu_dv("formal", "--design", ROOT / "examples/dma/bench.py", cwd=tmp_path)
    assert "NOTHING TO PROVE" in done.stdout, done.output


def test_the_manual_shows_the_example():
    example = (ROOT / "examples/dma/bench.py").read_text()
    shown = re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/drivers.md").read_text())[1]
    assert shown in example


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: Axi4("m", waived=["4k"]), "'4 KiB boundary'"),
        (lambda: Axi4("m", pins={"adr": "x"}), "'awaddr'"),
        (lambda: Axi4("m", reads_ahead=-1), "reads_ahead is -1"),
        (lambda: Sram(address="a"), "has no data"),
        (lambda: Sram(address="a", read_data="q", latency=0), "latency is 0"),
        (lambda: Design(top="t", address_space=(0, 9)), "write range"),
    ],
)
def test_a_wrong_port_is_refused(make, says):
    with pytest.raises(UsageError, match=says):
        make()


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.sampled_from("bhq"), st.randoms())
def test_a_view_knows_the_address_of_each_element(shape, kind, random):
    extent = Extent("x", 2**63 + 8, tuple(shape), np.dtype(kind), True, True, None)
    whole = extent.bytes.view(kind)
    whole[:] = np.arange(whole.size)
    axes = random.sample(range(len(shape)), len(shape))
    view = Region(extent).transpose(axes)[..., ::-1].reshape(-1)
    assert (
        view.values().tolist() == whole.reshape(shape).transpose(axes)[..., ::-1].ravel().tolist()
    )
    for position, value in enumerate(view.values().tolist()):
        assert view.address_of(position) == extent.address + value * whole.itemsize


@given(st.lists(st.lists(st.integers(1, 5), max_size=2), min_size=1, max_size=3))
def test_a_shorter_task_is_smaller_and_keeps_its_addresses(shapes):
    task = Task(stored_values({f"x{n}": np.ones(each) for n, each in enumerate(shapes)}), 7)
    for candidate in shorter_arrays(task):
        sizes = [each.size for each in candidate().arrays.values()]
        assert min(sizes) > 0 and sum(sizes) < sum(n.size for n in task.arrays.values())
        assert candidate().placement == 7


def test_init_starts_a_driver(tmp_path):
    done = npu_dv("init", ROOT / "examples/dma/copier.sv", "--top", "copier", cwd=tmp_path)
    assert "memory: Obi obi" in done.stdout and "interrupt: irq" in done.stdout, done.output
    assert_refused(regress(tmp_path, "--sim", "icarus"), "bench.py:", "the driver is not filled in")


def test_structs_a_rom_and_writes_with_no_response(tmp_path):
    done = npu_dv("regress", "--design", HOSTED, "--block", "mover", cwd=tmp_path)
    assert done.returncode == 0 and "the addresses that rom reads" in done.stdout, done.output


def test_init_finds_a_manager_in_structs(tmp_path):
    done = npu_dv("init", HOSTED.with_name("mover.sv"), "--top", "mover", cwd=tmp_path)
    assert 'Axi4(["axi_req_o", "axi_rsp_i"])' in (tmp_path / "bench.py").read_text(), done.output


def test_a_designs_own_buffer_needs_no_region(tmp_path):
    folder = copied("tests/kit/designs", tmp_path)
    edit(folder, HOSTED.name, 'host.reserve("packet", len(x), address=0, readable=True)', "")
    assert "scratch=True" in str(outcome(folder / HOSTED.name, "with_driver").failure)
    edit(folder, HOSTED.name, 'read_data="ram_q"', 'read_data="ram_q", scratch=True')
    assert outcome(folder / HOSTED.name, "with_driver").passed


def test_a_volatile_flag_that_the_driver_clears_must_clear(tmp_path):
    folder = copied("examples/dma", tmp_path)
    edit(folder, "copier.sv", *BUGS["not cleared"][0])
    edit(folder, "bench.py", 'access="w1c"', 'access="w1c", volatile=True')
    failure = outcome(folder / "bench.py", test="register_access").failure
    assert "after a write that should clear it" in str(failure)
