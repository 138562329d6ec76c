"""The operation of the vector unit's bench: a program as it stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from npu_dv.kit.core.archive import tagged
from npu_dv.operators.operation import Operation
from npu_models import Operator, ParameterError, to_planes
from npu_models.numerics.arrays import Array, Shape
from npu_models.reference.operator import NO_FAULT, Trace
from npu_models.vector import machine
from npu_models.vector.formats import Format, to_register
from npu_models.vector.instructions import LONGEST_PROGRAM, STORES, Code, Instruction


@tagged("LaneProgram")
@dataclass(frozen=True, eq=False)
class LaneProgram(Operator):
    """Its input and its result are int8 [pass, word, lane]."""

    name: ClassVar[str] = "PROGRAM"

    instructions: Array  # [instruction, field]

    @cached_property
    def program(self) -> list[Instruction]:
        return [Instruction(*row) for row in self.instructions.tolist()]

    @cached_property
    def executed(self) -> list[Instruction]:
        return list(machine.executed(self.program))

    def output_shape(self, *shapes: Shape) -> Shape:
        (passes, words, lanes), codes = shapes[0], self.instructions[:, 0].tolist()
        if (
            len(codes) > LONGEST_PROGRAM
            or codes.count(Code.FINISH) != 1
            or codes[-1] != Code.FINISH
        ):
            raise ParameterError(f"a program has up to {LONGEST_PROGRAM} instructions, to a FINISH")
        if words != machine.words_loaded(self.program):
            raise ParameterError(f"the program does not load {words} words")
        return passes, machine.run(self.program, np.zeros((1, words, 1), np.int8)).shape[1], lanes

    def trace(self, *inputs: Array) -> Trace:
        (x,), steps, taken = inputs, {}, 0
        loads = (Format(each.format) for each in self.executed if each.operation == Code.LOAD)
        for number, format in zip(range(3), loads, strict=False):
            bits = to_register(x[:, taken : taken + format.size])[:, None]
            as_is = format in (Format.FP32, Format.TF32, Format.BF16)
            steps[f"load_{number}"] = (
                bits.view(np.float32) if as_is else bits >> 32 - 8 * format.size
            )
            taken += format.size
        return steps | {"result": machine.run(self.program, x), "fault": NO_FAULT}

    def told(self, result: Array, index: Shape) -> str:
        start, writers = 0, dict[int, str]()
        for each in self.executed:
            format = Format(each.format)
            if each.operation not in STORES:
                writers[each.target] = Code(each.operation).name
            elif index[1] < (start := start + format.size):
                break
        value = format.told(result[index[0], start - format.size : start, index[2]])
        return f"{value} from {writers.get(each.a, 'an immediate')}"


def run_program(program: Sequence[Instruction], *operands: Array) -> Operation:
    """Each operand is [pass, lane], of the type that its load takes."""
    words = np.concatenate([to_planes(x) for x in operands], axis=1)
    return Operation(LaneProgram(np.array(program, np.int64)), (words,))


def with_instructions(operation: Operation, indices: Array) -> Operation:
    """Of those that only compute or store, just these are kept."""
    operator, codes = operation.operator, operation.operator.instructions[:, 0]
    kept = np.isin(codes, (Code.LOAD, Code.FINISH, Code.LOOP, Code.AGAIN))
    kept[np.flatnonzero(~kept)[indices]] = True
    return Operation(LaneProgram(operator.instructions[kept]), operation.inputs)


def optional_instructions(operator: LaneProgram) -> int:
    return sum(
        each.operation < Code.LOAD or each.operation == Code.STORE for each in operator.program
    )
