"""What a transport does for a bench."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports import protocol
from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import Interruption, Traffic
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.arrays import Array

CLOCK_NS = 10
SETTLE_CYCLES = 64  # after the last expected beat, in which a surplus one would show
# In the simulator's folder. The first grows while cycles pass; the second asks for a clean stop.
PULSE_FILE = Path("pulse")
STOP_FILE = Path("stop")


@dataclass(frozen=True)
class Request:
    """A channel that is not named has no beats."""

    beats: Mapping[str, Beats]
    traffic: Traffic
    replies: Mapping[str, int]  # beats that should come back
    patience: int  # cycles for which the design alone may keep every stream still
    reset_first: bool = False
    # 0 stops as soon as the first source has sent all, leaving the design in mid-work.
    settle_cycles: int = SETTLE_CYCLES
    interruption: Interruption | None = None  # the settling then follows its reset

    @property
    def drain(self) -> bool:
        return self.settle_cycles > 0 and not self.interruption

    @property
    def beats_before_reset(self) -> int:
        """On all ports together; 0 without an interruption."""
        total = sum(map(len, self.beats.values())) + sum(self.replies.values())
        return max(1, round(self.interruption.share * total)) if self.interruption else 0

    def count(self, channel: Channel) -> int:
        if channel.is_source:
            return len(self.beats.get(channel.name, ()))
        return self.replies.get(channel.name, 0)


@dataclass(frozen=True)
class Exchange:
    received: Mapping[str, Beats]  # for every sink
    packet_starts: Mapping[str, Array]  # the cycle at which each packet's first beat was accepted
    packet_ends: Mapping[str, Array]
    failure: Failure | None  # a broken protocol rule or a hang
    handshakes: int = 0  # as in hdl/npu_dv_control.sv, where known
    # For input packets after which the host held the design up: by how many cycles
    pauses: Mapping[int, int] = field(default_factory=dict)
    probed: Mapping[str, bytes] = field(default_factory=dict)  # each probe's file
    began: int = 0  # the first cycle in which a source could offer a beat
    reset_cycle: int | None = None  # the first of an interruption
    # From the host: each memory access as a line of the log, with its cycle; and the ports' bins
    accesses: Callable[[], Iterable[tuple[int, str]]] = tuple
    hits: Mapping[str, int] = field(default_factory=dict)


class Transport(Protocol):
    @property
    def cycle(self) -> int: ...

    async def exchange(self, request: Request) -> Exchange: ...


def hang(wiring: Wiring, request: Request, moved: Mapping[str, int], cycle: int) -> Failure:
    """Blames the first port that is behind, and names the others."""
    channels = (*wiring.sources, *wiring.sinks)
    first, *others = [
        each for each in channels if moved[each.name] < request.count(each)
    ] or channels[-1:]

    def progress(channel: Channel) -> str:
        return f"{moved[channel.name]} of {request.count(channel)} beats"

    signal = "tready" if first.is_source else "tvalid"
    failure = protocol.stuck(
        first.stream.prefix,
        first.words.get(signal, signal),
        progress(first),
        request.patience,
        cycle,
    )
    behind = ", ".join(f"{each.stream.prefix} after {progress(each)}" for each in others)
    return replace(failure, lines=(*failure.lines, *[f"also waiting: {behind}"] * bool(behind)))


def pulse() -> None:
    """Tells the runner that this simulator is alive, and stops if it has been asked to."""
    with PULSE_FILE.open("a") as file:
        file.write(".")
    if STOP_FILE.exists():
        raise InterruptedError("the runner asked the simulator to stop")
