"""What a user's reference demands of each lane of each output beat."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.bench.reference import named_results, shaped
from npu_dv.kit.bench.transaction import Transaction
from npu_dv.kit.bench.user_code import place_of
from npu_dv.kit.check.rules import Exact, Pearson, Within
from npu_dv.kit.logic.deciding import witness
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.float_formats import format_of
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, any_of, between, eq, ne, not_
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.operand import Operand
from npu_dv.kit.prove.beat_claim_inputs import AnyOperations
from npu_dv.kit.prove.beat_claim_scope import by_beat
from npu_dv.kit.prove.claim import NotProvedError
from npu_dv.kit.prove.machine import Beat
from npu_dv.kit.symbolic.array import Symbolic
from npu_dv.kit.symbolic.following import follow
from npu_models.numerics.arrays import Array

_SECONDS = 20


@dataclass(frozen=True)
class Demand:
    label: str
    holds: Callable[[Beat], Term]  # of the beat that the design gives


def _nearest_allowed(real: Any, steps: float, side: int) -> Any:
    """The last integer on one side that `Within` takes, with just its rounding of floats."""
    guess = side * np.floor(side * real + steps)
    beyond, within = guess + side, guess - side
    own = np.where(np.abs(guess - real) <= steps, guess, within)
    return np.where(np.abs(beyond - real) <= steps, beyond, own).astype(np.int64)


def _columns(returned: Any, operand: Operand) -> tuple[Any, ...]:
    """Where the result is hidden, and then its value, or the least and the greatest allowed."""
    values = np.ma.asarray(returned)
    hidden, plain, rule = np.ma.getmaskarray(values), np.ma.filled(values, 0), operand.rule
    if operand.float_type:
        return hidden, plain.astype(operand.float_type)
    if not rule:
        return hidden, plain
    if plain.dtype.kind in "biuO":
        plain = plain.astype(object).clip(operand.lowest, operand.highest)
        return hidden, plain - int(rule.steps), plain + int(rule.steps)
    real = plain.astype(float).clip(operand.lowest, operand.highest)
    return hidden, *(_nearest_allowed(real, rule.steps, side) for side in (-1, 1))


def _meets(operand: Operand, got: Term, *wanted: Term) -> Term:
    rule = operand.rule
    if not operand.float_type:
        scale = operand.field.highest if operand.kind == "mask" else 1
        return between(got, *wanted) if isinstance(rule, Within) else eq(got, wanted[0] * scale)
    if rule is None or isinstance(rule, Exact):
        is_nan = format_of(np.dtype(operand.float_type)).is_nan
        return eq(got, wanted[0]) | is_nan(got) & is_nan(wanted[0])
    pair = (Symbolic.of([term], operand.float_type) for term in (wanted[0], got))
    if isinstance(rule, Pearson):
        return follow(partial(_is_near, rule.largest_difference), *pair).term
    return not_(follow(rule.wrong, *pair).term)


def _is_near(most: float, wanted: Array, got: Array) -> Array:
    a, b = wanted.astype(float), got.astype(float)
    return (a == b) | np.isnan(a) & np.isnan(b) | (np.abs(a - b) <= most)


def _example(inputs: AnyOperations) -> Values:
    try:
        if (values := witness(inputs.legal, _SECONDS)) is not None:
            return values
    except TimeoutError:
        pass
    raise NotProvedError("no input is found that the bench's ranges and `constrain` allow")


def _own_variables(
    inputs: AnyOperations, operation: Transaction, item: int, beat: int
) -> set[Term]:
    terms: list[Term] = []
    for name, operand in inputs.wiring.operands.items():
        own = getattr(operation.values[name], "terms")  # noqa: B009 - these values are symbolic
        if not operand.framing.once:
            own = by_beat(own, operand, operation.items)[item, 0 if operand.per_packet else beat]
        terms += own.flat
    return set(variables(*terms))


def _alone(inputs: AnyOperations, terms: list[Term], own: set[Term], example: Values) -> list[Term]:
    """Without the other beats' variables, which an `if x.any()` may bring in to no effect."""
    if not (others := [each for each in variables(*terms) if each not in own]):
        return terms
    plain = substituted(terms, dict(zip(others, example.all(others), strict=True)))
    try:
        if witness(inputs.legal & any_of(*map(ne, terms, plain)), _SECONDS) is None:
            return plain
    except TimeoutError:
        return terms
    raise NotProvedError(
        f"{place_of(inputs.bench.reference)}: for some inputs, the reference's result for a beat "
        "depends on other beats"
    )


def demands(inputs: AnyOperations, operation: Transaction) -> dict[str, list[Sequence[Demand]]]:
    """For each beat of each output."""
    bench, wiring, example = inputs.bench, inputs.wiring, _example(inputs)
    ends = {each.port: each.last for each in bench.expect(inputs.concrete(operation, example))}

    def then(returned: Any) -> Any:
        given = named_results(returned, wiring)
        return {name: _columns(given[name], each) for name, each in wiring.results.items()}

    tables = {}
    for name, columns in inputs.followed(bench.reference, "the reference", operation, then).items():
        operand = wiring.results[name]
        own = (shaped(x.terms, operand, operand.shape(operation.items, -1)) for x in columns)
        tables[name] = np.stack([by_beat(x, operand, operation.items) for x in own], -1)
    found: dict[str, list[Sequence[Demand]]] = {each.name: [] for each in wiring.outputs}
    for channel in wiring.outputs:
        for at, last in enumerate(ends[channel.name].tolist()):
            item, beat = divmod(at, len(ends[channel.name]) // operation.items)
            mine, rows = _own_variables(inputs, operation, item, beat), {}
            for each in (n for n in channel.operands if not n.implied):
                row = tables[each.name][item, 0 if each.per_packet else beat]
                plain = _alone(inputs, list(row.flat), mine, example)
                rows[each.name] = np.array(plain, object).reshape(row.shape)
            found[channel.name].append(list(_of_beat(channel, rows, last)))
    return found


def _of_beat(channel: Channel, rows: Mapping[str, Array], last: bool) -> Iterator[Demand]:
    """A row has a field's lanes, each with the columns that `_columns` gives."""
    rows = dict(rows)
    for each in (n for n in channel.operands if n.implied):
        lanes = [ne(n[1], 0) for n in rows[each.same_as]] if each.same_as else [TRUE] * each.count
        rows[each.name] = np.array([[FALSE, live * each.plainest] for live in lanes], object)

    def lane_holds(operand: Operand, lane: int, got: Beat) -> Term:
        hidden, *wanted = rows[operand.name][lane]
        if operand.mask:
            mask = rows[operand.mask]
            hidden |= not_(mask[lane * len(mask) // operand.count][1])
        return hidden | _meets(operand, got[operand.name][lane], *wanted)

    for each in channel.operands:
        for lane in range(each.count):
            label = f"{each.name}[{lane}]" if each.lanes else each.name
            yield Demand(label, partial(lane_holds, each, lane))
    if channel.stream.last:
        yield Demand("last", lambda got: eq(got["tlast"][0], int(last)))
