"""Trains the digit classifier, quantizes it to int8, and writes digits.tflite and images.npz.

Needs two packages that npu-dv itself does not: pip install scikit-learn torch
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional

from npu_models import load_model
from npu_models.frontends.tflite.writer import TfliteWriter

HERE = Path(__file__).parent
HELD_OUT = 360
INPUT_SCALE, INPUT_ZERO_POINT = 1 / 240, -128  # the data's 17 grey levels are 15 steps apart
RELU, NONE = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.NONE


class Classifier(nn.Module):
    """Small, but with work for every block of the NPU."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, 12, 3, padding=1)
        self.depthwise = nn.Conv2d(12, 12, 3, padding=1, groups=12)
        self.pointwise = nn.Conv2d(12, 12, 1)
        self.head = nn.Conv2d(12, 16, 3, padding=1)
        self.logits = nn.Linear(64, 10)

    def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        seen = {"stem": self.stem(x).relu()}
        seen["depthwise"] = self.depthwise(seen["stem"]).relu()
        seen["pointwise"] = self.pointwise(seen["depthwise"])
        seen["sum"] = (seen["stem"] + seen["pointwise"]).relu()
        seen["head"] = self.head(functional.max_pool2d(seen["sum"], 2)).relu()
        pooled = functional.avg_pool2d(seen["head"], 2)
        seen["logits"] = self.logits(pooled.permute(0, 2, 3, 1).flatten(1))
        return seen


def train(images: torch.Tensor, labels: torch.Tensor) -> Classifier:
    network = Classifier()
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3)
    for _ in range(60):
        for batch in torch.randperm(len(images)).split(64):
            optimizer.zero_grad()
            logits = network(images[batch])["logits"]
            functional.cross_entropy(logits, labels[batch], label_smoothing=0.05).backward()
            optimizer.step()
    return network


def export(network: Classifier, images: torch.Tensor) -> bytes:
    """Each activation is quantized over the range that it takes on `images`."""
    seen, writer = network(images), TfliteWriter()
    scales: dict[int, float] = {}

    def activation(name: str, *shape: int) -> int:
        lowest, highest = min(0.0, seen[name].min().item()), seen[name].max().item()
        scale = (highest - lowest) / 255
        tensor = writer.tensor((1, *shape), scale, round(-128 - lowest / scale))
        scales[tensor] = scale
        return tensor

    def weighted(operator: str, name: str, x: int, shape: tuple[int, ...], options: Any) -> int:
        layer = getattr(network, name)
        weights, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
        steps = np.abs(weights).reshape(len(weights), -1).max(axis=1) / 127
        values = np.rint((weights.T / steps).T).astype(np.int8)
        order = {"CONV_2D": (0, 2, 3, 1), "DEPTHWISE_CONV_2D": (1, 2, 3, 0)}.get(operator, (0, 1))
        operands = [
            x,
            writer.constant(values.transpose(order), steps, axis=order.index(0)),
            writer.constant(np.rint(bias / steps / scales[x]).astype(np.int32), steps * scales[x]),
        ]
        return writer.operator(operator, operands, activation(name, *shape), options)

    def conv(fused: int) -> Any:
        return schema.Conv2DOptionsT(strideW=1, strideH=1, fusedActivationFunction=fused)

    halving = schema.Pool2DOptionsT(strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    depthwise = schema.DepthwiseConv2DOptionsT(
        strideW=1, strideH=1, depthMultiplier=1, fusedActivationFunction=RELU
    )
    image = writer.tensor((1, 8, 8, 1), INPUT_SCALE, INPUT_ZERO_POINT)
    scales[image] = INPUT_SCALE
    stem = weighted("CONV_2D", "stem", image, (8, 8, 12), conv(RELU))
    x = weighted("DEPTHWISE_CONV_2D", "depthwise", stem, (8, 8, 12), depthwise)
    x = weighted("CONV_2D", "pointwise", x, (8, 8, 12), conv(NONE))
    x = writer.operator("ADD", [stem, x], activation("sum", 8, 8, 12), schema.AddOptionsT(RELU))
    x = writer.operator("MAX_POOL_2D", [x], activation("sum", 4, 4, 12), halving)
    x = weighted("CONV_2D", "head", x, (4, 4, 16), conv(RELU))
    x = writer.operator("AVERAGE_POOL_2D", [x], activation("head", 2, 2, 16), halving)
    flat = writer.constant(np.array([1, 64], np.int32))
    x = writer.operator("RESHAPE", [x, flat], activation("head", 64))
    x = weighted("FULLY_CONNECTED", "logits", x, (10,), schema.FullyConnectedOptionsT())
    shares = writer.tensor((1, 10), 1 / 256, -128)
    writer.operator("SOFTMAX", [x], shares, schema.SoftmaxOptionsT(1.0))
    return writer.content([image], [shares])


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    images = torch.tensor(data.images[:, None] / 16, dtype=torch.float32)
    network = train(images[:-HELD_OUT], torch.tensor(data.target[:-HELD_OUT]))
    (HERE / "digits.tflite").write_bytes(export(network, images[:-HELD_OUT]))

    labels = data.target[-HELD_OUT:]
    held_out = np.rint(data.images[-HELD_OUT:] / 16 / INPUT_SCALE) + INPUT_ZERO_POINT
    inputs = held_out.astype(np.int8).reshape(-1, 1, 8, 8, 1)
    graph = load_model(HERE / "digits.tflite")
    answers = graph.evaluate([inputs])[graph.outputs[0]].argmax(axis=-1).ravel()
    print(f"int8 accuracy on the {HELD_OUT} held-out images: {np.mean(answers == labels):.1%}")
    first_of_each = [int(np.argmax(labels == digit)) for digit in range(10)]
    np.savez(HERE / "images.npz", input_0=inputs[first_of_each], labels=labels[first_of_each])


if __name__ == "__main__":
    main()
