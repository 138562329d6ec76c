"""The operation of the soc bench, and how docs/soc.md says that each run of it may end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from npu_dv.kit.core.archive import tagged
from npu_dv.npu.soc.programs import Answer, framed, length_word
from npu_dv.npu.soc.registers import BURST_WORDS, QUEUE_WORDS, Ending
from npu_dv.operators.operation import Operation
from npu_models.compiler.packets import COPY, HEADER_WORDS, LONGEST_LOOP, Cause, Opcode
from npu_models.numerics.arrays import Array

MOST = 2**32 - 1


@tagged("SocOptions")
@dataclass(frozen=True, kw_only=True)
class Options:
    """How a model is driven, and what befalls it. A word's number wraps around at the last."""

    polled: bool = False
    acknowledged: bool = True
    meddling: bool = False  # the registers are written again during the run
    padding: int = 0  # empty packets after the first
    spare_words: int = 0  # that the program claims beyond its END
    spare_room: int = 0
    end_length: int = 0  # the count before an END whose tlast is late
    endless: bool = False  # a COPY of 2^96 moves takes the END's place, if anything will stop it
    cut: int | None = None  # the program's words
    capacity: int | None = None
    bad_read: int | None = None
    bad_write: int | None = None
    response: str = "SLVERR"
    abort_after: int | None = None  # cycles
    cycle_limit: int = 0
    program_offset: int = 0  # bytes by which the address is off
    result_offset: int = 0

    def simpler(self) -> Iterator["Options"]:
        for each in fields(self):
            value = getattr(self, each.name)
            others: list[Any] = [each.default] * (value != each.default)
            if type(value) is int and value > 0:
                others += [n for n in (value % 64, value // 2, value - 1) if n < value]
            yield from (replace(self, **{each.name: other}) for other in others)


@tagged("SocScenario")
@dataclass(frozen=True)
class Scenario:
    model: Operation  # of an Inference
    options: Options = Options()
    recorded: bool = False  # the driver returns the outputs and the cycles


@tagged("SocUnmapped")
@dataclass(frozen=True)
class Unmapped:
    """Addresses that no register has."""

    addresses: tuple[int, ...]


class Run:
    """One start of npu_soc: what is laid out for it, and what it may do."""

    def __init__(self, packets: list[Array], answers: Sequence[Answer], options: Options) -> None:
        self.options, self.word_bytes = options, packets[0].shape[1]
        # Words wait for their burst to fill, and behind an endless command the last never does.
        can_fail = options.bad_write is not None and sum(n.size for n in answers) > BURST_WORDS + 1
        is_stopped = options.abort_after is not None or options.cycle_limit or can_fail
        if endless := bool(options.endless and is_stopped):
            packets = [*packets[:-1], _endless_copy(self.word_bytes)]
            answers = [each for each in answers if each.packet < len(packets) - 1]
        self.answers = answers
        self.image = framed([packets[0], *[packets[0][:0]] * options.padding, *packets[1:]])
        self._ends = np.cumsum([len(each) + 1 for each in packets])
        self._ends[1:] += options.padding
        self._starts, length = self._ends - list(map(len, packets)), len(self.image)
        if options.end_length and answers[-1].cause == Cause.LATE_TLAST:
            self.image[self._starts[-1] - 1] = length_word(options.end_length, self.word_bytes)
        if options.spare_words:  # a packet that fills the queue, so that reading stops there
            beyond = np.full((QUEUE_WORDS + 4, self.word_bytes), 0xFF, np.uint8)
            self.image = np.vstack([self.image, beyond[: options.spare_words]])
        self.words = min(MOST, length + options.spare_words)
        self.words = self.words if options.cut is None else options.cut % length
        self.bad_read = None if options.bad_read is None else options.bad_read % length

        empty = np.zeros((0, self.word_bytes), np.int8)
        self.expected = np.vstack([empty, *(each.words(self.word_bytes) for each in answers)])
        size = max(1, len(self.expected))
        self.capacity = min(MOST, size + options.spare_room)
        self.capacity = self.capacity if options.capacity is None else options.capacity % size
        written = max(1, size - BURST_WORDS * endless)
        self.bad_write = None if options.bad_write is None else options.bad_write % written

    @property
    def is_unaligned(self) -> bool:
        return bool(self.options.program_offset or self.options.result_offset)

    @property
    def waits_for_abort(self) -> bool:
        """Whether nothing else can end it."""
        is_stopped = self.options.cycle_limit or self.bad_write is not None
        return not is_stopped and Ending.NONE in self.own_endings()

    def own_endings(self) -> dict[Ending, int]:
        """How it ends if nothing stops it, and after how many result words. NONE is never."""
        if self.is_unaligned:
            return {Ending.UNALIGNED: 0}
        read = self.words if self.bad_read is None else min(self.words, self.bad_read)
        whole = [each for each in self.answers if self._ends[each.packet] <= read]
        count = sum(each.size for each in whole)
        if whole and not whole[-1].tensor:
            endings = {Ending.NPU_ERROR if whole[-1].cause else Ending.FINISHED: count}
        elif read >= self._ends[-1]:
            endings = {Ending.NONE: count}
        else:
            failed = Ending[f"READ_{self.options.response}"]
            endings = {failed if read < self.words else Ending.NO_END: count}
            for partial in self.answers[len(whole) :][:1]:
                if partial.cause and self._starts[partial.packet] < read:
                    endings[Ending.NPU_ERROR] = count + 1
        return {
            Ending.RESULT_FULL if words > self.capacity else ending: min(words, self.capacity)
            for ending, words in endings.items()
        }

    def endings(self, count: int, cycles: int) -> dict[Ending, range]:
        """Each that is right for a run of so many cycles, with the result words that it allows."""
        own, options = self.own_endings(), self.options
        most = max(own.values())
        if self.bad_write is not None and self.bad_write < count:
            return {Ending[f"WRITE_{options.response}"]: range(most + 1)}
        endings = {each: range(words, words + 1) for each, words in own.items() if each}
        if not self.is_unaligned:
            before_status = range(most + (not own.keys() & {Ending.FINISHED, Ending.NPU_ERROR}))
            endings |= {Ending.ABORTED: before_status} if options.abort_after is not None else {}
            endings |= (
                {Ending.TIMED_OUT: before_status} if 0 < options.cycle_limit <= cycles else {}
            )
        return endings


def _endless_copy(word_bytes: int) -> Array:
    fields = {"opcode": Opcode.COPY, "run": 1, "repeats": LONGEST_LOOP - 1}
    packet = np.zeros((HEADER_WORDS, word_bytes), np.uint8)
    packet[:, :8] = COPY.pack(dict.fromkeys(COPY.slots, 0) | fields, 1).reshape(HEADER_WORDS, 8)
    return packet
