"""Saved cases, explanations and waves."""

import json
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_dv.kit.bench.case_file import CASE_FILES, SavedCase, load_case, save_case
from npu_dv.kit.check.scoreboard import Scoreboard
from npu_dv.kit.core import archive
from npu_dv.kit.core.archive import Archive, tagged
from npu_dv.kit.core.failure import CheckError
from npu_dv.npu.benches import BENCHES
from npu_dv.npu.top.inference import Damage
from npu_dv.operators import slicing
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.networks import KINDS, Network
from npu_dv.operators.operation import Operation
from npu_models import Operator, ParameterError, Requant
from npu_models.compiler.packets import Cause, Opcode
from support import (
    NPU_DV,
    ROOT,
    SPIN,
    TIES_UP,
    adding,
    assert_refused,
    block_job,
    npu_dv,
    plant,
    signals,
    some_long,
    traced_cycles,
    value_in_cycle,
)

SIMULATORS = ["verilator", "icarus"]


@pytest.fixture(scope="module")
def red(tmp_path_factory):
    folder = tmp_path_factory.mktemp("red")
    flags = ("--rtl", plant(folder / "rtl", *TIES_UP), "--test", "requant.ties,requant.shifts")
    done = npu_dv("regress", *flags, "--seeds", 2, cwd=folder)
    assert done.returncode == 1
    return folder, done.stdout, folder / "sim_build/failures/requant.ties-1.npz"


def test_failures_with_one_signature_are_grouped(red):
    assert len(re.findall("^FAIL requant", red[1], re.MULTILINE)) == 1
    assert "3 more in the same way" in red[1]


def test_a_case_repeats_cycle_for_cycle_elsewhere_on_the_other_simulator(red, tmp_path):
    saved = load_case(red[2])
    save_case(tmp_path / "moved.npz", replace(saved, rtl=tmp_path / "gone"))
    assert_refused(npu_dv("replay", "moved.npz", cwd=tmp_path), "gone, which is not here")
    flags = ("--sim", "icarus", "--rtl", plant(tmp_path / "copy", *TIES_UP))
    done = npu_dv("replay", "moved.npz", *flags, cwd=tmp_path)
    assert done.returncode == 1
    assert all(line in done.stdout for line in saved.failure.lines)


def test_a_kept_case_becomes_a_test(red, tmp_path):
    (tmp_path / "cases/requant").mkdir(parents=True)
    shutil.copy(red[2], tmp_path / "cases/requant/negative tie.npz")
    good = npu_dv("regress", "--block", "requant", "--test", "kept.*", cwd=tmp_path)
    assert good.returncode == 0 and "pass requant.kept.negative tie" in good.stdout
    assert (
        npu_dv("regress", "--test", "kept.*", "--rtl", red[0] / "rtl", cwd=tmp_path).returncode == 1
    )
    (tmp_path / "cases/requant").rename(tmp_path / "cases/pool")
    assert_refused(npu_dv("regress", cwd=tmp_path), "it is a case for requant; move it")


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/saved_cases/*.npz")), ids=lambda p: p.stem)
def test_cases_of_every_released_format_still_play(path, tmp_path):
    done = npu_dv("replay", path, cwd=tmp_path)
    assert done.returncode == 0, done.output


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/saved_cases/*/*.npz")), ids=lambda p: p.stem
)
def test_saved_cases_of_a_users_bench_still_play(path, tmp_path):
    bench = ROOT / load_case(path).case.source.path
    done = npu_dv("replay", path, "--design", bench, cwd=tmp_path)
    assert done.returncode == 0, done.output


def test_every_operator_of_the_reference_can_be_saved():
    def concrete(kind):
        children = kind.__subclasses__()
        return [kind] * (not children) + [each for child in children for each in concrete(child)]

    ours = {each for each in concrete(Operator) if ".reference." in each.__module__}
    assert len(ours) > 25 and ours <= archive._TAGS.keys()


def test_a_tag_outlives_its_class_name(tmp_path):
    @tagged("a tag")
    @dataclass
    class Renamed:
        value: int

    CASE_FILES.save(tmp_path / "x.npz", Renamed(3))
    assert CASE_FILES.load(tmp_path / "x.npz") == Renamed(3)
    assert b"Renamed" not in (tmp_path / "x.npz").read_bytes()
    with pytest.raises(TypeError, match="cannot have the tag Case"):
        tagged("Case")(Renamed)


def test_a_saved_unknown_opcode_stays_unknown():
    assert Damage(1, Cause.UNKNOWN_OPCODE, patch=(0, 8, int(Opcode.COPY))).patch == (0, 8, 0xD1)


def test_a_bad_case_file_is_refused(red, tmp_path):
    saved = load_case(red[2])
    (tmp_path / "cut.npz").write_bytes(red[2].read_bytes()[:-100])
    np.savez(tmp_path / "other.npz", input_0=np.zeros(3))
    Archive("case", CASE_FILES.version + 1).save(tmp_path / "newer.npz", saved)
    save_case(tmp_path / "block.npz", SavedCase(replace(saved.case, block="pool"), "icarus"))
    save_case(tmp_path / "name.npz", SavedCase(replace(saved.case, test="../../x"), "icarus"))
    phrases = {
        "missing": "No such file",
        "cut": "no whole case",
        "other": "no whole case",
        "newer": "upgrade npu-dv",
        "block": "no bench can play it",
        "name": "no bench can play it",
    }
    for name, phrase in phrases.items():
        assert_refused(npu_dv("replay", f"{name}.npz", cwd=tmp_path), f"{name}.npz: ", phrase)


def test_the_views_name_only_signals_that_the_fst_has(red):
    """GTKWave drops an unknown name without a word."""
    fst, failure = red[0] / "sim_build/waves/requant.ties-1.fst", load_case(red[2]).failure
    known = {
        f"{each.full_name}[{each.bitwidth - 1}:0]".removesuffix("[0:0]")
        for each in signals(fst).values()
        if each.bitwidth
    }
    gtkwave = fst.with_suffix(".gtkw").read_text().splitlines()
    listed = [line for line in gtkwave if line[0] not in "[*@-"]
    assert len(listed) > 60 and set(listed) <= known
    assert f" {failure.cycle * 10_000} -1" in next(line for line in gtkwave if line[0] == "*")
    actual = next(n for n, line in enumerate(gtkwave) if f".out_result_{failure.lane}[" in line)
    assert gtkwave[actual - 1] == gtkwave[actual + 1] == "@420"  # signed
    assert f".expected_result_{failure.lane}[" in gtkwave[actual + 2]
    added = re.findall("^variable_add (.*)", fst.with_suffix(".sucl").read_text(), re.MULTILINE)
    assert sorted(added) == sorted(re.sub(r"\[\d+:0\]$", "", line) for line in listed)


def test_text_waves_and_the_transaction_log_show_the_wrong_beat(red):
    fst, failure = red[0] / "sim_build/waves/requant.ties-1.fst", load_case(red[2]).failure
    done = npu_dv("waves", "--text", fst, cwd=red[0])
    rows = {line.split()[0]: line.split() for line in done.stdout.splitlines() if line}
    column = rows["cycle"].index(f">{failure.cycle}")
    wanted, got = (rows[f"{side}_result_{failure.lane}"][column] for side in ("expected", "out"))
    assert f"expected {wanted}, got {got}" in failure.lines[1]
    log = fst.with_suffix(".packets.txt").read_text()
    assert re.search(r"\d+ +\d+ s_axis +\d+  acc=.* shift=", log)
    assert re.search(rf"{failure.cycle} +the failure", log)
    assert_refused(npu_dv("waves", cwd=red[0], DISPLAY="", WAYLAND_DISPLAY=""), "--text")
    assert_refused(npu_dv("waves", "--text", cwd=red[0] / "rtl"), "no waveform yet")


@pytest.mark.parametrize("sim", SIMULATORS)
def test_a_late_assertion_leaves_a_window_with_the_failing_edge(sim, tmp_path):
    code = """int count = 0;
        always @(posedge clk_i) count <= count + 1;
        always @(posedge clk_i) if (count == 5000) $fatal(1, "late");"""
    folder = plant(tmp_path / "rtl", "npu_requant", adding(code))
    (tmp_path / "cases/requant").mkdir(parents=True)
    save_case(
        tmp_path / "cases/requant/long.npz", SavedCase(block_job("requant", "ties", 1).case(), sim)
    )
    done = npu_dv("regress", "--test", "kept.long", "--sim", sim, "--rtl", folder, cwd=tmp_path)
    assert done.returncode == 1 and "an error at cycle 5000" in done.stdout
    (fst,) = tmp_path.glob("sim_build/waves/*.fst")
    assert traced_cycles(fst).start == 3000
    assert value_in_cycle(fst, "dut.count", 5000) == 5000
    assert signals(fst)["clk"].signal.value_at(5000 * 10_000 + 5000) == 1


@pytest.mark.parametrize("sim", some_long(SIMULATORS, "verilator"))
def test_a_loop_without_delay_leaves_the_cycles_before_it(sim, tmp_path):
    flags = ("--rtl", plant(tmp_path / "rtl", "npu_requant", adding(SPIN)), "--timeout", 5)
    done = npu_dv("regress", "--test", "requant.ties", "--sim", sim, *flags, cwd=tmp_path)
    assert done.returncode == 1
    (fst,) = tmp_path.glob("sim_build/waves/*.fst")
    cycle = json.loads(fst.with_suffix(".json").read_text())["cycle"]
    assert [value_in_cycle(fst, "m_axis_tvalid", n) for n in (cycle - 1, cycle)] == [0, 1]


@pytest.mark.parametrize("sim", SIMULATORS)
def test_ctrl_c_leaves_a_readable_waveform_and_no_simulator(sim, tmp_path):
    case = block_job("pool", "long_windows", 1).case()
    save_case(tmp_path / "long.npz", SavedCase(replace(case, phases=case.phases * 3), sim))
    (tmp_path / "scratch").mkdir()
    command = ["env", f"TMPDIR={tmp_path / 'scratch'}", NPU_DV, "replay", "long.npz", "--waves"]
    # A test run in the background would hand down an ignored SIGINT.
    as_at_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=as_at_a_terminal) as process:
        while not any(pulse.stat().st_size > 1 for pulse in tmp_path.glob("scratch/*/pulse")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    (fst,) = tmp_path.glob("sim_build/waves/*.fst")
    assert len(traced_cycles(fst)) > 1000
    assert not list(tmp_path.glob("scratch/npu-dv-*"))


def explanation(operation, wrong, held=None):
    """What is said of a requantizer that gives `wrong` for this operation."""
    bench = BENCHES["requant"]()
    (expected,) = bench.expect(operation)
    beats = bench.output.pack({"result": wrong.ravel()[expected.places], "fault": 0})
    board = Scoreboard(bench.output)
    board.expect(expected)
    board.observe(replace(beats, held=beats.held if held is None else held))
    with pytest.raises(CheckError) as caught:
        board.check()
    return str(caught.value)


ACC = np.random.default_rng(1).integers(-600, 600, (40, 16))
QUARTER = Operation(Requant(2**30 + 12345, -1, 9), (ACC,))
RIGHT = QUARTER.operator(ACC)


@pytest.mark.parametrize(
    ("where", "told"),
    [
        (np.s_[:, 5::8], "all 80 are off by one, either way; in lane 5\n"),
        (np.s_[:, 11], "in lane 3; in channel 11\n"),
        (np.s_[-1], "; in the last row\n"),
    ],
)
def test_what_the_errors_have_in_common(where, told):
    wrong = RIGHT.copy()
    wrong[where] ^= 1
    assert told in explanation(QUARTER, wrong)
    assert "explains" not in explanation(QUARTER, wrong)


def test_errors_only_after_a_stall_and_their_map():
    wrong, held = RIGHT.copy().reshape(80, 8), np.arange(80) % 16 == 4
    wrong[np.roll(held, 1)] ^= 64
    said = explanation(QUARTER, wrong, held)
    assert "that was stalled, or right after one" in said
    assert "     0 ........XXXXXXXX\n     4 ................" in said


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (np.clip(np.floor(ACC * (2**30 + 12345) / 2**32 + 0.5) + 9, -128, 127), "single rounding"),
        (np.clip((ACC * (2**30 + 12345) >> 32) + 9, -128, 127), "truncation"),
        (Requant(2**30 + 12345, -1)(ACC), "the output zero point is missing"),
        ((QUARTER.operator.trace(ACC)["rounded_shift"] + 9).astype(np.int8), "the result wraps"),
    ],
)
def test_the_usual_suspects(wrong, told):
    assert f"explains every difference: {told}" in explanation(QUARTER, wrong.astype(int))


@given(st.integers(0, 2**32), st.sampled_from(KINDS[:6]), st.data())
def test_a_slice_of_an_operation_gives_a_slice_of_its_result(seed, kind, data):
    draw = OperatorDraw(seed)
    network = Network(draw, draw.int8(*draw.integers(1, 6, 3)))
    network.grow(kind, 12)
    (layer,) = network.layers
    whole = Operation(layer.operator, tuple(network.values[n] for n in layer.inputs))
    places = {"row": 0, "0": 0, "column": 1, "1": 1, "channel": 2}
    axis = data.draw(st.sampled_from(sorted(places.keys() & slicing.axes(whole).keys())))
    last = data.draw(st.integers(0, slicing.axes(whole)[axis] - 1))
    kept = np.arange(data.draw(st.integers(0, last)), last + 1)
    try:
        part = slicing.take(whole, axis, kept)
    except ParameterError as error:
        assert "nothing but padding" in str(error)
    else:
        np.testing.assert_array_equal(
            part.operator(*part.inputs), network.x.take(kept, places[axis])
        )
