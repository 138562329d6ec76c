"""Packs a case's operations into bursts, and computes their answers."""

import itertools
from collections import defaultdict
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
from npu_dv.kit.ports.transport import Request
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.arrays import Array, Shape

SETTINGS_SETTLE_CYCLES = 8


def bursts_of(case: Case, bench: Bench) -> Iterator[Burst]:
    """Operations go back to back for as long as their settings stay the same."""
    wiring, reset = bench.wiring, True
    for number, phase in enumerate(case.phases):
        for step, (first, operations) in enumerate(_groups(phase, bench)):
            reset |= bench.keeps_state
            traffic = phase.traffic.reseeded(step)
            patience = max(bench.design.patience, *map(bench.patience, operations))
            values, after_reset = bench.settings(operations[0]), reset
            for transfer in (
                n for each in wiring.configurators for n in each.transfers(values, after_reset)
            ):
                boards = _register_boards(transfer, wiring)
                replies = {name: board.expected_beats for name, board in boards.items()}
                request = Request(
                    transfer.beats, traffic, replies, patience, reset, SETTINGS_SETTLE_CYCLES
                )
                yield Burst(request, boards, number, first=first)
                reset = False
            burst = _packed(
                bench, operations, Request({}, traffic, {}, patience, reset), number, first
            )
            reset = phase.cut is not None
            if phase.cut is not None:
                name, beats = wiring.inputs[0].name, burst.request.beats
                cut = {**beats, name: beats[name][: phase.cut]}
                burst.request = replace(burst.request, beats=cut, settle_cycles=0)
            yield burst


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
    bench: Bench, operations: Sequence[Any], request: Request, phase: int, first: int
) -> Burst:
    boards, owners, loopbacks = _boards(bench.wiring), defaultdict(list), []
    parts: dict[str, list[Beats]] = defaultdict(list)
    for position, operation in enumerate(operations):
        with timing("reference"):
            replies = bench.expect(operation)
        if own := list(bench.loopbacks(operation, replies)):
            (board,), sent = boards.values(), sum(len(n) for each in parts.values() for n in each)
            loopbacks += [n.after(sent, board.expected_beats, board.stream.data.bytes) for n in own]
        with timing("packing"):
            for name, beats in bench.encode(operation).items():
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
