"""Operators that only move values. On constants, of any type, they are worked out at once."""

import itertools
import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npu_models.frontends.limits import MOST_ELEMENTS
from npu_models.frontends.tflite.operands import Converter, Operands, counted_back
from npu_models.numerics.arrays import Shape
from npu_models.numerics.errors import ParameterError
from npu_models.reference import Concatenate, Gather, Pad, Reshape, Slice, Tile, Transpose

MOST_INDICES = 2**16


def _one(operands: Operands, position: int, what: str) -> int:
    values = operands.integers(position, what, most=1)
    if not values:
        raise ParameterError(f"its {what} is empty")
    return values[0]


def _for_each_axis(operands: Operands, position: int, what: str, each: int = 1) -> Shape:
    values = operands.integers(position, what)
    if len(values) != each * len(operands.shape()):
        raise ParameterError(f"its {what} do not suit an input of shape {operands.shape()}")
    return tuple(values)


def _reshape(operands: Operands) -> None:
    source, target = operands.moved(), operands.optional(1)
    in_options = getattr(operands.node.options, "newShape", None)
    if target is not None and len(operands.shape(1)) == 1:
        shape = operands.integers(1, "shape")
    else:
        shape = list(operands.output.shape if in_options is None else map(int, in_options[:8]))
    if shape.count(-1) == 1 and 0 not in shape:
        shape[shape.index(-1)] = math.prod(operands.shape()) // -math.prod(shape)
    operands.finish(Reshape(tuple(shape)), source)


def _with_axis(shape: Shape, axis: int) -> Shape:
    place = counted_back(axis, len(shape) + 1) + len(shape) + 1
    return (*shape[:place], 1, *shape[place:])


def _expand_dims(operands: Operands) -> None:
    operands.finish(
        Reshape(_with_axis(operands.shape(), _one(operands, 1, "axis"))), operands.moved()
    )


def _squeeze(operands: Operands) -> None:
    shape, listed = operands.shape(), operands.options(schema.SqueezeOptionsT).squeezeDims
    axes = {counted_back(int(axis), len(shape)) for axis in (() if listed is None else listed)}
    kept = [n for axis, n in enumerate(shape, -len(shape)) if (axis not in axes if axes else n > 1)]
    operands.finish(Reshape(tuple(kept)), operands.moved())


def _transpose(operands: Operands) -> None:
    order, rank = _for_each_axis(operands, 1, "axes"), len(operands.shape())
    operands.finish(Transpose(tuple(counted_back(n, rank) + rank for n in order)), operands.moved())


def _tile(operands: Operands) -> None:
    operands.finish(Tile(_for_each_axis(operands, 1, "multiples")), operands.moved())


def paddings(operands: Operands) -> Pad:
    sides, value = _for_each_axis(operands, 1, "paddings", each=2), operands.result.zero_point
    if operands.optional(2):
        given = operands.constant(2, "int8", "value")
        if given.size != 1:
            raise ParameterError("it must pad with one value")
        value = int(given.item())
    return Pad(sides[::2], sides[1::2], value)


def _pad(operands: Operands) -> None:
    operands.finish(paddings(operands), operands.activation())


def _of_ranges(ranges: list[range]) -> Slice:
    starts, steps = (tuple(getattr(each, name) for each in ranges) for name in ("start", "step"))
    return Slice(starts, steps, tuple(map(len, ranges)))


def _slice(operands: Operands) -> None:
    starts, sizes = _for_each_axis(operands, 1, "starts"), _for_each_axis(operands, 2, "sizes")
    axes = zip(starts, sizes, operands.shape(), strict=True)
    shape = tuple(whole - start if size == -1 else size for start, size, whole in axes)
    operands.finish(Slice(starts, (1,) * len(shape), shape), operands.moved())


def _strided_slice(operands: Operands) -> None:
    options, sizes = operands.options(schema.StridedSliceOptionsT), list(operands.shape())
    settings = [operands.integers(n, "begin, end and strides") for n in (1, 2, 3)]
    if len(set(map(len, settings))) != 1 or 0 in settings[2]:
        raise ParameterError("its begin, end and strides must be equally long, with no stride of 0")
    ranges: list[range] = []
    shape: list[int] = []
    entries = list(zip(*settings, strict=True))

    def take_whole(count: int) -> None:
        for _ in range(count):
            shape.append(sizes.pop(0))
            ranges.append(range(shape[-1]))

    for n, (begin, end, stride) in enumerate(entries):
        if options.ellipsisMask >> n & 1:
            later = sum(not options.newAxisMask >> m & 1 for m in range(n + 1, len(entries)))
            take_whole(len(sizes) - later)
        elif options.newAxisMask >> n & 1:
            shape.append(1)
        elif not sizes:
            raise ParameterError("it slices more axes than its input has")
        else:
            first = None if options.beginMask >> n & 1 else begin
            last = None if options.endMask >> n & 1 else end + begin * bool(options.offset)
            shrunk, axis = options.shrinkAxisMask >> n & 1, range(sizes.pop(0))
            ranges.append(axis[first::stride][:1] if shrunk else axis[first:last:stride])
            shape += [] if shrunk else [len(ranges[-1])]
    take_whole(len(sizes))
    if not all(ranges):
        raise ParameterError("its slice is empty")
    _finish_reshaped(operands, _of_ranges(ranges), tuple(shape), operands.moved())


def _finish_reshaped(
    operands: Operands, operator: Slice, shape: Shape, source: int, position: int = 0
) -> None:
    if operator.shape == shape:
        operands.finish(operator, source, position=position)
    else:
        operands.finish(Reshape(shape), operands.then(operator, source), position=position)


def _pieces(
    operands: Operands, source: int, axis: int, sizes: list[int], keep: bool = True
) -> None:
    shape = operands.known.shapes[source]
    if sum(sizes) != shape[axis] or len(sizes) != len(operands.node.outputs):
        raise ParameterError(f"its outputs do not make up the {shape[axis]} values of its axis")
    ends = itertools.pairwise([0, *itertools.accumulate(sizes)])
    for position, (start, stop) in enumerate(ends):
        ranges = list(map(range, shape))
        ranges[axis] = range(start, stop)
        piece = _of_ranges(ranges)
        without = (*shape[:axis], *shape[axis:][1:])
        _finish_reshaped(operands, piece, piece.shape if keep else without, source, position)


def _split(operands: Operands) -> None:
    source, count = operands.moved(1), len(operands.node.outputs)
    axis = counted_back(_one(operands, 0, "axis"), len(operands.shape(1)))
    _pieces(operands, source, axis, [operands.shape(1)[axis] // count] * count)


def _split_v(operands: Operands) -> None:
    axis = counted_back(_one(operands, 2, "axis"), len(operands.shape()))
    sizes = operands.integers(1, "sizes", most=len(operands.node.outputs))
    rest = operands.shape()[axis] - sum(sizes) - 1
    _pieces(operands, operands.moved(), axis, [rest if size == -1 else size for size in sizes])


def _unpack(operands: Operands) -> None:
    axis = counted_back(operands.options(schema.UnpackOptionsT).axis, len(operands.shape()))
    _pieces(operands, operands.moved(), axis, [1] * len(operands.node.outputs), keep=False)


def _concatenation(operands: Operands) -> None:
    options = operands.options(schema.ConcatenationOptionsT)
    if options.fusedActivationFunction:
        raise ParameterError("a fused activation is not supported")
    positions = [n for n in range(len(operands.node.inputs)) if 0 not in operands.shape(n)]
    if operands.output.dtype == "int8" and any(
        operands.quantization(n) != operands.result for n in positions
    ):
        raise ParameterError("its inputs and output must have the same quantization")
    axis = counted_back(options.axis, len(operands.shape()))
    operands.finish(Concatenate(axis), *map(operands.moved, positions))


def _pack(operands: Operands) -> None:
    axis = counted_back(operands.options(schema.PackOptionsT).axis, len(operands.shape()) + 1)
    sources = [
        operands.then(Reshape(_with_axis(operands.shape(n), axis)), operands.moved(n))
        for n in range(len(operands.node.inputs))
    ]
    operands.finish(Concatenate(axis), *sources)


def _gather(operands: Operands) -> None:
    options, shape = operands.options(schema.GatherOptionsT), operands.shape()
    if options.batchDims:
        raise ParameterError("batch_dims is not supported")
    axis, indices = (
        counted_back(options.axis, len(shape)),
        operands.integers(1, "indices", MOST_INDICES),
    )
    gathered = operands.then(Gather(axis, np.array(indices)), operands.moved())
    operands.finish(Reshape((*shape[:axis], *operands.shape(1), *shape[axis:][1:])), gathered)


def _resize_nearest(operands: Operands) -> None:
    options = operands.options(schema.ResizeNearestNeighborOptionsT)
    aligned, offset = bool(options.alignCorners), np.float32(0.5 * bool(options.halfPixelCenters))
    shape, sizes = operands.shape(), operands.integers(1, "size")
    if len(shape) != 4 or len(sizes) != 2 or not 1 <= min(sizes) <= max(sizes) <= MOST_INDICES:
        raise ParameterError(f"it must resize 4 axes to a height and width of 1 to {MOST_INDICES}")

    def gather(axis: int) -> Gather:
        before, after = shape[axis], sizes[axis + 3]
        ends = aligned and after > 1
        scale = np.float32(before - ends) / np.float32(after - ends)
        places = ((np.arange(after, dtype=np.float32) + offset) * scale).astype(np.float64)
        return Gather(axis, np.floor(places + 0.5 * aligned).astype(np.int64).clip(0, before - 1))

    operands.finish(gather(-2), operands.then(gather(-3), operands.activation()))


def block_settings(operands: Operands) -> tuple[list[int], list[int]]:
    """The block, and the paddings or crops, of SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND."""
    block, sides = operands.integers(1, "block"), operands.integers(2, "paddings")
    if len(block) not in (1, 2) or len(operands.shape()) != len(block) + 2:
        raise ParameterError("it must have 3 or 4 axes, and a block for the 1 or 2 in the middle")
    if len(sides) != 2 * len(block) or min(sides) < 0 or not 1 <= min(block) <= MOST_ELEMENTS:
        raise ParameterError("its block must be positive, with two sides to each axis")
    return block, sides


def _space_to_batch(operands: Operands) -> None:
    block, sides = block_settings(operands)
    x = operands.activation()
    if any(sides):
        x = operands.then(
            Pad((0, *sides[::2], 0), (0, *sides[1::2], 0), operands.result.zero_point), x
        )
    batch, *sizes, channels = operands.known.shapes[x]
    counts = [size // step for size, step in zip(sizes, block, strict=True)]
    pairs = itertools.chain(*zip(counts, block, strict=True))
    x, last = operands.then(Reshape((batch, *pairs, channels)), x), 2 * len(block) + 1
    x = operands.then(Transpose((*range(2, last, 2), 0, *range(1, last, 2), last)), x)
    operands.finish(Reshape((batch * math.prod(block), *counts, channels)), x)


def batch_to_space(operands: Operands) -> None:
    (block, crops), (images, *counts, channels) = block_settings(operands), operands.shape()
    batch, axes = images // math.prod(block), len(block)
    x = operands.then(Reshape((*block, batch, *counts, channels)), operands.activation())
    pairs = itertools.chain(*((axes + 1 + n, n) for n in range(axes)))
    x = operands.then(Transpose((axes, *pairs, 2 * axes + 1)), x)
    sizes = [count * step for count, step in zip(counts, block, strict=True)]
    x = operands.then(Reshape((batch, *sizes, channels)), x)
    kept = [range(crops[2 * n], size - crops[2 * n + 1]) for n, size in enumerate(sizes)]
    operands.finish(_of_ranges([range(batch), *kept, range(channels)]), x)


CONVERTERS: dict[str, Converter] = {
    "RESHAPE": _reshape,
    "EXPAND_DIMS": _expand_dims,
    "SQUEEZE": _squeeze,
    "TRANSPOSE": _transpose,
    "TILE": _tile,
    "PAD": _pad,
    "PADV2": _pad,
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "SPLIT": _split,
    "SPLIT_V": _split_v,
    "UNPACK": _unpack,
    "CONCATENATION": _concatenation,
    "PACK": _pack,
    "GATHER": _gather,
    "RESIZE_NEAREST_NEIGHBOR": _resize_nearest,
    "SPACE_TO_BATCH_ND": _space_to_batch,
}
