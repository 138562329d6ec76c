"""An expected tensor, and its comparison with the beats that came in its place."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from npu_dv.kit.bench.case import Operation
from npu_dv.kit.check.rules import Rule
from npu_dv.kit.ports.stream import Beats
from npu_models.numerics.arrays import Array, Shape
from npu_models.reference.operator import NO_FAULT


def row_places(shape: Shape, lanes: int) -> Array:
    """[beat, lane] to row-major index, or -1, when each row starts a new beat."""
    rows, channels = math.prod(shape[:-1]), shape[-1]
    places = np.full((rows, -(-channels // lanes) * lanes), -1)
    places[:, :channels] = np.arange(rows * channels).reshape(rows, channels)
    return places.reshape(-1, lanes)


def one_packet(beats: int) -> Array:
    return np.arange(beats) == beats - 1


@dataclass(frozen=True)
class Expected:
    """A tensor that should come out, and where in the beats each value should be."""

    name: str
    values: Array
    places: Array  # [beat, lane] to row-major index; -1 for a lane that tkeep should mark dead
    last: Array
    fault: Array  # broadcasts to `values`; where true, the fault flag counts and the value does not
    origin: Operation | None = None  # what computes it, to explain a mismatch
    layer: int | None = None
    render: Callable[[Array], str] | None = None  # for a word of fields rather than a tensor
    rule: Rule | None = None  # then the lanes carry the bits of `values`
    blanked: bool = False  # dead lanes must be zero


@dataclass(frozen=True)
class Comparison:
    """An expected tensor beside the beats that came in its place, which may be too few."""

    expected: Expected
    beats: Beats
    first_beat: int
    lanes: Array  # [beat, lane] values
    faults: Array
    keep_wrong: Array  # by beat
    last_wrong: Array

    @cached_property
    def places(self) -> Array:
        return self.expected.places[: len(self.beats)]

    @cached_property
    def wrong_lanes(self) -> Array:
        """[beat, lane]: live, and the value or the fault flag differs."""
        expected, places = self.expected, self.places
        if expected.rule:
            differs = expected.rule.wrong(expected.values, self.typed).ravel()[places]
        else:
            differs = self.lanes != expected.values.ravel()[places]
        if expected.fault.any():
            should_fault = np.broadcast_to(expected.fault, expected.values.shape).ravel()[places]
            differs = np.where(should_fault, ~self.faults, differs | self.faults)
        else:
            differs |= self.faults
        return np.asarray(differs & (places >= 0))

    @property
    def leaks(self) -> Array:
        """[beat, lane]: dead, and not the zero that it should be."""
        return (self.places < 0) & (self.lanes != 0) if self.expected.blanked else NO_FAULT

    @cached_property
    def wrong_beats(self) -> Array:
        wrong = self.wrong_lanes | self.leaks | (self.faults & (self.places < 0))
        return np.asarray(wrong.any(axis=1) | self.keep_wrong | self.last_wrong)

    @property
    def first_wrong(self) -> tuple[int, int, tuple[int, ...]]:
        """The beat, the lane and the tensor index of the first wrong value."""
        beat, lane = divmod(int(np.argmax(self.wrong_lanes)), self.lanes.shape[1])
        index = np.unravel_index(self.places[beat, lane], self.expected.values.shape)
        return beat, lane, tuple(map(int, index))

    def tensor(self, by_lane: Array) -> Array:
        """A [beat, lane] array in the tensor's shape, with zero for what never came."""
        flat = np.zeros(self.expected.values.size + 1, by_lane.dtype)
        flat[self.places] = by_lane
        return flat[:-1].reshape(self.expected.values.shape)

    @property
    def actual(self) -> Array:
        return self.tensor(self.lanes)

    @cached_property
    def typed(self) -> Array:
        """The bits that came, in the expected type. What never came is as expected."""
        values = self.expected.values
        got = self.actual.astype(f"u{values.itemsize}").view(values.dtype)
        return np.where(self.tensor(self.places >= 0), got, values)
