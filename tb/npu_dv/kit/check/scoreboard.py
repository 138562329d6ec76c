"""Scores the beats of an output stream against whole tensors."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from npu_dv.kit.check.comparison import Comparison, Expected, one_packet, row_places
from npu_dv.kit.check.explain import describe
from npu_dv.kit.check.rules import Rule
from npu_dv.kit.core.failure import CheckError, Failure
from npu_dv.kit.ports.stream import Beats, Stream
from npu_models.numerics.errors import ParameterError
from npu_models.reference.operator import NO_FAULT

PIECE = 1 << 16


class Scoreboard:
    """Fails on wrong, missing or surplus data, on a wrong tkeep or tlast, and on comparing nothing.

    Values are read from the stream's `result` field and, if it has one, faults from `fault`.
    Unknown (X) data never gets this far: the stream's checker fails it.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.lanes = stream.slots["result"].count
        self.compared = 0
        self.expected: list[Expected] = []
        self._observed = [stream.no_beats()]

    def expect(
        self, tensor: ArrayLike | Expected, name: str = "output", rule: Rule | None = None
    ) -> None:
        """A plain tensor should come as one packet, each row starting a new beat.

        Under a `rule`, each lane carries the bits of a float of the tensor's type.
        """
        if not isinstance(tensor, Expected):
            values = np.atleast_1d(tensor)
            bits = self.stream.slots["result"].field.bits
            if rule and 8 * values.itemsize != bits:
                raise ParameterError(f"{name} is {values.dtype}, but a lane has {bits} bits")
            places = row_places(values.shape, self.lanes)
            tensor = Expected(name, values, places, one_packet(len(places)), NO_FAULT, rule=rule)
        self.expected.append(tensor)

    def observe(self, beats: Beats) -> None:
        self._observed.append(beats)

    @property
    def expected_beats(self) -> int:
        return sum(len(expected.last) for expected in self.expected)

    def comparisons(self) -> Iterator[Comparison]:
        """One for each expected tensor, in order."""
        stream, beats = self.stream, Beats.join(self._observed)
        # In pieces and in a narrow type, as a large model sends back millions of beats.
        narrow = np.int16 if stream.slots["result"].field.bits <= 8 else np.int64
        pieces = (beats[n : n + PIECE] for n in range(0, len(beats) + 1, PIECE))
        lanes = np.concatenate([stream.unpack(each, "result").astype(narrow) for each in pieces])
        flags = stream.unpack(beats, "fault") != 0 if "fault" in stream.slots else NO_FAULT
        faults = np.broadcast_to(flags, lanes.shape)
        start = 0
        for expected in self.expected:
            span = slice(start, start + len(expected.last))
            part = beats[span]
            live = expected.places[: len(part), stream.data.lane_of_byte] >= 0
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
        failure = describe(wrong[1], self.comparisons()) if wrong else self.count_failure()
        if failure or not self.compared:
            raise CheckError(failure or NOTHING_COMPARED)


NOTHING_COMPARED = Failure("nothing compared", ("the test compared no values",))
