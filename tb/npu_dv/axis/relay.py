"""Sends the design bytes that it gave earlier, as a host does that stores a tensor for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from npu_dv.axis.link import Exchange, Link, Request
from npu_dv.axis.stream import Beats
from npu_models.reference.checks import Array


@dataclass(frozen=True)
class Relay:
    """Beats whose bytes come from output beats. Sending may pause for those before beat `pause`."""

    first: int
    sources: Array  # [beat, byte] to a byte of all output beats in a row; -1 to leave as it is
    pause: int
    replies: int  # that the beats before the pause bring

    def after(self, sent: int, replies: int, width: int) -> "Relay":
        sources = self.sources
        if replies:
            sources = np.where(sources < 0, -1, sources + np.int64(replies * width))
        return Relay(self.first + sent, sources, self.pause + sent, self.replies + replies)


async def exchange(link: Link, request: Request, relays: Sequence[Relay]) -> Exchange:
    """Fills in the request's beats as it goes."""
    if not relays:
        return await link.exchange(request)
    parts: list[Exchange] = []
    sent, replies, width = 0, 0, request.beats.data.shape[1]
    received = np.zeros((request.replies, width), np.uint8)

    def rest() -> Request:
        beats, reset = request.beats[sent:], request.reset_first and not parts
        return replace(request, beats=beats, replies=request.replies - replies, reset_first=reset)

    for relay in relays:
        if relay.first >= len(request.beats):
            break
        if relay.sources.max() >= replies * width:
            beats, due = request.beats[sent : relay.pause], relay.replies - replies
            parts.append(await link.exchange(replace(rest(), beats=beats, replies=due, drain=True)))
            if parts[-1].failure or len(parts[-1].received) != due:
                return _joined(parts)
            received[replies : relay.replies] = parts[-1].received.data
            sent, replies = relay.pause, relay.replies
        words = request.beats.data[relay.first :][: len(relay.sources), : relay.sources.shape[1]]
        sources = relay.sources[: len(words)]
        words[:] = np.where(sources < 0, words, received.ravel()[sources])
    return _joined([*parts, await link.exchange(rest())])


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
