"""The bulk transport against cocotbext-axi, on one design with one stimulus and one stall rate."""

import json
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

from npu_dv.errors import ToolError
from npu_dv.job import Job
from npu_dv.runner import Runner
from npu_dv.sim.build import Build
from npu_dv.sim.launch import Launch, simulate

ROUNDS = 5
RIVALS = ("cocotbext_axi", "cocotbext_axi_tuned")


def measure(runner: Runner) -> dict[str, object]:
    """The sides take turns, as this machine's speed may drift; each round gives one ratio."""
    recipe = runner.recipe(Job("requant", "random", 1), waves=False)
    bulk, per_beat = runner.build(recipe), runner.build(replace(recipe, bulk=False))
    builds = {"bulk": bulk} | dict.fromkeys(RIVALS, per_beat)
    rounds = [{side: _speed(side, build) for side, build in builds.items()} for _ in range(ROUNDS)]
    figures: dict[str, object] = {}
    for rival in RIVALS:
        ratios = [round(speeds["bulk"] / speeds[rival], 1) for speeds in rounds]
        figures[f"vs_{rival}"] = statistics.median(ratios)
        figures[f"vs_{rival}_spread"] = [min(ratios), max(ratios)]
    for side in builds:
        figures[f"{side}_cycles_per_s"] = round(statistics.median(r[side] for r in rounds))
    return figures


def _speed(side: str, build: Build) -> float:
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        folder = Path(name)
        (folder / "side.txt").write_text(side)
        if failure := simulate(Launch(build, folder, 1, 120, "npu_dv.benchmarks.race")):
            raise ToolError(f"the {side} side of the benchmark failed: {failure}")
        return float(json.loads((folder / "timing.json").read_text()))
