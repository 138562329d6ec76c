"""Packs a case's operations into bursts, and computes their answers."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.case import Case, Phase
from npu_dv.kit.check.comparison import Expected
from npu_dv.kit.check.scoreboard import Scoreboard
from npu_dv.kit.core.stopwatch import timing
from npu_dv.kit.ports.channel import Transfer
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import Interruption
from npu_dv.kit.ports.transport import Request
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.arrays import Array, Shape

SETTINGS_SETTLE_CYCLES = 8


class _Answers:
    """An operation that a case plays again has its reference run, and its beats made, only once."""

    def __init__(self, case: Case, bench: Bench) -> None:
        self._bench, self._kept = bench, dict[int, tuple[list[Expected], Mapping[str, Beats]]]()
        self._uses = Counter(id(each) for phase in case.phases for each in phase.operations)

    def of(self, operation: Any) -> tuple[list[Expected], Mapping[str, Beats]]:
        key = id(operation)
        if key not in self._kept:
            with timing("reference"):
                replies = self._bench.expect(operation)
            with timing("packing"):
                self._kept[key] = replies, self._bench.encode(operation)
        self._uses[key] -= 1
        return self._kept[key] if self._uses[key] else self._kept.pop(key)


def bursts_of(case: Case, bench: Bench) -> Iterator[Burst]:
    """Operations go back to back for as long as their settings stay the same."""
    needs_reset, is_fresh, answers = True, False, _Answers(case, bench)
    for number, phase in enumerate(case.phases):
        groups = list(_groups(phase, bench))
        for step, (first, operations) in enumerate(groups):
            needs_reset |= bench.keeps_state and not is_fresh
            traffic = phase.traffic.reseeded(step)
            # A sink that stops a design through its enable looks like a hang.
            patience = max(bench.design.patience, *map(bench.patience, operations))
            blank = Request({}, traffic, {}, patience + traffic.sink.holds * traffic.sink.hold)
            is_fresh |= needs_reset
            bursts = [
                *_configuring(bench, operations[0], blank, is_fresh, number, first),
                _packed(bench, answers, operations, blank, number, first),
            ]
            bursts[0].request = replace(bursts[0].request, reset_first=needs_reset)
            bursts[-1].follows_reset = is_fresh
            bursts[-1].is_witness = is_fresh and not needs_reset and phase.traffic.is_calm
            needs_reset, is_fresh = phase.cut is not None, False
            if phase.cut is not None:
                name, request = bench.wiring.inputs[0].name, bursts[-1].request
                cut = {**request.beats, name: request.beats[name][: phase.cut]}
                bursts[-1].request = replace(request, beats=cut, settle_cycles=0)
            elif phase.interruption and step == len(groups) - 1:
                bursts, is_fresh = _interrupted(bursts, phase.interruption), True
            yield from bursts


def _configuring(
    bench: Bench, operation: Any, blank: Request, is_fresh: bool, phase: int, first: int
) -> Iterator[Burst]:
    wiring, values = bench.wiring, bench.settings(operation)
    for transfer in (n for each in wiring.configurators for n in each.transfers(values, is_fresh)):
        boards = _register_boards(transfer, wiring)
        replies = {name: board.expected_beats for name, board in boards.items()}
        request = replace(
            blank, beats=transfer.beats, replies=replies, settle_cycles=SETTINGS_SETTLE_CYCLES
        )
        yield Burst(request, boards, phase, first=first)


def _interrupted(bursts: list[Burst], interruption: Interruption) -> list[Burst]:
    """Those up to the one on which the reset falls. All but the last put settings in."""
    if interruption.in_settings and (transfers := len(bursts) - 1):
        whole = min(int(interruption.share * transfers), transfers - 1)
        bursts = bursts[: whole + 1]
        interruption = replace(interruption, share=interruption.share * transfers - whole)
    last = bursts[-1]
    last.request = replace(
        last.request, interruption=interruption, settle_cycles=interruption.listen
    )
    return bursts


def _groups(phase: Phase, bench: Bench) -> Iterator[tuple[int, Sequence[Any]]]:
    def differ(before: Any, after: Any) -> bool:
        old, new = bench.settings(before), bench.settings(after)
        return bench.keeps_state or any(not np.array_equal(old[name], new[name]) for name in old)

    operations = phase.operations
    starts = [
        n for n in range(len(operations)) if not n or differ(operations[n - 1], operations[n])
    ]
    for start, end in itertools.pairwise([*starts, len(operations)]):
        yield start, operations[start:end]


def _boards(wiring: Wiring) -> dict[str, Scoreboard]:
    return {
        each.name: Scoreboard(each.stream, ids=[n.name for n in each.operands if n.kind == "id"])
        for each in wiring.sinks
    }


def _packed(
    bench: Bench,
    answers: _Answers,
    operations: Sequence[Any],
    request: Request,
    phase: int,
    first: int,
) -> Burst:
    boards, owners, loopbacks = _boards(bench.wiring), defaultdict(list), []
    parts: dict[str, list[Beats]] = defaultdict(list)
    for position, operation in enumerate(operations):
        replies, encoded = answers.of(operation)
        if own := list(bench.loopbacks(operation, replies)):
            (board,), sent = boards.values(), sum(len(n) for each in parts.values() for n in each)
            loopbacks += [n.after(sent, board.expected_beats, board.stream.data.bytes) for n in own]
        for name, beats in encoded.items():
            parts[name].append(beats)
        for expected in replies:
            boards[expected.port].expect(expected)
            owners[expected.port].append(position)
    sent_beats = {name: Beats.join(each) for name, each in parts.items()}
    due = {name: board.expected_beats for name, board in boards.items()}
    return Burst(
        replace(request, beats=sent_beats, replies=due),
        boards,
        phase,
        operations,
        first,
        owners,
        loopbacks,
    )


@dataclass(frozen=True)
class _RegisterOrigin:
    name: str
    labels: Sequence[str]

    def steps(self, index: Shape) -> Mapping[str, object]:
        return {"register": self.labels[index[0]]}

    def told(self, values: Array, index: Shape) -> str:
        return f"{values[index]:#x}"

    def suspects(self) -> Iterable[tuple[str, Array]]:
        return ()


def _register_boards(transfer: Transfer, wiring: Wiring) -> dict[str, Scoreboard]:
    boards = _boards(wiring)
    for port, replies in transfer.replies.items():
        for name, (values, care) in replies.items():
            origin, places = _RegisterOrigin(name, transfer.labels), np.arange(len(values))[:, None]
            boards[port].expect(
                Expected(
                    f"{name} for {transfer.name}",
                    values,
                    places,
                    np.ones(len(values), bool),
                    None,
                    origin,
                    field=name,
                    port=port,
                    care=care,
                    axes=("register",),
                )
            )
    return boards
