"""An inference as programs in memory, and the words that each must leave in its result buffer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from npu_dv.kit.check.comparison import Expected
from npu_dv.npu.top.inference import reply_fields
from npu_models import Program
from npu_models.compiler.packets import REPLY, Opcode, Reply
from npu_models.numerics.arrays import Array


def framed(packets: Iterable[Array]) -> Array:
    """[word, byte]: each packet after a word with its length."""
    return np.vstack([part for n in packets for part in (length_word(len(n), n.shape[1]), n)])


def length_word(beats: int, word_bytes: int) -> Array:
    return np.frombuffer(beats.to_bytes(word_bytes, "little"), np.uint8)[None]


def segments(program: Program) -> list[Program]:
    """A program is cut where it loads what it has stored, as the host must first reorder that."""
    begin, *commands, end = program.packets
    firsts, stored = [0], set[int | None]()
    for number, packet in enumerate(commands):
        if packet.opcode is Opcode.LOAD and packet.tensor in stored:
            firsts.append(number)
            stored.clear()
        elif packet.opcode is Opcode.STORE and packet.tensor in program.resent:
            stored.add(packet.tensor)
    return [
        replace(program, packets=(begin, *commands[first:after], end))
        for first, after in zip(firsts, [*firsts[1:], None], strict=True)
    ]


@dataclass(frozen=True)
class Answer:
    """One packet of replies. Without a tensor it is the status."""

    packet: int  # that it answers, counted in its segment
    kind: int
    opcode: int
    cause: int = 0
    tensor: Expected | None = None

    @property
    def size(self) -> int:
        return 1 + (len(self.tensor.places) if self.tensor else 0)

    def words(self, word_bytes: int) -> Array:
        fields = {"kind": self.kind, "cause": self.cause, "opcode": self.opcode}
        words = np.zeros((self.size, word_bytes), np.int8)
        words[0, :8] = REPLY.pack_one(fields | {"command": self.packet}).view(np.int8)
        if self.tensor:
            places = self.tensor.places
            words[1:] = np.where(places < 0, 0, self.tensor.values.ravel()[places])
        return words


def answers(parts: Sequence[Program], replies: Iterator[Expected]) -> Iterator[list[Answer]]:
    """Deals the next inference's replies, as npu_top would give them, out to its segments."""
    number, before, found = 0, 0, list[Answer]()
    for reply in replies:
        fields = reply_fields(reply.values)
        while number + 1 < len(parts) and (
            fields["command"] - before >= (end := len(parts[number].packets) - 1)
        ):
            yield [*found, Answer(end, Reply.STATUS, Opcode.END)]
            number, before, found = number + 1, before + end - 1, []
        tensor = next(replies) if fields["kind"] == Reply.TENSOR else None
        packet = fields["command"] - before
        found.append(Answer(packet, fields["kind"], fields["opcode"], fields["cause"], tensor))
        if not tensor:
            yield found
            return
