"""Our memory, with every check on, against cocotbext-axi's AxiRam, under one DMA."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.job import Job
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.bench.task import Task
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.kit.run.runner import Runner
from npu_dv.kit.sim.build import Build
from npu_dv.kit.sim.launch import Launch, simulate
from npu_dv.perf.bare import BareSpec
from npu_dv.perf.rounds import ROUNDS, Figures, median_of
from npu_dv.perf.small_dma import STALL_CHANCE, SmallDma

OUR_COPIES = 200  # so that their time is long enough to measure


def measure(runner: Runner, rounds: int = ROUNDS) -> Figures:
    ref = BenchRef.of(SmallDma)
    phase = Phase((Task({"copies": OUR_COPIES}, 1),), Traffic.random(STALL_CHANCE, seed=1))
    job = Job.of(ref, Case(ref.name, "race", 1, (phase,)), record=True)
    spec = runner.spec(job, waves=False)
    bare = runner.build(BareSpec(spec.design, spec.module, level=spec.level))
    turns = [(_ours(runner, job), _theirs(bare)) for _ in range(rounds)]
    speeds = [[cycles / seconds for cycles, seconds, _ in turn] for turn in turns]
    figures = median_of("vs_cocotbext_axi_ram", (ours / theirs for ours, theirs in speeds))
    for side, name in enumerate(("memory", "axi_ram")):
        figures |= median_of(f"{name}_cycles_per_s", (each[side] for each in speeds))
        cycles, _, copies = turns[0][side]
        figures[f"{name}_cycles_per_copy"] = round(cycles / copies)
    return figures


def _ours(runner: Runner, job: Job) -> Sequence[float]:
    (result,) = runner.run([job])
    if not result.passed:
        raise ToolError(f"our side of the race with AxiRam failed: {result.failure}")
    return result.outcome.records[0]


def _theirs(build: Build) -> Sequence[float]:
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        if failure := simulate(Launch(build, Path(name), 1, 120, "npu_dv.perf.axi_ram_race")):
            raise ToolError(f"AxiRam's side of the race failed: {failure}")
        return json.loads(Path(name, "timing.json").read_text())
