"""An expected tensor, and its comparison with the beats that came in its place."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from npu_dv.kit.check.rules import Rule
from npu_dv.kit.ports.design import OUTPUT
from npu_dv.kit.ports.stream import Beats
from npu_models.numerics.arrays import Array, Shape

NOWHERE = np.zeros((), bool)


def row_places(shape: Shape, lanes: int) -> Array:
    """[beat, lane] to row-major index, or -1, when each row starts a new beat."""
    rows, channels = math.prod(shape[:-1]), shape[-1]
    places = np.full((rows, -(-channels // lanes) * lanes), -1)
    places[:, :channels] = np.arange(rows * channels).reshape(rows, channels)
    return places.reshape(-1, lanes)


def one_packet(beats: int) -> Array:
    return np.arange(beats) == beats - 1


class Origin(Protocol):
    """What computes an expected tensor, to explain a mismatch."""

    @property
    def name(self) -> str: ...

    def steps(self, index: Shape) -> Mapping[str, object]:
        """The operands and steps behind one value."""

    def told(self, values: Array, index: Shape) -> str: ...

    def suspects(self) -> Iterable[tuple[str, Array]]:
        """Mistakes, each with the tensor that it would give. A masked value may be anything."""


@dataclass(frozen=True)
class Expected:
    """A tensor that should come out, and where in the beats each value should be."""

    name: str
    values: Array
    places: Array  # [beat, lane] to row-major index; -1 for a lane that tkeep should mark dead
    last: Array
    # Broadcasts to `values`. Where true, the stream's `fault` field counts and the value does not.
    fault: Array | None = None
    origin: Origin | None = None
    layer: int | None = None
    render: Callable[[Array], str] | None = None  # for a word of fields rather than a tensor
    rule: Rule | None = None
    blanked: bool = False  # dead lanes must be zero
    field: str = "result"
    port: str = OUTPUT  # the channel
    care: Array | None = None  # the bits of each value that count, if not all
    axes: tuple[str, ...] = ()  # their names, if not a tensor's usual ones

    @property
    def faults(self) -> Array:
        return np.broadcast_to(NOWHERE if self.fault is None else self.fault, self.values.shape)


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
    came: Array | None = None  # by beat, where ids may overtake each other

    @cached_property
    def places(self) -> Array:
        places = self.expected.places[: len(self.beats)]
        return places if self.came is None else np.where(self.came[:, None], places, -1)

    @cached_property
    def wrong_lanes(self) -> Array:
        """[beat, lane]: live, and the value or the fault flag differs."""
        expected, places = self.expected, self.places
        if expected.rule:
            differs = expected.rule.wrong(expected.values, self.typed).ravel()[places]
        elif expected.care is not None:
            differs = (self.lanes ^ expected.values.ravel()[places]) & expected.care.ravel()[
                places
            ] != 0
        else:
            differs = self.lanes != expected.values.ravel()[places]
        if expected.fault is not None and expected.fault.any():
            should_fault = expected.faults.ravel()[places]
            differs = np.where(should_fault, ~self.faults, differs | self.faults)
        else:
            differs |= self.faults
        return np.asarray(differs & (places >= 0))

    @property
    def leaks(self) -> Array:
        """[beat, lane]: dead, and not the zero that it should be."""
        return (self.places < 0) & (self.lanes != 0) if self.expected.blanked else NOWHERE

    @cached_property
    def wrong_beats(self) -> Array:
        wrong = self.wrong_lanes | self.leaks | (self.faults & (self.places < 0))
        return np.asarray(wrong.any(axis=1) | self.keep_wrong | self.last_wrong)

    @property
    def first_wrong_cycle(self) -> int:
        return int(self.beats.cycle[np.argmax(self.wrong_beats)])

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
        """What came, as its rule reads it. What never came is as expected."""
        values, rule = self.expected.values, self.expected.rule
        assert rule is not None
        got = rule.decoded(self.actual, values.dtype)
        return np.where(self.tensor(self.places >= 0), got, values)
