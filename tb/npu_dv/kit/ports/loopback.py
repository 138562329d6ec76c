"""Sends the design bytes that it gave earlier, as a host does that stores a tensor for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.transport import Exchange, Request, Transport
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
    """Fills in the request's beats as it goes."""
    if not loopbacks:
        return await transport.exchange(request)
    parts: list[Exchange] = []
    sent, replies, width = 0, 0, request.beats.data.shape[1]
    received = np.zeros((request.replies, width), np.uint8)

    def rest() -> Request:
        beats, reset = request.beats[sent:], request.reset_first and not parts
        return replace(request, beats=beats, replies=request.replies - replies, reset_first=reset)

    for loopback in loopbacks:
        if loopback.first >= len(request.beats):
            break
        if loopback.sources.max() >= replies * width:
            beats, due = request.beats[sent : loopback.pause], loopback.replies - replies
            parts.append(
                await transport.exchange(replace(rest(), beats=beats, replies=due, drain=True))
            )
            if parts[-1].failure or len(parts[-1].received) != due:
                return _joined(parts)
            received[replies : loopback.replies] = parts[-1].received.data
            sent, replies = loopback.pause, loopback.replies
        words = request.beats.data[loopback.first :][
            : len(loopback.sources), : loopback.sources.shape[1]
        ]
        sources = loopback.sources[: len(words)]
        words[:] = np.where(sources < 0, words, received.ravel()[sources])
    return _joined([*parts, await transport.exchange(rest())])


def _joined(parts: list[Exchange]) -> Exchange:
    counts = np.cumsum([len(part.packet_starts) for part in parts])
    pauses = {
        int(count) - 1: int(after.packet_starts[0] - before.received.cycle[-1]) - 1
        for count, before, after in zip(counts, parts, parts[1:], strict=False)
        if len(after.packet_starts)
    }
    profiles = [part.profile for part in parts if part.profile is not None]
    return Exchange(
        Beats.join([part.received for part in parts]),
        np.concatenate([part.packet_starts for part in parts]),
        np.concatenate([part.packet_ends for part in parts]),
        parts[-1].failure,
        reduce(or_, (part.handshakes for part in parts)),
        pauses,
        np.concatenate(profiles) if profiles else None,
    )
