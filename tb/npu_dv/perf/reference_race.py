"""The numpy reference against tflite-micro, on one core each."""

import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from npu_dv.kit.core.errors import ToolError
from npu_dv.perf.rounds import ROUNDS, Figures, worst_of
from npu_models import load_model

BATCH = 100


def measure(models: dict[str, Path]) -> Figures:
    with threadpool_limits(1):
        ratios = {name: _ratios(path) for name, path in models.items()}
    return worst_of("reference_vs_tflm", "model", ratios, highest=False)


def _ratios(path: Path) -> list[float]:
    from tflite_micro.python.tflite_micro import runtime  # which only some machines have

    graph, interpreter, ratios = load_model(path), runtime.Interpreter.from_file(str(path)), []
    batch = np.random.default_rng(1).integers(-128, 128, (BATCH, *graph.inputs[0].shape), np.int8)
    for _ in range(ROUNDS):
        started, theirs = time.process_time(), []
        for x in batch:
            interpreter.set_input(x, 0)
            interpreter.invoke()
            theirs.append(interpreter.get_output(0))
        middle = time.process_time()
        ours = graph.evaluate([batch])[graph.outputs[0]]
        ratios.append((middle - started) / (time.process_time() - middle))
        if not np.array_equal(ours, theirs):
            raise ToolError(f"{path}: the reference and tflite-micro differ")
    return ratios
