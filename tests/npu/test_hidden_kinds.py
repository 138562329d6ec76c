"""Our benches on each kind of bug that values alone do not show, and the RTL's own assertions."""

import shutil
import subprocess
import tarfile
import zipfile
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.timing import TOO_SLOW
from npu_dv.kit.sim.endings import RTL_ERROR
from npu_dv.npu.benches import job_of
from npu_dv.npu.released import ARCHIVE
from npu_dv.npu.top.inference import Damage, program_of
from npu_dv.npu.top.ports import run_alone
from npu_models import Add, Clamp, NpuConfig, Requant, Softmax
from npu_models.compiler.packets import COMMAND, Cause
from npu_models.reference.wide import WideMatMul
from support import NO_ASSERTIONS, ROOT, assert_refused, block_job, npu_dv, plant, play

RELEASE = "75966f7"
OVERRUN = (
    "npu_weight_buffer",
    (
        "(write_q ^ oldest_q) != (BITS + 1)'(WORDS)",
        "(BITS + 1)'(write_q - oldest_q) <= (BITS + 1)'(WORDS)",
    ),
)
SMALL_RING = NpuConfig(weight_bytes=64)
# The test that must find each, in its small form, and what the failure must say
BUGS = {
    "an idle timer restarts the window": (
        "pool.random",
        "source stopping for",
        "npu_pool",
        (
            "  assign divide =",
            "  logic [7:0] idle_q;\n"
            "  always @(posedge clk_i) idle_q <= !rst_ni || s_axis_tvalid ? '0 : idle_q + 1'b1;\n"
            "  assign divide =",
        ),
        (
            "first_q <= s_axis_tlast;",
            "first_q <= s_axis_tlast;\n      else if (&idle_q) first_q <= 1'b1;",
        ),
    ),
    "no two instructions in a row": (
        "vpu.random",
        TOO_SLOW,
        "npu_vpu",
        ("(operating_valid_q && reads(operands, operating_q.target))", "operating_valid_q"),
    ),
    "a slower command": (
        "top.movement",
        TOO_SLOW,
        "npu_operand_reader",
        ("started_q <= copying;", "{started_q, early_q} <= {early_q && copying, copying};"),
        ("logic copying,", "logic early_q, copying,"),
    ),
    "corners wrap": (
        "top.far_window",
        "layer 0 (CONV_2D)",
        "npu_tile_walker",
        ("corner[PLACE_BITS-1] || !corner[16]", "1'b1"),
    ),
    "taps wrap": (
        "top.far_window",
        "layer 0 (CONV_2D)",
        "npu_window_walker",
        ("!tap[FAR_TAP_BIT]", "1'b1"),
    ),
}


@pytest.mark.parametrize("name", BUGS)
def test_the_bench_finds(name, tmp_path):
    test, says, *bug = BUGS[name]
    job = block_job(*test.split("."), 1, small=True, thorough="timer" in name)
    failure = play(job, tmp_path, sim="icarus", rtl=plant(tmp_path, *bug)).failure
    assert says in str(failure), failure


def test_an_error_that_is_pending_at_a_reset_is_found(tmp_path):
    folder = plant(
        tmp_path,
        "npu_decoder",
        ("logic [7:0] cause, cause_q, opcode;", "logic [7:0] cause, opcode, cause_q = '0;"),
        ("      cause_q <= CAUSE_NONE;\n      in_packet_q", "      in_packet_q"),
        NO_ASSERTIONS,
    )
    job = block_job("top", "bad_copy", 1, small=True, thorough=True)
    case = job.case()
    first = next(n for n, each in enumerate(case.phases[4:], 4) if each.interruption)
    result = play(
        job_of(replace(case, phases=case.phases[first:])), tmp_path, sim="icarus", rtl=folder
    )
    assert "cause BAD_" in str(result.failure) and "after a reset" in str(result.failure)


def test_a_ring_that_takes_one_word_more_is_found_without_its_assertion(tmp_path):
    job = block_job("top", "full_ring", 1, SMALL_RING, small=True)
    assert play(job, tmp_path, sim="icarus").passed
    folder = plant(tmp_path / "rtl", *OVERRUN, NO_ASSERTIONS)
    assert play(job, tmp_path, sim="icarus", rtl=folder).failure.kind == "wrong value"


def test_the_rings_assertion_names_its_overflow(tmp_path):
    job = block_job("top", "full_ring", 1, SMALL_RING, small=True)
    failure = play(job, tmp_path, sim="icarus", rtl=plant(tmp_path, *OVERRUN)).failure
    assert failure.kind == RTL_ERROR and "the weight ring overflows" in str(failure)


@pytest.mark.parametrize("sim", ["verilator", "icarus"])
def test_assertions_are_active(sim, tmp_path):
    folder = plant(tmp_path, "npu_lookup", ("lanes <= 8'(LANES)", "lanes < 8'(LANES)"))
    failure = play("lookup.random", tmp_path, sim=sim, rtl=folder).failure
    assert failure.kind == RTL_ERROR and "a beat has too many lanes" in str(failure)


def spoilt(operation, packet, cause, offset, bits, value):
    damage = Damage(packet, cause, patch=(offset, bits, value))
    return replace(operation, operator=replace(operation.operator, damage=damage))


def past_their_limits():
    x, one = np.ones((1, 2), np.int8), Requant(np.array([2**30]), np.array([0]))
    softmax = run_alone(Softmax.from_scale(0.1), x)
    yield spoilt(softmax, 2, Cause.BAD_FIELD, COMMAND.slots["source_shift"].offset, 6, -1)
    add = run_alone(Add((0, 0), (2**30, 2**30), (0, 0), one), x, x)
    for role in ("source", "second", "target"):
        yield spoilt(add, 3, Cause.ARITHMETIC_FAULT, COMMAND.slots[f"{role}_shift"].offset, 6, -32)
    # Lane 0's bias, a byte in each of four words, becomes the largest int32.
    wide = run_alone(WideMatMul((0, 0)), x, x.T)
    packet = [n.opcode.name for n in program_of(wide.operator, NpuConfig()).packets].index(
        "WIDE_MATMUL"
    )
    bias = sum(byte << 64 * n for n, byte in enumerate((255, 255, 255, 127)))
    yield spoilt(wide, packet, Cause.ARITHMETIC_FAULT, COMMAND.bits, 4 * 64, bias)


def played(operation, folder, **settings):
    case = Case("top", "limits", 1, (Phase((operation,)),), NpuConfig())
    return play(job_of(case), folder, sim="icarus", **settings)


@pytest.fixture(scope="module")
def released_rtl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    done = subprocess.run(["git", "archive", RELEASE, "rtl"], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip(f"this copy has no commit {RELEASE}; use a whole clone")
    with tarfile.open(fileobj=BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder / "rtl"


def test_a_header_past_a_limit_gives_a_status_and_no_wrong_result(tmp_path):
    for operation in past_their_limits():
        assert played(operation, tmp_path).passed


@pytest.mark.long
def test_the_released_rtl_fails_only_far_window(released_rtl, tmp_path):
    done = npu_dv("regress", "--rtl", released_rtl, cwd=tmp_path)
    assert "FAIL top.far_window" in done.stdout and "FAILED: 1 of " in done.stdout, done.output
    for operation in past_their_limits():
        assert played(operation, tmp_path, rtl=released_rtl).failure


def test_the_archive_of_the_release_is_that_release(released_rtl):
    with zipfile.ZipFile(ARCHIVE) as archive:
        for path in released_rtl.rglob("*.sv"):
            assert archive.read(str(path.relative_to(released_rtl))) == path.read_bytes()


@pytest.mark.parametrize("name", ["npu_decoder", "npu_vpu_round_pkg"])
def test_a_released_file_with_other_ports_gets_its_own_neighbours(name, released_rtl, tmp_path):
    shutil.copy(next(released_rtl.rglob(f"{name}.sv")), tmp_path)
    test = "vpu.bits" if "vpu" in name else "top.random"
    done = npu_dv("regress", "--test", test, "--sim", "icarus", "--rtl", ".", cwd=tmp_path)
    assert done.returncode == 0 and f"your {name} has not today's ports" in done.stderr, done.output


def test_a_saved_case_that_sets_a_bit_which_now_has_a_meaning_still_passes(tmp_path):
    operation = run_alone(Clamp((0, 9)), np.zeros((2, 2), np.int8))
    damaged = replace(operation.operator, damage=Damage(2, Cause.BAD_FIELD, patch=(33, 1, 1)))
    assert played(replace(operation, operator=damaged), tmp_path).passed


@pytest.mark.long
def test_each_released_file_works_among_ours(released_rtl, tmp_path):
    for old in released_rtl.rglob("*.sv"):
        if old.read_bytes() != (ROOT / "rtl" / old.relative_to(released_rtl)).read_bytes():
            (folder := tmp_path / old.stem).mkdir()
            (folder / old.name).write_bytes(old.read_bytes())
            assert play("top.random", folder, sim="icarus", rtl=folder).passed, old.name


@pytest.mark.parametrize(
    "name", ["digits.tflite", "Digits", "digit", "budget.digits", "other.tosa"]
)
def test_a_misspelt_budget_is_refused(name, tmp_path):
    (tmp_path / "budgets.toml").write_text(f'"{name}" = 100')
    done = npu_dv("regress", "--test", "budget.digits", "--cases", ".", cwd=tmp_path)
    assert_refused(done, f'budgets.toml: "{name}" names no model; write')


def test_a_budget_for_a_model_that_is_not_there_is_a_skipped_test(tmp_path):
    (tmp_path / "budgets.toml").write_text('"my_model" = 100')
    done = npu_dv("regress", "--test", "budget.*", "--cases", ".", "--sim", "icarus", cwd=tmp_path)
    assert done.returncode == 0 and "skipped: top.budget.model.my_model" in done.stdout, done.output


@pytest.mark.long
@pytest.mark.parametrize("block", ["lookup", "requant", "softmax", "eltwise", "reduce", "vpu"])
def test_a_block_closes_its_coverage_alone(block, tmp_path):
    done = npu_dv("coverage", "--block", block, cwd=tmp_path)
    assert done.returncode == 0, done.output
