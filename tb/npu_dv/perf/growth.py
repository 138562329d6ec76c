"""What ten times the beats, inferences or seeds cost."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.bench.case_file import SavedCase, save_case
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Operation
from npu_dv.perf.commands import cost_of
from npu_dv.perf.rounds import Figures, worst_of
from npu_models import load_model

ROUNDS = 3
BEATS, BEATS_PER_PHASE, INFERENCES, SEEDS = 100_000, 10_000, 50, 5
Command = Callable[[Path, int], tuple[object, ...]]


def measure(model: Path | None) -> Figures:
    commands: dict[str, Command] = {"beats": _beats, "seeds": _seeds}
    commands |= {"inferences": partial(_inferences, model)} if model else {}
    time, memory = dict[str, list[float]](), dict[str, list[float]]()
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        folder = Path(name)
        for kind, command in commands.items():
            sizes = [command(folder, factor) for factor in (1, 10)]
            cost_of(*sizes[0], folder=folder)  # so that it is built
            rounds = [[cost_of(*each, folder=folder) for each in sizes] for _ in range(ROUNDS)]
            time[kind] = [large.cpu_seconds / small.cpu_seconds for small, large in rounds]
            memory[kind] = [large.peak_kib / small.peak_kib for small, large in rounds]
    return worst_of("growth_time", "kind", time, highest=True) | worst_of(
        "growth_memory", "kind", memory, highest=True
    )


def _beats(folder: Path, factor: int) -> tuple[object, ...]:
    draw, spread, phases = OperatorDraw(1), np.full(8, 1e5), []
    for seed in range(factor * BEATS // BEATS_PER_PHASE):
        acc = draw.rng.normal(0, spread, (BEATS_PER_PHASE, 8)).astype(np.int32)
        phases.append(Phase((Operation(draw.requant(spread), (acc,)),), Traffic.random(0.3, seed)))
    path = folder / f"beats_{factor}.npz"
    save_case(path, SavedCase(Case("requant", "growth", 1, tuple(phases)), "verilator"))
    return "replay", path


def _seeds(_: Path, factor: int) -> tuple[object, ...]:
    return "regress", "--test", "requant.random", "--seeds", factor * SEEDS


def _inferences(model: Path, folder: Path, factor: int) -> tuple[object, ...]:
    shape, path = load_model(model).inputs[0].shape, folder / f"inputs_{factor}.npy"
    np.save(
        path, np.random.default_rng(1).integers(-128, 128, (factor * INFERENCES, *shape), np.int8)
    )
    return "run", model, "--input", path
