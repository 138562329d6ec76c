"""The claim for a user's bench: each beat's results are what its own reference gives."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import Phase
from npu_dv.kit.bench.packing import SETTINGS_SETTLE_CYCLES
from npu_dv.kit.bench.transaction import Transaction, fields_of
from npu_dv.kit.check.rules import Pearson, Within
from npu_dv.kit.logic.evaluation import Values
from npu_dv.kit.logic.sums import with_sums_in_order
from npu_dv.kit.logic.terms import Term, all_of
from npu_dv.kit.logic.walking import ordered
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.prove.beat_claim_inputs import AnyOperations
from npu_dv.kit.prove.beat_claim_results import Demand, demands
from npu_dv.kit.prove.beat_claim_scope import require_one_beat_function
from npu_dv.kit.prove.beat_claim_settings import configuring
from npu_dv.kit.prove.claim import Claim, Goal, Subject
from npu_dv.kit.prove.machine import Beat, Machine
from npu_dv.kit.prove.paces import Endless
from npu_dv.kit.prove.streaming import Pace, bursts, exchange, until_idle
from npu_dv.kit.symbolic.tables import TABLE


def claims(bench: Bench) -> Iterator[Claim]:
    """Raises NoClaimError if the design's result is no function of one beat and its settings."""
    require_one_beat_function(bench)
    rules = [each.rule for each in bench.wiring.results.values() if each.rule]
    says = "Each result is within its rule of the reference's" if rules else ""
    says = says or "Each result is the reference's"
    yield Claim(f"{bench.name}.arithmetic", says, _goals, tuple(_assumptions(bench)))


def _assumptions(bench: Bench) -> Iterator[str]:
    wiring = bench.wiring
    limited = [f"{n} is {x.allowed}" for n, x in wiring.operands.items() if x.limits or x.choices]
    yield from limited
    if hasattr(bench, "constrain"):
        yield "the fields are such as `constrain` leaves unchanged"
    if any(each.framing.lengths for each in wiring.inputs):
        yield "each packet has about four beats, or the fewest that it may"
    if wiring.settings:
        yield f"settings change only when idle, and {SETTINGS_SETTLE_CYCLES} cycles before a beat"
    if any(each.kind == "id" for each in wiring.operands.values()):
        yield "the packets of a burst have the same ids"
    for name, each in wiring.results.items():
        rule = each.rule
        is_statistical = isinstance(rule, Within) and rule != Within(rule.steps)
        if is_statistical or isinstance(rule, Pearson):
            yield f"of {name}'s rule, the bounds on a whole test are left to simulation"


def _sent(operations: Sequence[Transaction], channel: Channel) -> list[Beat]:
    beats: list[Beat] = []
    for operation in operations:
        fields, ends = fields_of(operation, channel)
        for at, last in enumerate(ends.tolist()):
            beats.append({n: x[at % len(x)] for n, x in fields.items()} | {"tlast": int(last)})
    return beats


def _has_long_table(holds: Term) -> bool:
    """A solver would only try each of its rows, and slowly."""
    return any(each.kind is TABLE for each in ordered(holds))


def _goals(subject: Subject) -> list[Goal]:
    bench, wiring, inputs = subject.bench, subject.wiring, AnyOperations(subject.bench)
    sends = {each.name: _sent(inputs.operations, each) for each in wiring.inputs}
    due: dict[str, list[Sequence[Demand]]] = {each.name: [] for each in wiring.outputs}
    for operation in inputs.operations:
        for name, beats in demands(inputs, operation).items():
            due[name] += beats
    steps, ordering = list(configuring(wiring, inputs.settings)), cache(with_sums_in_order)

    def cases(pace: Pace, values: Values) -> Iterator[Phase]:
        operations = [inputs.concrete(each, values) for each in inputs.operations]
        for each in operations:
            bench.expect(each)  # names the line of a reference that gives what no port can hold
        return pace.phases(inputs.led_by(pace, values, operations))

    def burst(machine: Machine, pace: Pace) -> list[Goal]:
        def led(beats: Sequence[Any]) -> list[Any]:
            return [beats[each] for each in pace.order(len(beats))]

        written = all_of(*(exchange(machine, *step).complete for step in steps))
        for _ in range(SETTINGS_SETTLE_CYCLES if steps else 0):
            machine.cycle()
        wanted = {name: len(led(beats)) for name, beats in due.items()}
        done = until_idle(
            machine, {n: led(x) for n, x in sends.items()}, wanted, pace, inputs.legal
        )
        goals = {"each setting is taken": written, "each beat has one result": done.complete}
        for name, beats in due.items():
            # The last beat first: what went before it is known, so its counterexample replays.
            for at, (own, got) in reversed(
                [*enumerate(zip(led(beats), done.received[name], strict=True))]
            ):
                goals |= {f"{n.label} in beat {at} of {name}": n.holds(got) for n in own}
        return [
            Goal(
                f"{label}, {pace.name}",
                holds,
                inputs.legal,
                partial(cases, pace),
                _has_long_table(holds),
            )
            for label, holds in zip(goals, map(ordering, goals.values()), strict=True)
        ]

    runs = inputs.repeatable_runs()
    goals, assumption = bursts(subject.machine(), burst, Endless(sends, runs) if runs else None)
    subject.assumes.append(assumption)
    return goals
