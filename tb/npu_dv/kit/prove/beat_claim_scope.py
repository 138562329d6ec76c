"""Whether a bench's results are a function of one beat and its settings."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from npu_dv.kit.bench.bench import Bench, drawn, results
from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.bench.driver_bench import DriverBench
from npu_dv.kit.bench.transaction import Transaction
from npu_dv.kit.core.errors import BenchError
from npu_dv.kit.ports.operand import Framing, Operand
from npu_dv.kit.prove.claim import NoClaimError

MOST_BEATS = 256  # in the shortest operation
_TRIALS, _MOST_ITEMS = 12, 300


def require_one_beat_function(bench: Bench) -> None:
    if why := _by_its_description(bench):
        raise NoClaimError(why)
    with suppress(BenchError):  # the claim meets that too, and tells it
        for seed in range(_TRIALS):
            if name := _result_of_other_beats(bench, Draw(seed)):
                raise NoClaimError(f"its reference's {name} depends on other beats than its own")


def beats_in(framing: Framing) -> Any:
    """Of one item: a count, or a range of them."""
    return framing.lengths or math.prod(framing.shape)


def _by_its_description(bench: Bench) -> str:
    if isinstance(bench, DriverBench) or bench.design.is_hosted:
        return "a driver or a memory lies between its inputs and its results"
    if bench.keeps_state:
        return "it keeps state from one beat to the next"
    if any(getattr(type(bench), n) is not getattr(Bench, n) for n in ("encode", "expect")):
        return "its bench has operations of a kind of its own"
    wiring = bench.wiring
    streamed = [each for each in wiring.inputs if not each.framing.once]
    for each in wiring.outputs:
        if each.framing.free or each.framing.once or not streamed:
            return f"{each.stream.prefix} has no beat for each beat of its inputs"
    for each in (*streamed, *wiring.outputs):
        if beats_in(each.framing) != beats_in(streamed[0].framing):
            ports = f"{streamed[0].stream.prefix} and {each.stream.prefix}"
            return f"its results are of packets, as {ports} have different numbers of beats"
    for each in wiring.inputs:
        if each.framing.once and each.framing.lengths:
            return f"{each.stream.prefix} has a packet of any length for each operation"
        beats = each.framing.lengths[0] if each.framing.lengths else beats_in(each.framing)
        if beats * (1 if each.framing.once else bench.items[0]) > MOST_BEATS:
            return f"its shortest operation has over {MOST_BEATS} beats on {each.stream.prefix}"
    return ""


def by_beat(values: Any, operand: Operand, items: int) -> Any:
    """As [item, beat, lane]. A field for a whole packet has one beat."""
    return values.reshape(items, -1, operand.count)


def _result_of_other_beats(bench: Bench, draw: Draw) -> str:
    """Beats are drawn again from an operation's own, and their results must go with them."""
    wiring, first = bench.wiring, drawn(bench, draw, _MOST_ITEMS)
    streamed = {n: x for n, x in wiring.operands.items() if not x.framing.once}
    framing = next(n.framing for n in wiring.inputs if not n.framing.once)
    length = max(first.lengths.values(), default=math.prod(framing.shape))
    items = draw.integers(0, first.items - 1, draw.integer(bench.items[0], first.items))
    beats = draw.integers(0, length - 1, length)

    def again(values: Any, operand: Operand) -> Any:
        rows = by_beat(values, operand, first.items)[items]
        return (rows if operand.per_packet else rows[:, beats]).reshape(-1, *values.shape[1:])

    values = {name: again(first.values[name], each) for name, each in streamed.items()}
    second: Transaction = replace(first, items=len(items)).with_values(**values)
    if not bench.supports(second):
        return ""
    before, after = results(bench, first), results(bench, second)
    for name, each in wiring.results.items():
        old, new = again(before[name], each), after[name]
        is_same = (old == new) | (old != old) & (new != new)
        if old.dtype.kind == "f":  # numpy's sums of floats may vary with an array's shape
            is_same |= np.isclose(old, new, rtol=1e-9)
        if not np.ma.filled(is_same, True).all():
            return name
    return ""
