"""Damaged .tflite files: bytes flipped or cut, absurd shapes, cycles and bad indices."""

import random

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from random_models import RandomModel
from support import DIGITS

ABSURD = (0, -1, -7, 2, 255, 4097, 65536, 10**6, 2**31 - 1, -(2**31))


def flipped(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 6)):
        content[rng.randrange(len(content))] = rng.choice((0, 1, 127, 255, rng.randrange(256)))
    return bytes(content)


def cut(content, rng):
    start = rng.randrange(len(content))
    return content[:start] + content[start + rng.choice((1, 4, 100, len(content))) :]


def edited(edit):
    def damage(content, rng):
        model = schema.ModelT.InitFromPackedBuf(bytearray(content))
        edit(model, model.subgraphs[0], rng)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    return damage


def with_one(values, value, rng):
    values = list(values if values is not None and len(values) else [0])
    values[rng.randrange(len(values))] = value
    return values


@edited
def absurd_shape(model, graph, rng):
    tensor = graph.tensors[
        rng.choice((rng.choice(graph.inputs), rng.randrange(len(graph.tensors))))
    ]
    tensor.shape = with_one(tensor.shape, rng.choice(ABSURD), rng) + [1] * rng.choice((0, 0, 0, 5))


@edited
def absurd_setting(model, graph, rng):
    operator = rng.choice(graph.operators)
    tensors = [graph.tensors[n] for n in operator.inputs]
    settings = [n for n in tensors if n.type == schema.TensorType.INT32 and n.buffer]
    numbers = [k for k, v in vars(operator.builtinOptions or model).items() if type(v) is int]
    if settings:
        buffer = model.buffers[rng.choice(settings).buffer]
        values = with_one(buffer.data.view(np.int32), rng.choice(ABSURD), rng)
        buffer.data = np.array(values, np.int32).view(np.uint8)
    elif operator.builtinOptions and numbers:
        setattr(operator.builtinOptions, rng.choice(numbers), rng.choice((0, -1, 3, 127)))
    elif tensors[0].quantization:
        tensors[0].quantization.scale = [rng.choice((0, -1, 1e-44, 1e38, np.nan, np.inf))]


@edited
def cyclic(model, graph, rng):
    first = rng.randrange(len(graph.operators))
    later = rng.choice(graph.operators[first:])
    graph.operators[first].inputs = with_one(graph.operators[first].inputs, later.outputs[0], rng)


@edited
def bad_index(model, graph, rng):
    owner = rng.choice((graph, *graph.operators))
    name, count = rng.choice(("inputs", "outputs")), len(graph.tensors)
    index = rng.choice((-1, -2, count, 2**31 - 1, *rng.choices(range(count), k=6)))
    setattr(owner, name, with_one(getattr(owner, name), index, rng)[: rng.choice((9, 9, 9, 1, 0))])


@edited
def other_operator(model, graph, rng):
    code = rng.choice(model.operatorCodes)
    code.builtinCode = rng.choice((rng.randrange(160), rng.choice(model.operatorCodes).builtinCode))
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    rng.choice(graph.operators).builtinOptionsType = 0


DAMAGES = (flipped, flipped, cut, absurd_shape, absurd_setting, cyclic, bad_index, other_operator)


def corrupted(seed):
    rng = random.Random(seed)
    digits = seed // len(DAMAGES) % 10 == 0
    content = (DIGITS / "digits.tflite").read_bytes() if digits else RandomModel(seed).content
    return DAMAGES[seed % len(DAMAGES)](content, rng)
