"""A user's own code in a bench: its mistakes, its tests, and the starter that init writes."""

import shutil
import sys
import textwrap
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv.commands.suites import users_suite
from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.bench.field_values import values_of
from npu_dv.kit.bench.phases import draw_case
from npu_dv.kit.bench.sampler import Sampler
from npu_dv.kit.core.errors import BenchError
from npu_dv.kit.ports.fields import limited
from npu_dv.kit.ports.operand import Operand
from npu_models.numerics.layout import Field, Lanes, Layout
from support import assert_refused, copied, edit, npu_dv, run

RETURN = """return {"y": np.einsum("ifsrl,isl->ifr", w, x)}"""


@pytest.fixture
def matvec(tmp_path):
    return copied("examples/two_streams", tmp_path)


def line_of(folder, text):
    lines = (folder / "bench.py").read_text().splitlines()
    return f"bench.py:{next(n for n, line in enumerate(lines, 1) if text in line)}: "


def regress(folder, *flags):
    return npu_dv("regress", "--design", "bench.py", "--sim", "icarus", *flags, cwd=folder)


def add(folder, code):
    with (folder / "bench.py").open("a") as file:
        file.write("\n" + textwrap.indent(textwrap.dedent(code), "    "))
    edit(folder, "bench.py", "npu_dv import", "npu_dv import Skip, test,")


def bench_in(folder):
    return users_suite(folder / "bench.py", {}).refs[0].bench


@pytest.mark.parametrize(
    ("wrong", "phrase"),
    [
        ("return 1 // 0", "raised ZeroDivisionError"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("return None", "returns NoneType"),
        ('return {"z": x}', "returns z, which is no output field"),
        ("return {}", "returns no y"),
        ("return x", "returns shape"),
        ("return w.sum(axis=(2, 4))[:, 1:]", "for y, not"),
        ("return w.sum(axis=(2, 4)) / 2", "returns float64 for y"),
        ("return w.sum(axis=(2, 4)) + 2**20", "which holds -16384 to 16383"),
        ('return "text"', "return numbers"),
    ],
)
def test_a_wrong_reference_is_the_benchs_error(matvec, wrong, phrase):
    edit(matvec, "bench.py", RETURN, wrong)
    with pytest.raises(BenchError) as refusal:
        Sampler(bench_in(matvec))
    assert line_of(matvec, wrong) in str(refusal.value) and phrase in str(refusal.value)


def test_a_reference_that_fails_only_in_the_simulator_ends_with_2(matvec):
    assert regress(matvec, "--test", "corners").returncode == 0
    edit(matvec, "bench.py", RETURN, f"assert x.min() < 255\n        {RETURN}")
    assert_refused(
        regress(matvec, "--test", "corners"), line_of(matvec, "assert x"), "AssertionError"
    )
    assert not (matvec / "sim_build/results.xml").exists()


def test_a_reference_cannot_change_the_stimulus(matvec):
    edit(matvec, "bench.py", RETURN, "x[...] = 0\n        " + RETURN)
    assert regress(matvec, "--test", "random").returncode == 1


def test_a_reference_that_masks_everything_is_no_pass(matvec):
    edit(matvec, "bench.py", RETURN, "return np.ma.masked_all((len(x), FOLDS, PE), int)")
    done = regress(matvec, "--test", "random")
    assert done.returncode == 1 and "compared no values" in done.stdout


@pytest.mark.parametrize(
    ("statement", "phrase"),
    [
        ('yield {"x": 256}', "x has the value 256; give 0 to 255"),
        ('yield {"x": np.zeros((2, 3, 5), int)}', "x has shape (2, 3, 5); give (2, 4, 2)"),
        ('yield {"z": 1}', "z is no field"),
        ('yield {"x": [[1], [2, 3]]}', "the packets of x differ in length"),
        ('yield {"x": 2}\ndef constrain(self, x): return {"x": x | 1}', "constrain changes its x"),
        ("yield 5", "give a dictionary"),
        ("yield draw.nothing()", "AttributeError"),
    ],
)
def test_a_wrong_test_is_the_benchs_error(matvec, statement, phrase):
    add(matvec, f"@test\ndef mine(self, draw):\n    {statement}\n")
    with pytest.raises(BenchError, match=r"bench.py:\d+: ") as refusal:
        draw_case(bench_in(matvec), "mine", 1)
    assert phrase in str(refusal.value)


@pytest.mark.parametrize(
    ("member", "meant"),
    [
        ("def coverage(self, bins): ...", "rename it to cover,"),
        ("keep_state = True", "rename it to keeps_state,"),
        ("def test_it(self, draw): yield {}", "mark it @test"),
    ],
)
def test_a_misspelt_member_is_refused(matvec, member, meant):
    add(matvec, member)
    with pytest.raises(BenchError, match=meant):
        bench_in(matvec)
    add(matvec, "def _mine(self): return self.coverage, self.keep_state, self.test_it")
    assert bench_in(matvec)


def test_a_skipped_test_is_named_and_alone_is_no_pass(matvec):
    add(matvec, '@test\ndef mine(self, draw):\n    raise Skip("needs <8> rows")\n')
    done = regress(matvec, "--test", "mine,corners")
    assert done.returncode == 0 and "matvec.mine is not run: needs <8> rows" in done.stdout
    (skipped,) = ElementTree.parse(matvec / "sim_build/results.xml").iter("skipped")
    assert skipped.get("message") == "needs <8> rows"
    assert_refused(regress(matvec, "--test", "mine"), "none of the chosen tests")


def test_a_constraint_holds_in_every_test_and_while_shrinking(matvec):
    add(matvec, 'def constrain(self, x):\n    return {"x": x | 1}\n')
    bench = bench_in(matvec)
    for name in bench.tests():
        operations = [
            each for phase in draw_case(bench, name, 1).phases for each in phase.operations
        ]
        assert all((each.values["x"] % 2 == 1).all() for each in operations)
    assert bench.supports(operations[0])
    assert not bench.supports(operations[0].with_values(x=operations[0].values["x"] * 0))


def test_edges_finds_a_threshold_that_chance_would_not(tmp_path):
    (tmp_path / "over.v").write_text(
        "module over(input [39:0] x, output y); assign y = x > 40'd912345678; endmodule"
    )
    (tmp_path / "bench.py").write_text(
        "from npu_dv import *\nclass Over(Bench):\n"
        '    design = Design(top="over", sources="over.v", clock=None, reset=None,\n'
        '        inputs={"x": Pins(x=Unsigned("x"))},\n'
        '        outputs={"y": Pins(latency=0, y=Unsigned("y"))})\n'
        "    def reference(self, x): return x >= 912345678\n"
    )
    done = regress(tmp_path)
    assert "FAIL over.edges" in done.stdout and "FAILED: 1 of 4" in done.stdout
    assert "x=912345678 " in done.stdout


@given(st.integers(1, 130), st.booleans(), st.integers(0, 2**32), st.data())
def test_drawn_values_keep_to_their_range_and_survive_packing(bits, signed, seed, data):
    field = Field("x", bits, signed)
    ends = sorted(data.draw(st.integers(field.lowest, field.highest)) for _ in "ab")
    operand = limited(Operand(field, (3,)), data.draw(st.sampled_from([None, ends])))
    values = values_of(Draw(seed), operand, (5, 3))
    assert all(operand.lowest <= each <= operand.highest for each in values.ravel().tolist())
    layout = Layout(Field("before", 3), Lanes(3, field))
    assert (
        layout.unpack(layout.pack({"before": 7, "x": values}, 5), "x").tolist() == values.tolist()
    )


def test_parameters_from_the_command_line_reach_the_rtl_the_bench_and_a_replay(tmp_path):
    folder = copied("examples/pipeline", tmp_path)
    edit(folder, "rescale.sv", "clipped[i] <= !fits", "clipped[i] <= !fits || i == 2")
    assert regress(folder, "--test", "corners").returncode == 0
    done = regress(folder, "--test", "corners", "--params", "N=3")
    assert done.returncode == 1 and "lane 2" in done.stdout
    assert npu_dv("replay", "sim_build/failures/rescale.corners-1.npz", cwd=folder).returncode == 1


def test_a_kept_case_of_a_users_bench_is_a_test(matvec):
    edit(matvec, "matvec.v", "{11{weight[3]}}", "11'd0")
    assert regress(matvec, "--test", "corners").returncode == 1
    (matvec / "cases/matvec").mkdir(parents=True)
    shutil.copy(
        matvec / "sim_build/failures/matvec.corners-1.npz", matvec / "cases/matvec/sign.npz"
    )
    assert regress(matvec, "--test", "kept.sign").returncode == 1
    edit(matvec, "matvec.v", "{11'd0, weight}", "{{11{weight[3]}}, weight}")
    assert regress(matvec, "--test", "kept.sign").returncode == 0


def test_the_pytest_fixture_takes_a_bench(matvec):
    (matvec / "test_it.py").write_text(
        "from bench import Matvec\nclass Wrong(Matvec):\n"
        '    def reference(self, w, x): return {"y": ~super().reference(w, x)["y"]}\n'
        'def test_good(npu_bench): npu_bench(Matvec, sim="icarus", test="random")\n'
        'def test_bad(npu_bench): npu_bench(Wrong, sim="icarus", test="random")\n'
    )
    done = run(sys.executable, "-m", "pytest", "test_it.py", cwd=matvec)
    assert "1 failed, 1 passed" in done.stdout and "values differ" in done.stdout, done.output


@pytest.mark.parametrize(
    ("folder", "arguments", "guesses"),
    [
        ("examples/pipeline", "rescale.sv --top rescale", ["clock enable: ce", "reset: none"]),
        (
            "examples/two_streams",
            "matvec.v --top matvec",
            ["ap_rst_n (active low)", "AXI-Stream wgt"],
        ),
        ("examples/registers", "quantizer.sv --top quantizer -P LANES=4", ["AxiLite s_axi"]),
        (
            "examples/approximate_softmax",
            "softmax2.sv --top softmax2",
            ['start="go"', 'done="finished"', "active high"],
        ),
        (
            "examples/interfaces",
            "peak_pkg.sv flow_if.sv peak_finder.sv --top peak_finder",
            ['valid="samples.vld", ready="!samples.stall", last="samples.eop"'],
        ),
        (
            "examples/own_rtl",
            "scaler.f --top scaler",
            ['valid="in_valid", ready="in_ready"', "tied to 0: bypass"],
        ),
        ("tests/kit/designs", "reorder.sv --top reorder", ["tdata, tid, tdest, tuser"]),
        (
            "tests/kit/designs",
            "mapper.sv --top mapper -P TABLE=tables/squares.hex -P GAIN=0.5",
            ["over Apb"],
        ),
    ],
)
def test_init_writes_a_bench_that_lacks_only_its_reference(folder, arguments, guesses, tmp_path):
    folder = copied(folder, tmp_path)
    (folder / "bench.py").unlink(missing_ok=True)
    done = npu_dv("init", *arguments.split(), cwd=folder)
    assert done.returncode == 0 and all(each in done.stdout for each in guesses), done.output
    with pytest.raises(BenchError, match=r"bench.py:\d+: the reference is not filled in"):
        Sampler(bench_in(folder))


def test_init_knows_hls_channels_and_tells_of_a_missing_module(tmp_path):
    (tmp_path / "hls.v").write_text(
        "module hls(input clk, output [1:0] flags, input [7:0] a_z, input a_vz, output a_lz,\n"
        "  output [7:0] y_z, input y_vz, output y_lz); core u_core(); endmodule"
    )
    done = npu_dv("init", "hls.v", "--top", "hls", cwd=tmp_path)
    assert 'output y: valid="y_lz", ready="y_vz"; carrying y_z\n' in done.stdout, done.output
    assert "unchecked: flags" in done.stdout and "unknown module 'core'" in done.stdout


def test_init_never_overwrites_and_names_what_it_lacks(matvec):
    before = (matvec / "bench.py").read_text()
    assert_refused(npu_dv("init", "matvec.v", "--top", "matvec", cwd=matvec), "never overwrites")
    assert (matvec / "bench.py").read_text() == before
    other = ("--output", "other.py")
    assert_refused(
        npu_dv("init", "matvec.v", "--top", "mv", *other, cwd=matvec), "they have matvec"
    )
    edit(matvec, "matvec.v", "[   SIMD*8-1:0] act", "[   SIMD*8-1:0 act")
    assert_refused(npu_dv("init", "matvec.v", "--top", "matvec", *other, cwd=matvec), "matvec.v:11")
    assert not (matvec / "other.py").exists()
