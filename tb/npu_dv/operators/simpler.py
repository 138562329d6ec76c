"""Operations that are smaller or plainer than a given one, the boldest first."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.bench.candidates import MOST_PIECES, Candidate, Candidates, shorter_ranges
from npu_dv.operators import slicing
from npu_dv.operators.operation import Operation, with_members
from npu_models import ParameterError
from npu_models.numerics.arrays import INT8, Array

PLAINEST: dict[str, Any] = {
    "activation": INT8,
    "zero_point": 0,
    "input_zero_point": 0,
    "weight_zero_point": 0,
    "zero_points": (0, 0),
    "stride": (1, 1),
    "dilation": (1, 1),
    "bias": 0,
    "weights": 1,
    "source_lanes": 0,
    "multiplier": 2**30,
}


def smaller(operation: Operation) -> Candidates:
    for axis, length in slicing.axes(operation).items():
        for kept in shorter_ranges(length):
            yield partial(slicing.take, operation, axis, np.array(kept))


def staying_legal(operation: Operation, candidates: Candidates) -> Candidates:
    """An illegal operation could fail on a good design too."""

    def checked(candidate: Candidate) -> Operation:
        if not _is_legal(variant := candidate()) and _is_legal(operation):
            raise ParameterError("the operation is no longer legal")
        return variant

    return (partial(checked, each) for each in candidates)


def _is_legal(operation: Operation) -> bool:
    try:
        operation.operator.checked_shape(*(x.shape for x in operation.inputs))
    except ParameterError:
        return False
    return True


def plainer(operation: Operation) -> Candidates:
    for name, value in members_of(operation.operator):
        if name in PLAINEST and np.any(np.asarray(value) != PLAINEST[name]):
            plain = (
                np.full_like(value, PLAINEST[name])
                if isinstance(value, np.ndarray)
                else PLAINEST[name]
            )
            yield partial(_with, operation, name, plain)
    for position, x in enumerate(operation.inputs):
        pieces = 1
        while pieces <= min(2 * x.size - 1, MOST_PIECES):
            for piece in np.array_split(np.arange(x.size), pieces):
                if x.ravel()[piece].any():
                    yield partial(_zeroed, operation, position, piece)
            pieces *= 2


def members_of(operator: Any) -> Iterator[tuple[str, Any]]:
    for each in fields(operator):
        value = getattr(operator, each.name)
        yield from members_of(value) if is_dataclass(value) else [(each.name, value)]


def _with(operation: Operation, name: str, value: Any) -> Operation:
    return replace(operation, operator=with_members(operation.operator, {name: value}))


def _zeroed(operation: Operation, position: int, piece: Array) -> Operation:
    inputs = list(operation.inputs)
    inputs[position] = inputs[position].copy()
    inputs[position].flat[piece] = 0
    return replace(operation, inputs=tuple(inputs))
