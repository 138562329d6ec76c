"""The bulk transport against cocotbext-axi, on one design with one stimulus and one stall rate."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from npu_dv.kit.bench.job import Job
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.run.runner import Runner
from npu_dv.kit.sim.build import Build
from npu_dv.kit.sim.launch import Launch, simulate
from npu_dv.npu.benches import block_ref
from npu_dv.perf.rounds import ROUNDS, Figures, median_of

RIVALS = ("cocotbext_axi", "cocotbext_axi_tuned")


def measure(runner: Runner) -> Figures:
    spec = runner.spec(Job(block_ref("requant"), "random", 1), waves=False)
    bulk, per_beat = runner.build(spec), runner.build(replace(spec, bulk=False))
    builds = {"bulk": bulk} | dict.fromkeys(RIVALS, per_beat)
    rounds = [{side: _speed(side, build) for side, build in builds.items()} for _ in range(ROUNDS)]
    figures: Figures = {}
    for rival in RIVALS:
        figures |= median_of(f"vs_{rival}", (speeds["bulk"] / speeds[rival] for speeds in rounds))
    for side in builds:
        figures |= median_of(f"{side}_cycles_per_s", (speeds[side] for speeds in rounds))
    return figures


def _speed(side: str, build: Build) -> float:
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        folder = Path(name)
        (folder / "side.txt").write_text(side)
        if failure := simulate(Launch(build, folder, 1, 120, "npu_dv.perf.race")):
            raise ToolError(f"the {side} side of the benchmark failed: {failure}")
        return float(json.loads((folder / "timing.json").read_text()))
