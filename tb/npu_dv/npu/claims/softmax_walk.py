"""Takes rows through npu_softmax, and cuts its datapath into steps.

When a register first depends on a step's operand, its term is noted, and it is preloaded with a
new variable for the next step. All else is left as it is, so no logic lies between two steps. No
stage is counted, so the pipeline may be retimed.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from npu_dv.kit.logic.terms import FALSE, TRUE, Term, all_of, eq, fresh, ite, ne, select, variable
from npu_dv.kit.logic.walking import substituted, variables
from npu_dv.kit.ports.design import INPUT, OUTPUT
from npu_dv.kit.prove.claim import NotProvedError
from npu_dv.kit.prove.machine import Beat, Cycle, Machine, agreement
from npu_models.compiler.packets import LONGEST_SOFTMAX
from npu_models.numerics.arrays import INT8, INT32, MULTIPLIERS

WHOLE = 2**19  # the maximum's term in the sum, and the largest

# The steps are noted in these, so that one that is the same for every logit is noted once.
MULTIPLIER, SHIFT = variable("multiplier", *MULTIPLIERS), variable("shift", 0, 31)
LOGIT, MAXIMUM = variable("logit", *INT8), variable("maximum", *INT8)
ARGUMENT = variable("argument", INT32[0], 0)
EXPONENTIAL = variable("exponential", 0, INT32[1])
SUM = variable("sum", 0, (LONGEST_SOFTMAX - 1) * WHOLE)
TOTAL = variable("total", WHOLE, LONGEST_SOFTMAX * WHOLE)
ESTIMATE = variable("estimate", *INT32)  # the register that the reciprocal is read from
LAST_INDEX = variable("last_index", 0, LONGEST_SOFTMAX - 1)
INDEX = "index"  # the name of each variable that stands for that counter

_ESTIMATE, _PATIENCE = "u_reciprocal.y_q", 400
# The only registers that may depend on the counters while the row is read
_READER = ("index_q", "last_index_q", "reading_q", "u_pipeline.g_stage[0].payload_q", "logit")


@dataclass(frozen=True)
class Row:
    length: int
    gap: int = 0  # idle cycles before each logit
    refused: tuple[range, ...] = ()  # cycles, from the first result on


# The last fills the pipeline, and then stops it.
ROWS = (Row(1), Row(2, 2, (range(4),)), Row(20, 0, (range(1, 7), range(9, 10), range(24, 28))))
# By name, each different thing that a step gave
Steps = Mapping[str, Mapping[tuple[Term, ...], None]]


def steps_of(machine: Machine) -> Steps:
    """From any state that these rows, in any number and order, can leave behind."""
    steps: defaultdict[str, dict[tuple[Term, ...], None]] = defaultdict(dict)
    idle, walked = machine.control(), None
    while idle != walked:
        walked = idle
        for row in ROWS:
            machine.restart(walked)
            _Walk(machine, row, steps).run()
            idle = agreement(idle, machine.control())
    return steps


def beat_of(logit: Term, last: bool) -> Mapping[str, Beat]:
    return {INPUT: {"x": logit, "multiplier": MULTIPLIER, "shift": SHIFT, "tlast": int(last)}}


def certain(signal: Term) -> bool:
    if signal.value is None:
        raise NotProvedError("when this RTL moves a beat depends on the data, or on no reset")
    return bool(signal.value)


def stored_row(machine: Machine) -> list[Term]:
    return [machine.read_word("u_row.words_q", n, signed=True) for n in range(LONGEST_SOFTMAX)]


def _reader(machine: Machine) -> list[Term]:
    return [machine.read(name, signed=name == "logit") for name in _READER]


def _like(model: Term) -> Term:
    return fresh(model.detail[0], model.lo, model.hi)


class _Walk:
    def __init__(
        self, machine: Machine, row: Row, steps: Mapping[str, dict[tuple[Term, ...], None]]
    ) -> None:
        self._machine, self._row, self._steps = machine, row, steps
        self._logits = [_like(LOGIT) for _ in range(row.length)]
        # The row is read twice, so each of these comes to twice its length.
        self._arguments: list[Term] = []
        self._exponentials: list[Term] = []
        self._sums: list[Term] = []
        self._stored: list[Term] = []
        self._results = 0
        self._inverting, self._inverse = False, FALSE

    def run(self) -> None:
        self._receive()
        self._stored = stored_row(self._machine)
        row, since_first = self._row, 0
        for _ in range(_PATIENCE):
            cycle = self._cycle(ready=not any(since_first in each for each in row.refused))
            since_first += bool(since_first) or certain(cycle.valid[OUTPUT])
            if certain(cycle.taken[OUTPUT]):
                self._note_result(cycle)
            if self._results == row.length:
                return
            self._cut_exponentials()
            self._cut_sum()
            self._cut_reciprocal()
        raise NotProvedError(f"a row of {row.length} logits has no reply in {_PATIENCE} cycles")

    def _note(self, step: str, *got: Term, operands: Mapping[Term, Term] | None = None) -> None:
        self._steps[step][tuple(substituted(got, operands or {}))] = None

    def _receive(self) -> None:
        machine, before = self._machine, None
        for place, logit in enumerate(self._logits, start=1):
            for _ in range(self._row.gap):
                machine.cycle()
            last = place == self._row.length
            if not any(
                certain(machine.cycle(beat_of(logit, last)).taken[INPUT]) for _ in range(_PATIENCE)
            ):
                raise NotProvedError(f"a logit is not taken in {_PATIENCE} cycles")
            got = machine.read("maximum_q", signed=True)
            if before is None:
                self._note("first maximum", got, operands={logit: LOGIT})
            else:
                self._note("maximum", got, operands={logit: LOGIT, before: MAXIMUM})
            machine.write("maximum_q", before := MAXIMUM if last else _like(MAXIMUM))

    def _cycle(self, *, ready: bool) -> Cycle:
        """The counters are those of any place in any row. The reader then goes on with this row."""
        machine, index = self._machine, fresh(INDEX, 0, LAST_INDEX.hi)
        before = after = _reader(machine)
        if certain(machine.read("reading_q")):
            (real := machine.copy()).cycle(ready=ready)
            after = _reader(real)
        machine.write("index_q", index)
        machine.write("last_index_q", LAST_INDEX)
        cycle = machine.cycle(ready=ready)
        got = _reader(machine)
        if after is before:
            self._note("counters", eq(got[0], index) & eq(got[1], LAST_INDEX))
            after = before[:2]
        else:
            moves = certain(ne(after[0], before[0])) or not certain(after[2])
            self._note_reading(index, got, None if moves else before[2:])
        for name, each in zip(_READER, after, strict=False):
            machine.write(name, each)
        return cycle

    def _note_reading(self, index: Term, got: list[Term], held: list[Term] | None) -> None:
        """`held` is what a stall must leave in the registers after the two counters."""
        ends, logit = eq(index, LAST_INDEX), select(index, self._stored)
        moved = [ite(ends, 0, index + 1), LAST_INDEX, ne(index, LAST_INDEX), ends, logit]
        *counted, read = map(eq, got, [index, LAST_INDEX, *held] if held else moved)
        self._steps["reading"][index, logit, all_of(*counted), read] = None

    def _cut(self, name: str, operand: Term, new: Term) -> Term | None:
        """What the register held, if the operand has reached it."""
        got = self._machine.read(name, signed=new.lo < 0)
        if operand not in set(variables(got)):
            return None
        self._machine.write(name, new)
        return got

    def _cut_exponentials(self) -> None:
        for argument in self._arguments[len(self._exponentials) :][:1]:
            if (got := self._cut("exponential", argument, new := _like(EXPONENTIAL))) is not None:
                self._note("exponential", got, operands={argument: ARGUMENT})
                self._exponentials.append(new)
        for logit in (self._logits * 2)[len(self._arguments) :][:1]:
            if (got := self._cut("scaled_q", logit, new := _like(ARGUMENT))) is not None:
                self._note("argument", got, operands={logit: LOGIT})
                self._arguments.append(new)

    def _cut_sum(self) -> None:
        count, length = len(self._sums), self._row.length
        for exponential in self._exponentials[count:length][:1]:
            new = TOTAL if count == length - 1 else _like(SUM)
            if (got := self._cut("sum_q", exponential, new)) is not None:
                operands = {exponential: EXPONENTIAL} | dict.fromkeys(self._sums[-1:], SUM)
                self._note("sum" if count else "first sum", got, operands=operands)
                self._sums.append(new)

    def _cut_reciprocal(self) -> None:
        machine, was_inverting = self._machine, self._inverting
        self._inverting = certain(machine.read("inverting"))
        if was_inverting and not self._inverting:
            got, estimate = machine.read("reciprocal"), machine.read(_ESTIMATE, signed=True)
            self._note("reciprocal", got, estimate)
            machine.write(_ESTIMATE, ESTIMATE)
            self._inverse = machine.read("reciprocal")

    def _note_result(self, cycle: Cycle) -> None:
        length, beat = self._row.length, cycle.beats[OUTPUT]
        own = self._exponentials[length + self._results :][:1]
        if not own or len(self._sums) < length or self._inverse is FALSE:
            raise NotProvedError("a result comes that has not passed each register of the claims")
        self._results += 1
        framed = eq(beat["tlast"][0], TRUE if self._results == length else FALSE)
        got = beat["result"][0], beat["fault"][0], framed, self._inverse
        self._note("result", *got, operands={own[0]: EXPONENTIAL})
