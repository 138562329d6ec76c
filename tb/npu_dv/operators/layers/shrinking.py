"""Smaller layers than a given one, the boldest first."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from npu_dv.kit.bench.candidates import MOST_PIECES, Candidates, shorter_ranges
from npu_dv.operators import simpler
from npu_dv.operators.layers import kinds
from npu_dv.operators.layers.taken import Taken
from npu_dv.operators.operation import Operation
from npu_models import Window


def smaller(whole: Operation, taken: Taken) -> Candidates:
    pieces = list(itertools.islice(taken.pieces(whole), MOST_PIECES))
    if kinds.shapes_of(pieces[0]) != kinds.shapes_of(whole):
        yield from (partial(replace, each) for each in pieces)
    yield from simpler.smaller(whole)
    if hasattr(whole.operator, "window"):
        # Those change the padding, which a design may not allow.
        for axis in (-3, -2):
            for kept in shorter_ranges(whole.inputs[0].shape[axis]):
                yield partial(_cropped, whole, axis, kept)


def _cropped(whole: Operation, axis: int, kept: range) -> Operation:
    operator, (x,) = whole.operator, whole.inputs
    window, part = operator.window, np.take(x, kept, axis)
    before, after = (
        Window.same(each.shape[-3:], operator.kernel, window.stride, window.dilation)
        for each in (x, part)
    )
    return Operation(replace(operator, window=after if window == before else window), (part,))
