"""Claims about the operators whose result is a function of one beat, on our block or a user's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.bench.case import Phase
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import TRUE, Term, all_of, eq, le, lt, not_, variable
from npu_dv.kit.ports.design import INPUT, OUTPUT
from npu_dv.kit.prove.claim import Claim, Goal, NoClaimError, Subject
from npu_dv.kit.prove.machine import Beat, Machine, lanes_of
from npu_dv.kit.prove.paces import FULL_RATE, Endless
from npu_dv.kit.prove.streaming import BEATS, Pace, bursts, until_idle
from npu_dv.kit.symbolic.array import Symbolic, symbols
from npu_dv.kit.symbolic.following import follow
from npu_dv.operators.adapter import SHIFT_FORMS
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.block_operators import ClampedMaximum, ClampedMinimum, RequantAfterFault
from npu_dv.operators.eltwise import Eltwise
from npu_dv.operators.operation import Fields, Operation
from npu_models import Add, Clamp, Mul, PRelu, Requant, SquaredDifference, Sub
from npu_models.numerics.arrays import SHIFTS
from npu_models.numerics.fixed_point import DOUBLE

OPERATORS = ("requant", "eltwise")
_LIMITS = "each field is within its documented range, reserved bits are 0, and act_min <= act_max"
_NO_OVERFLOW = "nothing overflows, as the design has no `fault` output"
_RESCALED: dict[Eltwise, Any] = {
    Eltwise.ADD: Add,
    Eltwise.SUB: Sub,
    Eltwise.SQUARED_DIFFERENCE: SquaredDifference,
}


@dataclass(frozen=True)
class _Mode:
    """The fields that choose what a beat does, and the operation that its other fields then are."""

    fixed: Mapping[str, int]
    operation: Callable[[Fields], Operation]


def claims(bench: OperatorBench) -> Iterator[Claim]:
    if bench.name not in OPERATORS:
        raise NoClaimError(f"a {bench.name} block's result is no function of one beat")
    assumes = (_LIMITS, *[_NO_OVERFLOW] * (not bench.reports_faults))
    flag = ", and so is its fault flag" * bench.reports_faults
    for name, (what, mode) in _modes(bench).items():
        says = f"Each lane's {what} is the reference's{flag}"
        slow = bench.name == "eltwise" and name not in ("add", "maximum", "prelu")
        yield Claim(f"{bench.name}.{name}", says, partial(_goals, mode), assumes, quick=not slow)


def _modes(bench: OperatorBench) -> dict[str, tuple[str, _Mode]]:
    return (_requants if bench.name == "requant" else _eltwises)(bench)


def _requants(bench: OperatorBench) -> dict[str, tuple[str, _Mode]]:
    def mode(rounding: str, single_round: int) -> _Mode:
        return _Mode({"single_round": single_round}, partial(_requant, bench, rounding))

    if bench.adapter:
        return {"arithmetic": ("result", mode(bench.design.rounding, 0))}
    return {
        "twice": ("result, rounded twice,", mode(DOUBLE, 0)),
        "single_rounding": ("result, rounded once,", mode("single", 1)),
    }


def _eltwises(bench: OperatorBench) -> dict[str, tuple[str, _Mode]]:
    rounding = bench.design.rounding
    return {
        code.name.lower(): (
            code.name,
            _Mode({"operation": code}, partial(_eltwise, code, rounding)),
        )
        for code in Eltwise
        if bench.can("operation", code)
    }


def _requant(bench: OperatorBench, rounding: str, x: Fields) -> Operation:
    scale = x["multiplier"], x["shift"], x["zero_point"], (x["act_min"], x["act_max"]), rounding
    acc = x["acc"][None].astype(np.int32)
    if bench.can("fault", 1):
        return Operation(RequantAfterFault(*scale), (acc, x["fault"][None].astype(np.int8)))
    return Operation(Requant(*scale), (acc,))


def _eltwise(code: Eltwise, rounding: str, x: Fields) -> Operation:
    operands = tuple(x[name][None].astype(np.int8) for name in "ab")
    activation = x["act_min"], x["act_max"]
    zero_points, multipliers, shifts = (
        (x[f"a_{name}"], x[f"b_{name}"]) for name in ("zero_point", "multiplier", "shift")
    )
    requant = Requant(x["multiplier"], x["shift"], x["zero_point"], activation, rounding)
    if code is Eltwise.CLAMP:
        return Operation(Clamp(activation), operands[:1])
    if code in _RESCALED:
        return Operation(_RESCALED[code](zero_points, multipliers, shifts, requant), operands)
    if code is Eltwise.MUL:
        return Operation(Mul(zero_points, requant), operands)
    if code is Eltwise.PRELU:
        return Operation(PRelu(zero_points, requant, (multipliers[0], shifts[0])), operands)
    return Operation(
        (ClampedMaximum if code is Eltwise.MAXIMUM else ClampedMinimum)(activation), operands
    )


def _goals(mode: _Mode, subject: Subject) -> list[Goal]:
    bench = subject.bench
    assert isinstance(bench, OperatorBench)
    beats = [_AnyBeat(bench, mode, number) for number in range(BEATS)]
    legal = all_of(*(each.legal for each in beats))

    # Beats of the other modes, whose own results are for their own claims
    others = [
        _AnyBeat(bench, each, BEATS + n, checked=False)
        for n, (_, each) in enumerate(_modes(bench).values())
        if each.fixed != mode.fixed
    ]
    legal &= all_of(*(each.legal for each in others))

    def cases(sent: Sequence[_AnyBeat], pace: Pace, values: Values) -> Iterator[Phase]:
        """Also with the unused lanes' values sent, and in two rows, of which one is not last."""
        own = [(each, pace.values_at(n, values)) for n, each in enumerate(sent)]
        yield Phase(operations := tuple(each.operation(x) for each, x in own))
        yield from pace.phases([each.operation(x, whole=True) for each, x in own])
        twice = (Operation(n.operator, tuple(x.repeat(2, 0) for x in n.inputs)) for n in operations)
        yield Phase(tuple(twice))

    def burst(machine: Machine, pace: Pace) -> list[Goal]:
        sent = [beats[each] for each in pace.order(BEATS)]
        if pace is FULL_RATE:
            sent += [each for n, other in enumerate(others) for each in (other, beats[n % BEATS])]
        sends, replay = {INPUT: [each.sent for each in sent]}, partial(cases, sent, pace)
        done = until_idle(machine, sends, {OUTPUT: len(sent)}, pace, legal)
        goals = [Goal(f"each beat has one reply, {pace.name}", done.complete, legal, replay)]
        for beat, reply in reversed(list(zip(sent, done.received[OUTPUT], strict=True))):
            goals += [
                Goal(f"{label}, {pace.name}", holds, legal & given, replay)
                for label, holds, given in (beat.expected(reply) if beat in beats else ())
            ]
        return goals

    endless = Endless({INPUT: [each.sent for each in beats]}, [[n] for n in range(BEATS)])
    goals, assumption = bursts(subject.machine(), burst, endless)
    subject.assumes += ["beats of other modes come between only at full rate"] * bool(others)
    subject.assumes.append(assumption)
    return goals


class _AnyBeat:
    def __init__(
        self, bench: OperatorBench, mode: _Mode, number: int, *, checked: bool = True
    ) -> None:
        self._bench, self._mode, stream = bench, mode, bench.input
        lanes = bench.lanes
        ragged = "lanes" in stream.slots or stream.keep
        self._lanes = variable(f"lanes_{number}", 1 if ragged else lanes, lanes)
        self._last = variable(f"last_{number}", 0, 1)
        names = (name for name in bench.takes.slots if name not in ("lanes", *mode.fixed))
        self._fields = {name: self._symbols(name, number) for name in names}
        self.legal = le(self._fields["act_min"].term, self._fields["act_max"].term)
        if checked or not bench.reports_faults:
            self._results, self._faults = zip(*map(self._reference, range(lanes)), strict=True)
        if not bench.reports_faults:
            self.legal &= all_of(*map(not_, self._faults))
        ours = {**self._fields, **mode.fixed, "lanes": self._lanes}
        self.sent: dict[str, Any] = {n: ours[n] for n in stream.slots if n not in SHIFT_FORMS}
        for form in stream.slots.keys() & SHIFT_FORMS:
            self.sent[form] = [SHIFT_FORMS[form] - each for each in lanes_of(ours["shift"])]
        self.sent |= {"tlast": self._last, "tkeep": self._live(stream.data.lane_of_byte.tolist())}

    def _symbols(self, name: str, number: int) -> Symbolic:
        bench, (lowest, highest) = self._bench, self._bench.limits(name)
        if name.endswith("shift"):
            lowest, highest = max(lowest, SHIFTS[0]), min(highest, SHIFTS[1])
        shape: tuple[int, ...] = ()
        if bench.takes.slots[name].count > 1:
            scales = (n for n in ("multiplier", "shift", *SHIFT_FORMS) if n in bench.input.slots)
            one_scale = any(bench.input.slots[each].count == 1 for each in scales)
            shape = (1 if one_scale and name in ("multiplier", "shift") else bench.lanes,)
        return symbols(f"{name}_{number}", shape, (lowest, highest))

    def _reference(self, lane: int) -> tuple[Term, Term]:
        def traced(fields: Fields) -> Any:
            operation = self._mode.operation(fields)
            trace = operation.operator.trace(*operation.inputs)
            return trace["result"], trace["fault"]

        own = {n: x[lane % x.size :][:1] if x.ndim else x for n, x in self._fields.items()}
        result, fault = follow(traced, own, given=self.legal)
        return lanes_of(result)[0], lanes_of(fault)[0]

    def _live(self, lanes: Sequence[int]) -> list[Term]:
        return [lt(lane, self._lanes) for lane in lanes]

    def expected(self, reply: Beat) -> Iterator[tuple[str, Term, Term]]:
        """Each goal's label, what must hold, and when."""
        output = self._bench.output
        for lane, live in enumerate(self._live(range(self._bench.lanes))):
            result, fault = self._results[lane], self._faults[lane]
            yield f"lane {lane}'s result", eq(reply["result"][lane], result), live & not_(fault)
            if "fault" in reply:
                yield f"lane {lane}'s fault flag", eq(reply["fault"][lane], fault), live
                if live is not TRUE:
                    yield f"unused lane {lane}'s fault flag", not_(reply["fault"][lane]), not_(live)
        if output.keep:
            live_bytes = self._live(output.data.lane_of_byte.tolist())
            yield "tkeep", all_of(*map(eq, reply["tkeep"], live_bytes)), TRUE
        if output.last:
            yield "tlast", eq(reply["tlast"][0], self._last), TRUE

    def operation(self, values: Values, *, whole: bool = False) -> Operation:
        numbers, lanes = values.of(self._fields), None if whole else values[self._lanes]
        numbers["act_max"] = np.maximum(numbers["act_min"], numbers["act_max"])  # of a lead's beat
        return self._mode.operation(
            {n: x[:lanes] if x.ndim else int(x) for n, x in numbers.items()}
        )
