"""npu_pool: by induction over a window's taps, and then the division and the clamp."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.terms import FALSE, Term, between, constant, eq, fresh, implies, le
from npu_dv.kit.prove.claim import Claim, Goal, Subject
from npu_dv.npu.claims import division
from npu_dv.npu.claims.folds import SETTINGS, Fold, Path, Register, State, spread, steps
from npu_dv.npu.claims.packets import Result, specified
from npu_dv.npu.claims.replies import TRAFFIC, replies
from npu_dv.operators.block_operators import PooledTaps
from npu_dv.operators.operation import Operation
from npu_models.compiler.packets import MOST_POOL_TAPS
from npu_models.numerics.arrays import INT8, Array

LOWEST, HIGHEST = INT8
QUOTIENT_BITS = 8
INVARIANT = (
    "the invariant: a sum of n taps is from -128 n to 127 n, and a maximum of none is -128",
    f"at most {MOST_POOL_TAPS:,} taps take part",
    SETTINGS,
)
LINK = "that the reference's many taps at once are its steps one by one, which a test checks"


def _step(average: Array, running: Array, taps: Array, x: Array, padding: Array) -> Any:
    return PooledTaps(bool(average)).gather(running, taps, x.reshape(1, 1), padding.reshape(1, 1))


def _finish(average: Array, running: Array, taps: Array, lowest: Any, highest: Any) -> Any:
    trace = PooledTaps(bool(average), (lowest, highest)).pool().finish(running, taps)
    return trace["result"], trace["fault"]


class Window(Fold):
    pads = True

    def __init__(self, lanes: int, *, average: bool, short: bool) -> None:
        self.average, self.pool = average, PooledTaps(average).pool()
        self.activation = fresh("act_min", *INT8), fresh("act_max", *INT8)
        self.settings = dict(zip(("act_min", "act_max"), self.activation, strict=True))
        self.settings["average"] = constant(average)
        self.legal, self.start = le(*self.activation), State(FALSE, constant(self.pool.empty))
        super().__init__("an average" if average else "a maximum", lanes, short=short)

    def any_state(self, taps: Term) -> State:
        most = MOST_POOL_TAPS if self.average else 1
        return State(taps, fresh("running", LOWEST * most, HIGHEST * most))

    def invariant(self, state: State) -> Term:
        if self.average:
            return between(state.running, -(state.taps << 7), (state.taps << 7) - state.taps)
        return between(state.running, *INT8) & implies(eq(state.taps, 0), eq(state.running, LOWEST))

    def registers(self, state: State, lane: int, ended: Term = FALSE) -> list[Register]:
        path = f"g_lane[{lane}].u_lane.running_q"
        running = Register(path, state.running, signed=True, low_bits=0 if self.average else 8)
        return [Register("count_q", state.taps), running]

    def step(self, state: State, x: Term, padding: Term) -> State:
        running, taps = specified(_step, self.average, state.running, state.taps, x, padding)
        return State(taps, running)

    def finish(self, state: State) -> Result:
        operands = self.average, state.running, state.taps, *self.activation
        return Result(*specified(_finish, *operands, ordered=(3, 4)))

    def parts(self, goal: Goal, expected: Term, got: Term) -> Iterable[Goal]:
        return division.by_long_division(goal, expected, got, QUOTIENT_BITS)

    def history(self, values: Values, state: State) -> Array:
        running, taps = values[state.running], values[state.taps]
        return spread(running, taps) if self.average else np.full(taps, running)

    def operation(self, values: Values, path: Path, *, ended: bool) -> Operation:
        lowest, highest = sorted(values.of(self.activation))
        path = path if ended else path.then([0], padding=1)
        return self._pooled(path, values[self.live_lanes], (lowest, highest))

    def _pooled(self, path: Path, lanes: int, activation: tuple[int, int] = INT8) -> Operation:
        x = path.x[None, :, :lanes].astype(np.int8)
        padding = np.broadcast_to(path.padding[:, None], x.shape).astype(np.int8)
        return Operation(PooledTaps(self.average, activation), (x, padding))

    def delayed(self, values: Values, path: Path, beats: int) -> Path:
        return Path(np.pad(path.x, ((beats, 0), (0, 0))), np.append([1] * beats, path.padding))

    def revealing(
        self, values: Values, path: Path, right: State, wrong: Sequence[int]
    ) -> list[Operation]:
        """With no clamp, and for an average with taps that put a tie between the two sums."""
        states = [(values[right.taps], values[right.running]), (wrong[0], wrong[1])]
        room = MOST_POOL_TAPS - states[0][0] if self.average else -1
        for more in sorted({min(n, room) for n in (0, 1, 2, 4, 16, 64, 256, 512) if room >= 0}):
            added = np.arange(LOWEST * more, HIGHEST * more + 1)
            a, b = (self.pool.finish(total + added, np.array(n + more)) for n, total in states)
            if (found := added[a["result"] != b["result"]]).size:
                path = path.then(spread(int(found[0]), more))
                break
        return [self._pooled(path.then([0], padding=1), values[self.live_lanes])]


def _steps(lanes: int, subject: Subject, *, short: bool) -> Iterator[Goal]:
    return steps(subject, (Window(lanes, average=n, short=short) for n in (True, False)))


def _replies(lanes: int, subject: Subject, *, average: bool) -> Iterator[Goal]:
    long, followers = (
        [Window(lanes, average=n, short=False) for n in (average, not average)] for _ in range(2)
    )
    short = [Window(lanes, average=n, short=True) for n in (True, False, False, True)]
    own = [each for each in (*long, *short, *followers) if each.average == average]
    return replies(subject, long, short, followers, checked=own.__contains__)


def claims(bench: Any) -> Iterable[Claim]:
    lanes, finishing = bench.lanes, (*INVARIANT, TRAFFIC)
    yield Claim(
        "pool.first_step",
        "A window's first tap starts each lane's sum or maximum, and the count",
        partial(_steps, lanes, short=True),
        (SETTINGS,),
    )
    yield Claim(
        "pool.step",
        "From any state, a tap moves each lane as the reference does and keeps the invariant",
        partial(_steps, lanes, short=False),
        (*INVARIANT, LINK),
    )
    yield Claim(
        "pool.division",
        "Every sum and count gives its rounded and clamped average, or the empty window's fault",
        partial(_replies, lanes, average=True),
        finishing,
        (division.CUT,),
        quick=False,
    )
    yield Claim(
        "pool.maximum",
        "Every maximum comes out clamped, or the empty window's fault does",
        partial(_replies, lanes, average=False),
        finishing,
    )
