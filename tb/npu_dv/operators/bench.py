"""A bench whose operations are our operators, on one stream each way."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from npu_dv.kit.bench.bench import Bench, usual_traffic
from npu_dv.kit.bench.burst import Burst
from npu_dv.kit.bench.candidates import Candidates
from npu_dv.kit.bench.draw import Draw
from npu_dv.kit.bench.tests import PER_BEAT, Skip, Test
from npu_dv.kit.bench.waiver import Waiver
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.check.comparison import Expected, one_packet, row_places
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.ports.design import INPUT, OUTPUT, Design
from npu_dv.kit.ports.stream import Beats, Stream
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.operators import simpler
from npu_dv.operators.adapter import Adapter
from npu_dv.operators.draw import OperatorDraw, poison
from npu_dv.operators.operation import Fields, Operation
from npu_dv.operators.simpler import staying_legal
from npu_dv.operators.suspects import OperatorOrigin
from npu_models.numerics.arrays import Array
from npu_models.numerics.layout import Field, Lanes, Layout

MIXED = "mixed"


class OperatorBench(Bench):
    """A subclass says which fields carry its operator, and draws tests within a design's limits."""

    # The fields of a design that can do everything. Those of each lane come in two lanes.
    takes: ClassVar[Layout]
    gives: ClassVar[Layout] = Layout(Lanes(2, Field("result", 8, signed=True), Field("fault", 1)))
    packets_matter: ClassVar[bool] = True  # else each beat stands alone, and tlast is optional
    unmixed: ClassVar[Sequence[str]] = ()  # patterns of the tests that some RTL cannot run
    mixed_operations: ClassVar[int] = 250
    free_stimulus = False
    draw_type = OperatorDraw
    waivers: ClassVar[Sequence[Waiver]] = (
        Waiver(
            "toggle",
            r"(.*\.)?(reserved\d?|unused_\w+)\b",
            reason="Reserved fields are sent as zero, and an unused_ signal has no reader",
        ),
    )

    def __init__(self, config: Any = None, design: Design | None = None) -> None:
        """A design that names its `block` may do less than everything, and gets an adapter."""
        super().__init__(None, design)
        design, self.config = self.design, config
        if design.input is None or design.output is None:
            raise UsageError("a design with a `block` needs an `input` and an `output`; give both")
        self.input, self.output = design.input, design.output
        self.adapter = (
            Adapter(design, self.takes, self.gives, self.packets_matter) if design.block else None
        )
        self.lanes = self.output.slots["result"].count

    def tests(self) -> dict[str, Test]:
        tests = super().tests()
        purpose = "Small operations of the other tests, in any order, so that none leaves a trace."
        mixed = Test(partial(self._mixed, tests), purpose)
        return tests | {MIXED: mixed, PER_BEAT: through(PER_BEAT, tests["random"])}

    def _mixed(self, tests: Mapping[str, Test], draw: OperatorDraw) -> Iterator[Operation]:
        names = [n for n in tests if not any(fnmatchcase(n, each) for each in self.unmixed)]
        small, kinds = OperatorDraw(draw.integer(0, 2**62), small=True), []
        for name in draw.rng.permutation(names)[: draw.size(10, 4)]:
            with suppress(Skip):
                kinds.append(list(self.completed(tests[name].generator(small), small)))
        kinds = [each for each in kinds if each]
        count = self.mixed_operations // (1 if draw.once("all pairs") or draw.thorough else 10)
        for _ in range(draw.size(count, 8) if kinds else 0):
            yield draw.choice(draw.choice(kinds))

    def traffic(self, draw: Draw) -> list[Traffic]:
        return usual_traffic(draw)

    def pausing_ports(self, *, sources: bool) -> list[str]:
        return [(self.input if sources else self.output).prefix]

    def limits(self, name: str) -> tuple[int, int]:
        """The values that the design takes for one of our fields."""
        field = self.takes.slots[name].field
        return self.adapter.limits(name) if self.adapter else (field.lowest, field.highest)

    def can(self, name: str, value: int) -> bool:
        lowest, highest = self.limits(name)
        return lowest <= value <= highest

    def require(self, name: str, value: int, what: str) -> None:
        if not self.can(name, value):
            raise Skip(f"the design has no {what}: its `{name}` cannot be {value:d}")

    @property
    def reports_faults(self) -> bool:
        return "fault" in self.output.slots

    def require_faults(self) -> None:
        if not self.reports_faults:
            raise Skip("the design has no `fault` output")

    def fields(self, operation: Operation) -> Fields:
        """The fields of the beats that make the block do this, and each beat's tlast as `last`.

        Without `last` the beats make one packet.
        """
        raise NotImplementedError

    def packet_ends(self, result: Array, beats: int) -> Array:
        """The tlast of each output beat."""
        return one_packet(beats)

    def in_lanes(self, shape: tuple[int, ...], **tensors: ArrayLike) -> Fields:
        """Fields for tensors sent row by row, with poison in the lanes past each row's end."""
        *rows, channels = shape
        words, dead = -(-channels // self.lanes), -channels % self.lanes
        lanes = np.minimum(self.lanes, channels - self.lanes * np.arange(words))
        fields: Fields = {"lanes": np.tile(lanes, math.prod(rows))[:, None]}
        for name, tensor in tensors.items():
            values = np.broadcast_to(np.asarray(tensor, np.int64), shape)
            if dead:
                junk = poison(
                    (self.takes if self.adapter else self.input).slots[name].field, (*rows, dead)
                )
                values = np.concatenate([values, junk], axis=-1)
            fields[name] = values.reshape(-1, self.lanes)
        return fields

    def completed(self, drawn: Iterable[Any], draw: Draw) -> Iterator[Operation]:
        for each in drawn:
            for operation in self.adapter.fit(each) if self.adapter else [each]:
                if self.adapter and (
                    why := self.adapter.objection(operation, self.fields(operation))
                ):
                    raise Skip(f"it cannot be brought within the design's limits: {why}")
                yield operation

    def supports(self, operation: Operation) -> bool:
        return not (self.adapter and self.adapter.objection(operation, self.fields(operation)))

    def settings(self, operation: Operation) -> Mapping[str, Array]:
        return {}

    def encode(self, operation: Operation) -> Mapping[str, Beats]:
        fields = self.fields(operation)
        return {
            INPUT: self.adapter.pack(fields)
            if self.adapter
            else self.input.pack(fields, fields.get("last"))
        }

    def expect(self, operation: Operation) -> list[Expected]:
        """By default one packet, each row of the result starting a beat."""
        trace = operation.operator.trace(*operation.inputs)
        places = row_places(trace["result"].shape, self.lanes)
        name, last = operation.operator.name, self.packet_ends(trace["result"], len(places))
        return [
            Expected(name, trace["result"], places, last, trace["fault"], OperatorOrigin(operation))
        ]

    def patience(self, operation: Operation) -> int:
        return 200

    def sample(self, bins: Bins, burst: Burst | None) -> None:
        sent = burst.request.beats[INPUT] if burst else self.input.no_beats()
        self.sample_beats(
            bins, sent, burst.exchange.received[OUTPUT] if burst else self.output.no_beats()
        )

    def sample_beats(self, bins: Bins, sent: Beats, got: Beats) -> None:
        if cover := getattr(self, "cover_fields", None):
            cover(bins, _fields(self.input, sent), _fields(self.output, got))

    def smaller(self, operation: Operation, failure: Failure) -> Candidates:
        return staying_legal(operation, simpler.smaller(operation))

    def plainer(self, operation: Operation) -> Candidates:
        return staying_legal(operation, simpler.plainer(operation))


def through(transport: str, test: Test) -> Test:
    return Test(
        test.generator, f"Small `random` cases through the {transport} transport.", transport
    )


def _fields(stream: Stream, beats: Beats) -> Fields:
    return {name: stream.unpack(beats, name) for name in stream.slots} | {"last": beats.last}
