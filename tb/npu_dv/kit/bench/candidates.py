"""Operations that are smaller or plainer than a given one, the boldest first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.bench.transaction import Transaction
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.wiring import Wiring

# Built only when tried, and may then raise ValueError
Candidate = Callable[[], Any]
Candidates = Iterator[Candidate]
MOST_PIECES = 32


def shorter_ranges(length: int) -> Iterator[range]:
    """Ever smaller bites off either end: powers of two, so that lanes often keep their place."""
    for power in reversed(range(max(length - 1, 0).bit_length())):
        yield range(length - 2**power)
        yield range(2**power, length)


def fewer_beats(transaction: Transaction, wiring: Wiring) -> Candidates:
    for kept in shorter_ranges(transaction.items):
        yield partial(_items, transaction, wiring, kept)
    for lengths in dict.fromkeys(n.framing.lengths for n in wiring.inputs if n.framing.lengths):
        channels = [each for each in wiring.inputs if each.framing.lengths == lengths]
        for kept in shorter_ranges(transaction.lengths[channels[0].name]):
            yield partial(_beats, transaction, channels, kept)


def _items(transaction: Transaction, wiring: Wiring, kept: range) -> Transaction:
    streamed = [each for each in wiring.operands.values() if not each.framing.once]
    values = {n.name: transaction.values[n.name][kept.start : kept.stop] for n in streamed}
    return replace(transaction.with_values(**values), items=len(kept))


def _beats(transaction: Transaction, channels: list[Channel], kept: range) -> Transaction:
    values = {
        each.name: transaction.values[each.name].take(kept, 0 if each.framing.once else 1)
        for channel in channels
        for each in channel.operands
        if not each.implied and not each.per_packet
    }
    lengths = {**transaction.lengths, **{each.name: len(kept) for each in channels}}
    return replace(transaction.with_values(**values), lengths=lengths)


def plainer_values(transaction: Transaction, wiring: Wiring) -> Candidates:
    """Whole fields, then pieces of them, become plain; the few values left then become small."""
    for name, operand in wiring.operands.items():
        x, pieces = transaction.values[name], 1
        odd = np.flatnonzero(x.ravel() != operand.plainest)
        while pieces <= min(
            2 * odd.size - 1, 1 if operand.kind == "mask" or operand.per_operation else MOST_PIECES
        ):
            for piece in filter(len, np.array_split(odd, pieces)):
                yield partial(_with, transaction, name, piece, operand.plainest)
            pieces *= 2
        for place in odd if odd.size <= 4 and operand.kind == "integer" else ():
            gap = int(x.flat[place]) - operand.plainest
            for shift in (16, 4, 1):
                if nearer := abs(gap) >> shift:
                    yield partial(
                        _with,
                        transaction,
                        name,
                        place,
                        operand.plainest + nearer * (gap // abs(gap)),
                    )


def _with(transaction: Transaction, name: str, places: Any, value: Any) -> Transaction:
    values = transaction.values[name].copy()
    values.flat[places] = value
    return transaction.with_values(**{name: values})
