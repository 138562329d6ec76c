"""The commands that run each operator."""

import math
from dataclasses import dataclass, field
from functools import singledispatch

import numpy as np

from npu_models.compiler import packets
from npu_models.compiler.config import NpuConfig
from npu_models.compiler.memory import Image, Stored
from npu_models.compiler.packets import Opcode
from npu_models.errors import ParameterError
from npu_models.reference import (
    Add,
    AveragePool,
    Clamp,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    Operator,
    Requant,
    Reshape,
    Softmax,
    Window,
)
from npu_models.reference.checks import Array, Shape
from npu_models.reference.convolution import WeightedSum
from npu_models.reference.fixed_point import DOUBLE
from npu_models.reference.pooling import Pool

LARGEST_PAD = 2**16 - 1
LARGEST_PAYLOAD = 2**25
# Lanes that carry nothing get a value that would show in a result, rather than zero.
FILLER = 0x5B


@dataclass(frozen=True)
class Command:
    opcode: Opcode
    source: Stored
    target: Stored
    fields: dict[str, int] = field(default_factory=dict)
    second: Stored | None = None
    payload: Array | None = None  # [word, lane]


@dataclass(frozen=True)
class Site:
    """What a layer reads, and the shape of what it must leave."""

    config: NpuConfig
    sources: tuple[Stored, ...]
    output_shape: Shape
    read_as_one_row: bool  # every reader takes the result whole, however it lies

    def new_target(self) -> Stored:
        return Stored.new(self.output_shape, self.config.lanes)


@singledispatch
def lower(operator: Operator, site: Site) -> list[Command] | Stored:
    """The commands, of which the last writes the result; or, if nothing must move, the result."""
    raise ParameterError("the NPU has no command for it")


@lower.register
def _convolution(operator: Conv2D | DepthwiseConv2D, site: Site) -> list[Command]:
    fields = _window_fields(operator.kernel, operator.window, site)
    return [_weighted(operator, site.sources[0], site, fields)]


@lower.register
def _fully_connected(operator: FullyConnected, site: Site) -> list[Command]:
    (source,) = site.sources
    if math.prod(site.output_shape[:-1]) == 1:
        # A kernel as large as the image visits its values in row-major order, however they lie.
        kernel = {"kernel_y": source.image.height, "kernel_x": source.image.width}
        return [_weighted(operator, source, site, kernel)]
    rows = Image.of((*site.output_shape[:-1], operator.weights.shape[1]), site.config.lanes)
    if rows.lies_like(source.image):
        return [_weighted(operator, Stored(rows, source.buffer), site, {})]
    copy = Stored.new((rows.height, rows.width, rows.channels), rows.lanes)
    return [Command(Opcode.RESHAPE, source, copy), _weighted(operator, copy, site, {})]


@lower.register
def _pool(operator: Pool, site: Site) -> list[Command]:
    if math.prod(operator.kernel) > packets.MOST_POOL_TAPS:
        raise ParameterError(f"a window may have at most {packets.MOST_POOL_TAPS} taps")
    opcode = Opcode.AVERAGE_POOL if isinstance(operator, AveragePool) else Opcode.MAX_POOL
    fields = _window_fields(operator.kernel, operator.window, site) | _bounds(operator.activation)
    return [Command(opcode, site.sources[0], site.new_target(), fields)]


@lower.register
def _add(operator: Add, site: Site) -> list[Command]:
    fields = _output_fields(operator.requant)
    fields["target_multiplier"] = int(operator.requant.multiplier[0])
    fields["target_shift"] = int(operator.requant.shift[0])
    for position, role in enumerate(("source", "second")):
        fields[f"{role}_zero_point"] = operator.zero_points[position]
        fields[f"{role}_multiplier"] = operator.multipliers[position]
        fields[f"{role}_shift"] = operator.shifts[position]
    return [Command(Opcode.ADD, site.sources[0], site.new_target(), fields, site.sources[1])]


@lower.register
def _clamp(operator: Clamp, site: Site) -> list[Command]:
    return [Command(Opcode.CLAMP, site.sources[0], site.new_target(), _bounds(operator.activation))]


@lower.register
def _softmax(operator: Softmax, site: Site) -> list[Command]:
    if site.output_shape[-1] > packets.LONGEST_SOFTMAX:
        raise ParameterError(f"a row may have at most {packets.LONGEST_SOFTMAX} values")
    fields = {"source_multiplier": operator.multiplier, "source_shift": operator.shift}
    return [Command(Opcode.SOFTMAX, site.sources[0], site.new_target(), fields)]


@lower.register
def _reshape(operator: Reshape, site: Site) -> list[Command] | Stored:
    (source,), target = site.sources, site.new_target()
    if target.image.lies_like(source.image):
        return Stored(target.image, source.buffer)
    return source if site.read_as_one_row else [Command(Opcode.RESHAPE, source, target)]


def _bounds(activation: tuple[int, int]) -> dict[str, int]:
    return {"act_min": activation[0], "act_max": activation[1]}


def _output_fields(requant: Requant) -> dict[str, int]:
    if requant.rounding != DOUBLE:
        raise ParameterError(f"the NPU's rounding is {DOUBLE}, not {requant.rounding}")
    return {"target_zero_point": requant.zero_point} | _bounds(requant.activation)


def _window_fields(kernel: Shape, window: Window, site: Site) -> dict[str, int]:
    if math.prod(site.output_shape[:-3]) != 1:
        raise ParameterError("the batch must be 1")
    if max(window.padding) > LARGEST_PAD:
        raise ParameterError(f"padding may be at most {LARGEST_PAD}")
    fields = {"pad_top": window.padding[0], "pad_left": window.padding[2]}
    for name, pair in (
        ("kernel", kernel),
        ("stride", window.stride),
        ("dilation", window.dilation),
    ):
        fields[f"{name}_y"], fields[f"{name}_x"] = pair
    return fields


def _weighted(operator: WeightedSum, source: Stored, site: Site, fields: dict[str, int]) -> Command:
    config, target = site.config, site.new_target()
    terms, channels = operator.term_weights.shape
    if terms > packets.MOST_TERMS:
        raise ParameterError(f"a sum may have at most {packets.MOST_TERMS} terms")
    depthwise = isinstance(operator, DepthwiseConv2D)
    depth_multiplier = channels // source.image.channels if depthwise else 1
    restream = terms > config.weight_words
    passes = -(-target.image.pixels // config.rows) if restream else 1
    groups = -(-channels // config.lanes)
    if groups * terms * passes > LARGEST_PAYLOAD:
        raise ParameterError(f"its weights may take at most {LARGEST_PAYLOAD} beats to stream")

    constants = packets.CHANNEL.pack(
        {
            "bias": operator.bias[:, None],
            "multiplier": operator.requant.multiplier[:, None],
            "shift": operator.requant.shift[:, None],
            "source_lane": np.arange(channels)[:, None] // depth_multiplier % config.lanes,
        },
        channels,
    )
    by_channel = np.vstack([constants.T, *[operator.term_weights.view(np.uint8)] * passes])
    padded = np.full((len(by_channel), groups * config.lanes), FILLER, np.uint8)
    padded[:, :channels] = by_channel
    payload = padded.reshape(-1, groups, config.lanes).swapaxes(0, 1).reshape(-1, config.lanes)

    fields = fields | _output_fields(operator.requant)
    fields["source_zero_point"] = operator.input_zero_point
    fields["weight_zero_point"] = operator.weight_zero_point
    fields["depth_multiplier"] = depth_multiplier
    fields["restream"] = restream
    return Command(
        Opcode.DEPTHWISE if depthwise else Opcode.CONV, source, target, fields, None, payload
    )
