"""The NPU's own cycles, and where its MAC array loses them, at two sizes."""

from collections import Counter
from pathlib import Path

from npu_dv.inference.plan import Plan
from npu_dv.inference.tensor_files import random_inputs
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.run.runner import Runner
from npu_dv.npu.graph_run import OurNpu
from npu_dv.perf.rounds import Figures
from npu_models import NpuConfig
from npu_models.compiler.bands import limits_of
from npu_models.frontends import read_model

SIZES = {"8x8": NpuConfig(), "16x16": NpuConfig(rows=16, lanes=16, requant_lanes=16)}


def measure(runner: Runner, models: dict[str, Path]) -> Figures:
    return {
        f"cycles_{size}": {name: _cycles(runner, path, config) for name, path in models.items()}
        for size, config in SIZES.items()
    }


def _cycles(runner: Runner, path: Path, config: NpuConfig) -> dict[str, int]:
    model = read_model(path, limits_of(config))
    run, lost = Plan(model, OurNpu(config)).run(random_inputs(model, 1), runner), Counter[str]()
    if not run.passed:
        raise ToolError(f"{path} fails on the RTL; see `npu-dv run`")
    for layer in run.layers:
        lost.update(layer.lost_cycles or {})
    useful = sum(layer.cycles for layer in run.layers if layer.lost_cycles) - lost.total()
    return {"cycles": run.cycles[0], "useful": useful, **lost}
