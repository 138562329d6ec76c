"""Getting from a bare checkout, or from a wheel, to a passing bench."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from npu_dv.kit.sim import conda, embedding
from npu_dv.kit.sim.toolchain import PACKAGES
from support import DIGITS, ROOT, assert_refused, npu_dv, play, run


@pytest.mark.long
def test_two_makes_at_once_in_a_path_with_spaces_after_an_interrupted_setup(tmp_path):
    checkout = tmp_path / "my work" / "npu dv"
    generated = shutil.ignore_patterns(".git", ".venv*", "sim_build", "__pycache__", ".*_cache")
    shutil.copytree(ROOT, checkout, ignore=generated)
    (checkout / ".venv/bin").mkdir(parents=True)
    (checkout / ".venv/bin/python").write_text("half written")

    def make(sim):
        knobs = (f"PYTHON={sys._base_executable}", f"SIM={sim}", "BLOCK=pool", "TEST=ties rails")
        return run("make", *knobs, cwd=checkout)

    with ThreadPoolExecutor() as pool:
        for done in pool.map(make, ["verilator", "icarus"]):
            assert done.returncode == 0, done.output
            assert "PASSED: 2 tests" in done.stdout


def test_an_interrupted_tool_install_is_made_again_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NPU_DV_CACHE", str(tmp_path))
    leftover = conda.prefix_of(["zlib"]) / "half written"
    leftover.mkdir(parents=True)
    script = "from npu_dv.kit.sim import conda; conda.install(['zlib'])"
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: run(sys.executable, "-c", script, cwd=tmp_path), range(2)))
    assert [done.returncode for done in both] == [0, 0]
    assert sum("Fetching" in done.stderr for done in both) == 1
    assert (leftover.parent / "include/zlib.h").exists() and not leftover.exists()


def test_the_wheel_works_from_any_folder(installed, tmp_path):
    where = run(
        installed / "python",
        "-c",
        "from npu_dv.kit.core import paths; print(paths.RTL)",
        cwd=tmp_path,
    )
    assert "site-packages" in where.stdout
    for arguments in (["regress", "--test", "top.digits"], ["run", DIGITS / "digits.tflite"]):
        done = run(installed / "npu-dv", *arguments, "--sim", "icarus", cwd=tmp_path)
        assert done.returncode == 0, done.output
        assert "PASSED" in done.stdout


def test_system_tools_are_taken_from_the_path(tmp_path):
    tools = conda.install(PACKAGES) / "bin"
    settings = {
        "NPU_DV_TOOLS": "system",
        "PATH": f"{tools}:/usr/bin:/bin",
        "NPU_DV_CACHE": str(tmp_path),
    }
    done = npu_dv("regress", "--sim", "icarus", "--test", "pool.ties", cwd=tmp_path, **settings)
    assert done.returncode == 0, done.output
    assert not (tmp_path / "tools").exists()
    assert npu_dv("doctor", cwd=tmp_path, **settings).returncode == 0


@pytest.mark.parametrize(
    ("sim", "program", "banner"),
    [
        ("verilator", "verilator", "Verilator 5.040"),
        ("icarus", "iverilog", "Icarus Verilog version 11.0"),
    ],
)
def test_a_system_simulator_that_is_missing_or_too_old_is_refused(sim, program, banner, tmp_path):
    settings = {"NPU_DV_TOOLS": "system", "PATH": str(tmp_path)}
    assert_refused(
        npu_dv("regress", "--sim", sim, cwd=tmp_path, **settings), "not on PATH", status=3
    )
    (tmp_path / program).write_text(f"#!/bin/sh\necho {banner}\n")
    (tmp_path / program).chmod(0o755)
    assert_refused(npu_dv("regress", "--sim", sim, cwd=tmp_path, **settings), "too old", status=3)
    doctor = npu_dv("doctor", cwd=tmp_path, **settings)
    assert doctor.returncode == 3 and "too old" in doctor.stdout


def test_doctor_says_that_nothing_is_fetched_yet(tmp_path):
    done = npu_dv("doctor", cwd=tmp_path, NPU_DV_CACHE=str(tmp_path))
    assert done.returncode == 3 and "not fetched yet" in done.stdout


def test_a_python_without_a_shared_library(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "own_library", lambda: None)
    embedding.embedding_environment.cache_clear()
    try:
        assert "PYTHONHOME" in embedding.embedding_environment()
        assert play("pool.ties", tmp_path, sim="icarus").failure is None
    finally:
        embedding.embedding_environment.cache_clear()
