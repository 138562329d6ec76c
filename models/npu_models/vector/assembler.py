"""Turns a kernel into instructions."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from npu_models.numerics.errors import ParameterError
from npu_models.vector.formats import Format
from npu_models.vector.instructions import (
    LONGEST_PROGRAM,
    NO_REGISTER,
    REGISTERS,
    Code,
    Instruction,
)
from npu_models.vector.kernel import Kernel
from npu_models.vector.values import Value, value

LATENCY = 4  # cycles from an instruction to one that reads its result
LOOK_AHEAD = 12  # more would keep more values alive than there are registers


def assemble(
    kernel: Kernel,
    formats: Sequence[Format],
    result: Format | None,
    terms: int = 1,
    *,
    resumes: bool = False,
) -> list[Instruction]:
    """A fold that `resumes` first loads its state, and one with no `result` format stores it."""
    writer, operands = _Writer(), [Value(format=each) for each in formats]
    if kernel.step is None:
        (last,) = writer.compute([kernel.term(*operands)], operands)
        return writer.finished([last], result)

    state = [Value() for _ in kernel.start]
    for each, start in zip(state, kernel.start, strict=True):
        register = writer.hold(each)
        writer.add(Instruction(Code.LOAD, register) if resumes else _move(register, value(start)))
    writer.add(Instruction(Code.LOOP, immediate=terms - 1))
    updated = writer.compute(kernel.step(*state, kernel.term(*operands)), operands)
    for each, register in zip(state, updated, strict=True):
        writer.add(Instruction(Code.OR, writer.hold(each), register, register))
    writer.add(Instruction(Code.AGAIN))
    return writer.finished(
        writer.compute(state if result is None else [kernel.finish(*state)]), result
    )


def _move(target: int, constant: Value) -> Instruction:
    assert constant.bits is not None
    return Instruction(Code.OR, target, immediate=int(constant.bits[0]))


def _in_order(roots: Sequence[Value], seen: set[Value]) -> Iterator[Value]:
    """Each value that must be computed, after its operands."""
    for root in roots:
        if root.bits is None and root not in seen:
            seen.add(root)
            yield from _in_order(root.operands, seen)
            yield root


def _interleaved(waiting: list[Value]) -> list[Value]:
    """Fills the wait for an operand with work from a little further on. Loads keep their order."""
    order: list[Value] = []
    ready, pending, cycle = dict[Value, int](), set(waiting), 0

    def start(each: Value) -> float:
        if pending.intersection(each.operands) or (not each.operands and each is not waiting[0]):
            return math.inf
        return max([cycle, *(ready.get(operand, 0) for operand in each.operands)])

    while waiting:
        chosen = min(waiting[:LOOK_AHEAD], key=start)
        cycle = int(start(chosen)) + 1
        ready[chosen] = cycle - 1 + LATENCY
        waiting.remove(chosen)
        pending.remove(chosen)
        order.append(chosen)
    return order


class _Writer:
    def __init__(self) -> None:
        self._program: list[Instruction] = []
        self._held: dict[Value, int] = {}

    def add(self, instruction: Instruction) -> None:
        self._program.append(instruction)

    def hold(self, each: Value) -> int:
        """A register that no other value will get."""
        return self._held.setdefault(each, len(self._held))

    def compute(self, results: Sequence[Value], loads: Sequence[Value] = ()) -> list[int]:
        """Gives the registers in which the results then stand."""
        order = _interleaved(list(_in_order([*loads, *results], set(self._held))))
        readers = Counter([*results, *(operand for each in order for operand in each.operands)])
        registers, free = dict(self._held), list(range(len(self._held), REGISTERS))

        def take() -> int:
            if not free:
                raise ParameterError(f"its program needs more than {REGISTERS} registers")
            return free.pop(0)

        def loaded(constant: Value) -> int:
            registers[constant] = take()
            self.add(_move(registers[constant], constant))
            return registers[constant]

        for each in order:
            constants = [operand for operand in each.operands if operand.bits is not None]
            for constant in constants[1:]:  # an instruction has one immediate
                loaded(constant)
            sources = [registers.get(operand, NO_REGISTER) for operand in each.operands]
            readers.subtract(each.operands)
            for operand in dict.fromkeys(each.operands):
                spent = operand in constants or not (readers[operand] or operand in self._held)
                if spent and operand in registers:
                    free.append(registers.pop(operand))
            registers[each] = take()
            immediate = _move(0, constants[0]).immediate if constants else 0
            fields = dict(zip("abc", sources, strict=False))
            self.add(
                Instruction(
                    each.code, registers[each], **fields, immediate=immediate, format=each.format
                )
            )
        return [registers[each] if each.bits is None else loaded(each) for each in results]

    def finished(self, registers: Sequence[int], format: Format | None) -> list[Instruction]:
        for count, register in enumerate(registers, start=1):
            code = Code.FINISH if count == len(registers) else Code.STORE
            self.add(Instruction(code, a=register, format=format or Format.FP32))
        if len(self._program) > LONGEST_PROGRAM:
            raise ParameterError(f"its program has more than {LONGEST_PROGRAM} instructions")
        return self._program
