"""Orders a graph's commands, places its tensors and lays out the packets."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from npu_models.compiler import packets
from npu_models.compiler.config import NpuConfig
from npu_models.compiler.lowering import FILLER, Command, Site, lower
from npu_models.compiler.memory import Image, Stored, allocate
from npu_models.compiler.packets import Opcode
from npu_models.errors import ModelError, ParameterError
from npu_models.graph import Graph
from npu_models.reference import FullyConnected
from npu_models.reference.checks import Array


@dataclass(frozen=True)
class Packet:
    opcode: Opcode
    beats: Array  # [beat, byte]; a LOAD's lack the tensor
    layer: int | None = None
    tensor: int | None = None  # that a LOAD or STORE moves
    image: Image | None = None
    only_for_checking: bool = False


@dataclass(frozen=True)
class Program:
    """One inference, from BEGIN to END."""

    graph: Graph
    config: NpuConfig
    packets: tuple[Packet, ...]

    @cached_property
    def devices(self) -> list[str]:
        """For each layer, `rtl`, or `folded` if no byte moves for it."""
        running = {packet.layer for packet in self.packets if packet.opcode is not Opcode.STORE}
        return ["rtl" if index in running else "folded" for index in range(len(self.graph.layers))]

    def stream(self, inputs: Sequence[Array]) -> list[Array]:
        """Each packet as [beat, byte], for one set of int8 inputs."""
        values = {given.tensor: x for given, x in zip(self.graph.inputs, inputs, strict=True)}
        stream = []
        for packet in self.packets:
            beats = packet.beats
            if packet.opcode is Opcode.LOAD:
                assert packet.tensor is not None and packet.image is not None
                filled = np.append(values[packet.tensor], FILLER).astype(np.uint8)
                beats = np.vstack([beats, _beats(filled[packet.image.places()], self.config)])
            stream.append(beats)
        return stream


@dataclass(frozen=True)
class _Step:
    command: Command
    layer: int | None = None
    tensor: int | None = None
    only_for_checking: bool = False


def compile_graph(
    graph: Graph, config: NpuConfig | None = None, *, store_layers: bool = False
) -> Program:
    """With `store_layers` the program also sends back every layer's result, for checking."""
    config = config or NpuConfig()
    steps = _schedule(graph, config, store_layers)
    _place(graph, steps, config)
    begin = {"opcode": Opcode.BEGIN, "version": packets.FORMAT_VERSION}
    begin_word = packets.BEGIN.pack_one(begin | {"rows": config.rows, "lanes": config.lanes})[None]
    end_word = np.array([Opcode.END], "<u8").view(np.uint8)[None]
    body = []
    for step in steps:
        try:
            body.append(_packet(step, config))
        except ParameterError as error:
            raise ModelError(f"{_label(graph, step)}: {error}; use a smaller layer") from error
    first = Packet(Opcode.BEGIN, _beats(begin_word, config))
    return Program(graph, config, (first, *body, Packet(Opcode.END, _beats(end_word, config))))


def _schedule(graph: Graph, config: NpuConfig, store_layers: bool) -> list[_Step]:
    readers = defaultdict(list)
    for layer in graph.layers:
        for tensor in layer.inputs:
            one_row = math.prod(graph.shapes[layer.output][:-1]) == 1
            readers[tensor].append(one_row and isinstance(layer.operator, FullyConnected))

    stored: dict[int, Stored] = {}
    steps: list[_Step] = []

    def move(opcode: Opcode, tensor: int, layer: int | None = None) -> None:
        command = Command(opcode, stored[tensor], stored[tensor])
        checking = opcode is Opcode.STORE and tensor not in graph.outputs
        steps.append(_Step(command, layer, tensor, checking))

    for given in graph.inputs:
        stored[given.tensor] = Stored.new(given.shape, config.lanes)
        move(Opcode.LOAD, given.tensor)
        if given.tensor in graph.outputs:
            move(Opcode.STORE, given.tensor)
    for index, layer in enumerate(graph.layers):
        sources = tuple(stored[tensor] for tensor in layer.inputs)
        is_output = layer.output in graph.outputs
        whole = not is_output and all(readers[layer.output])
        try:
            lowered = lower(
                layer.operator, Site(config, sources, graph.shapes[layer.output], whole)
            )
        except ParameterError as error:
            raise ModelError(f"{graph.label(index)}: {error}; change that layer") from error
        commands = [] if isinstance(lowered, Stored) else lowered
        stored[layer.output] = lowered if isinstance(lowered, Stored) else lowered[-1].target
        steps += [_Step(command, index) for command in commands]
        if is_output or (store_layers and commands):
            move(Opcode.STORE, layer.output, index)
    return steps


def _place(graph: Graph, steps: list[_Step], config: NpuConfig) -> None:
    buffers = {}
    for index, step in enumerate(steps):
        for tensor in (step.command.source, step.command.second, step.command.target):
            if tensor is not None:
                tensor.buffer.use(index)
                buffers[tensor.buffer] = index
    allocate(list(buffers))
    highest = max(buffers, key=lambda buffer: buffer.address + buffer.words)
    needed = (highest.address + highest.words) * config.lanes
    if needed > config.activation_bytes:
        raise ModelError(
            f"the model is too large: {_label(graph, steps[highest.first])} and the tensors alive "
            f"with it need {-(-needed // 1024)} KiB of activation memory, and the NPU has "
            f"{config.activation_bytes >> 10} KiB; use a smaller input or a larger ACTIVATION_BYTES"
        )


def _label(graph: Graph, step: _Step) -> str:
    return "an input" if step.layer is None else graph.label(step.layer)


def _packet(step: _Step, config: NpuConfig) -> Packet:
    command = step.command
    fields = packets.NEUTRAL_FIELDS | command.fields | {"opcode": command.opcode}
    for role, tensor in (("source", command.source), ("target", command.target)):
        fields[f"{role}_height"] = tensor.image.height
        fields[f"{role}_width"] = tensor.image.width
        fields[f"{role}_channels"] = tensor.image.channels
        fields[f"{role}_address"] = tensor.buffer.address
    if command.second is not None:
        fields["second_address"] = command.second.buffer.address
    beats = _beats(packets.COMMAND.pack_one(fields).reshape(-1, 8), config)
    if command.payload is not None:
        beats = np.vstack([beats, _beats(command.payload, config)])
    image = command.target.image
    return Packet(command.opcode, beats, step.layer, step.tensor, image, step.only_for_checking)


def _beats(words: Array, config: NpuConfig) -> Array:
    """One word to a beat, in its low bytes."""
    beats = np.zeros((len(words), config.stream_bytes), np.uint8)
    beats[:, : words.shape[1]] = words
    return beats
