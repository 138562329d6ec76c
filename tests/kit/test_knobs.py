"""No knob and no variable of cocotb's is dropped without a word, and no old verdict is left."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from npu_dv.kit.core import cocotb_variables
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.verdicts import VERDICTS
from npu_dv.kit.run.cocotb_filter import filtered
from npu_dv.kit.run.regression import Selection, chosen_jobs
from npu_dv.kit.sim.toolchain import Toolchain
from npu_dv.npu.suite import our_suite
from support import ROOT, TIES_UP, assert_refused, copied, npu_dv, plant, run, written

EVERY_VERDICT = {each.replace("*", "ROWS4") for files in VERDICTS.values() for each in files}


@pytest.fixture
def checkout(tmp_path):
    """Our Makefile, with an install that does nothing and an npu-dv that prints its arguments."""
    stand_ins = {"scripts/make_venv.py": "", ".venv/bin/npu-dv": '#!/bin/sh\nprintf "%s|" "$@"'}
    written(tmp_path, stand_ins)
    (tmp_path / ".venv/bin/npu-dv").chmod(0o755)
    for name in ("Makefile", "scripts/check_knobs.py"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


def make(folder, words, **environment):
    return run("make", f"PYTHON={sys.executable}", *words.split(), cwd=folder, **environment)


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        ("WAVES=OFF THOROUGH=No", "regress|"),
        ("WAVES=False THOROUGH=0 BLOCK= GUI=0", "regress|"),
        ("WAVES=On THOROUGH=TRUE", "regress|--thorough|--waves|"),
        ("WAVES=YES BLOCK=a;b'c NPU_DV_CACHE_LIMIT=1G", "regress|--block=a;b'c|--waves|"),
        ("coverage BUDGET=3", "coverage|--budget=3|"),
        ("sweep PARAMS=LANES=4", "sweep|--params=LANES=4|"),
        ("COCOTB_TEST_FILTER=ties RANDOM_SEED=2", "regress|"),
    ],
)
def test_knobs_become_flags(checkout, words, flags):
    done = make(checkout, words)
    assert (done.stdout, done.stderr) == (flags, "")


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("block=requant", "block is no knob; did you mean BLOCK?"),
        ("--dry-run Sim=icarus", "did you mean SIM?"),
        ("WAVE=1", "did you mean WAVES?"),
        ("NPU_DV_TOOL=system", "did you mean NPU_DV_TOOLS?"),
        ("RV_ROOT:=x", "RV_ROOT is no knob"),
        ("WAVES=maybe", "WAVES is 'maybe'"),
        ("UNTIMED=y", "UNTIMED is 'y'"),
        ("THOROUGH=2", "THOROUGH is '2'"),
        ("MUTANTS=5", "`make regress` does not use MUTANTS; leave it out. It is for mutate, sig"),
        ("coverage SIM=icarus", "`make coverage` does not use SIM"),
        ("test BLOCK=pool", "`make test` does not use BLOCK"),
        ("formal COCOTB_RANDOM_SEED=2", "does not use COCOTB_RANDOM_SEED"),
        ("EXTRA_ARGS=--trace", "EXTRA_ARGS is for plain cocotb"),
        ("MODULE=test_mine", "MODULE is for plain cocotb"),
        ("requant", "no such target"),
    ],
)
def test_what_make_would_drop_is_refused(checkout, words, phrase):
    done = make(checkout, words)
    assert_refused(done, phrase)
    assert "|" not in done.stdout.replace("||", "")


def test_other_tools_words_in_the_environment_do_not_stop_make(checkout):
    left = {"DESIGN": "gcd", "JOBS": "-j8", "TEST": "true", "MUTANTS": "3", "block": "x"}
    done = make(checkout, "", **left, SEED="7", MAKEFLAGS="-- PREFIX=/opt")
    assert done.stdout == "regress|--seed=7|"
    assert re.findall(r"npu-dv: ([A-Z]+).* ignored", done.stderr) == [*left][:4]


def with_verdicts(folder):
    return written(folder, dict.fromkeys([*EVERY_VERDICT, "failures/kept.npz"], "green"))


def gone_from(folder):
    assert (folder / "failures/kept.npz").exists()
    return {each for each in EVERY_VERDICT if not (folder / each).exists()}


def verdicts_of(command):
    return {each.replace("*", "ROWS4") for each in VERDICTS[command]}


@pytest.mark.parametrize("target", sorted(VERDICTS.keys() - {"report"}))
def test_a_failed_install_or_a_bad_knob_leaves_no_verdict_of_that_target(checkout, target):
    (checkout / "scripts/make_venv.py").write_text("raise SystemExit(3)")
    for knob in ("", "block=x", "PYTHON=absent") if target == "regress" else ("",):
        output = with_verdicts(checkout / "sim_build")
        assert make(checkout, f"{target} {knob}").returncode == 2
        assert gone_from(output) == verdicts_of(target)


@pytest.mark.parametrize(
    ("words", "settings", "status", "command"),
    [
        ("regress --seed x", {}, 2, "regress"),
        ("regres", {}, 2, "regress"),
        ("regress --sim icarus", {"NPU_DV_TOOLS": "system", "PATH": ""}, 3, "regress"),
        ("signoff", {"GUI": "1"}, 2, "signoff"),
    ],
)
def test_a_refused_command_leaves_no_verdict(words, settings, status, command, tmp_path):
    output = with_verdicts(tmp_path / "out")
    done = npu_dv(*words.split(), "--build-dir=out", cwd=tmp_path, **settings)
    assert_refused(done, status=status)
    assert gone_from(output) == verdicts_of(command)


def test_a_report_asked_for_by_name_goes_but_not_another_file_or_by_help(tmp_path):
    output = with_verdicts(tmp_path / "sim_build")
    written(tmp_path, {"ours.json": '{"version": 1, "passed": true}', "theirs.json": "[]"})
    for name in ("ours.json", "theirs.json"):
        assert_refused(npu_dv("run", "--json", name, cwd=tmp_path))
    assert [each.name for each in tmp_path.glob("*.json")] == ["theirs.json"]
    assert npu_dv("regress", "--help", cwd=tmp_path).returncode == 0 and not gone_from(output)


def documented_by_cocotb():
    config = Path(sys.executable).with_name("cocotb-config")
    text = subprocess.check_output([config, "--help-vars"], text=True)
    folder = subprocess.check_output([config, "--makefiles"], text=True).strip()
    text += Path(folder, "Makefile.sim").read_text()
    old = {"PLUSARGS", "TESTCASE", "RANDOM_SEED", "MODULE", "TOPLEVEL", "COVERAGE"}
    return {*re.findall(r"(?m)^([A-Z_]{3,})(?: {1,}[A-Z][a-z]|$)", text), *old}


def test_each_of_cocotbs_variables_works_or_is_named():
    names = documented_by_cocotb() - {"SIM", "WAVES", "GPI", "PYGPI", "COVERAGE_RCFILE"}
    assert {"GUI", "EXTRA_ARGS", "COCOTB_RESOLVE_X", "COCOTB_PLUSARGS"} < names
    noted = set()
    for name in names - {*cocotb_variables.COUNTERPARTS, *cocotb_variables.HANDED_ON}:
        try:
            (note,) = cocotb_variables.require_workable({name: "1"})
            noted.add(note.partition(" is ignored")[0])
        except UsageError as error:
            assert str(error).startswith(f"{name} is for plain cocotb")
    assert noted == {"MODULE", "COVERAGE", "SCRIPT_FILE", "PYGPI_PYTHON_BIN"}
    assert not cocotb_variables.require_workable({"GUI": "0", "EXTRA_ARGS": " ", "DEBUG": "1"})


@pytest.mark.parametrize(
    ("name", "text", "chosen"),
    [
        ("COCOTB_TEST_FILTER", r"^pool\.(ties|rails)$", ["pool.rails", "pool.ties"]),
        ("COCOTB_TESTCASE", "ties", ["pool.ties", "requant.ties"]),
        ("TESTCASE", "pool.ties,requant.rails", ["pool.ties", "requant.rails"]),
        ("COCOTB_TESTCASE", "ties,ies", "not among those chosen"),
        ("COCOTB_TEST_FILTER", "softmax", "not among those chosen"),
        ("COCOTB_TEST_FILTER", "*ties", "no regular expression"),
    ],
)
def test_cocotbs_filters(name, text, chosen, monkeypatch):
    monkeypatch.setenv(name, text)
    selection = Selection(suite=our_suite(), blocks=["pool", "requant"])
    if isinstance(chosen, str):
        with pytest.raises(UsageError, match=f"{name} .*{chosen}"):
            filtered(selection)
    else:
        assert sorted(job.name for job in chosen_jobs(filtered(selection))) == chosen


def test_two_seeds_are_refused_and_logging_is_handed_on(monkeypatch):
    with pytest.raises(UsageError, match="RANDOM_SEED is 2, but the seed is also given as 3"):
        cocotb_variables.first_seed(3, {"RANDOM_SEED": "2"})
    monkeypatch.setenv("COCOTB_LOG_LEVEL", "DEBUG")
    assert Toolchain(None).environment()["COCOTB_LOG_LEVEL"] == "DEBUG"


@pytest.mark.parametrize("way", ["npu-dv", "pytest"])
def test_cocotbs_variables_steer_a_run_or_stop_it(way, tmp_path):
    folder = copied("examples/own_rtl", tmp_path)
    test = "from scaler_design import design\ndef test_it(npu_bench): npu_bench(design)"
    written(folder, {"test_scaler.py": test})
    words = ["regress", "--design", "scaler_design.py"] if way == "npu-dv" else ["test_scaler.py"]
    command = (Path(sys.executable).with_name(way), *words)
    settings = {"COCOTB_TEST_FILTER": "t..s$", "COCOTB_RANDOM_SEED": "77", "SIM": "icarus"}
    done = run(*command, cwd=folder, **settings)
    assert done.returncode == 0, done.output
    (xml,) = folder.rglob("results.xml")
    assert re.findall(r'<testcase .* name="(.*?)"', xml.read_text()) == ["ties[seed=77]"]
    assert json.loads((xml.parent / "report/regress.json").read_text())["sim"] == "icarus"
    done = run(*command, cwd=folder, COCOTB_PLUSARGS="+fast")
    assert done.returncode and "COCOTB_PLUSARGS is for plain cocotb" in done.output
    assert not xml.exists()


def test_a_failed_regression_turns_the_page_red(tmp_path):
    part = {"version": 1, "passed": True, "whole": True, "sources": "earlier"}
    output = tmp_path / "sim_build/report"
    written(output, {"synth.json": json.dumps(part), "index.html": "signed off"})
    flags = ("--test", "requant.ties", "--sim", "icarus", "--rtl", plant(tmp_path / "r", *TIES_UP))
    assert npu_dv("regress", *flags, cwd=tmp_path).returncode == 1
    assert "not signed off" in (output / "index.html").read_text()
