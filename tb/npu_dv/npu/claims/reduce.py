"""npu_reduce: by induction over a packet's beats, and then through its requantizer."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import FALSE, Term, between, constant, eq, fresh, implies, ite, le, lt
from npu_dv.kit.prove.claim import Claim, Goal, Subject
from npu_dv.npu.claims.folds import SETTINGS, Fold, Path, Register, State, spread, steps
from npu_dv.npu.claims.packets import Result, specified
from npu_dv.npu.claims.replies import TRAFFIC, replies
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Operation
from npu_dv.operators.reduce import BEATS, Reduce
from npu_models import ArgMax, ReduceMax, ReduceMin, ReduceSum, Requant
from npu_models.compiler.packets import MOST_POOL_TAPS
from npu_models.numerics.arrays import INT8, MULTIPLIERS, SHIFTS, Array

LOWEST, HIGHEST = INT8
WIDEST_TERM = HIGHEST - LOWEST
INVARIANT = (
    "the invariant: a sum of n beats is at most 255 n in size, and the first maximum is among "
    "them, and is the first of all if it is -128",
    f"a packet has at most {MOST_POOL_TAPS:,} beats",
    SETTINGS,
)
LINK = "that the reference's many beats at once are its steps one by one, which a test checks"
_UNSCALED: dict[int, Any] = {
    Reduce.MAX: ReduceMax(BEATS),
    Reduce.MIN: ReduceMin(BEATS),
    Reduce.ARG_MAX_LOW: ArgMax(BEATS, 0),
    Reduce.ARG_MAX_HIGH: ArgMax(BEATS, 1),
}


def _add(total: Array, x: Array, input_zero_point: Any) -> Any:
    operator = ReduceSum(BEATS, Requant(np.array([0]), np.array([0])), input_zero_point)
    return (operator.gather(total, x.reshape(1, 1)),)


def _requantize(total: Array, multiplier: Array, shift: Array, zero_point: Any) -> Any:
    trace = ReduceSum(BEATS, Requant(multiplier, shift, zero_point)).finish(total)
    return trace["result"], trace["fault"]


def _choose(code: Array, best: Array, x: Array) -> Any:
    return (_UNSCALED[int(code)].gather(best, x.reshape(1, 1)),)


def _locate(best: Array, place: Array, seen: Array, x: Array) -> Any:
    return ArgMax(BEATS).gather(best, place, seen, x.reshape(1, 1))


def _unscaled(code: Array, chosen: Array) -> Any:
    trace = _UNSCALED[int(code)].finish(chosen)
    return trace["result"], trace["fault"]


class Reduction(Fold):
    between_packets = (Register("count_q", FALSE),)

    def __init__(self, lanes: int, code: Reduce, *, short: bool) -> None:
        self.code = code
        self.settings = {
            "operation": constant(code),
            "input_zero_point": fresh("input_zero_point", *INT8),
            "zero_point": fresh("zero_point", *INT8),
            "multiplier": fresh("multiplier", *MULTIPLIERS),
            "shift": fresh("shift", *SHIFTS),
        }
        self.start = State(FALSE, constant(_UNSCALED[code].empty if code in _UNSCALED else 0))
        super().__init__(code.name.lower(), lanes, short=short)

    def neutral(self, values: Values) -> int:
        """A value that changes no result, when it comes last."""
        return values[self.start.running]

    def registers(self, state: State, lane: int, ended: Term = FALSE) -> list[Register]:
        return [Register("count_q", ite(ended, 0, state.taps))]

    def operator(self, values: Values) -> Any:
        return _UNSCALED[self.code]

    def operation(self, values: Values, path: Path, *, ended: bool) -> Operation:
        x = (path if ended else path.then([self.neutral(values)])).x
        x = x[None, :MOST_POOL_TAPS, : values[self.live_lanes]]
        return Operation(self.operator(values), (x.astype(np.int8),))

    def delayed(self, values: Values, path: Path, beats: int) -> Path:
        x = np.pad(path.x, ((beats, 0), (0, 0)), constant_values=self.neutral(values))
        return Path(x, np.zeros(len(x), int))


class Sum(Reduction):
    def any_state(self, taps: Term) -> State:
        most = WIDEST_TERM * MOST_POOL_TAPS
        return State(taps, fresh("sum", -most, most))

    def invariant(self, state: State) -> Term:
        most = (state.taps << 8) - state.taps
        return lt(0, state.taps) & between(state.running, -most, most)

    def reachable(self, state: State) -> Term:
        raw = state.running + self.settings["input_zero_point"] * state.taps
        return between(raw, -(state.taps << 7), (state.taps << 7) - state.taps)

    def registers(self, state: State, lane: int, ended: Term = FALSE) -> list[Register]:
        total = Register(f"g_lane[{lane}].sum_q", state.running, signed=True)
        return [*super().registers(state, lane, ended), total]

    def step(self, state: State, x: Term, padding: Term) -> State:
        (total,) = specified(_add, state.running, x, self.settings["input_zero_point"])
        return State(state.taps + 1, total)

    def finish(self, state: State) -> Result:
        scale = (self.settings[name] for name in ("multiplier", "shift", "zero_point"))
        value, fault = specified(_requantize, state.running, *scale)
        return Result(value, fault)

    def neutral(self, values: Values) -> int:
        return values[self.settings["input_zero_point"]]

    def history(self, values: Values, state: State) -> Array:
        taps = values[state.taps]
        return spread(values[state.running] + self.neutral(values) * taps, taps)

    def operator(self, values: Values) -> Any:
        own = values.of(self.settings)
        requant = Requant(own["multiplier"], own["shift"], own["zero_point"])
        return ReduceSum(BEATS, requant, own["input_zero_point"])

    def revealing(
        self, values: Values, path: Path, right: State, wrong: Sequence[int]
    ) -> list[Operation]:
        """Under scales that put the right sum just to either side of a tie."""
        inputs = self.operation(values, path, ended=False).inputs
        requants = OperatorDraw(1).adjacent_requants(values[right.running])
        return [Operation(ReduceSum(BEATS, n, self.neutral(values)), inputs) for n in requants]


class Extreme(Reduction):
    """A maximum, a minimum, or a byte of the first maximum's place."""

    @property
    def locates(self) -> bool:
        return isinstance(_UNSCALED[self.code], ArgMax)

    def any_state(self, taps: Term) -> State:
        place = fresh("place", 0, (MOST_POOL_TAPS - 1) * self.locates)
        return State(taps, fresh("best", *INT8), place)

    def invariant(self, state: State) -> Term:
        first_of_all = implies(le(state.running, LOWEST), eq(state.place, 0))
        return (
            between(state.running, *INT8) & between(state.place, 0, state.taps - 1) & first_of_all
        )

    def registers(self, state: State, lane: int, ended: Term = FALSE) -> list[Register]:
        return [
            *super().registers(state, lane, ended),
            Register(f"g_lane[{lane}].best_q", state.running, signed=True),
            Register(f"g_lane[{lane}].chosen_q", self.finish(state).value, signed=True),
        ]

    def step(self, state: State, x: Term, padding: Term) -> State:
        if self.locates:
            best, place = specified(_locate, state.running, state.place, state.taps, x)
            return State(state.taps + 1, best, place)
        return State(state.taps + 1, *specified(_choose, self.code, state.running, x))

    def finish(self, state: State) -> Result:
        chosen = state.place if self.locates else state.running
        value, fault = specified(_unscaled, self.code, chosen)
        return Result(value, fault)

    def history(self, values: Values, state: State) -> Array:
        taps, best, place = values.of(list(state))
        return np.where(np.arange(taps) < place, LOWEST, best)

    def revealing(
        self, values: Values, path: Path, right: State, wrong: Sequence[int]
    ) -> list[Operation]:
        """With a value near either extreme to follow, at once or where both bytes have moved."""
        near = {best + n for best in (values[right.running], wrong[1]) for n in (-1, 0, 1)}
        gaps = {0, 256, -(len(path.x) + 1) % 256, -len(path.x) % 256} if self.locates else {0}
        return [
            self.operation(values, path.then([self.neutral(values)] * gap + [x]), ended=True)
            for x in sorted(near & set(range(LOWEST, HIGHEST + 1)))
            for gap in sorted(gaps)
        ]


def _reduction(lanes: int, code: Reduce, *, short: bool) -> Reduction:
    return (Sum if code == Reduce.SUM else Extreme)(lanes, code, short=short)


def _steps(lanes: int, subject: Subject, *, short: bool) -> Iterator[Goal]:
    # A wrong count shows only in a place, so those come first.
    return steps(subject, (_reduction(lanes, code, short=short) for code in reversed(Reduce)))


def _replies(lanes: int, kind: type, subject: Subject) -> Iterator[Goal]:
    long, short, followers = (
        [_reduction(lanes, n, short=own) for n in Reduce] for own in (False, True, False)
    )
    return replies(subject, long, short, followers, checked=lambda n: isinstance(n, kind))


def claims(bench: Any) -> Iterable[Claim]:
    lanes = bench.lanes
    yield Claim(
        "reduce.first_step",
        "A packet's first beat starts each lane's sum, extreme or place, and the count",
        partial(_steps, lanes, short=True),
        (SETTINGS,),
    )
    yield Claim(
        "reduce.step",
        "From any state, a beat moves each lane as the reference does and keeps the invariant",
        partial(_steps, lanes, short=False),
        (*INVARIANT, LINK),
    )
    yield Claim(
        "reduce.sum",
        "Every sum comes out requantized by every scale and zero point, or as a fault",
        partial(_replies, lanes, Sum),
        (*INVARIANT, TRAFFIC),
        quick=False,
    )
    yield Claim(
        "reduce.extremes",
        "Every maximum, minimum and byte of a place comes out as it is, whatever the scale",
        partial(_replies, lanes, Extreme),
        (*INVARIANT, TRAFFIC),
        quick=False,
    )
