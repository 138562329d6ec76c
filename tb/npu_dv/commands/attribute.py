"""Rank how much each rounding adds to a floating-point row operation's error, on your data."""

import argparse
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from npu_dv.commands import options
from npu_dv.inference import tensor_files
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run import console
from npu_dv.kit.run.note import failure_note
from npu_dv.kit.run.runner import Result, Runner, exit_status
from npu_dv.npu.graph_run import graph_jobs, run_jobs
from npu_models import ParameterError
from npu_models.accuracy import on_lanes, rows
from npu_models.accuracy.attribution import attribute
from npu_models.accuracy.rows import ROW_OPERATIONS
from npu_models.frontends import naming
from npu_models.numerics import metrics
from npu_models.numerics.arrays import Array

MOST_VALUES = 2**24


def _epsilon(text: str) -> float:
    if not (math.isfinite(float(text)) and float(text) >= 0):
        raise ValueError(text)
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("operation", choices=ROW_OPERATIONS)
    about = "a .npy of rows, or a .npz with x and, if wanted, gain and bias"
    add("--input", type=Path, required=True, help=about)
    add("--format", choices=("bf16", "tf32"), default="bf16", help="(default: bf16)")
    add("--eps", type=_epsilon, default=1e-5, help="of a norm (default: 1e-5)")
    add("--json", type=Path, help="a file for the figures")
    add("--on-rtl", action="store_true", help="also run it on the vector unit, and measure that")
    options.add_params(parser)
    options.add_simulation(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.json and arguments.json.resolve() == arguments.input.resolve():
        raise UsageError(f"{arguments.json}: this run already uses that file; choose another name")
    x, gain, bias = _operands(arguments.input)
    try:
        found = attribute(arguments.operation, arguments.format, x, gain, bias, arguments.eps)
    except ParameterError as error:
        raise UsageError(f"{arguments.input}: {error}; change the data") from error
    report: dict[str, Any] = {"version": 1, **asdict(found)}
    if arguments.on_rtl:
        result, results = _on_rtl(arguments, x, gain, bias)
        if result is None:
            return exit_status(results)
        want = rows.ideal(arguments.operation, x, gain, bias, arguments.eps)
        report["rtl"] = {
            "pearson": metrics.pearson(want, result),
            "max_abs_diff": metrics.max_abs_diff(want, result),
        }
    if arguments.json:
        paths.write_text(arguments.json, json.dumps(report, indent=1) + "\n")
    lines = (
        (
            n.rounding,
            f"{n.share:.1%}",
            f"{n.alone:.2e}",
            "-" if n.without is None else f"{n.without:.2e}",
        )
        for n in found.causes
    )
    console.table(("rounding of", "share", "RMS error alone", "RMS error without it"), lines)
    console.say(
        f"The {arguments.format} model against the ideal: RMS error {found.error:.2e}, largest "
        f"difference {found.max_abs_diff:.2e}, Pearson {found.pearson:.7f}"
    )
    if rtl := report.get("rtl"):
        console.say(
            f"The RTL against the ideal: largest difference {rtl['max_abs_diff']:.2e}, "
            f"Pearson {rtl['pearson']:.7f}"
        )
    return 0


def _on_rtl(
    arguments: argparse.Namespace, x: Array, gain: Array, bias: Array
) -> tuple[Array | None, list[Result]]:
    """No result if the RTL differs from the model of its lanes."""
    x, format = x.reshape(-1, x.shape[-1]), arguments.format
    program = rows.program_for(arguments.operation, x.shape[-1], arguments.eps)
    graph = on_lanes.reduce_graph(program, format, *x.shape)
    inputs = [on_lanes.stored(each, format)[None] for each in (x, gain, bias)[: len(graph.inputs)]]
    with naming(arguments.input), console.Progress(1, "runs") as progress:
        runner = Runner(options.settings(arguments), progress.building)
        jobs = graph_jobs(graph, inputs, arguments.params, 0, 1, 1, arguments.operation)
        run = run_jobs(jobs, runner, progress.advance)
    if run.outputs is None or run.results[0].failure:
        console.say(failure_note(run.results[0], runner.settings, []))
        return None, run.results
    return on_lanes.loaded(run.outputs[0], format), run.results


def _operands(path: Path) -> tuple[Array, Array, Array]:
    arrays = tensor_files.read_arrays(path, ["x", "gain", "bias"])
    if "x" not in arrays or not arrays["x"].ndim or not 0 < arrays["x"].size <= MOST_VALUES:
        raise UsageError(
            f"{path}: it needs rows x of 1 to {MOST_VALUES:,} values; save them with np.save, or "
            "with np.savez(path, x=..., gain=..., bias=...)"
        )
    for name, array in arrays.items():
        if array.dtype.kind != "f" and array.dtype != np.uint16:
            raise UsageError(
                f"{path}: {name} is {array.dtype}; give floats, or bf16 bits as uint16"
            )
        with np.errstate(over="ignore"):
            values = array.view(ml_dtypes.bfloat16) if array.dtype == np.uint16 else array
            arrays[name] = values.astype(np.float32)
    x = arrays["x"]
    ones = np.ones(x.shape[-1], np.float32)
    return x, arrays.get("gain", ones), arrays.get("bias", 0 * ones)
