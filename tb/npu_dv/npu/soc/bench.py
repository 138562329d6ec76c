"""The bench of npu_soc. Its models are small, as the top bench tests what the NPU computes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from npu_dv.kit.bench.tests import test
from npu_dv.npu.soc.ports import SocPorts
from npu_dv.npu.soc.programs import framed
from npu_dv.npu.soc.registers import ADDRESS_BITS, ADDRESS_END, BURST_WORDS, QUEUE_WORDS
from npu_dv.npu.soc.scenario import Options, Scenario, Unmapped
from npu_dv.npu.top import bad_packets
from npu_dv.npu.top.inference import Damage, program_of
from npu_dv.npu.top.ports import run_alone, run_network
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.networks import KINDS, Network
from npu_dv.operators.operation import Operation
from npu_models import Conv2D, Requant, Reshape, Tile, Window
from npu_models.compiler.packets import Cause

Tasks = Iterator[dict[str, Any]]
RESPONSES = ("SLVERR", "DECERR")


class SocBench(SocPorts):
    name = "soc"

    def _model(self, draw: OperatorDraw, most_words: int = 60) -> Operation:
        """Some words go in, and come back after each of up to three layers."""
        words = draw.integer(1, draw.size(most_words, 4))
        network = Network(draw, draw.int8(1, words, draw.size(self.config.lanes, 2)))
        network.add(Reshape(network.x.shape))
        for _ in range(draw.integer(0, draw.size(2, 0))):
            network.grow("clamp", self.config.lanes)
        return run_network(network)

    def _task(self, draw: OperatorDraw, model: Operation, **mishaps: Any) -> dict[str, Any]:
        """Each count of 32 bits gets a high bit now and then, with little below it."""

        def high(chance: float) -> int:
            return draw.chance(chance) * 2 ** draw.integer(0, 31)

        def beyond(chance: float, less: int) -> int:
            return max(0, high(chance) - draw.integer(0, less))

        usual = Options(
            polled=draw.chance(0.2),
            acknowledged=draw.chance(0.7),
            meddling=draw.chance(0.3),
            padding=draw.choice((0, 0, 1, 3)),
            spare_words=beyond(0.5, 20),
            spare_room=beyond(0.6, 2),
            cycle_limit=draw.chance(0.6) * (2 ** draw.integer(10, 31) + draw.integer(0, 30)),
            response=draw.choice(RESPONSES),
        )
        return {"scenario": Scenario(model, replace(usual, **mishaps))}

    @test
    def random(self, draw: OperatorDraw) -> Tasks:
        """Networks of any operators, by interrupt and by polling. One has to go in bands."""
        for _ in range(draw.size(4, 2)):
            shape = (*draw.integers(1, draw.size(6, 1), 2), draw.integer(1, self.config.lanes + 2))
            network = Network(draw, draw.int8(*shape))
            for _ in range(draw.size(3, 1)):
                network.grow(draw.choice(draw.size(KINDS, ("conv", "clamp"))), self.config.lanes)
            yield self._task(draw, run_network(network, store_layers=draw.chance(0.8)))
        if not draw.small and draw.once("bands"):
            network = Network(draw, draw.int8(1, 4, 2))
            network.add(Tile((self.config.activation_words // 100 + 1, 25, 1)))
            network.add(draw.conv(network.x, 2, (1, 1), Window((5, 9))))
            yield {"scenario": Scenario(run_network(network))}

    @test
    def long_transfers(self, draw: OperatorDraw) -> Tasks:
        """Tensors that fill both queues, go past 4 KiB, and must move at a word a cycle."""
        for number in range(draw.size(4, 1)):
            words = draw.integer(*draw.size((QUEUE_WORDS, 1100), (BURST_WORDS, 2 * BURST_WORDS)))
            x = draw.int8(1, words, self.config.lanes)
            model = run_alone(Reshape(x.shape), x)
            yield self._task(draw, model) if number % 2 else {"scenario": Scenario(model)}

    @test
    def bus_errors(self, draw: OperatorDraw) -> Tasks:
        """SLVERR and DECERR, on any word that is read or written."""
        for _ in range(draw.size(4, 1)):
            yield self._task(draw, self._model(draw), bad_read=draw.integer(0, 999))
            stop = {"bad_write": draw.integer(0, 999), "endless": draw.chance(0.5)}
            yield self._task(draw, self._model(draw), **stop, cycle_limit=0)

    @test
    def stops(self, draw: OperatorDraw) -> Tasks:
        """An abort or the cycle limit, at any moment and in a command that never ends."""
        for _ in range(draw.size(5, 1)):
            for name in ("abort_after", "cycle_limit"):
                moment = draw.integer(1, draw.choice((4, 100, draw.size(500, 100))))
                stop = {"cycle_limit": 0, name: moment, "endless": draw.chance(0.5)}
                yield self._task(draw, self._model(draw), **stop)

    @test
    def bad_buffers(self, draw: OperatorDraw) -> Tasks:
        """A program without its END, too little room for the results, an unaligned address."""
        for _ in range(draw.size(3, 1)):
            for name in ("cut", "capacity"):
                words = draw.choice((0, -1, -2, draw.integer(0, 999), draw.integer(0, 999)))
                yield self._task(draw, self._model(draw), **{name: words})
            offset = 1 << draw.integer(0, self.config.stream_bytes.bit_length() - 2)
            name = draw.choice(("program_offset", "result_offset"))
            yield self._task(draw, self._model(draw, 4), **{name: offset})
        if draw.once("each bit") and not draw.small:
            yield from self._lone_bits(self._model(draw, 1))

    def _lone_bits(self, model: Operation) -> Tasks:
        """Each count is a power of two at some moment, and must not then be taken for its end."""
        program = program_of(model.operator, self.config)
        words = len(framed(program.stream([x[0] for x in model.inputs])))
        for count in (2**bit for bit in range(5, 32)):
            options = Options(
                cycle_limit=count + 9, spare_words=max(0, count - words), spare_room=count - 1
            )
            yield {"scenario": Scenario(model, options)}

    @test
    def npu_errors(self, draw: OperatorDraw) -> Tasks:
        """Each cause of an error in the NPU, with the rest of the program still being read."""
        good = self._model(draw)
        program, lanes = program_of(good.operator, self.config), self.config.lanes
        lengths = [len(each) for each in program.stream([x[0] for x in good.inputs])]
        kinds = [
            bad_packets.unknown_opcodes(draw, program),
            bad_packets.wrong_lengths(draw, lengths),
            bad_packets.bad_addresses(draw, program),
            bad_packets.bad_fields(draw, program),
        ]
        for damages in kinds[: draw.size(None, 1)]:
            yield self._task(draw, _damaged(good, draw.choice(list(damages))))
        for _ in range(draw.size(4, 1)):
            late = _damaged(good, Damage(len(lengths) - 1, Cause.LATE_TLAST, beats=2))
            yield self._task(draw, late, end_length=2 ** draw.integer(1, 31) + 1)
        doubling = Requant(np.array([2**30]), np.array([2]))
        overflow = Conv2D(np.ones((lanes, 1, 1, 1), int), np.full(lanes, 2**30), doubling)
        yield self._task(draw, run_alone(overflow, np.zeros((1, 1, 1), np.int8)))

    @test
    def mishaps_together(self, draw: OperatorDraw) -> Tasks:
        """Two or three in one run, and accesses to addresses that no register has."""
        names = ("cut", "capacity", "bad_read", "bad_write", "abort_after", "cycle_limit")
        for _ in range(draw.size(6, 1)):
            chosen = draw.rng.permutation(names)[: draw.integer(2, 3)].tolist()
            mishaps = {name: draw.integer(1, 400) for name in chosen}
            yield self._task(draw, self._model(draw), **mishaps)
        places = range(0, ADDRESS_END, 4) if not draw.small else [4 * draw.integer(0, 13)]
        aliases = [1 << bit | each for bit in range(6, ADDRESS_BITS) for each in places]
        yield {"scenario": Unmapped((ADDRESS_END, ADDRESS_END + 4, *aliases))}


def _damaged(model: Operation, damage: Damage) -> Operation:
    return replace(model, operator=replace(model.operator, damage=damage))
