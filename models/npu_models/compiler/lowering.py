"""The commands that run each operator."""

import math
from dataclasses import replace
from functools import singledispatch

import numpy as np

from npu_models.compiler import packets, payloads
from npu_models.compiler.copying import View, copied, copy
from npu_models.compiler.memory import Image, Stored
from npu_models.compiler.moving import move, source_view
from npu_models.compiler.packets import Opcode
from npu_models.compiler.site import Command, Site
from npu_models.compiler.vectors import lower_vector
from npu_models.numerics.arrays import INT8, Shape
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.fixed_point import DOUBLE
from npu_models.reference import (
    ArgMax,
    AveragePool,
    BatchMatMul,
    Clamp,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    Lookup,
    Mul,
    Operator,
    PRelu,
    ReduceSum,
    Requant,
    Reshape,
    Softmax,
    Window,
)
from npu_models.reference.convolution import WeightedSum
from npu_models.reference.elementwise import Binary, Rescaled
from npu_models.reference.matmul import product_shape
from npu_models.reference.pooling import Pool
from npu_models.reference.reduction import Reduction
from npu_models.reference.vector import Vector
from npu_models.reference.wide import Rescale, WideMatMul

LARGEST_PAD = LONGEST_SIDE = 2**16 - 1
RESCALES = {DOUBLE: Opcode.RESCALE, "single": Opcode.RESCALE_SINGLE}
UNUSED_SCALE = Requant(np.zeros(1, int), np.zeros(1, int))


@singledispatch
def lower(operator: Operator, site: Site) -> Stored:
    """Gives the site its commands, if anything must move, and says where the result then lies."""
    return move(operator, site)


lower.register(Vector, lower_vector)


@lower.register
def _convolution(operator: Conv2D | DepthwiseConv2D, site: Site) -> Stored:
    source, target = _one_image(site)
    fields = _window_fields(operator.kernel, operator.window)
    return _for_each_image(site, _weighted(operator, source, target, site, fields))


@lower.register
def _fully_connected(operator: FullyConnected, site: Site) -> Stored:
    (source,), rows, target = site.sources, site.output_shape[:-1], site.new(site.output_shape)
    if math.prod(rows) == 1:
        # A kernel as large as the image visits its values in row-major order, however they lie.
        kernel = {"kernel_y": source.image.height, "kernel_x": source.image.width}
        return site.emit(_weighted(operator, source, target, site, kernel))
    source = site.reshaped(source, (*rows, operator.weights.shape[1]))
    return site.emit(_weighted(operator, source, target, site, {}))


@lower.register
def _matmul(operator: BatchMatMul | WideMatMul, site: Site) -> Stored:
    """A block of the second operand's columns already lies as a group's weights would."""
    *batch, rows, columns = product_shape(*site.shapes)
    opcode, requant, planes = (
        (Opcode.WIDE_MATMUL, UNUSED_SCALE, 4)
        if isinstance(operator, WideMatMul)
        else (Opcode.MATMUL, operator.requant, 1)
    )
    terms, lanes = site.shapes[0][-1], site.config.lanes
    if terms > site.config.weight_words:
        raise ParameterError(
            f"a sum may have at most {site.config.weight_words} terms, as the weight buffer has"
        )
    (a, b), target = site.sources, site.new(site.output_shape)
    fields = _output_fields(requant)
    fields["source_zero_point"], fields["weight_zero_point"] = operator.zero_points
    constants = payloads.constants(np.zeros(lanes, int), requant, np.zeros(lanes, int))
    each_a = source_view(site).broadcast((*batch, rows, terms))
    each_b = source_view(site, 1).broadcast((*batch, terms, columns))
    one_a = site.new((rows, terms))
    if a.image.pixels == rows:
        one_a = Stored(one_a.image, a.buffer)
    for number, index in enumerate(np.ndindex(*batch)):
        if one_a.buffer is not a.buffer:
            copy(site, each_a.at(index), View.of(one_a, (rows, terms)))
        for block, first in enumerate(range(0, columns, lanes)):
            second = replace(b, offset=block * b.image.pixels + int(each_b.at(index).start[0]))
            image = Image(1, rows, min(lanes, columns - first), lanes)
            part = Stored(
                image, target.buffer, block * target.image.pixels + number * rows * planes
            )
            computes = (*index, ..., slice(first, first + lanes))
            site.emit(Command(opcode, one_a, part, fields, second, constants, (), computes))
    return target


@lower.register
def _rescale(operator: Rescale, site: Site) -> Stored:
    """A command has one group's constants. With one scale, it can take all the whole blocks."""
    requant, lanes, (source,) = operator.requant, site.config.lanes, site.sources
    if requant.rounding not in RESCALES:
        raise ParameterError(f"the NPU has no rounding {requant.rounding}")
    target, fields = site.new(site.output_shape), _output_fields(replace(requant, rounding=DOUBLE))
    pixels, channels, first = target.image.pixels, target.image.channels, 0
    while first < channels:
        most = (channels - first) // lanes if requant.multiplier.size == 1 else 1
        blocks, live = min(max(1, most), LONGEST_SIDE), min(lanes, channels - first)
        image, offset = Image(blocks, pixels, live, lanes), first // lanes * pixels
        scales = requant.for_channels(np.minimum(first + np.arange(lanes), channels - 1))
        constants = payloads.constants(np.zeros(lanes, int), scales, np.zeros(lanes, int))
        tensors = Stored(image, source.buffer, 4 * offset), Stored(image, target.buffer, offset)
        computes, first = (..., slice(first, first + blocks * lanes)), first + blocks * lanes
        site.emit(
            Command(RESCALES[requant.rounding], *tensors, fields, None, constants, (), computes)
        )
    return target


@lower.register
def _pool(operator: Pool, site: Site) -> Stored:
    if math.prod(operator.kernel) > packets.MOST_POOL_TAPS:
        raise ParameterError(f"a window may have at most {packets.MOST_POOL_TAPS} taps")
    opcode = Opcode.AVERAGE_POOL if isinstance(operator, AveragePool) else Opcode.MAX_POOL
    fields = _window_fields(operator.kernel, operator.window) | _bounds(operator.activation)
    return _for_each_image(site, Command(opcode, *_one_image(site), fields))


@lower.register
def _reduction(operator: Reduction, site: Site) -> Stored:
    """The reduced axes become a window's rows; if need be, a copy first brings them together."""
    shape, source = site.shapes[0], site.sources[0]
    terms, rank = operator.terms(shape), len(shape)
    if terms > packets.MOST_POOL_TAPS:
        raise ParameterError(f"it may reduce at most {packets.MOST_POOL_TAPS} values to one")
    reduced = sorted(axis + rank for axis in operator.axes if shape[axis] > 1)
    first, last = (reduced[0], reduced[-1]) if reduced else (0, -1)
    if reduced and (last == rank - 1 or math.prod(shape[first : last + 1]) != terms):
        kept = [axis for axis in range(rank) if axis not in reduced and shape[axis] > 1]
        # Even with nothing kept, the result needs an axis of channels.
        view = source_view(site).broadcast((1, *shape))
        view = view.transposed([axis + 1 for axis in reduced + (kept or [-1])])
        source, shape, first, last = copied(site, view), view.shape, 0, len(reduced) - 1
    outer, inner = math.prod(shape[:first]), math.prod(shape[last + 1 : -1])
    source = Stored(replace(source.image, height=outer * terms, width=inner), source.buffer)

    fields = {"kernel_y": terms, "stride_y": terms}
    if isinstance(operator, ReduceSum):
        if operator.requant.activation != INT8:
            raise ParameterError("a sum cannot have an activation")
        fields["source_zero_point"] = operator.input_zero_point
        fields |= (
            _output_fields(operator.requant) | _scale_fields(operator.requant) | _bounds((0, 0))
        )
    name = operator.name + (
        ("_LOW", "_HIGH")[operator.byte] if isinstance(operator, ArgMax) else ""
    )
    target = site.new((outer, inner, source.image.channels))
    return site.reshaped(
        site.emit(Command(Opcode[name], source, target, fields)), site.output_shape
    )


@lower.register
def _binary(operator: Binary, site: Site) -> Stored:
    fields, target = _bounds(INT8), site.new(site.output_shape)
    if isinstance(operator, Rescaled | Mul):
        fields = _output_fields(operator.requant) | _scale_fields(operator.requant)
        fields["source_zero_point"], fields["second_zero_point"] = operator.zero_points
    if isinstance(operator, Rescaled):
        fields["source_multiplier"], fields["second_multiplier"] = operator.multipliers
        fields["source_shift"], fields["second_shift"] = operator.shifts
    if isinstance(operator, PRelu):
        fields["source_multiplier"], fields["source_shift"] = operator.unsloped
    a, b = (
        Stored(target.image, source.buffer)
        if math.prod(site.shapes[position]) == math.prod(site.output_shape)
        else copied(site, source_view(site, position).broadcast(site.output_shape))
        for position, source in enumerate(site.sources)
    )
    return site.emit(Command(Opcode[operator.name], a, target, fields, b))


@lower.register
def _clamp(operator: Clamp, site: Site) -> Stored:
    target = site.new(site.output_shape)
    return site.emit(Command(Opcode.CLAMP, site.sources[0], target, _bounds(operator.activation)))


@lower.register
def _lookup(operator: Lookup, site: Site) -> Stored:
    target, table = site.new(site.output_shape), payloads.table(operator.table, site.config.lanes)
    return site.emit(Command(Opcode.LOOKUP, site.sources[0], target, payload=table))


@lower.register
def _softmax(operator: Softmax, site: Site) -> Stored:
    if site.output_shape[-1] > packets.LONGEST_SOFTMAX:
        raise ParameterError(f"a row may have at most {packets.LONGEST_SOFTMAX} values")
    fields = {"source_multiplier": operator.multiplier, "source_shift": operator.shift}
    return site.emit(Command(Opcode.SOFTMAX, site.sources[0], site.new(site.output_shape), fields))


@lower.register
def _reshape(operator: Reshape, site: Site) -> Stored:
    (source,) = site.sources
    if site.read_as_one_row and not site.new(operator.shape).image.lies_like(source.image):
        return source
    return site.reshaped(source, operator.shape)


def _one_image(site: Site) -> tuple[Stored, Stored]:
    """The source and target of a command with a window, which takes one image of a batch."""
    if math.prod(site.output_shape[:-3]) == 1:
        return site.sources[0], site.new(site.output_shape)
    return site.new(site.shapes[0][-3:]), site.new(site.output_shape[-3:])


def _for_each_image(site: Site, command: Command) -> Stored:
    if command.source is site.sources[0]:
        return site.emit(command)
    source, target = source_view(site), View.of(site.new(site.output_shape), site.output_shape)
    for index in np.ndindex(site.output_shape[:-3]):
        copy(site, source.at(index), View.of(command.source, source.shape[-3:]))
        site.emit(replace(command, computes=index))
        copy(site, View.of(command.target, target.shape[-3:]), target.at(index))
    return target.stored


def _bounds(activation: tuple[int, int]) -> dict[str, int]:
    return {"act_min": activation[0], "act_max": activation[1]}


def _output_fields(requant: Requant) -> dict[str, int]:
    if requant.rounding != DOUBLE:
        raise ParameterError(f"the NPU's rounding is {DOUBLE}, not {requant.rounding}")
    return {"target_zero_point": requant.zero_point} | _bounds(requant.activation)


def _scale_fields(requant: Requant) -> dict[str, int]:
    return {"target_multiplier": int(requant.multiplier[0]), "target_shift": int(requant.shift[0])}


def _window_fields(kernel: Shape, window: Window) -> dict[str, int]:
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


def _weighted(
    operator: WeightedSum, source: Stored, target: Stored, site: Site, fields: dict[str, int]
) -> Command:
    terms, channels = operator.term_weights.shape
    if terms > packets.MOST_TERMS:
        raise ParameterError(f"a sum may have at most {packets.MOST_TERMS} terms")
    depthwise = isinstance(operator, DepthwiseConv2D)
    depth_multiplier = channels // source.image.channels if depthwise else 1
    restream = terms > site.config.weight_words
    passes = -(-target.image.pixels // site.config.rows) if restream else 1
    payload = payloads.weights(operator, depth_multiplier, passes, site.config.lanes)

    fields = fields | _output_fields(operator.requant)
    fields["source_zero_point"] = operator.input_zero_point
    fields["weight_zero_point"] = operator.weight_zero_point
    fields["depth_multiplier"] = depth_multiplier
    fields["restream"] = restream
    return Command(
        Opcode.DEPTHWISE if depthwise else Opcode.CONV, source, target, fields, None, payload
    )
