"""Reads from a failure's waves which fields broke a rule on a stream's payload."""

from dataclasses import replace
from pathlib import Path

import pywellen

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.debug.view import harness_of, ticks_per_cycle, variables_of
from npu_dv.kit.ports.harness import field_signals
from npu_dv.kit.ports.protocol import ProtocolRule, kind_of
from npu_dv.kit.ports.wiring import Wiring

MOST_NAMED = 6


def with_broken_fields(failure: Failure, fst: Path, wiring: Wiring) -> Failure:
    rules = (ProtocolRule.UNKNOWN_PAYLOAD, ProtocolRule.PAYLOAD_CHANGED)
    broken = [(n, rule) for n in wiring.sinks for rule in rules if kind_of(rule, n) == failure.kind]
    if not broken or not (cycle := failure.cycle):
        return failure
    (channel, rule), waves = broken[0], pywellen.Waveform(str(fst))
    harness = harness_of(waves)
    found = variables_of(harness)
    ticks, named = ticks_per_cycle(waves), []
    for name in (each.name for each in field_signals(channel) if each.name.startswith("out_")):
        before, now = (
            found[name].signal.value_at(n * ticks + ticks // 3) for n in (cycle - 1, cycle)
        )
        if rule is ProtocolRule.UNKNOWN_PAYLOAD and not isinstance(now, int):
            named.append(f"{name[4:]} is {now}")
        elif rule is ProtocolRule.PAYLOAD_CHANGED and now != before:
            named.append(f"{name[4:]} went from {before} to {now}")
    told = ", ".join(named[:MOST_NAMED]) + ", ..." * (len(named) > MOST_NAMED)
    first, *rest = failure.lines
    return replace(failure, lines=(first, f"  {told}", *rest)) if named else failure
