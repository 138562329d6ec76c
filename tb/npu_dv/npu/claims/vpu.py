"""Each operation of the vector unit, in each lane, from any registers to any register.

The RTL is held to IEEE 754 and the model to that too, so the three are one function. Where the
standard says nothing, the RTL is held to the model.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from npu_dv.kit.logic import float_casts
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.float_formats import BEYOND_THEORY, FLOAT32, format_of
from npu_dv.kit.logic.terms import TRUE, Term, eq, variable
from npu_dv.kit.prove.claim import Claim, Goal, Subject
from npu_dv.kit.prove.machine import Machine
from npu_dv.kit.prove.streaming import FULL_RATE, HELD_UP, Pace, bursts
from npu_dv.npu.blocks.vpu import VpuBlock
from npu_dv.npu.claims import vpu_ieee
from npu_dv.npu.claims.vpu_instruction import Cases, OneInstruction, as_a_whole, in_lane
from npu_dv.npu.claims.vpu_programs import (
    STAGES,
    A,
    B,
    Program,
    applied,
    modelled,
)
from npu_dv.npu.claims.vpu_sequencer import sequencer_goals
from npu_models.vector.formats import Format
from npu_models.vector.instructions import NO_REGISTER, REGISTERS, Code

ON_BITS = [Code(n) for n in range(Code.SELECT, Code.WIDEN)]
ONE_INSTRUCTION = (
    "the instruction is a legal one, in the first pass after a reset, at full rate, "
    "and follows a load of every register",
)
PRODUCT = (
    "fp.mul, as the significands' exact product rounded once by the theory; that is proved to be "
    "fp.mul for all fractions in six ranges of exponents, and for all exponents with 4 free bits "
    "in each fraction"
)
DIFFERENCE = "fp.sub(a, b), as fp.add(a, -b), which is how IEEE 754 defines it"
ENUMERATED = (
    "bf16 and fp8, which the theory lacks, as formulas that are held to ml_dtypes' casts on every "
    "input by enumeration"
)
SOME_PROGRAMS = (
    "some programs, with any words and immediates: each operand waits for a result, and each "
    "operation is stalled in each stage"
)
NO_JUMP = "the sequencer takes one step from any state, but for the step after an AGAIN"
Function = Callable[[Code, Format], Term]


def _sums(subject: Subject, lanes: int) -> Iterator[Goal]:
    """One hard proof serves both operations."""
    add, subtract = (OneInstruction(subject, lanes, each) for each in (Code.ADD, Code.SUBTRACT))
    negated = (A, FLOAT32.negated(B))

    def either(lane: int, values: Values) -> Cases:
        return [subtract.replays(lane, (A, B), values), add.replays(lane, negated, values)]

    for lane, (plus, minus) in enumerate(zip(add.functions, subtract.functions, strict=True)):
        label = f"SUBTRACT in lane {lane}, as ADD of the negative"
        yield Goal(label, eq(minus, applied(plus, negated)), cases=partial(either, lane))
    for each in (add, subtract):
        yield from each.is_the_same_anywhere()
        yield from each.model_is_right()
    yield from add.is_right()


def _any_target(subject: Subject, lanes: int) -> Iterator[Goal]:
    """Any register or the immediate is moved, and then any register is read."""
    for target in (variable("target", 0, REGISTERS - 1), NO_REGISTER):
        program = Program(lanes)
        program.load(*range(REGISTERS))
        program.let_settle()
        program.add(Code.SELECT, target=target, **program.any_operands())
        program.let_settle()
        program.add(Code.FINISH, format=Format.FP32, **program.any_operands())
        yield from _gives(program, lambda _: modelled, subject.machine(), FULL_RATE)


def _what_is_kept(subject: Subject, lanes: int) -> Iterator[Goal]:
    yield from _any_target(subject, lanes)
    subject.assumes.append(NO_JUMP)
    yield from sequencer_goals(subject.machine(), lanes)


def _close_behind(lanes: int) -> Program:
    program = Program(lanes)
    program.load(0, 1, 2)
    program.add(Code.MULTIPLY, target=10, a=0, b=1)
    program.add(Code.NARROW, target=11, a=1, format=Format.FP16)
    program.add(Code.EXPONENT, target=12, a=2)
    program.add(Code.ADD, target=13, a=2, b=0)
    program.load(14)
    # Each operand waits for a result, from one of the stages.
    for distance, operand in enumerate("abc"):
        program.add(Code.XOR, target=3, a=distance, b=14)
        for _ in range(distance):
            program.add(Code.INT_ADD, target=7, a=0)
        program.add(Code.SELECT, target=6, **{"a": 0, "b": 1, "c": 2} | {operand: 3})
        program.add(Code.STORE, a=6, format=Format.FP32)
    program.finish(7, 10, 11, 12, 13)
    return program


def _stalled(lanes: int, code: Code) -> Program:
    """When the output refuses the second beat, each stage holds this operation."""
    program = Program(lanes)
    program.load(0, 1, 2)
    for each in (0, 1):
        program.add(Code.STORE, a=each, format=Format.BOOL)
    for n in range(STAGES):
        program.add(code, target=3 + n, a=n, b=(n + 1) % 3, c=(n + 2) % 3, format=Format.FP16)
    program.finish(*([0] if code is Code.STORE else range(3, 3 + STAGES)))
    return program


def _as_when_alone(subject: Subject, lanes: int) -> Iterator[Goal]:
    @cache
    def alone(code: Code, format: Format) -> list[Term]:
        return OneInstruction(subject, lanes, code, format).functions

    def of_lane(lane: int) -> Function:
        return lambda code, format: alone(code, format)[lane]

    goals, assumption = bursts(subject.machine(), partial(_gives, _close_behind(lanes), of_lane))
    subject.assumes.append(assumption)
    yield from goals
    for code in (each for each in Code if each <= Code.STORE):
        yield from _gives(_stalled(lanes, code), of_lane, subject.machine(), HELD_UP)


def _gives(
    program: Program, of_lane: Callable[[int], Function], machine: Machine, pace: Pace
) -> list[Goal]:
    (stores, framed), cases = program.run(machine, pace), as_a_whole(program)
    goals = [
        in_lane(
            f"store {n} of lane {lane}, {pace.name}", program, lane, eq(stores[n][lane], x), cases
        )
        for lane in range(program.lanes)
        for n, x in enumerate(program.expected(lane, of_lane(lane)))
    ]
    return [*goals, Goal(f"the packet, {pace.name}", framed, cases=cases)]


def _each_of(codes: Sequence[Code], subject: Subject, lanes: int) -> Iterator[Goal]:
    for code in codes:
        for format in Format if code >= Code.WIDEN else [Format.FP32]:
            each = OneInstruction(subject, lanes, code, format)
            yield from each.is_right()
            yield from each.is_the_same_anywhere()
            yield from each.model_is_right()


def _products(subject: Subject, lanes: int) -> Iterator[Goal]:
    yield from _each_of([Code.MULTIPLY], subject, lanes)
    yield from vpu_ieee.product_goals(subject.deadline)


def _widenings(subject: Subject, lanes: int) -> Iterator[Goal]:
    yield from _each_of([Code.LOAD, Code.WIDEN], subject, lanes)
    for each in map(format_of, BEYOND_THEORY):
        yield Goal(f"the formula for {each}", TRUE, decided=float_casts.widening_verdict(each))


def _narrowings(subject: Subject, lanes: int) -> Iterator[Goal]:
    yield from _each_of([Code.FINISH, Code.STORE, Code.NARROW], subject, lanes)
    for each in map(format_of, BEYOND_THEORY):
        verdict = float_casts.narrowing_verdict(each, subject.deadline)
        yield Goal(f"the formula for {each}", TRUE, decided=verdict)


def claims(bench: VpuBlock) -> Iterator[Claim]:
    def claim(name: str, says: str, goals: Any, *cut: str, **more: Any) -> Claim:
        own = partial(goals, lanes=bench.lanes)
        return replace(Claim(f"vpu.{name}", says, own, ONE_INSTRUCTION, cut, quick=False), **more)

    both = "IEEE 754's and the model's"
    yield claim("add", f"ADD and SUBTRACT are {both}.", _sums, DIFFERENCE, seconds=400)
    yield claim("multiply", f"MULTIPLY is {both}.", _products, PRODUCT)
    comparisons = partial(_each_of, [Code.LESS, Code.EQUAL])
    yield claim("compare", f"LESS and EQUAL are {both}.", comparisons, quick=True)
    yield claim("widen", f"LOAD and WIDEN of each format are {both}.", _widenings, ENUMERATED)
    says = f"STORE, FINISH and NARROW to each format are {both}."
    yield claim("narrow", says, _narrowings, ENUMERATED, seconds=300)
    exponents = partial(_each_of, [Code.SCALE, Code.ROUND, Code.EXPONENT])
    yield claim("exponents", f"SCALE, ROUND and EXPONENT are {both}.", exponents)
    says = "SELECT and the integer and bit operations are the model's."
    yield claim("bits", says, partial(_each_of, ON_BITS))
    says = "A result changes only its target, and each address gives the instruction written there."
    yield claim("registers", says, _what_is_kept, quick=True)
    says = "Instructions that follow closely, wait or are stalled give what each does alone."
    yield claim("pipeline", says, _as_when_alone, assumes=(SOME_PROGRAMS,))
