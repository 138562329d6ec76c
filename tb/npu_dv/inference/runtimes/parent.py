"""Asks a child process for an outside runtime's results."""

import multiprocessing
import tempfile
from collections.abc import Mapping, Sequence
from multiprocessing import resource_tracker
from pathlib import Path

from npu_dv.inference.runtimes import child
from npu_dv.inference.runtimes.child import LITERT_REFERENCE, TFLM, Excerpt
from npu_dv.kit.core.interruption import signals_held
from npu_models import ModelError
from npu_models.graph.model import Model, Step
from npu_models.numerics.arrays import Array

SECONDS = 600
# Forks of a server that has done these imports start in milliseconds.
_PRELOADED = [
    "npu_dv.inference.runtimes.child",
    "ai_edge_litert.schema_py_generated",
    "ai_edge_litert.interpreter",
    "tflite_micro.python.tflite_micro.runtime",
]


class RefusedError(Exception):
    """A runtime cannot run these operators."""


def run_on(
    runtime: str,
    model: Model,
    operators: Sequence[int],
    inputs: Mapping[int, Array],
    outputs: Sequence[int],
) -> dict[int, Array]:
    made = {n for step in model.steps if step.number in operators for n in step.outputs}
    folded = {n for step in model.steps for n in step.outputs if n in model.constants} - made
    constants = {tensor: model.constants[tensor] for tensor in folded}
    assert model.content is not None
    excerpt = Excerpt(model.content, operators, dict(model.shapes), constants, inputs, outputs)
    children = multiprocessing.get_context("forkserver")
    children.set_forkserver_preload(_PRELOADED)
    answers, writer = children.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as folder, answers:
        log = Path(folder) / "log"
        process = children.Process(target=child.serve, args=(runtime, excerpt, str(log), writer))
        resource_tracker.ensure_running()  # which would let the signals through again
        try:
            with writer, signals_held():  # Ctrl-C is for this process, which stops the child
                process.start()
            if not answers.poll(SECONDS):
                raise RefusedError(f"no answer in {SECONDS} s")
            return dict(zip(outputs, answers.recv(), strict=True))
        except EOFError:
            lines = log.read_text(errors="replace").strip().splitlines() or ["it aborted"]
            raise RefusedError(lines[-1 if lines[0].startswith("Process") else 0][:300]) from None
        finally:
            if process.pid:
                process.kill()
                process.join()


def run_step(model: Model, step: Step, values: Mapping[int, Array]) -> tuple[str, dict[int, Array]]:
    """One operator's results, and the runtime that gave them."""
    inputs = {n: values[n] for n in step.inputs if n in values}
    # An operator on constants alone is still run once for each inference.
    inputs = inputs or {port.tensor: values[port.tensor] for port in model.inputs[:1]}
    reasons = []
    for runtime in (TFLM, LITERT_REFERENCE):
        try:
            results = run_on(runtime, model, [step.number], inputs, step.outputs)
        except RefusedError as error:
            reasons.append(f"{runtime}: {error}")
            continue
        for tensor, result in results.items():
            if result.shape[1:] != model.shapes[tensor]:
                raise ModelError(
                    f"{step.label} gives shape {result.shape[1:]} on {runtime}, but the file says "
                    f"{model.shapes[tensor]}; convert the model with fixed sizes"
                )
        return runtime, results
    raise ModelError(
        f"the host cannot run {step.label} either ({'; '.join(reasons)}); "
        "rebuild the model without it"
    )
