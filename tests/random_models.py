"""Seeded random graphs of every operator that the NPU runs, as real .tflite files.

Shapes are worked out here with numpy, apart from the front end that they test.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npu_dv.operators.draw import OperatorDraw
from npu_models.frontends.tflite.writer import TfliteWriter

LARGEST = 1500  # values in a tensor that is to grow
FIXED_OUTPUTS = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0), "SOFTMAX": (1 / 256, -128)}
# As the converter leaves them. tflite-micro cannot quantize an infinity, so LOG is not here.
IN_FLOAT32 = ("EXP", "SQRT", "SIN", "COS", "NEG")


class Value(NamedTuple):
    tensor: int
    shape: tuple
    scale: float
    zero_point: int

    @property
    def blank(self):
        return np.zeros(self.shape, np.int8)


class RandomModel:
    def __init__(self, seed, only=None, side=7):
        self.draw = draw = OperatorDraw(seed, "model")
        self.writer, self.inputs, self.values, self.ends = TfliteWriter(), [], [], []
        self.names = []
        rank = draw.choice((1, 2, 3, 3, 4, 4, 4, 4, 4, 4, 5, 6))
        shape = [*draw.integers(1, side if rank < 5 else side // 2, rank - 1).tolist()]
        shape.append(draw.integer(1, 3 * side - 1))
        shape[0] = draw.choice((1, 1, 1, 2)) if rank > 3 else shape[0]
        self.x = self.new_input(tuple(shape))
        for _ in range(1 if only else draw.integer(2, 6)):
            name = only or draw.choice(list(OPERATORS))
            if not only and self.x.blank.size > LARGEST:
                name = "STRIDED_SLICE"
            OPERATORS[name](self, name)
        read = {n for step in self.writer.operators for n in step.inputs}
        outputs = [value.tensor for value in self.values if value.tensor not in read]
        self.content = self.writer.content([n.tensor for n in self.inputs], outputs + self.ends)

    def quantization(self, scale=None):
        draw = self.draw
        scale = scale * draw.rng.uniform(0.7, 1.5) if scale else 2 ** draw.rng.uniform(-6, -3)
        zero_point = draw.choice((-128, 127)) if draw.chance(0.1) else draw.integer(-50, 50)
        return float(np.float32(np.clip(scale, 2**-10, 2**6))), zero_point

    def value(self, shape, quantization):
        return Value(self.writer.tensor(shape, *quantization), tuple(shape), *quantization)

    def new_input(self, shape, quantization=None):
        self.inputs.append(self.value(shape, quantization or self.quantization()))
        return self.inputs[-1]

    def operand(self, shape, quantization=None):
        """An earlier result if one fits, or else a new input or constant."""
        fitting = [n for n in self.values if n.shape == shape and quantization in (None, n[2:])]
        if fitting and self.draw.chance(0.6):
            return self.draw.choice(fitting)
        quantization = quantization or self.quantization(self.x.scale)
        if self.draw.chance(0.5):
            return self.new_input(shape, quantization)
        tensor = self.writer.constant(self.draw.int8(*shape), *quantization)
        return Value(tensor, shape, *quantization)

    def integers(self, values):
        return self.writer.constant(np.array(values, np.int32))

    def add(self, name, inputs, shapes, quantization=None, options=None):
        """`shapes` is a list for an operator with several outputs."""
        several = shapes if isinstance(shapes, list) else [shapes]
        first, *more = results = [self.value(n, quantization or self.x[2:]) for n in several]
        tensors = [getattr(each, "tensor", each) for each in inputs]
        self.writer.operator(name, tensors, first.tensor, options, *(n.tensor for n in more))
        self.values += results
        self.names.append(name)
        self.x = self.draw.choice(results)

    def axis(self, extra=0):
        rank = len(self.x.shape) + extra
        return self.draw.integer(-rank, rank - 1)

    def with_rank(self, lowest, highest):
        shape = self.x.shape
        if not lowest <= len(shape) <= highest:
            shape = (math.prod(shape[: 1 - highest]), *shape[1 - highest :]) if highest > 1 else ()
            shape = self.x.shape if len(self.x.shape) < lowest else shape
            shape = (1,) * (lowest - len(shape)) + shape
            self.add("RESHAPE", [self.x, self.integers(shape)], shape)

    def fused(self):
        return self.draw.choice((0, 0, 0, 1, 2, 3))

    def binary(self, name):
        draw, x = self.draw, self.x
        wider = tuple(draw.integer(1, 3) if n == 1 else n for n in x.shape)
        shape = draw.choice((x.shape, draw.broadcasting(x.shape), draw.broadcasting(wider)))
        raw = name in ("MAXIMUM", "MINIMUM")
        other = self.operand(
            draw.broadcasting(x.shape) if name == "PRELU" else shape, x[2:] if raw else None
        )
        a, b = (x, other) if name == "PRELU" or draw.chance(0.6) else (other, x)
        spread = math.hypot(a.scale, b.scale)
        scale = {"MUL": 90 * a.scale * b.scale, "SQUARED_DIFFERENCE": 150 * spread**2}
        scale["PRELU"] = a.scale * max(1, 60 * b.scale)
        options = {"ADD": schema.AddOptionsT, "SUB": schema.SubOptionsT, "MUL": schema.MulOptionsT}
        self.add(
            name,
            [a, b],
            np.broadcast_shapes(a.shape, b.shape),
            None if raw else self.quantization(scale.get(name, spread)),
            options[name](fusedActivationFunction=self.fused()) if name in options else None,
        )

    def function(self, name):
        x, options = self.x, None
        if name == "SOFTMAX":
            self.with_rank(1, 6)
            x, options = self.x, schema.SoftmaxOptionsT(beta=1.0)
        if name == "LEAKY_RELU":
            options = schema.LeakyReluOptionsT(alpha=self.draw.rng.uniform(-0.2, 1.2))
        if name in ("RSQRT", "LOG", "SQRT"):  # tflite-micro stops at a negative input
            self.add("QUANTIZE", [x], x.shape, (self.quantization(x.scale)[0], -128))
            x = self.x
        quantization = FIXED_OUTPUTS.get(name) or self.quantization(x.scale)
        # tflite-micro gets RELU6 right only without rescaling.
        if name == "RELU6" or (name not in FIXED_OUTPUTS and self.draw.chance(0.15)):
            quantization = x[2:]
        if (
            name in IN_FLOAT32
            and x.scale < (0.06 if name == "EXP" else 1)
            and self.draw.chance(0.7)
        ):
            real, result = (self.writer.tensor(x.shape, dtype="float32") for _ in "ab")
            self.writer.operator("DEQUANTIZE", [x.tensor], real)
            self.writer.operator(name, [real], result)
            self.add("QUANTIZE", [result], x.shape, quantization)
            self.names.append(name)
        else:
            self.add(name, [x], x.shape, quantization, options)

    def reduction(self, name):
        self.with_rank(1, 6)
        draw, x, keep = self.draw, self.x, self.draw.chance(0.6)
        axes = [self.axis() for _ in range(draw.choice((1, 1, 2, 3)))]
        distinct = tuple({axis % len(x.shape) for axis in axes})
        shape = x.blank.sum(distinct, keepdims=keep).shape
        terms = x.blank.size // math.prod(shape)
        scale = x.scale * terms ** {"MEAN": -0.2, "SUM": 0.8}.get(name, 0)
        quantization = self.quantization(scale) if name in ("MEAN", "SUM") else None
        if name == "MEAN" and draw.chance(0.4):  # kernels often have a path of their own for this
            quantization = None
        options = schema.ReducerOptionsT(keepDims=keep)
        self.add(name, [x, self.integers(axes)], shape, quantization, options)

    def arg_max(self, name):
        self.with_rank(1, 6)
        axis, options = self.axis(), schema.ArgMaxOptionsT(outputType=schema.TensorType.INT32)
        self.ends.append(self.writer.tensor(self.x.blank.sum(axis).shape, dtype="int32"))
        self.writer.operator(name, [self.x.tensor, self.integers(axis)], self.ends[-1], options)
        self.names.append(name)

    def weights(self, shape, axis, terms):
        """The weights and the bias, and a quantization that suits the sums."""
        draw, x, channels = self.draw, self.x, shape[axis]
        scales = draw.rng.uniform(0.5, 1, draw.choice((1, channels))) / 128 / math.sqrt(terms)
        weights = self.writer.constant(draw.int8(*shape).clip(-127), scales, 0, axis)
        biases = draw.integers(-3000, 3000, channels).astype(np.int32)
        bias = self.writer.constant(biases, np.float32(scales).astype(float) * x.scale)
        return [x, weights, bias], self.quantization(x.scale)

    def window(self, name, dilated=False):
        self.with_rank(4, 4)
        draw = self.draw
        if not dilated and draw.chance(0.3):
            sides = [(0, 0), *draw.integers(0, 2, (2, 2)).tolist(), (0, 0)]
            self.add("PAD", [self.x, self.integers(sides)], np.pad(self.x.blank, sides).shape)
        batch, *sizes, channels = self.x.shape
        same, is_pool = not dilated and draw.chance(0.5), "POOL" in name
        kernel = [draw.integer(1, 3 if same else min(3, size)) for size in sizes]
        stride = [1 if dilated else draw.choice((1, 1, 2, 3)) for _ in sizes]
        gap = draw.integer(1, 2) if same and not is_pool else 1
        sizes = [
            -(-(n - (k - 1) * (not same)) // s)
            for n, k, s in zip(sizes, kernel, stride, strict=True)
        ]
        settings = {"padding": int(not same), "strideH": stride[0], "strideW": stride[1]}
        settings["fusedActivationFunction"] = self.fused()
        if is_pool:
            options = schema.Pool2DOptionsT(
                filterHeight=kernel[0], filterWidth=kernel[1], **settings
            )
            return self.add(name, [self.x], (batch, *sizes, channels), None, options)
        settings |= {"dilationHFactor": gap, "dilationWFactor": gap}
        if name == "CONV_2D":
            outputs, options = draw.integer(1, 18), schema.Conv2DOptionsT(**settings)
            found = self.weights((outputs, *kernel, channels), 0, math.prod(kernel) * channels)
        else:
            depth = draw.choice((1, 1, 2))
            outputs = channels * depth
            options = schema.DepthwiseConv2DOptionsT(depthMultiplier=depth, **settings)
            found = self.weights((1, *kernel, outputs), 3, math.prod(kernel))
        return self.add(name, found[0], (batch, *sizes, outputs), found[1], options)

    def through_batches(self, name):
        self.with_rank(4, 4)
        draw, (batch, *sizes, channels) = self.draw, self.x.shape
        block, before = draw.integers(1, 3, 2), draw.integers(0, 2, 2)
        after = -(sizes + before) % block
        shape = (batch * block.prod(), *(sizes + before + after) // block, channels)
        sides = np.stack([before, after], axis=1)
        if draw.chance(0.6):
            frame, sides = np.pad(sides, [(1, 1), (0, 0)]), 0 * sides
            self.add("PAD", [self.x, self.integers(frame)], np.pad(self.x.blank, frame).shape)
        self.add(name, [self.x, self.integers(block), self.integers(sides)], tuple(map(int, shape)))
        if draw.chance(0.8):
            self.window(draw.choice(("CONV_2D", "DEPTHWISE_CONV_2D")), dilated=True)
        sizes = np.array(self.x.shape[1:3]) * block
        crops = np.stack([[0, 0], np.minimum(after + draw.chance(0.2), sizes - 1)], axis=1)
        shape = (batch, *(sizes - crops[:, 1]).tolist(), self.x.shape[-1])
        self.add("BATCH_TO_SPACE_ND", [self.x, self.integers(block), self.integers(crops)], shape)

    def fully_connected(self, name):
        self.with_rank(2, 4)
        shape, outputs, keep = self.x.shape, self.draw.integer(1, 18), self.draw.chance(0.5)
        terms = shape[-1] if keep else math.prod(shape[self.draw.integer(1, len(shape) - 1) :])
        inputs, quantization = self.weights((outputs, terms), 0, terms)
        rows = shape[:-1] if keep else (math.prod(shape) // terms,)
        options = schema.FullyConnectedOptionsT(self.fused(), keepNumDims=keep)
        self.add(name, inputs, (*rows, outputs), quantization, options)

    def matmul(self, name):
        self.with_rank(2, 5)
        draw, a = self.draw, self.x
        turn_a, turn_b = draw.chance(0.3), draw.chance(0.3)
        left = a.blank.swapaxes(-1, -2) if turn_a else a.blank
        batch = draw.broadcasting(tuple(draw.integer(1, 2) if n == 1 else n for n in a.shape[:-2]))
        right = np.zeros((*batch, left.shape[-1], draw.integer(1, 18)), np.int8)
        b = self.operand((right.swapaxes(-1, -2) if turn_b else right).shape)
        quantization = self.quantization(a.scale * b.scale * 100 * left.shape[-1] ** 0.7)
        options = schema.BatchMatMulOptionsT(adjX=turn_a, adjY=turn_b)
        self.add(name, [a, b], (left @ right).shape, quantization, options)

    def reshape(self, name):
        x, draw = self.x, self.draw
        if name == "EXPAND_DIMS" and len(x.shape) < 6:
            axis = self.axis(1)
            self.add(name, [x, self.integers(axis)], np.expand_dims(x.blank, axis).shape)
        elif name == "SQUEEZE":
            axes = [n for n, size in enumerate(x.shape) if size == 1 and draw.chance(0.7)]
            shape = x.blank.squeeze(tuple(axes) or None).shape
            self.add(name, [x], shape, None, schema.SqueezeOptionsT(squeezeDims=axes))
        else:
            size = x.blank.size
            last = draw.choice([n for n in range(1, size + 1) if size % n == 0])
            self.add("RESHAPE", [x, self.integers([1, -1, last])], (1, size // last, last))

    def flatten(self, name):
        """As Keras leaves it, with the batch read from the shape at run time."""
        self.with_rank(2, 6)
        x, rest = self.x, math.prod(self.x.shape[1:])
        shapes = ((len(x.shape),), (), (2,))
        shape, batch, packed = (self.writer.tensor(n, dtype="int32") for n in shapes)
        self.writer.operator(name, [x.tensor], shape, schema.ShapeOptionsT(schema.TensorType.INT32))
        first = [shape, *(self.integers([n]) for n in (0, 1, 1))]
        options = schema.StridedSliceOptionsT(shrinkAxisMask=1)
        self.writer.operator("STRIDED_SLICE", first, batch, options)
        self.writer.operator("PACK", [batch, self.integers(rest)], packed, schema.PackOptionsT(2))
        self.add("RESHAPE", [x, packed], (x.shape[0], rest))
        self.names.append(name)

    def move(self, name):
        self.with_rank(1, 6)
        draw, x, rank = self.draw, self.x, len(self.x.shape)
        some = draw.rng.random(rank) < 2 / rank
        if name == "TRANSPOSE":
            setting = draw.rng.permutation(rank)
            shape = x.blank.transpose(setting).shape
        elif name == "TILE":
            setting = np.where(some, draw.integers(1, 3, rank), 1)
            shape = np.tile(x.blank, setting).shape
        else:
            setting = draw.integers(0, 2, (rank, 2)) * some[:, None]
            shape = np.pad(x.blank, setting).shape
        fill = [self.writer.constant(draw.int8(1), *x[2:])] if name == "PADV2" else []
        self.add(name, [x, self.integers(setting), *fill], shape)

    def slice(self, name):
        self.with_rank(1, 6)
        draw, x = self.draw, self.x
        if name == "SLICE":
            starts = [draw.integer(0, n // 2) for n in x.shape]
            sizes = [draw.integer(1, n - at) for n, at in zip(x.shape, starts, strict=True)]
            written = [
                -1 if at + n == whole and draw.chance(0.5) else n
                for at, n, whole in zip(starts, sizes, x.shape, strict=True)
            ]
            return self.add(name, [x, self.integers(starts), self.integers(written)], tuple(sizes))
        options, index, settings = schema.StridedSliceOptionsT(), [], []
        for axis, size in enumerate(x.shape):
            step, (low, high) = (
                draw.choice((1, 1, 2, -1, -3)),
                sorted(draw.integers(0, size - 1, 2).tolist()),
            )
            begin, end = (low, high + 1) if step > 0 else (high, low - 1 - size)
            begin -= size * draw.chance(0.3)
            whole = [draw.chance(0.4) for _ in "ab"]
            if step > 0 and draw.chance(0.15):
                options.shrinkAxisMask |= 1 << axis
                index.append(begin)
                settings.append((begin, begin + 1, 1))
                continue
            options.beginMask |= whole[0] << axis
            options.endMask |= whole[1] << axis
            index.append(slice(None if whole[0] else begin, None if whole[1] else end, step))
            settings.append((begin, end, step))
        inputs = [x, *map(self.integers, zip(*settings, strict=True))]
        return self.add(name, inputs, x.blank[tuple(index)].shape, None, options)

    def split(self, name):
        self.with_rank(1, 6)
        draw, x, axis = self.draw, self.x, self.axis()
        size = x.shape[axis]
        if name == "UNPACK" and size <= 6:
            options = schema.UnpackOptionsT(size, axis)
            self.add(name, [x], [x.blank.sum(axis).shape] * size, None, options)
        elif name == "SPLIT":
            count = draw.choice([n for n in range(1, 5) if size % n == 0])
            shapes = [each.shape for each in np.split(x.blank, count, axis)]
            self.add(name, [self.integers(axis), x], shapes, None, schema.SplitOptionsT(count))
        else:
            cuts = sorted(set(draw.integers(1, size, 2).tolist()) - {size})
            sizes = [b - a for a, b in itertools.pairwise([0, *cuts, size])]
            shapes = [each.shape for each in np.split(x.blank, cuts, axis)]
            sizes[draw.integer(0, len(sizes) - 1)] = -1
            inputs = [x, self.integers(sizes), self.integers(axis)]
            self.add("SPLIT_V", inputs, shapes, None, schema.SplitVOptionsT(len(sizes)))

    def join(self, name):
        self.with_rank(1, 5 if name == "PACK" else 6)
        draw, x, axis = self.draw, self.x, self.axis(name == "PACK")
        parts = [x]
        for _ in range(draw.integer(1, 2)):
            shape = list(x.shape)
            if name != "PACK":
                shape[axis] = draw.integer(1, 9)
            parts.insert(draw.integer(0, len(parts)), self.operand(tuple(shape), x[2:]))
        joined = (np.stack if name == "PACK" else np.concatenate)([n.blank for n in parts], axis)
        pack, concatenate = (
            schema.PackOptionsT(len(parts), axis),
            schema.ConcatenationOptionsT(axis),
        )
        self.add(name, parts, joined.shape, None, pack if name == "PACK" else concatenate)

    def gather(self, name):
        self.with_rank(1, 6)
        x, axis = self.x, self.axis()
        indices = self.draw.integers(0, x.shape[axis] - 1, self.draw.integer(1, 4))
        shape = np.take(x.blank, indices, axis).shape
        self.add(name, [x, self.integers(indices)], shape, None, schema.GatherOptionsT(axis))

    def resize(self, name):
        self.with_rank(4, 4)
        draw, x = self.draw, self.x
        sizes = [draw.choice((2 * n, draw.integer(1, 2 * n))) for n in x.shape[1:3]]
        aligned, centred = draw.choice(((False, False), (True, False), (False, True)))
        options = schema.ResizeNearestNeighborOptionsT(aligned, centred)
        self.add(name, [x, self.integers(sizes)], (x.shape[0], *sizes, x.shape[3]), None, options)


OPERATORS = {
    name: method
    for method, names in {
        RandomModel.binary: "ADD SUB MUL MAXIMUM MINIMUM SQUARED_DIFFERENCE PRELU",
        RandomModel.function: "LOGISTIC TANH HARD_SWISH LEAKY_RELU RELU RELU6 ELU ABS RSQRT "
        "QUANTIZE EXP LOG SQRT GELU SIN COS NEG RELU_N1_TO_1 SOFTMAX",
        RandomModel.reduction: "MEAN SUM REDUCE_MAX REDUCE_MIN",
        RandomModel.arg_max: "ARG_MAX",
        RandomModel.window: "CONV_2D DEPTHWISE_CONV_2D MAX_POOL_2D AVERAGE_POOL_2D",
        RandomModel.through_batches: "SPACE_TO_BATCH_ND",
        RandomModel.fully_connected: "FULLY_CONNECTED",
        RandomModel.matmul: "BATCH_MATMUL",
        RandomModel.reshape: "RESHAPE EXPAND_DIMS SQUEEZE",
        RandomModel.flatten: "SHAPE",
        RandomModel.move: "TRANSPOSE TILE PAD PADV2",
        RandomModel.slice: "SLICE STRIDED_SLICE",
        RandomModel.split: "SPLIT SPLIT_V UNPACK",
        RandomModel.join: "CONCATENATION PACK",
        RandomModel.gather: "GATHER",
        RandomModel.resize: "RESIZE_NEAREST_NEIGHBOR",
    }.items()
    for name in names.split()
}
