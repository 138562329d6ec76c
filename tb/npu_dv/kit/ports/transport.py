"""What a transport does for a bench."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports import protocol
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import Traffic
from npu_models.numerics.arrays import Array

CLOCK_NS = 10
SETTLE_CYCLES = 64  # after the last expected beat, in which a surplus one would show
# In the simulator's folder. The first grows while cycles pass; the second asks for a clean stop.
PULSE_FILE = Path("pulse")
STOP_FILE = Path("stop")
# What the MAC array can be doing in a cycle of a convolution
USES = ("busy", "input_starved", "bank_conflict", "drain", "addressing")


@dataclass(frozen=True)
class Request:
    beats: Beats
    traffic: Traffic
    replies: int  # beats that should come back
    patience: int  # cycles for which the design alone may keep both streams still
    reset_first: bool = False
    drain: bool = True  # else stop as soon as all is sent, leaving the design in mid-work


@dataclass(frozen=True)
class Exchange:
    received: Beats
    packet_starts: Array  # the cycle at which each input packet's first beat was accepted
    packet_ends: Array
    failure: Failure | None  # a broken protocol rule or a hang
    handshakes: int = 0  # a bit for each combination of the two tvalid and tready, where known
    # For input packets after which the host held the design up: by how many cycles
    pauses: Mapping[int, int] = field(default_factory=dict)
    # [input packet, use]: the MAC array's cycles in the packet before, if they are counted
    profile: Array | None = None


class Transport(Protocol):
    cycle: int

    async def exchange(self, request: Request) -> Exchange: ...


def hang(design: Design, request: Request, sent: int, received: int, cycle: int) -> Failure:
    if sent < len(request.beats):
        stream, signal, moved = design.input, "tready", f"{sent} of {len(request.beats)} beats"
    else:
        stream, signal, moved = design.output, "tvalid", f"{received} of {request.replies} beats"
    return protocol.stuck(stream.prefix, signal, moved, request.patience, cycle)
