"""A few operations whose every field is a variable, and what the bench allows them to be."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from npu_dv.kit.bench.bench import Bench, drawn
from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.bench.transaction import Transaction, fields_of
from npu_dv.kit.bench.user_code import place_of, taken_by
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import TRUE, Term, all_of, any_of, eq, lt, variable
from npu_dv.kit.ports.operand import Operand
from npu_dv.kit.prove.claim import NotProvedError
from npu_dv.kit.prove.paces import LONGEST_WATCH, Pace
from npu_dv.kit.prove.streaming import BEATS
from npu_dv.kit.symbolic.array import Symbolic, symbols
from npu_dv.kit.symbolic.following import follow
from npu_models.numerics.arrays import Shape

_REPAIRS_TRIED = 20


def _blanks(bench: Bench) -> Iterator[Transaction]:
    """Short ones, with a beat that is first, one that is last, one that is both, one neither."""
    (fewest, most), inputs = bench.items, bench.wiring.inputs
    framing, left = next(n.framing for n in inputs if not n.framing.once), BEATS
    while left > 0:
        wanted, lengths = min(left, BEATS - 1), framing.lengths or [math.prod(framing.shape)]
        length = next((n for n in lengths if n >= wanted), lengths[-1])
        items = max(fewest, min(most, wanted // length), 1)
        yield Transaction(items, {n.name: length for n in inputs if n.framing.lengths}, {})
        left -= items * length


class AnyOperations:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.wiring = bench, bench.wiring
        self._limits: list[Term] = []
        self.settings = {n: self._field(x, n, x.lanes) for n, x in self.wiring.settings.items()}
        self.operations = [self._filled(each, n) for n, each in enumerate(_blanks(bench))]
        self.legal = all_of(*self._limits)
        if constrain := getattr(bench, "constrain", None):
            self._require_lasting_repairs(constrain)
            self.legal &= all_of(*(self._is_kept(constrain, each) for each in self.operations))

    def _filled(self, blank: Transaction, number: int) -> Transaction:
        fields = {
            name: self._field(each, f"{name}_{number}", blank.shape(each, self.wiring))
            for name, each in self.wiring.operands.items()
            if name not in self.settings
        }
        return blank.with_values(**fields, **self.settings)

    def _field(self, operand: Operand, name: str, shape: Shape) -> Any:
        if operand.float_type:
            x = symbols(name, shape, (0, (1 << operand.field.bits) - 1), operand.float_type)
            if operand.limits or operand.choices:
                outside = follow(lambda own: operand.outside(own.astype(float)), x)
                self._limits += [term ^ 1 for term in outside.terms.flat]
            return x
        if operand.kind == "mask":
            return symbols(name, shape, (0, 1)) if operand.sparse else _ragged(operand, name, shape)
        ends = (operand.lowest, operand.highest)
        ends = (min(operand.choices), max(operand.choices)) if operand.choices else ends
        x = symbols(name, shape, ends, operand.dtype)
        if operand.kind == "id":  # results with other ids may overtake each other
            x.terms[...] = variable(operand.name, *ends)
        if 0 < len(set(operand.choices)) <= ends[1] - ends[0]:
            self._limits += [
                any_of(*(eq(term, n) for n in operand.choices)) for term in x.terms.flat
            ]
        return Symbolic(x.terms, x.dtype)

    def followed(
        self, function: Callable[..., Any], role: str, operation: Transaction, then: Any
    ) -> Any:
        """What `then` makes of the result of one of the bench's methods."""

        def run(**fields: Any) -> Any:
            return then(function(**fields))

        run.__wrapped__ = function  # type: ignore[attr-defined]
        taken = taken_by(function, role, operation.arguments(self.wiring))
        return follow(run, given=self.legal, **taken)

    def _require_lasting_repairs(self, constrain: Any) -> None:
        """Or the operations that it leaves alone would be fewer than those that are drawn."""
        if not all(self.bench.supports(drawn(self.bench, Draw(n))) for n in range(_REPAIRS_TRIED)):
            raise NotProvedError(
                f"{place_of(constrain)}: constrain changes an operation that it has repaired; make "
                "it leave a legal one as it is"
            )

    def _is_kept(self, constrain: Any, operation: Transaction) -> Term:
        changes, kept = self.followed(constrain, "constrain", operation, lambda x: x or {}), TRUE
        for name, new in changes.items():
            old: Any = operation.values[name]
            new = follow(np.broadcast_to, new, old.shape)
            if self.wiring.operands[name].float_type or new.dtype.kind == "f":
                new = follow(np.astype, new, old.dtype)
            kept &= all_of(*map(eq, old.terms.flat, new.terms.flat))
        return kept

    @property
    def _has_long_packets(self) -> bool:
        """An operation is then one packet, of about as many beats as one likes."""
        framed = any(each.framing.in_packets for each in self.wiring.inputs)
        return (
            not framed and self.bench.items[1] > 4 * LONGEST_WATCH and self.operations[0].items > 1
        )

    def repeatable_runs(self) -> list[range]:
        """The beats that may come again before the first: single ones, or else whole operations."""
        if any(each.framing.once for each in self.wiring.inputs):
            return []
        if self._has_long_packets:
            return [range(n, n + 1) for n in range(self.operations[0].items - 1)]
        sizes = (len(fields_of(each, self.wiring.inputs[0])[1]) for each in self.operations)
        return [range(*each) for each in itertools.pairwise((0, *itertools.accumulate(sizes)))]

    def led_by(
        self, pace: Pace, values: Values, operations: list[Transaction]
    ) -> list[Transaction]:
        """These concrete ones, behind the pace's beats from `repeatable_runs`."""
        lead = [(place, pace.values_at(n, values)) for n, place in enumerate(pace.lead)]
        if not (lead and self._has_long_packets):
            runs = zip(self.repeatable_runs(), self.operations, strict=False)
            starts = {run[0]: each for run, each in runs}
            return [*(self.concrete(starts[n], x) for n, x in lead if n in starts), *operations]
        first = operations[0]
        items = [(self.concrete(self.operations[0], x).values, place) for place, x in lead]
        longer = {
            name: np.concatenate([*(own[name][place : place + 1] for own, place in items), x])
            for name, x in first.values.items()
            if name not in self.settings
        }
        return [
            replace(first, items=first.items + len(lead)).with_values(**longer),
            *operations[1:],
        ]

    def concrete(self, operation: Transaction, values: Values) -> Transaction:
        operands = self.wiring.operands
        with np.errstate(invalid="ignore"):
            own = {n: values.of(x).astype(operands[n].dtype) for n, x in operation.values.items()}
        return replace(operation, values=own)


def _ragged(operand: Operand, name: str, shape: Shape) -> Symbolic:
    """Whole beats, but for the last of a packet."""
    packets = shape[0] if operand.framing.in_packets and not operand.framing.once else 1
    live = np.full(shape, TRUE, object).reshape(packets, -1, operand.count)
    for number, packet in enumerate(live):
        count = variable(f"{name}[{number}]", 1, operand.count)
        packet[-1] = [lt(lane, count) for lane in range(operand.count)]
    return Symbolic.of(live.reshape(shape))
