"""Operations for any design, drawn from its fields' limits alone."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.bench.field_values import among, corners_of, extremes_of, values_of
from npu_dv.kit.bench.tests import Skip
from npu_dv.kit.bench.transaction import MOST_VALUES, Transaction, checked, same
from npu_dv.kit.ports.operand import Operand
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.arrays import Array

VALUES_PER_OPERATION, VALUES_PER_TEST = 20_000, 100_000  # roughly, under one kind of traffic
REDRAWS = 100
LONG_RUN, VALUES_PER_LONG_RUN = (
    5000,
    1 << 19,
)  # thorough: past a count of 16 bits, and 16 times as many
Given: TypeAlias = Mapping[str, Any]


class Stimulus:
    def __init__(
        self,
        wiring: Wiring,
        constrain: Callable[[Transaction], Transaction],
        results: Callable[[Transaction], Mapping[str, Array]],
        items: tuple[int, int],
    ) -> None:
        self._wiring, self._constrain, self._results, self._items = (
            wiring,
            constrain,
            results,
            items,
        )

    def completed(self, draw: Draw, given: Given, most_items: int = 40) -> Transaction:
        """Draws each field that a test leaves out. Raises ValueError for a wrong one."""
        operands = self._wiring.operands
        if not isinstance(given, Mapping):
            raise ValueError(f"it is {type(given).__name__}; give a dictionary of fields")
        if unknown := [name for name in given if name not in operands]:
            raise ValueError(f"{unknown[0]} is no field; use {', '.join(operands)}")
        blank = self._sized(draw, given, most_items)
        values = {
            name: checked(each, given[name], shape)
            if name in given
            else values_of(draw, each, shape)
            for name, each in operands.items()
            for shape in [blank.shape(each, self._wiring)]
        }
        return self._constrain(blank.with_values(**values))

    def directed(self, draw: Draw, given: Given) -> Transaction:
        """As `completed`, but a constraint may repair only what the test leaves out."""
        for _ in range(REDRAWS):
            operation = self.completed(draw, given)
            changed = [
                name
                for name, values in operation.values.items()
                if name in given
                and not same(
                    checked(self._wiring.operands[name], given[name], values.shape), values
                )
            ]
            if not changed:
                return operation
        raise ValueError(f"constrain changes its {changed[0]}; give values that constrain keeps")

    def _sized(self, draw: Draw, given: Given, most_items: int) -> Transaction:
        """Ports with the same range of lengths get the same length."""
        wiring, items, stated = self._wiring, [], dict[range, int]()
        for name, values in given.items():
            try:
                operand, shape = wiring.operands[name], np.shape(values)
            except ValueError:
                raise ValueError(
                    f"the packets of {name} differ in length; yield an operation for each length"
                ) from None
            if len(shape) == len(operand.shape(1)) and not (operand.framing.once and not shape):
                items += [] if operand.framing.once else [shape[0]]
                if (lengths := operand.framing.lengths) and not operand.per_packet:
                    stated[lengths] = shape[0 if operand.framing.once else 1]
        for lengths in (each.framing.lengths for each in wiring.inputs):
            if lengths and stated.setdefault(lengths, _length(draw, lengths)) not in lengths:
                raise ValueError(f"a packet has {stated[lengths]} beats; keep to {lengths}")
        chosen = {n.name: stated[n.framing.lengths] for n in wiring.inputs if n.framing.lengths}
        if items and not min(items):
            raise ValueError("it has no items; give at least one")
        single, (fewest, most) = Transaction(1, chosen, {}), self._items
        streamed = (n for n in wiring.operands.values() if not n.framing.once)
        size = sum(math.prod(single.shape(each, wiring)) for each in streamed)
        room = min(most_items, most, draw.size(VALUES_PER_OPERATION, 400) // max(size, 1))
        drawn = draw.choice((1, room, draw.integer(1, max(room, 1)), draw.integer(1, max(room, 1))))
        return replace(single, items=max(items) if items else max(drawn, fewest))

    def _rationed(self, draw: Draw, operations: Iterable[Transaction]) -> Iterator[Transaction]:
        """A design with large operations gets fewer."""
        left = draw.size(VALUES_PER_TEST, 4000)
        for number, each in enumerate(operations):
            yield each
            # A register's value takes several cycles to write and to read back.
            left -= sum(
                x.size * (20 if n in self._wiring.settings else 1) for n, x in each.values.items()
            )
            if left < 0 and number >= 4:
                return

    def _settings(self, operation: Transaction) -> Given:
        return {name: operation.values[name] for name in self._wiring.settings}

    def random(self, draw: Draw) -> Iterator[Transaction]:
        def operations() -> Iterator[Transaction]:
            kept: Given = {}
            for _ in range(draw.size(80, 20)):
                # Long ones fill buffers; those that keep their settings go back to back.
                operation = self.completed(
                    draw, kept, draw.choice((8, 40, 40, 40, draw.size(600, 80)))
                )
                yield operation
                kept = self._settings(operation) if draw.chance(0.3) else {}

        return self._rationed(draw, operations())

    def corners(self, draw: Draw) -> Iterator[Transaction]:
        operands = {n: each for n, each in self._wiring.operands.items() if each.kind != "mask"}

        def with_corners(extreme: Collection[str], side: int | None = None) -> Transaction:
            operation, given = self.completed(draw, {}, 16), {}
            for name, each in operands.items():
                shape, ends = operation.values[name].shape, extremes_of(each)
                if name in extreme or each.per_operation:
                    given[name] = np.full(
                        shape, draw.choice(ends) if side is None else ends[side], each.dtype
                    )
                elif draw.chance(0.8):
                    given[name] = among(draw, each, corners_of(each), shape)
            return self._constrain(operation.with_values(**given))

        def operations() -> Iterator[Transaction]:
            yield from (with_corners(operands, side) for side in (0, 1))
            for _ in range(draw.size(25, 6)):
                yield with_corners(operands)  # each field at one of its ends, in every beat
                yield with_corners([name for name in operands if draw.chance(0.3)])

        return self._rationed(draw, operations())

    def longest(self, draw: Draw) -> Iterator[Transaction]:
        wiring, operands = self._wiring, self._wiring.operands
        varying = {n.name: n.framing.lengths for n in wiring.inputs if n.framing.lengths}

        def drawn(items: int, end: int, side: int | None = None) -> Transaction:
            lengths = {name: each[: draw.size(None, 64)][end] for name, each in varying.items()}
            single, (fewest, most) = Transaction(1, lengths, {}), self._items
            size = sum(math.prod(single.shape(each, wiring)) for each in operands.values())
            room = draw.size(VALUES_PER_LONG_RUN, 2000, 16 * VALUES_PER_LONG_RUN) // size
            blank, values = replace(single, items=max(fewest, min(items, most, room))), {}
            if size * blank.items > MOST_VALUES:
                raise Skip(
                    f"the longest packet has over {MOST_VALUES:,} values; state a shorter one"
                )
            for name, each in operands.items():
                shape, ends = blank.shape(each, wiring), extremes_of(each)
                if side is None or each.kind == "mask":
                    values[name] = values_of(draw, each, shape)
                else:
                    values[name] = np.full(shape, (*ends, draw.choice(ends))[side], each.dtype)
            return self._constrain(blank.with_values(**values))

        yield drawn(draw.size(LONG_RUN, 100, 2**16 + LONG_RUN), 0)
        if varying and draw.once("the longest packets"):
            yield from (drawn(1, -1, side) for side in draw.size((0, 1, 2, 2, 2, None), (0, 1)))
        if draw.once("the most items at each end"):  # for sums over a whole operation
            yield from (
                drawn(draw.size(LONG_RUN, 30, 2**16 + LONG_RUN), 0, side) for side in (0, 1)
            )

    def edges(self, draw: Draw) -> Iterator[Transaction]:
        """Bisects between two values of a field for the neighbours that give different results."""
        wiring = self._wiring
        exact = [
            name for name, each in wiring.results.items() if not each.rule and each.kind != "id"
        ]
        numbers = [
            n
            for n in wiring.operands.values()
            if n.kind == "integer" and not n.choices and n.highest - n.lowest > 1
        ]
        if not exact:
            raise Skip("every result has a tolerance, so none changes at an exact value")
        if not numbers:
            raise Skip("no input is a number with a range to search")
        for position in range(start := draw.integer(0, len(numbers)), start + draw.size(10, 3)):
            operand = numbers[position % len(numbers)]
            yield from self._either_side(draw, self.completed(draw, {}, 24), operand, exact)

    def _either_side(
        self, draw: Draw, operation: Transaction, operand: Operand, exact: list[str]
    ) -> Iterator[Transaction]:
        near, base = operation.values[operand.name].astype(object), self._results(operation)

        def having(values: Array) -> Transaction:
            return self._constrain(
                operation.with_values(**{operand.name: np.asarray(values).astype(operand.dtype)})
            )

        # Values are searched together as far as each has results of its own.
        if any(np.shape(base[name]) == near.shape for name in exact) and not operand.framing.once:
            groups, searched = near.shape, np.ones(near.shape, bool)
        else:
            apart = not operand.framing.once and all(len(base[name]) == len(near) for name in exact)
            groups = near.shape[:1] * apart
            size = near.size // math.prod(groups)
            searched = (np.arange(size) == draw.integers(0, size - 1, (*groups, 1))).reshape(
                near.shape
            )

        def differs(values: Array) -> Array:
            found, results = np.zeros(groups, bool), self._results(having(values))
            for name in exact:
                before, after = np.ma.getdata(base[name]), np.ma.getdata(results[name])
                if before.shape != after.shape:
                    return np.ones((), bool)
                if before.shape[: len(groups)] == groups:
                    found |= (before != after).reshape(*groups, -1).any(axis=-1)
            return found.reshape(groups + (1,) * (near.ndim - len(groups)))

        far = np.where(searched, values_of(draw, operand, near.shape).astype(object), near)
        for _ in range(min(64, operand.field.bits + 1)):
            if np.all(abs(far - near) <= 1):
                break
            changed = differs(middle := np.asarray((near + far) // 2, object))
            near, far = np.where(changed, near, middle), np.where(changed, middle, far)
        yield from map(having, (near, far))


def _length(draw: Draw, lengths: range) -> int:
    """Mostly short, and now and then the longest."""
    if draw.chance(0.15):
        return draw.choice((lengths[0], lengths[: draw.size(None, 64)][-1]))
    return lengths[
        int(len(lengths[: draw.size(None, 64)]) ** draw.rng.random() * draw.rng.random() ** 0.2)
    ]
