"""The tests from a map pass good registers, never start them, and name each planted bug."""

import numpy as np
import pytest

from npu_dv.commands.suites import users_suite
from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.register_tests import REGISTER_TEST
from npu_dv.kit.bench.task import Task
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.kit.run.runner import Runner, Settings
from support import ROOT, copied, edit, npu_dv

FOLDER = "tests/kit/designs/registers"
# By the value of the design's `fault`: the trial that finds it, and what is said
BUGS = {
    1: ("resets", "control.mode at 0x0 (rw) reads 0x1 after a reset, expected 0x2"),
    2: ("resets", "gain[2].value at 0x28 (rw) reads 0xffe after it was written and a reset came"),
    3: ("access", "bits 63:32 of source.address at 0xc (rw) reads"),
    4: ("access", "bits 31:0 of source.address at 0x8 (rw) reads"),
    5: ("access", "gain[1].value at 0x24", "the write to length at 0x2c changes it too"),
    6: ("access", "version.code at 0x10 (ro) reads 0x0, expected 0x102"),
    7: ("access", "status.busy at 0x4 (ro) reads 0x1, expected 0x0"),
    8: ("access", "status.done at 0x4 (w1c) reads 0x1, expected 0x0"),
    9: ("access", "status.fresh at 0x4 (w1c) reads 0x1, expected 0x0"),
    10: ("access", "status.fresh at 0x4 (w1c) reads 0x0, expected 0x1"),
    11: ("access", "flags.raised at 0x18 (w1s) reads", "expected 0xff"),
    12: ("access", "with the strobes 0b1"),
    13: ("access", "the write to length at 0x2c was answered with SLVERR"),
    14: ("resets", "the read of flags at 0x18 was answered with DECERR"),
    15: ("resets", "control.start at 0x0 (pulse) reads 0x1"),
    16: ("access", "boots.count at 0x34 (rc) reads 0x5, expected 0x0"),
    17: ("access", "flags.raised at 0x18 (w1s) reads"),
    18: ("clearing", "status.done at 0x4 (w1c) reads 0x0 after a write that should leave it"),
    19: ("clearing", "status.fresh at 0x4 (w1c) reads 0x1 after a write that should clear it"),
    20: ("clearing", "status.done at 0x4 (w1c) reads 0x0 after a read"),
}


def played(folder, tasks, sim="verilator"):
    (ref,) = users_suite(ROOT / FOLDER / "bench.py", {}).chosen([])
    phases = {n: Phase((Task(x, 1),), Traffic.random(0.2, 1)) for n, x in tasks.items()}
    jobs = [Job.of(ref, Case(ref.name, str(n), 1, (each,))) for n, each in phases.items()]
    return {each.job.test: each for each in Runner(Settings(sim=sim, output=folder)).run(jobs)}


def test_each_planted_bug_is_named(tmp_path):
    plain = {"gain": np.zeros(3, int), "polls": 0}
    tasks = {
        number: {REGISTER_TEST: trial, "operation": Task(plain | {"fault": number})}
        if trial == "clearing"
        else plain | {"fault": number, "trial": trial}
        for number, (trial, *_) in BUGS.items()
    }
    results = played(tmp_path, tasks)
    said = {number: str(results[str(number)].failure) for number in BUGS}
    assert not {n: x for n, x in said.items() if any(each not in x for each in BUGS[n][1:])}


def test_good_registers_pass_and_what_is_left_out_is_named(tmp_path):
    done = npu_dv("regress", "--design", ROOT / FOLDER / "bench.py", cwd=tmp_path)
    assert done.returncode == 0, done.output
    assert "PASSED: 3 tests" in done.stdout
    unchecked = done.stdout.partition("unchecked in register_block: ")[2].partition("\n")[0]
    assert sorted(unchecked.split(", ")) == [
        *("register control.launch", "register doorbell.ring", "register queue.head"),
        *("the clearing of boots.count", "the clearing of status.done"),
        "the reset value of length.bytes",
        *("writes to command.code", "writes to control.run", "writes to control.start"),
    ]


def test_a_register_that_was_never_written_is_not_read(tmp_path):
    """It would be X."""
    tasks = {n: {"gain": np.zeros(3, int), "polls": 0, "trial": n} for n in ("resets", "access")}
    assert [each.failure for each in played(tmp_path, tasks, "icarus").values()] == [None, None]


@pytest.mark.parametrize("name", ["register_block.rdl", "kinds.rdl"])
def test_each_file_of_a_map_is_fingerprinted_and_shipped(tmp_path, name):
    folder = copied(FOLDER, tmp_path)

    def state():
        suite = users_suite(folder / "bench.py", {})
        (ref,) = suite.chosen([])
        return suite.fingerprint(None), ref.files

    before, files = state()
    edit(folder, name, "};", "}; ")
    assert folder / name in files and state()[0] != before
