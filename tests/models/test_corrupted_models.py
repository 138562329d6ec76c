"""A damaged model runs, or is refused with a message."""

import resource
import subprocess
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from corrupted_models import corrupted
from npu_dv.inference.plan import Plan
from npu_dv.kit.run.runner import available_cores
from npu_dv.npu.graph_run import OurNpu
from npu_models import ModelError, NpuConfig
from npu_models.compiler.bands import limits_of
from npu_models.frontends.tflite.reader import read_tflite
from support import DIGITS, NPU_DV, npu_dv

MEMORY_CAP = 2 * 10**9


@pytest.mark.parametrize("first", range(0, 600, 200))
def test_it_compiles_or_is_refused(first):
    refused = 0
    for seed in range(first, first + 200):
        try:
            with warnings.catch_warnings(action="error"):
                model = read_tflite(corrupted(seed), limits_of(NpuConfig()))
                Plan(model, OurNpu(NpuConfig())).require_runnable(allow_host=False)
        except ModelError:
            refused += 1
    assert 60 < refused < 190


def capped_run(seed, folder):
    (folder / f"{seed}.tflite").write_bytes(corrupted(seed))
    command, started = [NPU_DV, "run", f"{seed}.tflite", "--jobs=1"], time.monotonic()
    with subprocess.Popen(
        command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        resource.prlimit(process.pid, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        output = process.communicate()[0]
    assert process.returncode in (0, 2) and "Traceback" not in output, (seed, output)
    assert process.returncode == 0 or f"npu-dv: {seed}.tflite: " in output, (seed, output)
    return process.returncode, time.monotonic() - started


@pytest.mark.parametrize("count", [8, pytest.param(1000, marks=pytest.mark.campaign)])
def test_it_runs_or_exits_2_under_a_memory_cap(count, tmp_path):
    assert npu_dv("run", DIGITS / "digits.tflite", cwd=tmp_path).returncode == 0  # builds the top
    with ThreadPoolExecutor(available_cores()) as pool:
        ends = list(pool.map(lambda seed: capped_run(seed, tmp_path), range(5000, 5000 + count)))
    for status, files in Counter(status for status, _ in ends).items():
        slowest = max(seconds for each, seconds in ends if each == status)
        print(f"\nexit {status}: {files} files, the slowest in {slowest:.1f} s")
