"""A model file's operators, each with where it runs, and their partition into graphs."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from npu_models.graph.layers import Constant, Graph, Input, Layer
from npu_models.numerics.arrays import Array, Shape
from npu_models.reference.operator import Operator
from npu_models.reference.tables import Quantization
from npu_models.vector.formats import Format

PLAIN_TYPES = ("bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8")
UNIT_RANGE = Quantization(1 / 128, 0)


@dataclass(frozen=True)
class DeviceLimits:
    """What a reader must know of the NPU that a model is for."""

    most_terms: int = 2048  # of a matrix product in one pass
    # Raises ParameterError, with the reason, for an operator on shapes that it cannot run
    require_runnable: Callable[[Operator, tuple[Shape, ...]], object] = lambda *_: None


@dataclass(frozen=True)
class Port:
    """An input or output of the model."""

    tensor: int
    shape: Shape
    dtype: str
    quantization: Quantization = UNIT_RANGE  # of a float input, once converted
    format: Format | None = None  # if it enters or leaves the graph as byte planes


@dataclass(frozen=True)
class Step:
    """It runs as `layers` on the NPU, or has `convert` or `refusal` for the host, or is folded."""

    number: int  # the operator's place in the file
    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    layers: tuple[Layer, ...] = ()
    convert: Callable[[Array], Array] | None = None  # of one of the model's own inputs or outputs
    refusal: str = ""  # why the NPU cannot run it
    listed: bool = True  # else it only takes wide values apart into bytes, or puts them together
    shape: Shape | None = None  # of its result, where that is not its last layer's
    works_for: int | None = None  # an earlier operator that is reported to do its work

    @property
    def on_host(self) -> bool:
        return bool(self.convert or self.refusal)

    @property
    def owner(self) -> int:
        return self.number if self.works_for is None else self.works_for

    @property
    def declined(self) -> str:
        return next((layer.declined for layer in self.layers if layer.declined), "")

    @property
    def label(self) -> str:
        return f"layer {self.number} ({self.name})"


def only_needed(steps: list[Step], needed: set[int]) -> tuple[Step, ...]:
    """An operator whose result nothing reads any more, as after a fusion, is folded away."""
    kept = []
    for step in reversed(steps):
        if needed.intersection(step.outputs) or not step.outputs:
            needed.update(step.inputs)
            kept.append(step)
        else:
            kept.append(replace(step, layers=(), convert=None, refusal=""))
    return tuple(reversed(kept))


@dataclass(frozen=True, eq=False)
class Model:
    content: bytes | None  # a .tflite file, for the runtimes that run it or a part of it
    inputs: tuple[Port, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Port, ...]
    shapes: Mapping[int, Shape]  # as inferred
    constants: Mapping[int, Array]  # stored or folded
    stored_tensors: int  # higher numbers are of results on the way to an operator's
    advice: str = ""  # on making it int8, if that is what it lacks
    restated: frozenset[int] = frozenset()  # tensors whose shapes are not the stored ones
    has_state: bool = False

    @property
    def refused(self) -> list[Step]:
        return [step for step in self.steps if step.refusal]

    def refusals(self) -> str:
        """Names every operator that the NPU cannot run, with the reason."""
        places: dict[str, list[str]] = {}
        names = {step.number: step.name for step in self.steps if step.listed}
        for step in self.steps:
            if why := step.refusal or step.declined:
                places.setdefault(f"{names[step.owner]}: {why}", []).append(str(step.owner))
        lines = (f"  {reason} (layer {', '.join(where)})" for reason, where in places.items())
        return "\n".join(["the NPU cannot run these operators:", *lines])

    def graph(self, steps: Sequence[Step], inputs: Sequence[int], outputs: Sequence[int]) -> Graph:
        layers = tuple(layer for step in steps for layer in step.layers)
        read = dict.fromkeys([*(n for layer in layers for n in layer.inputs), *outputs])
        return Graph(
            tuple(Input(n, self.shapes[n]) for n in inputs),
            layers,
            tuple(outputs),
            tuple(Constant(n, self.constants[n]) for n in read if n in self.constants),
        )

    def stages(self) -> list[Graph | Step]:
        """The work in order: graphs for the NPU, as few as can be, and the host's steps between."""
        working = [step for step in self.steps if step.layers or step.on_host]
        made_in: dict[int, int] = {}  # even stages are the host's

        def stage_of(step: Step) -> int:
            ready = max((made_in.get(tensor, 0) for tensor in step.inputs), default=0)
            return ready + (ready + bool(step.layers)) % 2

        last_read = {port.tensor: 2 * len(working) for port in self.outputs}
        for step in working:
            made_in |= dict.fromkeys(step.outputs, stage_of(step))
            for tensor in step.inputs:
                last_read[tensor] = max(last_read.get(tensor, 0), stage_of(step))
        # An int8 output that is simply an input or a constant still passes through the NPU.
        unchanged = [
            p.tensor for p in self.outputs if p.dtype == "int8" and p.tensor not in made_in
        ]
        stages: list[Graph | Step] = []
        for stage, group in itertools.groupby(sorted(working, key=stage_of), stage_of):
            steps = list(group)
            if stage % 2 == 0:
                stages += steps
                continue
            read = [n for step in steps for n in step.inputs if made_in.get(n) != stage]
            outputs = [n for step in steps for n in step.outputs if last_read.get(n, 0) > stage]
            stages.append(self._stage(steps, read + unchanged, outputs + unchanged))
            unchanged = []
        if set(unchanged) - self.constants.keys() and not self.refused:
            stages.append(self._stage([], unchanged, unchanged))
        return stages

    def _stage(self, steps: list[Step], read: list[int], outputs: list[int]) -> Graph:
        inputs = dict.fromkeys(n for n in read if n not in self.constants)
        return self.graph(steps, list(inputs), list(dict.fromkeys(outputs)))


NO_LIMITS = DeviceLimits()
# The shapes of a refused step's outputs, given the model as far as that step; none if unknown
HostShapes: TypeAlias = Callable[[Model, Step], Mapping[int, Shape]]
