"""Run a .tflite model on the RTL, and score each layer against the reference."""

import argparse
import json
import math
from pathlib import Path

import numpy as np

from npu_dv import paths, tensor_files
from npu_dv.commands import options
from npu_dv.debug.follow_up import by_signature
from npu_dv.errors import UsageError
from npu_dv.model_run import ModelRun, model_jobs, random_inputs, run_jobs
from npu_dv.report import console
from npu_dv.report.text import failure_note
from npu_dv.runner import Runner, Settings, exit_status
from npu_models import Graph, ModelError, compile_graph, load_model
from npu_models.reference.checks import Array

SHOWN_INFERENCES = 10


def _chance(text: str) -> float:
    try:
        chance = float(text)
    except ValueError:
        chance = math.nan
    if not 0 <= chance <= 0.99:
        raise argparse.ArgumentTypeError(f"{text!r} is not a chance from 0 to 0.99, such as 0.3")
    return chance


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="an int8 .tflite file")
    add("--input", type=Path, help="a .npy, or a .npz with input_0, ... (default: random values)")
    add("--output", type=Path, help="a .npz for the RTL's output_0, ...")
    add("--json", type=Path, help="a file for the cycles and the table of layers")
    add("--stall", type=_chance, default=0.0, help="the chance that each stream pauses in a cycle")
    add("--seed", type=options.seed, default=1, help="of the random inputs and stalls")
    options.add_params(parser)
    options.add_simulation(parser)


def main(arguments: argparse.Namespace) -> int:
    _check_destinations(arguments)
    graph = load_model(arguments.model)
    try:
        compile_graph(graph, arguments.params)  # refuses a model before its inputs are drawn
        inputs, several = _inputs(arguments, graph)
        jobs = model_jobs(
            graph, inputs, arguments.params, arguments.stall, arguments.seed, arguments.jobs
        )
        with console.Progress(len(inputs[0]), "inferences") as progress:
            runner = Runner(options.settings(arguments), progress.building)
            run = run_jobs(jobs, runner, progress.advance)
    except ModelError as error:
        raise ModelError(f"{arguments.model}: {error}") from error

    if arguments.output and run.outputs is not None:
        tensor_files.write_outputs(arguments.output, [x if several else x[0] for x in run.outputs])
    elif arguments.output:
        console.say(f"{arguments.output} is not written, as the RTL did not finish every inference")
    if arguments.json:
        paths.write_text(arguments.json, json.dumps(run.as_json(), indent=1) + "\n")
    _print(run, runner.settings)
    return exit_status(run.results)


def _check_destinations(arguments: argparse.Namespace) -> None:
    taken = [path.resolve() for path in (arguments.model, arguments.input) if path]
    for path in filter(None, (arguments.output, arguments.json)):
        if path.resolve() in taken:
            raise UsageError(f"{path}: this run already uses that file; choose another name")
        paths.require_writable(path)
        taken.append(path.resolve())


def _inputs(arguments: argparse.Namespace, graph: Graph) -> tuple[list[Array], bool]:
    if arguments.input:
        return tensor_files.read_inputs(arguments.input, graph)
    return random_inputs(graph, arguments.seed), False


def _print(run: ModelRun, settings: Settings) -> None:
    def utilization(macs: int, cycles: float) -> str:
        return f"{macs / (cycles * run.config.mac_units):.0%}" if macs and cycles else "-"

    macs, cycles = sum(layer.macs for layer in run.layers), round(np.mean(run.cycles or [0]))
    rows: list[tuple[object, ...]] = [
        (
            f"{index} {layer.op}",
            "x".join(map(str, layer.shape)),
            layer.device,
            layer.macs,
            layer.cycles,
            utilization(layer.macs, layer.cycles),
            layer.mismatches,
        )
        for index, layer in enumerate(run.layers)
    ]
    mismatches = sum(layer.mismatches for layer in run.layers)
    rows.append(
        ("all, with streaming", "", "", macs, cycles, utilization(macs, cycles), mismatches)
    )
    console.table(
        ("layer", "shape", "device", "MACs", "cycles", "MAC use", "mismatches"), rows, left=3
    )

    for number, output in enumerate(run.outputs or ()):
        if output[0].size > 1 and output[0].size == output.shape[-1]:
            winners = output.reshape(len(output), -1).argmax(axis=1)
            shown = " ".join(map(str, winners[:SHOWN_INFERENCES]))
            more = " ..." * (len(winners) > SHOWN_INFERENCES)
            console.say(f"output_{number} is largest at: {shown}{more}")
    if groups := by_signature(run.results):
        console.say(failure_note(groups[0][0], settings, groups[0][1:]))
    else:
        for waves in filter(None, (result.waves for result in run.results)):
            console.say(f"waves: {waves}")
        count = f"{len(run.cycles)} inference{'s' * (len(run.cycles) > 1)}"
        console.say(
            f"PASSED: {count} on {settings.sim}, every layer equal to the reference", "bold green"
        )
