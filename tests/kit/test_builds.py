"""The cache of builds: never stale, never too large, never taken from a run; and JOBS."""

import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from npu_dv.commands.suites import users_suite
from npu_dv.kit.bench.job import Job
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run.runner import Runner, Settings
from npu_dv.kit.sim import cache
from npu_dv.kit.sim.build import Builder
from npu_dv.kit.sim.executors import LocalExecutor
from npu_dv.kit.sim.simulator import Recipe
from npu_dv.kit.sim.simulators import SIMULATORS
from npu_dv.kit.sim.toolchain import toolchain
from support import assert_refused, copied, edit, npu_dv, play

BUG = 'initial $error("edited");\n'


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    toolchain()
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/tools").symlink_to(paths.cache_folder() / "tools")
    monkeypatch.setenv("NPU_DV_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def design(tmp_path):
    """With a plain header, and one that only a simulator's own macro leads to."""
    folder = copied("examples/pipeline", tmp_path)
    for name in ("plain.svh", "computed.svh"):
        (folder / name).write_text("")
    includes = '`define NAME "computed.svh"\n`include `NAME\n`include "plain.svh"\n'
    edit(folder, "rescale.sv", "endmodule", f"{includes}endmodule")
    return folder


def job_on(design, seed=1):
    (ref,) = users_suite(design / "bench.py", {}).refs
    return Job(ref, "corners", seed, small=True)


def while_compiling(monkeypatch, before=lambda: None, after=lambda: None, times=1):
    run, left = Builder._run, iter(range(times))

    def disturbed(*arguments):
        due = next(left, None) is not None
        try:
            before() if due else None
            run(*arguments)
        finally:
            after() if due else None

    monkeypatch.setattr(Builder, "_run", disturbed)


@pytest.mark.parametrize(
    ("sim", "name", "text"),
    [
        ("icarus", "rescale.sv", BUG),
        ("icarus", "rescale.sv", "half a fi"),
        ("icarus", "computed.svh", BUG),
        ("verilator", "plain.svh", BUG),
    ],
)
def test_an_edit_that_is_undone_during_the_build(sim, name, text, design, monkeypatch):
    file = design / name
    good = file.read_text()
    bad = good.replace("endmodule", f"{text}endmodule") if good else text
    while_compiling(monkeypatch, lambda: file.write_text(bad), lambda: file.write_text(good))
    assert play(job_on(design), design, sim=sim).passed


def test_a_header_that_only_the_compiler_finds_saved_after_it_was_read(design, monkeypatch):
    monkeypatch.setattr("npu_dv.kit.sim.build.included_files", lambda _: {})
    while_compiling(monkeypatch, after=lambda: (design / "computed.svh").write_text(BUG))
    assert play(job_on(design), design, sim="icarus").failure.kind == "RTL error"
    (design / "computed.svh").write_text("")
    assert play(job_on(design), design, sim="icarus").passed


def test_a_source_that_never_rests(design, monkeypatch):
    while_compiling(monkeypatch, after=(design / "plain.svh").touch, times=100)
    with pytest.raises(UsageError, match=r"plain\.svh: it keeps changing"):
        play(job_on(design), design, sim="icarus")


def filled(folder, size):
    with cache.Lease(folder):
        (folder / "data").write_bytes(bytes(size))
    return folder


def test_the_least_recently_used_go_first_but_none_in_use(own_cache, monkeypatch):
    monkeypatch.setenv("NPU_DV_CACHE_LIMIT", "3.5K")
    used = filled(cache.entry("builds", "used"), 1024)
    hold = "import sys, pathlib; from npu_dv.kit.sim.cache import Lease\n"
    hold += "lease = Lease(pathlib.Path(sys.argv[1])); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, used], **pipes) as user:
        user.stdout.readline()
        others = [cache.compiler_cache(), *(cache.entry(kind, "a") for kind in cache.KINDS)]
        for age, folder in enumerate([used, *others]):
            os.utime((folder if folder == used else filled(folder, 1024)) / "in_use", (age, age))
        cache.prune()
        assert list(cache.sizes()) == [used, *others[-2:]]
        assert "1 entries, which are in use" in npu_dv("cache", "--clear", cwd=own_cache).stdout
        user.kill()
    assert "0 MiB in 0 entries;" in npu_dv("cache", "--clear", cwd=own_cache).stdout
    assert (own_cache / "tools").exists()


def test_a_running_regression_keeps_its_build(own_cache, design, monkeypatch):
    monkeypatch.setenv("NPU_DV_CACHE_LIMIT", "0")
    old, built = filled(cache.entry("builds", "old"), 1), []
    runner = Runner(Settings(sim="icarus", jobs=1, output=design), built.append)
    for result in runner.run([job_on(design, seed) for seed in range(3)]):
        cache.clear()
        assert result.passed and not old.exists() and len(cache.sizes()) == 1
    assert built == ["rescale"]
    cache.clear()
    assert not cache.sizes()


def test_ccache_gets_a_quarter_and_a_wrong_limit_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("NPU_DV_CACHE_LIMIT", "8 GiB")
    tools = toolchain()
    told = subprocess.run(
        [tools.which("ccache"), "--get-config", "max_size"],
        env=tools.environment() | cache.compiler_cache_limit(),
        capture_output=True,
        text=True,
    )
    assert told.stdout.split() in (["2.0", "GiB"], ["2.1", "GB"], ["2.1G"])
    done = npu_dv("regress", "--test", "requant.ties", cwd=tmp_path, NPU_DV_CACHE_LIMIT="lots")
    assert_refused(done, "NPU_DV_CACHE_LIMIT is 'lots'")


@pytest.mark.parametrize("jobs", [1, 3])
def test_jobs_bounds_the_compilers_of_all_builds_together(jobs, own_cache, design, monkeypatch):
    """Each compiler logs its start and its end. The first waits for company, if it may have any."""
    log = design / "log"
    wait = f"timeout 60 sh -c 'until [ $$(grep -c + {log}) -ge {jobs} ]; do sleep .01; done'"
    rules = f"all: a b c d\na b c d:\n\t@echo + >> {log}; {wait}; sleep .05; echo - >> {log}\n"
    spec = Runner(Settings(sim="icarus")).spec(job_on(design), waves=False)
    monkeypatch.setattr(
        SIMULATORS["icarus"],
        "recipe",
        lambda spec, _: Recipe({"Makefile": rules, "read.txt": ""}, [["make", f"N={spec.level}"]]),
    )
    executor = LocalExecutor("icarus", jobs, threading.Event())
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(executor.build, [replace(spec, level=n) for n in range(2)]))
    steps = [1 if each == "+" else -1 for each in log.read_text().split()]
    assert len(steps) == 16 and max(itertools.accumulate(steps)) == jobs
