"""Scores the beats of an output stream against whole tensors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from npu_dv.axis.stream import Beats, Stream
from npu_dv.failure import CheckError, Failure
from npu_models.reference.checks import Array, Shape
from npu_models.reference.operator import NO_FAULT, Trace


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
    steps: Callable[[], Trace] | None = None  # the reference's working, asked for only on failure
    render: Callable[[Array], str] | None = None  # for a word of fields rather than a tensor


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
        differs = self.lanes != expected.values.ravel()[places]
        if expected.fault.any():
            should_fault = np.broadcast_to(expected.fault, expected.values.shape).ravel()[places]
            differs = np.where(should_fault, ~self.faults, differs | self.faults)
        else:
            differs |= self.faults
        return np.asarray(differs & (places >= 0))

    @cached_property
    def wrong_beats(self) -> Array:
        dead_fault = (self.faults & (self.places < 0)).any(axis=1)
        return np.asarray(
            self.wrong_lanes.any(axis=1) | dead_fault | self.keep_wrong | self.last_wrong
        )

    def tensor(self, by_lane: Array) -> Array:
        """A [beat, lane] array in the tensor's shape, with zero for what never came."""
        flat = np.zeros(self.expected.values.size + 1, by_lane.dtype)
        flat[self.places] = by_lane
        return flat[:-1].reshape(self.expected.values.shape)

    @property
    def actual(self) -> Array:
        return self.tensor(self.lanes)


class Scoreboard:
    """Fails on wrong, missing or surplus data, on a wrong tkeep or tlast, and on comparing nothing.

    Values are read from the stream's `result` field and, if it has one, faults from `fault`.
    Unknown (X) data never gets this far: the stream's checker fails it.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.lanes = stream.slots["result"].count
        self.compared = 0
        self._expected: list[Expected] = []
        self._observed = [stream.no_beats()]

    def expect(self, tensor: ArrayLike | Expected, name: str = "output") -> None:
        """A plain tensor should come as one packet, each row starting a new beat."""
        if not isinstance(tensor, Expected):
            values = np.atleast_1d(tensor)
            places = row_places(values.shape, self.lanes)
            tensor = Expected(name, values, places, one_packet(len(places)), NO_FAULT)
        self._expected.append(tensor)

    def observe(self, beats: Beats) -> None:
        self._observed.append(beats)

    @property
    def expected_beats(self) -> int:
        return sum(len(expected.last) for expected in self._expected)

    def comparisons(self) -> Iterator[Comparison]:
        """One for each expected tensor, in order."""
        stream, beats = self.stream, Beats.join(self._observed)
        lanes = stream.unpack(beats, "result")
        flags = stream.unpack(beats, "fault") != 0 if "fault" in stream.slots else NO_FAULT
        faults = np.broadcast_to(flags, lanes.shape)
        lane_of_byte = np.arange(stream.data.bytes) * self.lanes // stream.data.bytes
        start = 0
        for expected in self._expected:
            span = slice(start, start + len(expected.last))
            part = beats[span]
            live = expected.places[: len(part), lane_of_byte] >= 0
            keep_wrong = (part.keep != live).any(axis=1) & stream.keep
            last_wrong = (part.last != expected.last[: len(part)]) & stream.last
            yield Comparison(
                expected, part, start, lanes[span], faults[span], keep_wrong, last_wrong
            )
            start = span.stop

    def first_wrong(self) -> tuple[int, Comparison] | None:
        """The first expected tensor that differs in what has come, and its number."""
        self.compared = 0
        for number, comparison in enumerate(self.comparisons()):
            self.compared += int(np.count_nonzero(comparison.places >= 0))
            if comparison.wrong_beats.any():
                return number, comparison
        return None

    def count_failure(self, *, drained: bool = True) -> Failure | None:
        beats, wanted, name = Beats.join(self._observed), self.expected_beats, self.stream.prefix
        if len(beats) > wanted:
            cycle = int(beats.cycle[wanted])
            line = f"{name} gave a surplus beat at cycle {cycle}, after the {wanted} expected"
            return Failure("surplus", (line,), cycle)
        if drained and len(beats) < wanted:
            return Failure("missing", (f"{name} gave only {len(beats)} of {wanted} beats",))
        return None

    def check(self) -> None:
        """Raises CheckError unless everything expected has come, and nothing else."""
        wrong = self.first_wrong()
        failure = describe(wrong[1]) if wrong else self.count_failure()
        if failure or not self.compared:
            raise CheckError(failure or NOTHING_COMPARED)


NOTHING_COMPARED = Failure("nothing compared", ("the test compared no values",))


def first_wrong_place(comparison: Comparison) -> tuple[int, int, tuple[int, ...]]:
    """The beat, the lane and the tensor index of the first wrong value."""
    beat, lane = divmod(int(np.argmax(comparison.wrong_lanes)), comparison.lanes.shape[1])
    index = np.unravel_index(comparison.places[beat, lane], comparison.expected.values.shape)
    return beat, lane, tuple(map(int, index))


def describe(comparison: Comparison) -> Failure:
    """The first wrong beat of a comparison that has one."""
    expected, beat = comparison.expected, int(np.argmax(comparison.wrong_beats))
    cycle = int(comparison.beats.cycle[beat])
    where = f"output beat {comparison.first_beat + beat}, cycle {cycle}"
    if not comparison.wrong_lanes[beat].any():
        kind, cause = _framing_error(comparison, beat)
        return Failure(kind, (f"{expected.name}: {cause} at {where}",), cycle)
    if expected.render:
        wanted, got = expected.render(expected.values), expected.render(comparison.actual)
        lines = (
            f"{expected.name} is wrong at {where}",
            f"  expected {wanted}",
            f"  got      {got}",
        )
        return Failure("wrong reply", lines, cycle)

    _, lane, index = first_wrong_place(comparison)
    shape = expected.values.shape
    should_fault, faulted = (
        np.broadcast_to(expected.fault, shape)[index],
        comparison.faults[beat, lane],
    )
    wanted = "a fault" if should_fault else str(expected.values[index])
    got = "a fault" if faulted else str(comparison.lanes[beat, lane])
    steps = expected.steps() if expected.steps else {}
    operands = " ".join(
        f"{name}={np.broadcast_to(value, shape)[index]}"
        for name, value in steps.items()
        if name not in ("result", "fault")
    )
    wrong, live = int(comparison.wrong_lanes.sum()), int((comparison.places >= 0).sum())
    return Failure(
        "wrong fault" if should_fault or faulted else "wrong value",
        (
            f"{expected.name}: {wrong} of {live} values differ; "
            f"first at {list(index)}, lane {lane}, {where}",
            f"  {operands}    expected {wanted}, got {got}"
            if operands
            else f"  expected {wanted}, got {got}",
        ),
        cycle,
    )


def _framing_error(comparison: Comparison, beat: int) -> tuple[str, str]:
    if comparison.keep_wrong[beat]:
        got = "".join("01"[int(bit)] for bit in comparison.beats.keep[beat][::-1])
        return (
            "wrong tkeep",
            f"tkeep is {got} for {(comparison.places[beat] >= 0).sum()} live lanes",
        )
    if comparison.last_wrong[beat]:
        return "wrong tlast", "tlast comes early" if comparison.beats.last[
            beat
        ] else "tlast is missing"
    return "wrong fault", "a dead lane reports a fault"
