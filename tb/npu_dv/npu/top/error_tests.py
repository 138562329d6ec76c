"""The top bench's tests of faults and bad packets."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from npu_dv.kit.bench.tests import test
from npu_dv.npu.top import bad_packets, inference
from npu_dv.npu.top.header_limits import headers, lone_bits
from npu_dv.npu.top.inference import Damage
from npu_dv.npu.top.ports import TopPorts, run_alone, run_network
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.networks import KINDS, Network
from npu_dv.operators.operation import Operation, Operations
from npu_models import (
    Add,
    BatchMatMul,
    Clamp,
    Conv2D,
    Mul,
    Program,
    ReduceSum,
    Requant,
    Transpose,
    Window,
)
from npu_models.compiler.packets import COMMAND, LONGEST_SOFTMAX, Cause
from npu_models.numerics.arrays import INT32


class ErrorTests(TopPorts):
    @test
    def faults(self, draw: OperatorDraw) -> Operations:
        """Each arithmetic fault ends its program with a status, and the next program passes."""
        x = self._image(draw, 5)
        conv = draw.conv(x, self._widest(draw), (1, 1), Window())
        last = np.arange(conv.bias.size) == draw.integer(0, conv.bias.size - 1)
        doubling = Requant(np.array([2**30]), np.array([2]))
        full = 2**31 - 1
        for faulty in (
            run_alone(replace(conv, bias=np.where(last, draw.choice(INT32), conv.bias)), x),
            run_alone(replace(conv, bias=np.where(last, 2**30, conv.bias), requant=doubling), x),
            run_alone(Add((-128, -128), (full, full), (3, 3), draw.add().requant), x, x),
            run_alone(ReduceSum((-2,), Requant(np.array([1]), np.array([30]))), x),
            run_alone(BatchMatMul((0, 0), Requant(np.array([1]), np.array([30]))), x, x[0].T),
            run_alone(draw.softmax(), np.zeros(draw.size(LONGEST_SOFTMAX, 3), np.int8)),
        ):
            yield faulty
            yield run_alone(conv, x)
        for channels in range(1, draw.size(self.config.lanes + 1, 2)):
            bias = np.where(np.arange(channels) == channels - 1, 2**30, 0)
            x, weights = (
                np.zeros((1, 1, channels), np.int8),
                np.ones((channels, 1, 1, channels), int),
            )
            yield run_alone(Conv2D(weights, bias, doubling), x)
            halving, top = Requant(np.array([2**30]), np.array([0])), np.where(bias, full, 0)
            yield run_alone(Conv2D(weights, top, halving), x + 1)
            x = (bias > 0).astype(np.int8) * 100
            yield run_alone(Mul((0, 0), Requant(np.array([1]), np.array([20]))), x, x)
            yield run_alone(ReduceSum((), Requant(np.array([1]), np.array([30]))), x)
        # The compiler refuses a window that is all padding.
        x = draw.int8(2, 2, draw.integer(1, self.config.lanes))
        good, slot = run_alone(draw.pool((1, 1), Window()), x), COMMAND.slots["pad_top"]
        damage = Damage(2, Cause.ARITHMETIC_FAULT, patch=(slot.offset, slot.field.bits, 1))
        yield Operation(replace(good.operator, damage=damage), good.inputs)

    def _spoilt(
        self,
        draw: OperatorDraw,
        damages: Callable[[Program, list[int]], bad_packets.Damages],
        count: int,
    ) -> Operations:
        network = Network(draw, draw.int8(2, 3, self.config.lanes + 1))
        for kind in draw.size(KINDS, ("conv", "add")):
            network.grow(kind, self.config.lanes + 2, ((1, 1), Window()))
        good = run_network(network, store_layers=False)
        program = inference.program_of(good.operator, self.config)
        spoilt = list(damages(program, [len(p) for p in program.stream(network.inputs)]))
        for n in draw.rng.permutation(len(spoilt))[: draw.size(count, 5)]:
            yield Operation(replace(good.operator, damage=spoilt[n]), good.inputs)
            yield run_alone(Clamp((-100, 100)), network.inputs[0])
        yield good

    @test
    def unknown_opcode(self, draw: OperatorDraw) -> Operations:
        """A status names the packet, and the next program passes without a reset."""
        return self._spoilt(draw, lambda program, _: bad_packets.unknown_opcodes(draw, program), 15)

    @test
    def wrong_tlast(self, draw: OperatorDraw) -> Operations:
        """Early and late, in the header and in the payload of every kind of packet."""
        return self._spoilt(draw, lambda _, lengths: bad_packets.wrong_lengths(draw, lengths), 40)

    @test
    def bad_address(self, draw: OperatorDraw) -> Operations:
        """Tensors that end one word past the memory, or lie far outside it."""
        return self._spoilt(draw, lambda program, _: bad_packets.bad_addresses(draw, program), 10)

    @test
    def bad_field(self, draw: OperatorDraw) -> Operations:
        """Zero sizes, shapes that disagree, and a program for another NPU."""
        return self._spoilt(draw, lambda program, _: bad_packets.bad_fields(draw, program), 20)

    def _after_a_transpose(
        self, draw: OperatorDraw, damages: Callable[[], bad_packets.Damages]
    ) -> Operations:
        """The program is short, as it is sent once for each damage: LOAD, one COPY, and STORE."""
        good = run_alone(Transpose((1, 0, 2)), draw.int8(2, 2, 2))
        for damage in damages():
            yield Operation(replace(good.operator, damage=damage), good.inputs)
        yield good

    @test
    def header_limits(self, draw: OperatorDraw) -> Operations:
        """Headers of every kind, with sizes and addresses just within and just past each limit."""
        count = draw.size(600, 5)
        swept = lone_bits(self.config) if draw.once("each bit") and not draw.small else ()
        damages = itertools.chain(headers(draw, self.config, count), swept)
        return self._after_a_transpose(draw, lambda: damages)

    @test
    def reserved_bits(self, draw: OperatorDraw) -> Operations:
        """Each reserved bit of the header, of BEGIN and of END, by itself."""
        damages = [*bad_packets.reserved_bits(1), *bad_packets.marker_bits(end=4)]
        return self._after_a_transpose(draw, lambda: iter(damages[:: draw.size(1, 40)]))

    @test
    def bad_copy(self, draw: OperatorDraw) -> Operations:
        """Moves that leave the memory or cross a word, bad runs, and reserved bits."""
        damages = list(bad_packets.bad_copies(2, self.config))
        chosen = draw.rng.permutation(len(damages))[: draw.size(None, 5)]
        return self._after_a_transpose(draw, lambda: (damages[n] for n in chosen))
