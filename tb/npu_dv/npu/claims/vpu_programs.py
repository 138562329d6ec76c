"""Programs whose fields and words are terms: on the RTL, on the model, and as a case to replay."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from npu_dv.kit.logic import terms
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import Term, all_of, constant, eq, ite, lt, select, variable
from npu_dv.kit.logic.walking import substituted
from npu_dv.kit.ports.design import INPUT, OUTPUT
from npu_dv.kit.prove.machine import Beat, Machine
from npu_dv.kit.prove.streaming import FULL_RATE, Pace, exchange
from npu_dv.kit.prove.vectors import bits_of, word
from npu_dv.kit.symbolic.array import Symbolic
from npu_dv.kit.symbolic.following import follow
from npu_dv.operators.lane_program import LaneProgram
from npu_dv.operators.operation import Operation
from npu_models.vector.formats import Format
from npu_models.vector.instructions import NO_REGISTER, REGISTERS, STORES, Code, Instruction
from npu_models.vector.lanes import operate

STAGES = 3  # after an instruction's issue, in which the next would have to wait for it


def any_word(name: str) -> Term:
    return variable(name, 0, (1 << 32) - 1)


A, B, C = map(any_word, "abc")


@cache
def modelled(code: Code, format: Format) -> Term:
    """What the lanes' model makes of A, B and C."""
    operands = (Symbolic.of([each], np.uint32) for each in (A, B, C)[: code.operands or 1])
    return follow(operate, code, format, *operands).term


def applied(function: Term, operands: Sequence[Term]) -> Term:
    return substituted([function], dict(zip((A, B, C), operands, strict=False)))[0]


@dataclass
class Program:
    """Each load takes its own word in each lane, from the high bytes as a register has them."""

    lanes: int
    instructions: list[Instruction] = field(default_factory=list)
    loads: list[tuple[Format, list[Term]]] = field(default_factory=list)

    def add(self, code: Code, **fields: Any) -> Any:
        """What is not given may be anything, but for the target, and names that it may wait for."""
        name = f"instruction[{len(self.instructions)}]"
        fields.setdefault("immediate", any_word(f"{name}.immediate"))
        fields.setdefault("format", variable(f"{name}.format", 0, max(Format)))
        self.instructions.append(Instruction(code, **fields))
        if code is Code.LOAD:
            words = [any_word(f"load[{len(self.loads)}][{n}]") for n in range(self.lanes)]
            self.loads.append((fields["format"], words))
        return self.instructions[-1]

    def load(self, *targets: int) -> None:
        for each in targets:
            self.add(Code.LOAD, target=each, format=Format.FP32)

    def finish(self, *stored: Any) -> None:
        for each in stored[:-1]:
            self.add(Code.STORE, a=each, format=Format.FP32)
        self.add(Code.FINISH, a=stored[-1], format=Format.FP32)

    def let_settle(self) -> None:
        """The next may then name any register, and the handshakes still depend on no term."""
        for _ in range(STAGES):
            self.add(Code.XOR)

    def any_operands(self) -> dict[str, Term]:
        name = f"instruction[{len(self.instructions)}]"
        return {each: variable(f"{name}.{each}", 0, NO_REGISTER) for each in "abc"}

    @property
    def live(self) -> Term:
        return variable("lanes", 1, self.lanes)

    @property
    def _words(self) -> list[list[Term]]:
        return [
            [terms.field(each, 8 * place, 8, signed=True) for each in words]
            for format, words in self.loads
            for place in range(4 - format.size, 4)
        ]

    def _beats(self) -> Iterator[Beat]:
        """What a beat's kind does not use holds anything."""
        for number, each in enumerate(self.instructions):
            unused = [variable(f"unused[{number}][{n}]", -128, 127) for n in range(self.lanes)]
            yield each._asdict() | {"is_instruction": 1, "x": unused}
        for number, x in enumerate(self._words):
            ignored = dict.fromkeys(Instruction._fields, any_word(f"ignored[{number}]"))
            yield ignored | {"lanes": self.live, "x": x}

    def run(self, machine: Machine, pace: Pace = FULL_RATE) -> tuple[list[list[Term]], Term]:
        """Each store's word in each lane, and whether they came as one packet of the live lanes."""
        sizes = [Format(each.format).size for each in self.instructions if each.operation in STORES]
        done = exchange(machine, {INPUT: list(self._beats())}, {OUTPUT: sum(sizes)}, pace)
        beats = done.received[OUTPUT]
        framed = all_of(
            *(eq(each["tlast"][0], n == len(beats) - 1) for n, each in enumerate(beats)),
            *(eq(keep, lt(n, self.live)) for each in beats for n, keep in enumerate(each["tkeep"])),
        )
        results = iter(each["result"] for each in beats)
        stores = [[next(results) for _ in range(size)] for size in sizes]
        words = [[_word(lane) for lane in zip(*each, strict=True)] for each in stores]
        return words, done.complete & framed

    def expected(self, lane: int, function: Callable[[Code, Format], Term]) -> list[Term]:
        """Each store's word, if each instruction gives that function of A, B and C."""
        registers, stored = [constant(0)] * REGISTERS, []
        loads = (words[lane] for _, words in self.loads)
        for each in self.instructions:
            code, options = Code(each.operation), [*registers, constant(each.immediate)]
            names = (each.a, each.b, each.c)[: code.operands]
            operands = [select(name, options) for name in names] or [next(loads)]
            format = Format(each.format) if code >= Code.WIDEN else Format.FP32
            result = applied(function(code, format), operands)
            if code in STORES:
                stored.append(result)
            else:
                registers = [ite(eq(each.target, n), result, x) for n, x in enumerate(registers)]
        return stored

    def operation(self, values: Values) -> Operation:
        instructions = np.array(values.of(self.instructions), np.int64)
        words = np.array([values.of(self._words)], np.int8)
        return Operation(LaneProgram(instructions), (words[..., : values[self.live]],))


def _word(low_first: Sequence[Term]) -> Term:
    """In a register's high bytes."""
    return word(tuple(bit for each in low_first for bit in bits_of(each, 8))) << 32 - 8 * len(
        low_first
    )


def plainest_program(code: Code, format: Format, lanes: int) -> Program:
    """It loads the operands and no more, so a failure's note shows just them."""
    program = Program(lanes)
    program.load(*range(code.operands))
    names = dict(zip("abc", range(code.operands), strict=False))
    program.add(Code.FINISH if code in STORES else code, target=3, format=format, **names)
    if code not in STORES:
        program.finish(3)
    return program
