"""VHDL on GHDL: every kind of port, every check, VHDL as people write it, and sign-off."""

import codecs
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from npu_dv.commands.suites import users_suite
from npu_dv.kit.bench.job import Job
from npu_dv.kit.core.errors import ToolError, UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.languages import elaborate
from npu_dv.kit.prove.yosys import Yosys
from npu_dv.kit.run.follow_up import follow_up
from npu_dv.kit.run.runner import Runner, Settings
from npu_dv.kit.signoff.fidelity import require_faithful_netlists
from npu_dv.kit.signoff.lint import with_ghdl
from npu_dv.kit.signoff.mutation import Campaign
from support import ROOT, assert_refused, copied, edit, npu_dv, play

DESIGNS = ROOT / "tests/kit/designs"
EXAMPLE = ROOT / "examples/vhdl"


@pytest.fixture
def example(tmp_path):
    return copied("examples/vhdl", tmp_path)


def job_in(file, block=None, test="corners"):
    ref = users_suite(file, {}).chosen([block] if block else [])[0]
    return Job(ref, test, 1, small=True)


def same_on_both(verilog, vhdl, folder):
    ours = play(verilog, folder, sim="icarus").outcome
    theirs = play(Job.of(vhdl.ref, verilog.case()), folder, sim="ghdl").outcome
    assert theirs.failure is None and theirs.compared
    assert (theirs.compared, theirs.cycles) == (ours.compared, ours.cycles)
    stalls = {name: count for name, count in ours.hits.items() if ".stall." in name}
    assert any(stalls.values()) and stalls.items() <= theirs.hits.items()


@pytest.mark.parametrize("block", ["handshakes", "reorder", "mapper"])
def test_a_twin_in_vhdl_takes_the_same_cycles_and_fills_the_same_bins(block, tmp_path):
    files = ("benches.py", "vhdl_benches.py")
    same_on_both(*(job_in(DESIGNS / each, block) for each in files), tmp_path)


@pytest.mark.parametrize("name", ["pipeline", "registers"])
def test_so_does_a_twin_of_an_example(name, tmp_path):
    bench = copied(f"examples/{name}", tmp_path) / "bench.py"
    bench.write_text(re.sub(r"sources=.*", f'sources=["{DESIGNS}/vhdl/*"],', bench.read_text()))
    same_on_both(job_in(ROOT / "examples" / name / "bench.py"), job_in(bench), tmp_path)


# The right text and the wrong one, the kind of failure, and what its note says
BUGS = {
    "payload": (
        "if s_axis_tready then",
        "if true then",
        "sums (payload changed|valid dropped)",
        "",
    ),
    "no_reset": ("total <= (others => '0');\n      end", "end", "unknown payload|wrong value", ""),
    "valid_in_reset": ("m_axis_tvalid <= '0';", "", "valid in reset", ""),
    "undriven": ('m_axis_tdata <= x"7f"', 'm_axis_tdata <= "0111111U"', "unknown payload", "y is"),
    "idle_bus_read": ("if s_axis_tvalid then", "if true then", "unknown payload|wrong value", ""),
    "assertion": (
        "sum := total;",
        'sum := total; assert not relu report "no" severity error;',
        "RTL error",
        r"at cycle \d+:\n\S+/design/dot.vhd:37:",
    ),
    "as_it_elaborates": (
        "  signal total",
        "function f return bit is begin report \"no\" severity error; return '0'; end;\n"
        "constant c : bit := f; signal total",
        "RTL error",
        "",
    ),
    "out_of_range": ("weights(n);", "weights(n + shift);", "RTL error", r"/design/dot.vhd:39"),
    "deltas": (
        "  process (clk)",
        "  b: block signal s : bit; begin s <= not s when relu; end block; process (clk)",
        "RTL error",
        "",
    ),
}


@pytest.mark.parametrize("name", BUGS)
def test_a_bad_design_fails(name, example):
    *change, kind, note = BUGS[name]
    edit(example, "dot.vhd", *change)
    runner = Runner(Settings(sim="ghdl", output=example / "sim_build"))
    (result,) = runner.run([job_in(example / "bench.py")])
    assert re.search(kind, result.failure.kind)
    if note:
        (result,) = follow_up([result], runner)
        assert re.search(note, "\n".join(result.failure.lines)), result.failure
        assert result.waves.with_suffix(".ghw").exists()


def test_a_design_that_dies_as_it_elaborates_has_no_waves(example):
    edit(
        example,
        "dot.vhd",
        *(each.replace("error", "failure") for each in BUGS["as_it_elaborates"][:2]),
    )
    runner = Runner(Settings(sim="ghdl", output=example / "sim_build"))
    (result,) = follow_up(list(runner.run([job_in(example / "bench.py")])), runner)
    assert (result.failure.kind, result.waves) == ("RTL error", None)


def test_inputs_are_legal_from_the_start(example):
    legal = "assert weights(0) * 0 = 0 and s_axis_tvalid /= 'U' severity error;\n  process"
    edit(example, "dot.vhd", "  process", legal)
    assert play(job_in(example / "bench.py", test="rails"), example, sim="ghdl").passed


def test_a_wrong_latency_fails(tmp_path):
    folder = copied("tests/kit/designs", tmp_path)
    edit(folder, "vhdl/handshakes.vhd", "i_valid and i_last;", "i_valid;")
    failure = play(job_in(folder / "vhdl_benches.py", "handshakes"), folder, sim="ghdl").failure
    assert failure.signature == "j wrong latency"


def test_every_type_passes_and_so_does_its_netlist(tmp_path):
    job = job_in(DESIGNS / "vhdl_benches.py", "operators", "random")
    assert play(job, tmp_path, sim="ghdl").passed
    assert list(job.bench.parameters.values())[:5] == [8, True, 0xA5, 1, "least"]
    require_faithful_netlists([job], Settings(sim="ghdl", output=tmp_path))


def test_no_proof_is_made_on_a_netlist_that_differs(example):
    hidden = "\n-- pragma translate_off\nscaled := shift_right(sum, shift);\n-- pragma translate_on"
    edit(example, "dot.vhd", "scaled := shift_right(sum, shift);", f"scaled := sum;{hidden}")
    with pytest.raises(ToolError, match="passes on the VHDL and fails on"):
        require_faithful_netlists([job_in(example / "bench.py")], Settings(sim="ghdl"))


def header(tmp_path, ports, declarations="", **given):
    context = "library ieee; use ieee.std_logic_1164.all, ieee.numeric_std.all, ieee.fixed_pkg.all;"
    (tmp_path / "a.vhd").write_text(
        f"{context} package p is {declarations} end;\n"
        f"{context} use work.p.all; entity e is generic (N : natural := 3); port ({ports}); end;"
    )
    return elaborate(Design(top="E", sources=[tmp_path / "a.vhd"], **given)).module


def test_the_types_of_ports(tmp_path):
    pins = header(
        tmp_path,
        "a : r(x(N downto 0)); b : out sfixed(2 downto -N); c : integer; d : small; f : w",
        "type r is record x : signed; y : bit; end record; type e_t is (p0, p1, p2);"
        "subtype small is e_t range p1 to p2; subtype w is natural range 9 downto 1;",
        parameters={"n": 4},
    ).pins
    assert [pin.type.bits for pin in pins.values()] == [6, 7, 32, 2, 4]
    assert pins["A"].type.members["x"][1].signed and pins["b"].type.signed
    assert (pins["d"].type.choices, pins["f"].type.limits) == ((1, 2), (1, 9))


@pytest.mark.parametrize(
    ("ports", "given", "told"),
    [
        ("a : real", {}, "`a : real` has no plain name, or no bits"),
        ("a : unsigned", {}, "give a port without bounds some"),
        ("a bit", {}, r"(?s)ghdl rejects the RTL.*/a\.vhd:2"),
        ("a : bit", {"parameters": {"M": 1}}, r"no generic M \(it has N\)"),
        ("a : bit", {"parameters": {"N": -1}}, "Correct `parameters`"),
        ("a : bit", {"parameters": {"N": "1; constant x : bit"}}, "Correct `parameters`"),
        ("a : bit", {"defines": {"A": 1}}, "VHDL has no defines"),
    ],
)
def test_a_header_that_cannot_be_used(ports, given, told, tmp_path):
    with pytest.raises(UsageError, match=told):
        header(tmp_path, ports, **given)


def test_files_as_editors_save_them(example):
    for file, start in (
        ("dot.vhd", codecs.BOM_UTF8 + "-- 2 €\n".encode()),
        ("dot_pkg.vhd", b"-- \xb5s\n"),
    ):
        text = start + (example / file).read_bytes().upper()
        (example / file).write_bytes(text.replace(b"\n", b"\r\n"))
    moved = Path(shutil.move(example, example.with_name('a "b"')))
    assert play(job_in(moved / "bench.py"), moved, sim="ghdl").passed
    (moved / "dot.vhd").write_text("entity", encoding="utf-16")
    with pytest.raises(UsageError, match="UTF-16"):
        play(job_in(moved / "bench.py"), moved, sim="ghdl")


def test_a_design_that_the_simulator_cannot_take(example):
    (ref,) = users_suite(example / "bench.py", {}).refs
    (verilog,) = users_suite(ROOT / "examples/pipeline/bench.py", {}).refs
    assert [Settings(sim="").suited_to([n]).sim for n in (ref, verilog)] == ["ghdl", "verilator"]
    for sim, refs, told in (
        ("icarus", [ref], "dot is written in VHDL.*use SIM=ghdl"),
        ("ghdl", [verilog], "use SIM=verilator"),
        ("", [ref, verilog], "choose with BLOCK"),
    ):
        with pytest.raises(UsageError, match=told):
            Settings(sim=sim).suited_to(refs)
    design = ref.bench.built_from(None)
    for other, told in ((verilog.bench.built_from(None), "cannot mix"), (design, "in both")):
        again = Path(shutil.copy(other.sources[0], example.parent))
        with pytest.raises(UsageError, match=told):
            elaborate(replace(design, sources=[*design.sources, again]))


def test_without_ghdl(tmp_path):
    done = npu_dv("regress", "--design", EXAMPLE / "bench.py", cwd=tmp_path, PATH=str(tmp_path))
    assert_refused(done, "ghdl is not on PATH", "apt-get install ghdl", status=3)


def test_init(example):
    (example / "bench.py").unlink()
    done = npu_dv("init", "dot.vhd", "dot_pkg.vhd", "--top", "Dot", "-P", "lanes=3", cwd=example)
    assert done.returncode == 0 and "AXI-Stream s_axis" in done.stdout, done.output
    assert "# weights: [3], 8 bits, signed" in (example / "bench.py").read_text()
    assert_refused(npu_dv("regress", "--design", "bench.py", cwd=example), "not filled in")


def test_coverage_says_what_it_cannot_measure(tmp_path):
    flags = ("--design", DESIGNS / "vhdl_benches.py", "--block", "operators")
    done = npu_dv("coverage", *flags, cwd=tmp_path)
    assert done.returncode == 0 and "PASSED, with no line, branch" in done.stdout, done.output
    figures = json.loads((tmp_path / "sim_build/report/coverage.json").read_text())
    assert (figures["functional"], figures["line"]) == (1, None)
    assert 'open">not measured' in (tmp_path / "sim_build/report/index.html").read_text()


def test_lint_names_a_line(example):
    edit(example, "dot.vhd", "  signal total", "  signal spare : bit;\n  signal total")
    wiring = job_in(example / "bench.py").bench.wiring
    assert with_ghdl(wiring).startswith(f"{example}/dot.vhd:27:10:warning")


def test_mutants_name_lines_and_are_not_stored_once_a_source_is_edited(example):
    suite, folder = users_suite(example / "bench.py", {}), example / "mutate"
    tests = [job_in(example / "bench.py", test="rails")]
    sources = suite.fingerprint(None)
    (example / "dot_pkg.vhd").touch()
    figures = Campaign(tests, Settings(sim="ghdl"), folder, print, sources).run(Yosys.find(), 8, 1)
    assert figures["killed"] and not (folder / "state.json").exists()
    assert re.fullmatch(r"dot\.vhd:[345]\d", figures["survivors"][0][0])


@pytest.mark.long
def test_sign_off(example):
    done = npu_dv("signoff", "--design", "bench.py", cwd=example)
    assert done.returncode == 0 and "SIGNED OFF, with no line," in done.stdout, done.output
