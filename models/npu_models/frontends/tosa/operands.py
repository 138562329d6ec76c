"""One TOSA operator's operands, and the layers that are made for it."""

from collections.abc import Collection
from typing import Any

from npu_models.frontends.limits import damaged
from npu_models.frontends.tosa.file import Node, Tensor
from npu_models.graph.layers import Layer
from npu_models.numerics.arrays import Shape
from npu_models.numerics.errors import ParameterError
from npu_models.reference import Operator, Reshape, Transpose
from npu_models.vector.formats import planes_shape


class Operands:
    """Tensors are known by number, and all have an axis of byte planes before their last."""

    def __init__(self, node: Node, shapes: dict[int, Shape], label: str, most_terms: int) -> None:
        self.node, self.shapes, self.most_terms = node, shapes, most_terms
        self.layers: list[Layer] = []
        self._label = label
        if len(node.outputs) != 1:
            raise damaged(f"a {node.name} has {len(node.outputs)} outputs")
        self.output = node.outputs[0]

    def inputs(self, count: int) -> tuple[Tensor, ...]:
        if len(self.node.inputs) != count:
            raise damaged(f"a {self.node.name} has {len(self.node.inputs)} inputs")
        return self.node.inputs

    def attribute(self, name: str) -> Any:
        if name not in self.node.attributes:
            raise damaged(f"a {self.node.name} lacks its {name}")
        return self.node.attributes[name]

    def axis(self, tensor: Tensor) -> int:
        if not 0 <= (axis := self.attribute("Axis")) < len(tensor.shape):
            raise ParameterError(f"shape {tensor.shape} has no axis {axis}")
        return int(axis)

    def one_of(self, name: str, allowed: Collection[str]) -> str:
        if (chosen := self.attribute(name)) not in allowed:
            raise ParameterError(f"{chosen} is not supported; use {' or '.join(allowed)}")
        return str(chosen)

    def require_types(self, allowed: Collection[str], *tensors: Tensor) -> None:
        """They must also be alike."""
        types = list(dict.fromkeys(tensor.type for tensor in tensors))
        if len(types) > 1 or types[0] not in allowed:
            raise ParameterError(f"not supported on {' with '.join(types)}")

    def scalar(self, tensor: Tensor) -> Any:
        if tensor.format.dtype.kind == "b" or tensor.values().size != 1:
            raise ParameterError("a zero point or shift must be one number")
        return tensor.values().item()

    def add(self, operator: Operator, *inputs: int) -> int:
        number = -1 - len(self.shapes)  # apart from those of the file
        self.shapes[number] = operator.checked_shape(*(self.shapes[n] for n in inputs))
        self.layers.append(Layer(operator, inputs, number, self._label))
        return number

    def reshaped(self, tensor: int, shape: Shape) -> int:
        """The planes are moved to the front and back, unless they can stay as they are."""
        *rows, size, channels = self.shapes[tensor]
        wanted = planes_shape(shape, size)
        if size == 1 or wanted[-1] == channels:
            return self.add(Reshape(wanted), tensor)
        tensor = self.add(Transpose((len(rows), *range(len(rows)), len(rows) + 1)), tensor)
        tensor, rank = self.add(Reshape((size, *wanted[:-2], wanted[-1])), tensor), len(wanted)
        return self.add(Transpose((*range(1, rank - 1), 0, rank - 1)), tensor)
