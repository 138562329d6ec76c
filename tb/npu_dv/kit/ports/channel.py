"""One stream of the harness. Every kind of port comes down to some of these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from npu_dv.kit.ports.operand import Framing, Operand
from npu_dv.kit.ports.stream import Beats, Stream
from npu_dv.kit.ports.traffic import Stalls, Traffic
from npu_models.numerics.arrays import Array

STATES = ("idle", "starved", "held", "moving")  # by {valid, ready}


@dataclass(frozen=True)
class Channel:
    name: str  # its signals in the harness are name_tvalid and so on
    stream: Stream  # whose prefix is what the user calls it
    is_source: bool
    operands: tuple[Operand, ...] = ()
    framing: Framing = field(default_factory=Framing)
    configures: bool = False  # it carries settings, between operations
    stalls: bool = True  # our side may pause
    waits_for_valid: bool = True  # our sink may keep ready low until valid is high
    stable: bool = True  # a beat must stay until it is taken
    quiet_in_reset: bool = True  # else valid need only be low when the reset ends
    poison: bool = True  # an idle source drives junk
    latency_error: str = ""  # HDL that is true in a cycle whose valid is not as the latency says
    answers: tuple[str, ...] = ()  # sources, each of whose beats must come before its own
    states: tuple[str, ...] = STATES  # that can occur
    words: Mapping[str, str] = field(default_factory=dict)  # for tvalid and tready, in messages
    pins: Mapping[str, str] = field(default_factory=dict)  # of a memory port's fields, for views
    unseen: tuple[str, ...] = ()  # signals that reach no pin, and so are left out of views
    seen_data: str = "tdata"  # the signal from which the fields' pins are driven
    memory: str = ""  # the memory port that it is a part of
    bridged: bool = False  # its handshake is made by the harness, not by the design
    scored: bool = True  # its beats are known before they come

    def signal(self, name: str) -> str:
        return f"{self.name}_{name}"

    @property
    def payload(self) -> str:
        return "{" + ", ".join(map(self.signal, list(self.stream.widths)[2:])) + "}"

    @property
    def moves(self) -> str:
        return f"{self.name}_tvalid && {self.name}_tready"

    def pauses(self, traffic: Traffic, position: int) -> Stalls:
        """Each source and each sink draws its own."""
        stalls = traffic.source if self.is_source else traffic.sink
        if not self.stalls or traffic.only not in (None, self.stream.prefix):
            return Stalls()
        return replace(stalls, seed=stalls.seed + 7919 * position)


@dataclass(frozen=True)
class Transfer:
    """Beats that put settings into the design, and what must come back."""

    name: str
    beats: Mapping[str, Beats]
    replies: Mapping[str, Mapping[str, tuple[Array, Array]]] = field(
        default_factory=dict
    )  # values and masks
    labels: Sequence[str] = ()  # of each reply


@dataclass(frozen=True)
class BusRoute:
    """How a driver's write or read crosses a register bus."""

    # By channel, each field's constant, or which of address, data and strobes it carries
    requests: Mapping[str, Mapping[str, str | int]]
    reply: str
    response: str
    data: str = ""


@dataclass(frozen=True)
class Configurator:
    """A port of settings."""

    operands: tuple[Operand, ...]
    transfers: Callable[[Mapping[str, Array], bool], list[Transfer]]  # for values, after a reset?
