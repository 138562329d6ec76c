"""The elementwise block's bench."""

from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from npu_dv.kit.bench.tests import Skip, test
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.draw import BINARIES, OperatorDraw
from npu_dv.operators.operation import Fields, Operation, Operations, with_members
from npu_models import (
    Add,
    Clamp,
    Mul,
    PRelu,
    Requant,
    SquaredDifference,
    Sub,
)
from npu_models.compiler.packets import int8, reserved, scale_fields
from npu_models.numerics.arrays import INT8, Array
from npu_models.numerics.layout import Field, Lanes, Layout
from npu_models.reference.elementwise import ADD_HEADROOM

USER = Layout(
    Field("lanes", 8),
    int8("zero_point"),
    int8("act_min"),
    int8("act_max"),
    Field("operation", 8),
    int8("a_zero_point"),
    int8("b_zero_point"),
    *scale_fields("a_"),
    *scale_fields("b_"),
    *scale_fields(),
    reserved(16),
)
# An operation is sent with those of these settings that it must ignore.
DECOY = Add(
    (77, -91), (2**31 - 1, 2**31 - 3), (9, 7), Requant(np.array([12345]), np.array([11]), 55)
)


class Eltwise(IntEnum):
    ADD = 0
    CLAMP = 1
    SUB = 2
    MUL = 3
    MAXIMUM = 4
    MINIMUM = 5
    SQUARED_DIFFERENCE = 6
    PRELU = 7


def _requant(multiplier: int, shift: int, zero_point: int = 0) -> Requant:
    return Requant(np.array([multiplier]), np.array([shift]), zero_point)


class EltwiseBench(OperatorBench):
    name = "eltwise"
    takes = Layout(Lanes(2, int8("a"), int8("b")), *USER.arguments)
    packets_matter = False

    def fields(self, operation: Operation) -> Fields:
        operator, a = operation.operator, operation.inputs[0]
        b = operation.inputs[1] if operator.arity == 2 else ~a
        add = replace(DECOY, **{n: x for n, x in vars(operator).items() if n in vars(DECOY)})
        if isinstance(operator, PRelu):
            multiplier, shift = operator.unsloped
            add = replace(add, multipliers=(multiplier, 2**31 - 3), shifts=(shift, 7))
        lowest, highest = getattr(operator, "activation", add.requant.activation)
        settings = {
            "operation": Eltwise[operator.name],
            "zero_point": add.requant.zero_point,
            "multiplier": add.requant.multiplier,
            "shift": add.requant.shift,
            "act_min": lowest,
            "act_max": highest,
        }
        for position, name in enumerate("ab"):
            settings[f"{name}_zero_point"] = add.zero_points[position]
            settings[f"{name}_multiplier"] = add.multipliers[position]
            settings[f"{name}_shift"] = add.shifts[position]
        return self.in_lanes(a.shape, a=a, b=b) | settings

    def _of(self, *kinds: Any) -> list[Any]:
        """Those of these operators that the design has."""
        if found := [each for each in kinds if self.can("operation", Eltwise[each.name])]:
            return found
        names = ", ".join(dict.fromkeys(each.name for each in kinds))
        raise Skip(f"the range of the design's `operation` has none of {names}")

    def _operands(self, draw: OperatorDraw, rows: int = 40) -> tuple[Array, Array]:
        shape = (draw.integer(1, draw.size(rows, 4)), draw.integer(1, 3 * self.lanes))
        return draw.int8(*shape), draw.int8(*shape)

    @test
    def random(self, draw: OperatorDraw) -> Operations:
        """Adds with scales such as a converter gives, mixed with clamps."""
        kinds = self._of(Add, Clamp, *BINARIES)
        for _ in range(draw.size(60, 12)):
            operands = self._operands(draw, 100)
            if (draw.chance(0.25) or Add not in kinds) and Clamp in kinds:
                yield Operation(Clamp(draw.activation()), operands[:1])
            else:
                yield Operation(
                    draw.add() if Add in kinds else draw.binary(draw.choice(kinds)), operands
                )

    @test
    def ties(self, draw: OperatorDraw) -> Operations:
        """Scales under which each rounding, of an operand or of the sum, shows in the result."""
        self.require("operation", Eltwise.ADD, "add")
        for _ in range(draw.size(20, 3)):
            zero_points = (draw.integer(-9, 9), draw.integer(-9, 9))
            # The operands come down to a few dozen steps, so a rounding there is a step here.
            shifts = (-ADD_HEADROOM - draw.integer(0, 2), -ADD_HEADROOM - draw.integer(0, 2))
            multipliers = (2**30, draw.integer(2**30, 2**31 - 1))[:: draw.choice((1, -1))]
            coarse = Add(zero_points, (multipliers[0], multipliers[1]), shifts, _requant(2**30, 1))
            yield Operation(coarse, self._operands(draw))
            # These multipliers are so small that the high product's own rounding shows.
            tiny = (2 ** draw.integer(8, 10), 2 ** draw.integer(8, 10))
            yield Operation(replace(coarse, multipliers=tiny, shifts=(0, 0)), self._operands(draw))
            quarter = _requant(2**30, 1 - ADD_HEADROOM - draw.integer(0, 1))
            yield Operation(Add(zero_points, (2**30, 2**30), (0, 0), quarter), self._operands(draw))

    @test
    def cancellation(self, draw: OperatorDraw) -> Operations:
        """Large operands that all but cancel, so that their lowest bits are the result."""
        self.require("operation", Eltwise.ADD, "add")
        for _ in range(draw.size(30, 3)):
            a, _ = self._operands(draw)
            shift, multiplier = draw.integer(-20, 3), draw.integer(2**30, 2**31 - 2**25)
            nudge = draw.integer(0, 2 ** min(24, 10 - shift))
            zero_point = draw.integer(-127, 126)
            # ~a - ~z is exactly -(a - z)
            add = Add(
                (zero_point, ~zero_point),
                (multiplier, multiplier + nudge),
                (shift, shift),
                _requant(2**30, 1),
            )
            yield Operation(add, (a, ~a))

    @test
    def shifts(self, draw: OperatorDraw) -> Operations:
        """Each operand shift that can show in a result, and the extreme zero points."""
        self.require("operation", Eltwise.ADD, "add")
        for shift in draw.size(range(-31, 4), range(-27, 4, 6)):
            add = draw.add()
            requant = draw.requant(np.array([100 * 2.0 ** (ADD_HEADROOM + shift)]))
            lower = max(-31, shift - 1)
            shifts = draw.choice(((shift, lower), (lower, shift), (shift, shift)))
            zero_points = (draw.choice(INT8), draw.choice(INT8))
            add = replace(add, shifts=shifts, requant=requant, zero_points=zero_points)
            yield Operation(add, self._operands(draw, 10))

    @test
    def clamps(self, draw: OperatorDraw) -> Operations:
        """Every value against open, narrow and single-value bounds."""
        self.require("operation", Eltwise.CLAMP, "clamp")
        single = draw.integer(*INT8)
        for activation in (INT8, (-127, 126), (0, 127), (-128, -1), (single, single)):
            values = draw.rng.permutation(np.arange(-128, 128, dtype=np.int8))
            yield Operation(Clamp(activation), (values.reshape(-1, 16),))

    @test
    def faults(self, draw: OperatorDraw) -> Operations:
        """Overflow in either operand's shift, the sum and the requantizer, for one beat only."""
        self.require_faults()
        self.require("operation", Eltwise.ADD, "add")
        full = 2**31 - 1
        for _ in range(draw.size(6, 1)):
            left = draw.integer(4, 8)
            for add in (
                Add((0, 0), (2**24, 2**30), (left, 0), _requant(2**30, -22)),
                Add((0, 0), (2**30, 2**24), (0, left), _requant(2**30, -22)),
                Add((-128, -128), (full, full), (3, 3), _requant(2**30, -24)),
                Add((127, 127), (full, full), (3, 3), _requant(2**30, -24)),
                Add((0, 0), (2**30, 2**30), (0, 0), _requant(100, draw.integer(5, 8))),
            ):
                yield Operation(add, self._operands(draw, 20))
                yield from self._each_after(draw, add)

    def _each_after(self, draw: OperatorDraw, faulting: Add) -> Operations:
        """A beat that overflows in most lanes, before one of some other operations."""
        rails = draw.rng.choice(np.array(INT8, np.int8), (2, 1, self.lanes))
        for other in self._of(Clamp(draw.activation()), draw.binary(draw.choice(BINARIES))):
            yield Operation(faulting, tuple(rails))
            yield Operation(other, tuple(draw.int8(other.arity, 1, self.lanes)))

    @test
    def other_operations(self, draw: OperatorDraw) -> Operations:
        """Every other operation in turn, on any operands and on nearly equal ones."""
        for _ in range(draw.size(10, 1)):
            for kind in self._of(*BINARIES):
                a, b = self._operands(draw)
                near = (a + draw.integers(-1, 1, a.shape)).clip(*INT8).astype(np.int8)
                yield Operation(draw.binary(kind), (a, draw.choice((b, b, near))))

    @test
    def result_scales(self, draw: OperatorDraw) -> Operations:
        """Adjacent multipliers between which a result changes, for each operation's result."""
        for _ in range(draw.size(12, 1)):
            operands, lane = tuple(draw.int8(2, 1, self.lanes)), draw.integer(0, self.lanes - 1)
            for operator in self._of(draw.add(), *map(draw.binary, BINARIES[:4])):
                for requant in draw.adjacent_requants(operator.trace(*operands)["acc"][0, lane]):
                    scale = int(requant.multiplier[0]), int(requant.shift[0])
                    changes = {"requant": requant, "unsloped": scale}
                    yield Operation(with_members(operator, changes), operands)

    @test
    def other_faults(self, draw: OperatorDraw) -> Operations:
        """Differences and squares on either side of int32, and products shifted out of it."""
        self.require_faults()
        for _ in range(draw.size(8, 1)):
            full, left = (2**31 - 1, 2**31 - 1), draw.choice((1, 1, draw.integer(2, 17)))
            down, up = _requant(2**30, -23), _requant(100, draw.integer(16, 20))
            for operator in self._of(
                Sub(draw.choice((INT8, INT8[::-1])), full, (3, 3), down),
                SquaredDifference((0, 0), full, (left, draw.choice((0, 1, left))), down),
                Mul((0, 0), up),
                PRelu((0, 0), up, (100, draw.integer(24, 27))),
            ):
                yield Operation(operator, self._operands(draw, 20))
