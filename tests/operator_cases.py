"""Reads the outside operator cases."""

import json

import numpy as np

import npu_models as nm


def tensor(stored):
    return np.array(stored["data"], np.int8).reshape(stored["shape"])


def read_cases(path):
    """Each as (case, operator, inputs, output); the output of a fault is None."""
    for line in path.read_text().splitlines():
        case = json.loads(line)
        inputs = [tensor(x) for x in case.get("inputs") or [case["input"]]]
        output = None if case["output"] == "fault" else tensor(case["output"])
        yield case, _operator(case, inputs[0]), inputs, output


def _operator(case, x):
    op, bounds = case["op"], case.get("activation")
    window = nm.Window(
        **{key: case[key] for key in ("stride", "padding", "dilation") if key in case}
    )
    if op == "softmax":
        return nm.Softmax(case["multiplier"], case["shift"])
    if op == "clamp":
        return nm.Clamp(bounds)
    if op.endswith("pool"):
        kind = nm.MaxPool if op == "max_pool" else nm.AveragePool
        return kind(case.get("kernel", x.shape[:2]), window, bounds)
    multiplier, shift, zero_point = case["multiplier"], case["shift"], case["output_zero_point"]
    if op == "add":
        requant = nm.Requant(multiplier[2], shift[2], zero_point, bounds)
        return nm.Add(case["input_zero_points"], multiplier[:2], shift[:2], requant)
    shared = (
        tensor(case["weights"]),
        case["bias"],
        nm.Requant(multiplier, shift, zero_point, bounds),
    )
    zero_points = {key: case.get(key, 0) for key in ("input_zero_point", "weight_zero_point")}
    if op == "fully_connected":
        return nm.FullyConnected(*shared, **zero_points)
    return {"conv": nm.Conv2D, "depthwise": nm.DepthwiseConv2D}[op](*shared, window, **zero_points)
