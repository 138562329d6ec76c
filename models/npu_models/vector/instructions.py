"""The vector unit's instructions. A test holds them equal to rtl/vpu/npu_vpu_pkg.sv."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from npu_models.numerics.arrays import Array
from npu_models.numerics.layout import Field, Layout
from npu_models.vector.formats import Format

LONGEST_PROGRAM = 256
REGISTERS = 15
NO_REGISTER = 15  # as an operand it is the immediate, and as a target it keeps nothing


class Code(IntEnum):
    ADD = 0x00
    SUBTRACT = 0x01
    MULTIPLY = 0x02
    SCALE = 0x03
    ROUND = 0x04
    EXPONENT = 0x05
    LESS = 0x06
    EQUAL = 0x07
    SELECT = 0x08
    AND = 0x09
    OR = 0x0A
    XOR = 0x0B
    INT_ADD = 0x0C
    INT_SUBTRACT = 0x0D
    INT_MULTIPLY = 0x0E
    SHIFT_LEFT = 0x0F
    SHIFT_RIGHT = 0x10
    WIDEN = 0x11
    NARROW = 0x12
    LOAD = 0x13
    STORE = 0x14
    FINISH = 0x15
    LOOP = 0x16
    AGAIN = 0x17

    @property
    def operands(self) -> int:
        """How many of a, b and c it reads."""
        if self in (Code.LOAD, Code.LOOP, Code.AGAIN):
            return 0
        unary = self >= Code.WIDEN or self in (Code.ROUND, Code.EXPONENT)
        return 1 if unary else 2 + (self is Code.SELECT)


STORES = (Code.STORE, Code.FINISH)


class Instruction(NamedTuple):
    operation: int
    target: int = NO_REGISTER
    a: int = NO_REGISTER
    b: int = NO_REGISTER
    c: int = NO_REGISTER
    immediate: int = 0
    format: int = Format.FP32


INSTRUCTION_FIELDS = (
    Field("operation", 5),
    Field("reserved", 3),
    *(Field(name, 4) for name in ("format", "target", "a", "b", "c", "reserved")),
    Field("immediate", 32),
)
INSTRUCTION = Layout(*INSTRUCTION_FIELDS)


def columns(program: Sequence[Instruction] | Array) -> dict[str, Array]:
    """Each field as [instruction, 1]."""
    return dict(zip(Instruction._fields, np.array(program, np.int64).T[..., None], strict=True))
