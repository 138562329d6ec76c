"""The goals about one instruction of the vector unit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.merging import in_terms_of, innermost
from npu_dv.kit.logic.terms import TRUE, Term, eq, lt, select, variable
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.kit.prove.claim import Goal, Subject
from npu_dv.npu.claims import vpu_ieee
from npu_dv.npu.claims.vpu_programs import A, B, C, Program, applied, modelled, plainest_program
from npu_dv.operators.operation import Operation
from npu_models.vector.formats import Format
from npu_models.vector.instructions import NO_REGISTER, REGISTERS, Code

Cases = list[list[Operation]]


def in_lane(
    label: str, program: Program, lane: int, holds: Term, cases: Callable[[Values], Cases]
) -> Goal:
    """A premise that a goal does not need would keep it from being decided once for all lanes."""
    if program.live in variables(holds):
        return Goal(label, holds, lt(lane, program.live), cases)
    return Goal(
        label, holds, TRUE, lambda n: cases(Values(n.numbers | {program.live: program.lanes}))
    )


def as_a_whole(program: Program) -> Callable[[Values], Cases]:
    return lambda values: [[program.operation(values)]]


@dataclass(frozen=True)
class OneInstruction:
    subject: Subject
    lanes: int
    code: Code
    format: Format = Format.FP32

    @property
    def name(self) -> str:
        return self.code.name + f" of {self.format.label}" * (self.code >= Code.WIDEN)

    @cached_property
    def _plainest(self) -> Program:
        return plainest_program(self.code, self.format, self.lanes)

    @cached_property
    def functions(self) -> list[Term]:
        """What each lane of the RTL makes of A, B and C, in the plainest program."""
        (got,), _ = self._plainest.run(self.subject.machine())
        loaded = zip(*(words for _, words in self._plainest.loads), strict=True)
        all_live: dict[Term, Term | int] = {self._plainest.live: self.lanes}
        return [
            substituted([result], all_live | dict(zip(words, (A, B, C), strict=False)))[0]
            for result, words in zip(got, loaded, strict=True)
        ]

    def replays(self, lane: int, operands: Sequence[Term], values: Values) -> list[Operation]:
        words = (each[lane] for _, each in self._plainest.loads)
        numbers = values.numbers | dict(zip(words, values.all(operands), strict=False))
        return [self._plainest.operation(Values(numbers | {self._plainest.live: self.lanes}))]

    def _goal(self, label: str, lane: int, holds: Term) -> Goal:
        return Goal(label, holds, cases=lambda values: [self.replays(lane, (A, B, C), values)])

    def is_right(self) -> Iterator[Goal]:
        standard = vpu_ieee.result(self.code, self.format, A, B)
        wanted = modelled(self.code, self.format) if standard is None else standard
        for lane, function in enumerate(self.functions):
            yield self._goal(f"{self.name} in lane {lane}", lane, eq(function, wanted))

    def model_is_right(self) -> Iterator[Goal]:
        if (standard := vpu_ieee.result(self.code, self.format, A, B)) is not None:
            label = f"the model's {self.name} is IEEE 754's"
            yield self._goal(label, 0, eq(modelled(self.code, self.format), standard))

    def is_the_same_anywhere(self) -> Iterator[Goal]:
        """With any registers or immediate, and anything in the fields that it ignores."""
        program, target = Program(self.lanes), variable("target", 0, REGISTERS - 1)
        program.load(*range(REGISTERS))
        program.let_settle()
        fields = (
            program.any_operands() | {"format": self.format}
            if self.code >= Code.WIDEN
            else program.any_operands()
        )
        own = program.add(self.code, target=target, **fields)
        if self.code is not Code.FINISH:
            program.let_settle()
            program.finish(NO_REGISTER if self.code is Code.STORE else target)
        (got, *_), framed = program.run(self.subject.machine())
        names, deadline = (own.a, own.b, own.c)[: self.code.operands], self.subject.deadline
        for lane, function in enumerate(self.functions):
            loaded = [words[lane] for _, words in program.loads]
            options = [*loaded[:REGISTERS], own.immediate]
            operands = [select(each, options) for each in names] or loaded[-1:]
            result = in_terms_of(innermost(got[lane], deadline), operands, deadline)

            def cases(values: Values, lane: int = lane, operands: list[Term] = operands) -> Cases:
                return [[program.operation(values)], self.replays(lane, operands, values)]

            label = f"{self.name} in lane {lane}, on any registers"
            yield in_lane(label, program, lane, eq(result, applied(function, operands)), cases)
        yield Goal(f"the packet of {self.name}", framed, cases=as_a_whole(program))
