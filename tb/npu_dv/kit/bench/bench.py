"""What a bench is: tests that draw operations, and how an operation crosses the block's ports."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from npu_dv.kit.bench.case import BULK, COCOTBEXT, PER_BEAT, Case, Operation, Phase
from npu_dv.kit.check.comparison import Expected, one_packet, row_places
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.loopback import Loopback
from npu_dv.kit.ports.stream import Beats, Stream
from npu_dv.kit.ports.traffic import Stalls, Traffic
from npu_dv.operators.adapter import Adapter, Fields
from npu_dv.operators.draw import Draw, poison
from npu_models import NpuConfig
from npu_models.compiler.packets import int8
from npu_models.numerics.arrays import Array
from npu_models.numerics.layout import Field, Lanes, Layout

Operations = Iterator[Operation]
Generator = TypeVar("Generator", bound=Callable[..., Operations])


@dataclass(frozen=True)
class Test:
    generator: str  # the name of the bench's method
    transport: str = BULK


def test(method: Generator) -> Generator:
    """Makes a bench's method a test. It is given a Draw and yields operations."""
    method.is_test = True  # type: ignore[attr-defined]
    return method


def int8_results(lanes: int) -> Stream:
    """The output of the blocks that give a word of int8 and a fault flag for each lane."""
    data, user = Layout(Lanes(lanes, int8("result"))), Layout(Lanes(lanes, Field("fault", 1)))
    return Stream("m_axis", data, user, keep=True)


class Bench(ABC):
    """A subclass is one block's bench. Clocks, resets, stalls and draining are not its concern."""

    name: ClassVar[str]
    packets_matter: ClassVar[bool] = True  # else each beat stands alone, and tlast is optional
    # Beside the methods marked with @test; `random` is one that every bench has.
    other_tests: ClassVar[Mapping[str, Test]] = {"per_beat": Test("random", PER_BEAT)}

    def __init__(self, config: NpuConfig | None = None, design: Design | None = None) -> None:
        """`design` is a user's, which takes the place of our block."""
        self.config = config or NpuConfig()
        self._ours = self.our_design(self.config)
        self.adapter = design and Adapter(design, self._ours, self.packets_matter)
        self.design = design or self._ours
        self.lanes = self.design.output.slots["result"].count

    @classmethod
    @abstractmethod
    def our_design(cls, config: NpuConfig) -> Design:
        """The block's module, parameters and streams."""

    def fields(self, operation: Operation) -> Fields:
        """The fields of the beats that make the block do this, and each beat's tlast as `last`.

        Without `last` the beats make one packet.
        """
        raise NotImplementedError

    def encode(self, operation: Operation) -> Beats:
        fields = self.fields(operation)
        if self.adapter:
            return self.adapter.pack(fields)
        return self.design.input.pack(fields, fields.get("last"))

    def supports(self, operation: Operation) -> bool:
        return not self.adapter or self.adapter.supports(operation, self.fields(operation))

    def describe_input(self, packet: Beats) -> str:
        """A packet, for the transaction log."""
        return self.design.input.describe(packet)

    def describe_output(self, packet: Beats) -> str:
        return self.design.output.describe(packet)

    def expect(self, operation: Operation) -> list[Expected]:
        """What must come back. By default one packet, each row of the result starting a beat."""
        trace = operation.operator.trace(*operation.inputs)
        places = row_places(trace["result"].shape, self.lanes)
        name, last = operation.operator.name, self.packet_ends(trace["result"], len(places))
        return [Expected(name, trace["result"], places, last, trace["fault"], operation)]

    def loopbacks(self, operation: Operation, expected: Sequence[Expected]) -> Iterator[Loopback]:
        """The input beats that must carry what the design itself gave."""
        return iter(())

    def packet_ends(self, result: Array, beats: int) -> Array:
        """The tlast of each output beat."""
        return one_packet(beats)

    def patience(self, operation: Operation) -> int:
        """The most cycles for which the block may move no beat."""
        return 200

    def in_lanes(self, shape: tuple[int, ...], **tensors: ArrayLike) -> Fields:
        """Fields for tensors sent row by row, with poison in the lanes past each row's end."""
        *rows, channels = shape
        words, dead = -(-channels // self.lanes), -channels % self.lanes
        lanes = np.minimum(self.lanes, channels - self.lanes * np.arange(words))
        fields: Fields = {"lanes": np.tile(lanes, math.prod(rows))[:, None]}
        for name, tensor in tensors.items():
            values = np.broadcast_to(np.asarray(tensor, np.int64), shape)
            if dead:
                junk = poison(self._ours.input.slots[name].field, (*rows, dead))
                values = np.concatenate([values, junk], axis=-1)
            fields[name] = values.reshape(-1, self.lanes)
        return fields

    @classmethod
    def tests(cls) -> dict[str, Test]:
        members: dict[str, Any] = {}
        for ancestor in reversed(cls.__mro__):
            members |= vars(ancestor)
        marked = {name: Test(name) for name, value in members.items() if hasattr(value, "is_test")}
        return marked | dict(cls.other_tests)

    @classmethod
    def purpose(cls, name: str) -> str:
        chosen = cls.tests()[name]
        if chosen.transport != BULK:
            return f"Small `{chosen.generator}` cases through the {chosen.transport} transport."
        return str(getattr(cls, chosen.generator).__doc__ or "")

    def draw(self, name: str, seed: int, *, small: bool = False, aims: Sequence[str] = ()) -> Case:
        """A test's operations under every kind of traffic.

        A full case draws anew for each kind; a small one deals one draw out among them.
        """
        chosen = self.tests()[name]
        draw = Draw(seed, f"{self.name}.{name}", small=small or chosen.transport != BULK, aims=aims)
        patterns = _traffic_patterns(draw)
        dealt = self._operations(chosen, draw)
        if not dealt:  # nothing in this test is within a user's design's limits
            return Case(self.name, name, seed, (), self.config, chosen.transport, self.design)
        if draw.small:
            hands = [dealt[n % len(dealt) :: len(patterns)] for n in range(len(patterns))]
        else:
            hands = [dealt, *(self._operations(chosen, draw) or dealt for _ in patterns[1:])]
        phases = [Phase(hand, traffic) for hand, traffic in zip(hands, patterns, strict=True)]
        if chosen.transport != COCOTBEXT:  # whose source sends only whole packets
            phases.insert(3, self._interrupted(draw, draw.choice(dealt)))
        theirs = self.design if self.adapter else None
        return Case(self.name, name, seed, tuple(phases), self.config, chosen.transport, theirs)

    def _operations(self, chosen: Test, draw: Draw) -> tuple[Operation, ...]:
        drawn: Iterable[Operation] = getattr(self, chosen.generator)(draw)
        if self.adapter:
            drawn = [fitted for each in drawn for fitted in self.adapter.fit(each)]
        return tuple(filter(self.supports, drawn))

    def _interrupted(self, draw: Draw, operation: Operation) -> Phase:
        """Stops in mid-packet behind a slow sink, so that the reset finds the design full."""
        last = self.encode(operation).last
        inside = np.flatnonzero(~last)
        cut = int(draw.rng.choice(inside)) + 1 if inside.size else len(last)
        return Phase((operation,), Traffic(sink=Stalls(0.6, 1, draw.integer(1, 2**30))), cut)


def _traffic_patterns(draw: Draw) -> list[Traffic]:
    seeds = draw.integers(1, 2**30, 4).tolist()
    return [
        Traffic(),
        Traffic.random(0.3, seeds[0]),
        Traffic.random(0.03, seeds[1], longest=draw.size(100, 40)),
        Traffic(Stalls(0.1, 1, seeds[2]), ready_after_valid=True),
        Traffic(sink=Stalls(0.3, 8, seeds[3])),
    ]
