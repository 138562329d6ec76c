"""List a model's operators: where each would run and why, and whether it is within profile 1."""

import argparse
from pathlib import Path

from npu_dv.commands import devices
from npu_dv.inference.model_table import split
from npu_dv.inference.plan import Plan, read_with_host
from npu_dv.kit.run import console
from npu_models.frontends import naming
from npu_models.graph.model import Model, Step
from npu_models.reference.profile import beyond_profile_1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .tflite or .tosa file")
    devices.add_device(parser)


def main(arguments: argparse.Namespace) -> int:
    device = devices.device_of(arguments)
    model = read_with_host(arguments.model, device.limits, allow_host=False)
    with naming(arguments.model):
        plan = Plan(model, device)
    model, layers = plan.model, plan.layers
    steps = (step for step in model.steps if step.listed)
    rows = (
        (
            f"{step.number} {layer.op}",
            "x".join(map(str, layer.shape)),
            f"host: {layer.reason}" if layer.reason else layer.device,
            _profile(model, step),
            layer.macs,
        )
        for step, layer in zip(steps, layers, strict=True)
    )
    console.table(("layer", "shape", "device", "profile 1", "MACs"), rows, left=4)
    if arguments.design:
        console.say(split(layers))
    if count := sum(bool(step.refusal or step.declined) for step in model.steps):
        could_share = (model.content or not model.refused) and (plan.rtl_layers or model.refused)
        to_host = "`npu-dv run --allow-host` leaves them to the host"
        remedy = model.advice or (to_host if could_share else "Rebuild the model without them")
        console.say(f"The NPU cannot run {count} of these operators. {remedy}.")
    return 0


def _profile(model: Model, step: Step) -> str:
    beyond = dict.fromkeys(
        reason
        for layer in step.layers
        for reason in beyond_profile_1(layer.operator, *(model.shapes[n] for n in layer.inputs))
    )
    return f"no: {', '.join(beyond)}" if beyond else "yes" if step.layers else "-"
