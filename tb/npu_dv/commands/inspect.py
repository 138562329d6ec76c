"""List a model's operators: where each would run, and whether it is within profile 1."""

import argparse
from pathlib import Path

from npu_dv.commands import options
from npu_dv.report import console
from npu_models import ModelError, compile_graph, load_model
from npu_models.profile import beyond_profile_1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an int8 .tflite file")
    options.add_params(parser)


def main(arguments: argparse.Namespace) -> int:
    graph = load_model(arguments.model)
    try:
        program = compile_graph(graph, arguments.params)
    except ModelError as error:
        raise ModelError(f"{arguments.model}: {error}") from error
    rows = []
    for index, layer in enumerate(graph.layers):
        beyond = beyond_profile_1(layer.operator, *(graph.shapes[n] for n in layer.inputs))
        rows.append(
            (
                f"{index} {layer.operator.name}",
                "x".join(map(str, graph.shapes[layer.output])),
                program.devices[index],
                f"no: {', '.join(beyond)}" if beyond else "yes",
                graph.macs(index),
            )
        )
    console.table(("layer", "shape", "device", "profile 1", "MACs"), rows, left=4)
    return 0
