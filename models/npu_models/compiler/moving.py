"""The commands for operators that only move values."""

from dataclasses import dataclass
from functools import singledispatch
from typing import ClassVar

import numpy as np

from npu_models.compiler.copying import View, copied, copy
from npu_models.compiler.memory import Stored
from npu_models.compiler.packets import Opcode
from npu_models.compiler.site import Command, Site
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.errors import ParameterError
from npu_models.reference import Concatenate, Gather, Operator, Pad, Slice, Tile, Transpose
from npu_models.reference.movement import Rearrangement


@dataclass(frozen=True, eq=False)
class Fill(Rearrangement):
    """A band of a PAD that holds nothing of its input."""

    name: ClassVar[str] = "FILL"
    arity: ClassVar[int] = 0

    shape: Shape
    value: int

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.shape

    def moved(self, *inputs: Array) -> Array:
        return np.full(self.shape, self.value, np.int8)


@singledispatch
def move(operator: Operator, site: Site) -> Stored:
    raise ParameterError("the NPU has no command for it")


def source_view(site: Site, position: int = 0) -> View:
    return View.of(site.sources[position], site.shapes[position])


def _target_view(site: Site) -> View:
    return View.of(site.new(site.output_shape), site.output_shape)


@move.register
def _transpose(operator: Transpose, site: Site) -> Stored:
    return copied(site, source_view(site).transposed(operator.order))


@move.register
def _slice(operator: Slice, site: Site) -> Stored:
    if operator.shape == site.shapes[0] and not any(operator.starts):
        return site.sources[0]
    view = source_view(site)
    for axis, taken in enumerate(zip(operator.starts, operator.shape, operator.steps, strict=True)):
        view = view.along(axis, *taken)
    return copied(site, view)


@move.register
def _fill(operator: Fill, site: Site) -> Stored:
    byte = site.new(())
    word = np.full((1, site.config.lanes), operator.value, np.int8).view(np.uint8)
    site.emit(Command(Opcode.LOAD, byte, byte, payload=word))
    return copied(site, View.of(byte, ()).broadcast(operator.shape))


@move.register
def _pad(operator: Pad, site: Site) -> Stored:
    inside = View.of(_fill(Fill(site.output_shape, operator.value), site), site.output_shape)
    for axis, (before, size) in enumerate(zip(operator.before, site.shapes[0], strict=True)):
        inside = inside.along(axis, before, size)
    copy(site, source_view(site), inside)
    return inside.stored


@move.register
def _tile(operator: Tile, site: Site) -> Stored:
    source, target = source_view(site), _target_view(site)
    for axis, size in reversed(list(enumerate(site.shapes[0]))):
        source, target = source.divided(axis, size), target.divided(axis, size)
    copy(site, source.broadcast(target.shape), target)
    return target.stored


@move.register
def _concatenate(operator: Concatenate, site: Site) -> Stored:
    if len(site.sources) == 1:
        return site.sources[0]
    target, start = _target_view(site), 0
    for position, shape in enumerate(site.shapes):
        size = shape[operator.axis]
        copy(site, source_view(site, position), target.along(operator.axis, start, size))
        start += size
    return target.stored


@move.register
def _gather(operator: Gather, site: Site) -> Stored:
    """A resize's indices rise evenly if taken every so many places, and so need few copies."""
    source, target, indices = source_view(site), _target_view(site), np.asarray(operator.indices)
    period = next(
        (n for n in range(1, min(len(indices), 64)) if np.ptp(indices[n:] - indices[:-n]) == 0),
        len(indices),
    )
    step = int(indices[period % len(indices)] - indices[0])
    for first in range(period):
        count = len(indices[first::period])
        taken = source.along(operator.axis, int(indices[first]), count, step)
        copy(site, taken, target.along(operator.axis, first, count, period))
    return target.stored
