"""npu_top under cocotb, with every check on, against a plain C++ harness that has none."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.job import JOB_FILE, MESSAGES
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.run.runner import Runner, available_cores
from npu_dv.kit.sim.launch import Launch, simulate
from npu_dv.kit.sim.simulators.verilator import UNTRIED_LOCKS, ccache_settings
from npu_dv.kit.sim.spec import BuildSpec
from npu_dv.kit.sim.toolchain import toolchain
from npu_dv.npu.benches import job_of
from npu_dv.npu.top.inference import Inference
from npu_dv.operators.operation import Operation
from npu_dv.perf.rounds import Figures, median_of
from npu_models import Graph

# Two runs of one program differ by a tenth or more, which is all that the target allows.
ROUNDS, INFERENCES = 101, 10
HARNESS = Path(__file__).resolve().with_name("replay.cpp")


def measure(runner: Runner, graph: Graph) -> Figures:
    x = np.random.default_rng(1).integers(-128, 128, (INFERENCES, *graph.inputs[0].shape), np.int8)
    job = job_of(Case("top", "race", 1, (Phase((Operation(Inference(graph), (x,)),)),)))
    spec = runner.spec(job, waves=False)
    build, ours, theirs = runner.build(spec), [], []
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        folder = Path(name)
        _compile(spec, folder)
        MESSAGES.save(folder / JOB_FILE, job)
        for _ in range(ROUNDS):
            if failure := simulate(Launch(build, folder, 1, 120, "npu_dv.perf.top_race")):
                raise ToolError(f"our side of the race with C++ failed: {failure}")
            ours.append(float(json.loads((folder / "timing.json").read_text())))
            theirs.append(_replay(folder))
    return (
        median_of("vs_cpp", np.divide(ours, theirs))
        | median_of("top_cycles_per_s", ours)
        | median_of("cpp_cycles_per_s", theirs)
    )


def _compile(spec: BuildSpec, folder: Path) -> None:
    """With the same optimizations as our own build."""
    (folder / HARNESS.name).write_bytes(HARNESS.read_bytes())
    verilate = ["verilator", "--cc", "--exe", "-O3", "--top-module", "npu_top", "--prefix", "Vtop"]
    verilate += ["-Mdir", ".", "-o", "replay", *map(str, spec.design.sources), HARNESS.name]
    verilate += UNTRIED_LOCKS
    make = [
        "make",
        f"-j{available_cores()}",
        "-f",
        "Vtop.mk",
        f"OPT_FAST=-O{spec.level}",
        "OPT_GLOBAL=-O2",
    ]
    tools = toolchain()
    for command in (verilate, make + ["OBJCACHE=ccache"] * bool(tools.which("ccache"))):
        environment = tools.environment() | ccache_settings(folder)
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise ToolError(f"the C++ harness does not build:\n{done.stderr[-2000:]}")


def _replay(folder: Path) -> float:
    checked = (folder / "checked.bin").read_bytes()
    counts = (folder / "stream.bin").stat().st_size // 16, len(checked) // 8
    done = subprocess.run(["./replay", *map(str, counts)], cwd=folder, capture_output=True)
    if done.returncode or (folder / "replies.bin").read_bytes() != checked:
        raise ToolError("the C++ harness did not give the replies that the scoreboard passed")
    cycles, seconds = map(float, done.stdout.split())
    return cycles / seconds
