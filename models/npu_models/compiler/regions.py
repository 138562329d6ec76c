"""A box within a tensor, and what each operator needs in order to give just such a box."""

import math
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import TypeAlias

import numpy as np

from npu_models.compiler.moving import Fill
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.errors import ParameterError
from npu_models.reference import (
    BatchMatMul,
    Clamp,
    Concatenate,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    Gather,
    Lookup,
    Operator,
    Pad,
    Slice,
    Softmax,
    Tile,
    Transpose,
)
from npu_models.reference.elementwise import Binary
from npu_models.reference.pooling import Pool
from npu_models.reference.reduction import Reduction
from npu_models.reference.vector import TERM, Vector
from npu_models.reference.wide import Rescale, WideMatMul


@dataclass(frozen=True)
class Region:
    whole: Shape  # the tensor's shape, or any that it can be reshaped to
    spans: tuple[range, ...]

    @classmethod
    def all_of(cls, shape: Shape) -> "Region":
        return cls(shape, tuple(map(range, shape)))

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.spans))

    @property
    def index(self) -> tuple[slice, ...]:
        return tuple(slice(span.start, span.stop) for span in self.spans)

    def along(self, axis: int, span: range) -> "Region":
        spans = list(self.spans)
        spans[axis] = span
        return Region(self.whole, tuple(spans))

    def in_whole(self, places: Array) -> Array:
        """From row-major indices in the region to those in the tensor. -1 stays as it is."""
        if self.shape == self.whole:
            return places
        indices = np.ravel_multi_index(np.ix_(*self.spans), self.whole)
        return np.append(indices, -1)[places]


# The operator for a region of the result, and the region of each input; None for one not read
Part: TypeAlias = tuple[Operator, list[Region | None]]


@singledispatch
def restrict(operator: Operator, shapes: tuple[Shape, ...], result: Region) -> Part:
    raise ParameterError("it cannot be split into bands")


def period(operator: Operator, shapes: tuple[Shape, ...], axis: int) -> int | None:
    """A band must hold whole periods along an axis, or lie within one. None: it cannot be cut."""
    if isinstance(operator, Tile):
        return shapes[0][axis]
    if axis == -2 and isinstance(operator, Vector | WideMatMul):  # a value's planes
        return None
    if axis == -1 and isinstance(operator, DepthwiseConv2D):
        return int(operator.bias.size) // shapes[0][-1]
    return None if axis == -1 and isinstance(operator, Softmax) else 1


def _broadcast(shape: Shape, spans: tuple[range, ...]) -> Region:
    aligned = zip(shape, spans[len(spans) - len(shape) :], strict=True)
    return Region(shape, tuple(span if size > 1 else range(1) for size, span in aligned))


@restrict.register
def _by_value(
    operator: Binary | Clamp | Lookup | Softmax, shapes: tuple[Shape, ...], result: Region
) -> Part:
    return operator, [_broadcast(shape, result.spans) for shape in shapes]


@restrict.register
def _windowed(
    operator: Conv2D | DepthwiseConv2D | Pool, shapes: tuple[Shape, ...], result: Region
) -> Part:
    source, window, channels = Region(shapes[0], result.spans), operator.window, result.spans[-1]
    for axis in (0, 1):
        taps = range(operator.kernel[axis])
        window, read = window.cropped(axis, shapes[0][axis - 3], result.spans[axis - 3], taps)
        source = source.along(axis - 3, read)
    if isinstance(operator, Pool):
        return replace(operator, window=window), [source]
    read = range(shapes[0][-1])
    if isinstance(operator, DepthwiseConv2D):
        multiplier = operator.bias.size // shapes[0][-1]
        read = range(channels[0] // multiplier, channels[-1] // multiplier + 1)
    return replace(operator, window=window).for_channels(channels), [source.along(-1, read)]


@restrict.register
def _fully_connected(operator: FullyConnected, shapes: tuple[Shape, ...], result: Region) -> Part:
    terms = operator.weights.shape[1]
    source = Region((*result.whole[:-1], terms), (*result.spans[:-1], range(terms)))
    return replace(operator, rows=None).for_channels(result.spans[-1]), [source]


@restrict.register
def _matmul(operator: BatchMatMul | WideMatMul, shapes: tuple[Shape, ...], result: Region) -> Part:
    spans = _without_planes(result) if isinstance(operator, WideMatMul) else result.spans
    (*batch, rows, columns), terms = spans, range(shapes[0][-1])
    a, b = (
        _broadcast(shapes[0], (*batch, rows, terms)),
        _broadcast(shapes[1], (*batch, terms, columns)),
    )
    return operator, [a, b]


def _without_planes(result: Region) -> tuple[range, ...]:
    if len(result.spans[-2]) != result.whole[-2]:
        raise ParameterError("a value's bytes cannot be parted")
    return (*result.spans[:-2], result.spans[-1])


@restrict.register
def _vector(operator: Vector, shapes: tuple[Shape, ...], result: Region) -> Part:
    spans, sources = _without_planes(result), list[Region | None]()
    for shape, axes in zip(shapes, operator.axes, strict=True):
        *rows, channels = (
            range(size) if axis == TERM or size == 1 else spans[axis]
            for axis, size in zip(axes, (*shape[:-2], shape[-1]), strict=True)
        )
        sources.append(Region(shape, (*rows, range(shape[-2]), channels)))
    return operator, sources


@restrict.register
def _rescale(operator: Rescale, shapes: tuple[Shape, ...], result: Region) -> Part:
    source = Region(shapes[0], result.spans).along(-2, range(4))
    return Rescale(operator.requant.for_channels(result.spans[-1])), [source]


@restrict.register
def _reduction(operator: Reduction, shapes: tuple[Shape, ...], result: Region) -> Part:
    source = Region(shapes[0], result.spans)
    for axis in operator.axes:
        source = source.along(axis, range(shapes[0][axis]))
    return operator, [source]


@restrict.register
def _transpose(operator: Transpose, shapes: tuple[Shape, ...], result: Region) -> Part:
    spans = tuple(result.spans[operator.order.index(axis)] for axis in range(len(shapes[0])))
    return operator, [Region(shapes[0], spans)]


@restrict.register
def _slice(operator: Slice, shapes: tuple[Shape, ...], result: Region) -> Part:
    ends = [
        (start + step * span[0], start + step * span[-1])
        for start, step, span in zip(operator.starts, operator.steps, result.spans, strict=True)
    ]
    source = Region(shapes[0], tuple(range(min(pair), max(pair) + 1) for pair in ends))
    starts = tuple(pair[0] - min(pair) for pair in ends)
    return Slice(starts, operator.steps, result.shape), [source]


@restrict.register
def _pad(operator: Pad, shapes: tuple[Shape, ...], result: Region) -> Part:
    axes = list(zip(result.spans, operator.before, shapes[0], strict=True))
    source = Region(shapes[0], tuple(_overlap(*axis) for axis in axes))
    if not math.prod(source.shape):
        return Fill(result.shape, operator.value), [None]
    before = tuple(max(0, start - span.start) for span, start, _ in axes)
    after = tuple(max(0, span.stop - start - size) for span, start, size in axes)
    return Pad(before, after, operator.value), [source]


@restrict.register
def _tile(operator: Tile, shapes: tuple[Shape, ...], result: Region) -> Part:
    axes = list(zip(result.spans, shapes[0], strict=True))
    spans = tuple(range(span[0] % size, span[-1] % size + 1) for span, size in axes)
    return Tile(tuple(-(-len(span) // size) for span, size in axes)), [Region(shapes[0], spans)]


@restrict.register
def _gather(operator: Gather, shapes: tuple[Shape, ...], result: Region) -> Part:
    indices = np.asarray(operator.indices)[result.index[operator.axis]]
    read = range(indices.min(), indices.max() + 1)
    source = Region(shapes[0], result.spans).along(operator.axis, read)
    return Gather(operator.axis, indices - read.start), [source]


@restrict.register
def _concatenate(operator: Concatenate, shapes: tuple[Shape, ...], result: Region) -> Part:
    sources: list[Region | None] = []
    axis, start = operator.axis, 0
    for shape in shapes:
        read = _overlap(result.spans[axis], start, shape[axis])
        sources.append(Region(shape, result.spans).along(axis, read) if read else None)
        start += shape[axis]
    return operator, sources


def _overlap(span: range, start: int, size: int) -> range:
    """The part within `span` of `size` values that begin at `start`."""
    return range(max(0, span.start - start), min(size, span.stop - start))
