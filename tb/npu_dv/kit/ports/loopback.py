"""Sends the design bytes that it gave earlier, as a host does that stores a tensor for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.transport import SETTLE_CYCLES, Exchange, Request, Transport
from npu_models.numerics.arrays import Array


@dataclass(frozen=True)
class Loopback:
    """Beats whose bytes come from output beats. Sending may pause for those before beat `pause`."""

    first: int
    sources: Array  # [beat, byte] to a byte of all output beats in a row; -1 to leave as it is
    pause: int
    replies: int  # that the beats before the pause bring

    def after(self, sent: int, replies: int, width: int) -> "Loopback":
        sources = self.sources
        if replies:
            sources = np.where(sources < 0, -1, sources + np.int64(replies * width))
        return Loopback(self.first + sent, sources, self.pause + sent, self.replies + replies)


async def exchange(
    transport: Transport, request: Request, loopbacks: Sequence[Loopback]
) -> Exchange:
    """Fills in the request's beats as it goes. The design has one stream each way."""
    if not loopbacks:
        return await transport.exchange(request)
    ((source, beats),), ((sink, total),) = request.beats.items(), request.replies.items()
    parts: list[Exchange] = []
    sent, replies, width = 0, 0, beats.data.shape[1]
    received = np.zeros((total, width), np.uint8)

    def part(until: int | None, due: int) -> Request:
        reset = request.reset_first and not parts
        return replace(
            request,
            beats={source: beats[sent:until]},
            replies={sink: due - replies},
            reset_first=reset,
        )

    for each in loopbacks:
        if each.first >= len(beats):
            break
        if each.sources.max() >= replies * width:
            parts.append(
                await transport.exchange(
                    replace(
                        part(each.pause, each.replies),
                        settle_cycles=SETTLE_CYCLES,
                        interruption=None,
                    )
                )
            )
            if parts[-1].failure or len(parts[-1].received[sink]) != each.replies - replies:
                return _joined(parts, source, sink)
            received[replies : each.replies] = parts[-1].received[sink].data
            sent, replies = each.pause, each.replies
        words = beats.data[each.first :][: len(each.sources), : each.sources.shape[1]]
        sources = each.sources[: len(words)]
        words[:] = np.where(sources < 0, words, received.ravel()[sources])
    return _joined([*parts, await transport.exchange(part(None, total))], source, sink)


def _joined(parts: list[Exchange], source: str, sink: str) -> Exchange:
    starts = [part.packet_starts[source] for part in parts]
    pauses = {
        int(count) - 1: int(after[0] - before.received[sink].cycle[-1]) - 1
        for count, before, after in zip(
            np.cumsum(list(map(len, starts))), parts, starts[1:], strict=False
        )
        if len(after)
    }
    return Exchange(
        {sink: Beats.join([part.received[sink] for part in parts])},
        {source: np.concatenate(starts)},
        {source: np.concatenate([part.packet_ends[source] for part in parts])},
        parts[-1].failure,
        reduce(or_, (part.handshakes for part in parts)),
        pauses,
        {name: b"".join(part.probed[name] for part in parts) for name in parts[0].probed},
        parts[0].began,
        parts[-1].reset_cycle,
    )
