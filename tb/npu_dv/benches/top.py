"""The bench of the whole NPU."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from npu_dv import paths
from npu_dv.axis.stream import Beats, Stream
from npu_dv.benches import bad_packets, inference
from npu_dv.benches.bench import Bench, Operations, Test, test
from npu_dv.benches.eltwise import EltwiseBench
from npu_dv.benches.inference import Inference
from npu_dv.benches.mac_array import MacArrayBench
from npu_dv.benches.networks import KINDS, Network
from npu_dv.benches.pool import PoolBench
from npu_dv.benches.requant import RequantBench
from npu_dv.benches.softmax import SoftmaxBench
from npu_dv.case import COCOTBEXT, Operation
from npu_dv.comparison import Expected
from npu_dv.coverage.top import WINDOWED
from npu_dv.design import Design
from npu_dv.stimulus import Draw
from npu_models import (
    Add,
    AveragePool,
    Clamp,
    MaxPool,
    NpuConfig,
    Operator,
    Program,
    Requant,
    Reshape,
    Window,
    load_model,
)
from npu_models.compiler.packets import LONGEST_SOFTMAX, Opcode, int8
from npu_models.graph import single_layer
from npu_models.layout import Lanes, Layout
from npu_models.reference.checks import INT32, Array

BLOCKS: dict[str, type[Bench]] = {
    "u_convolver.u_mac_array": MacArrayBench,
    "u_convolver.u_requant": RequantBench,
    "u_apu.u_pool": PoolBench,
    "u_apu.u_eltwise": EltwiseBench,
    "u_apu.u_softmax": SoftmaxBench,
}


def run_alone(operator: Operator, *inputs: Array) -> Operation:
    graph = single_layer(operator, *(x.shape for x in inputs))
    return Operation(Inference(graph), tuple(x[None] for x in inputs))


def run_network(network: Network, *more_outputs: int, store_layers: bool = True) -> Operation:
    run = Inference(network.graph(*more_outputs), store_layers=store_layers)
    return Operation(run, tuple(x[None] for x in network.inputs))


class TopBench(Bench):
    name = "top"
    other_tests: ClassVar[Mapping[str, Test]] = {
        **Bench.other_tests,
        "cocotbext_axi": Test("random", COCOTBEXT),
    }

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        blocks = {path: bench.our_design(config) for path, bench in BLOCKS.items()}
        return Design(
            top="npu_top",
            parameters=config.parameters,
            input=Stream("s_axis", Layout(Lanes(config.stream_bytes, int8("byte")))),
            output=Stream("m_axis", Layout(Lanes(config.stream_bytes, int8("result"))), keep=True),
            inner_streams=tuple(
                (path, stream) for path, b in blocks.items() for stream in (b.input, b.output)
            ),
        )

    def encode(self, operation: Operation) -> Beats:
        return inference.command_stream(operation.operator, operation.inputs, self.config)

    def expect(self, operation: Operation) -> list[Expected]:
        return inference.replies(operation.operator, operation.inputs, self.config)

    def describe_input(self, packet: Beats) -> str:
        return inference.render_command(packet.data)

    def describe_output(self, packet: Beats) -> str:
        return inference.render_reply(packet.data[0, :8])

    def patience(self, operation: Operation) -> int:
        return inference.longest_silence(operation.operator.graph, self.config.lanes)

    def _image(self, draw: Draw, side: int = 10) -> Array:
        height, width = draw.integers(1, draw.size(side, 3), 2)
        return draw.int8(height, width, draw.integer(1, self._widest(draw)))

    def _widest(self, draw: Draw) -> int:
        return draw.size(3 * self.config.lanes, self.config.lanes + 2)

    def _layers(self, draw: Draw, kind: str, count: int) -> Operations:
        for _ in range(draw.size(count, 5)):
            network = Network(draw, self._image(draw, 14))
            network.grow(kind, self._widest(draw))
            yield run_network(network)

    @test
    def random(self, draw: Draw) -> Operations:
        """Networks of any operators, with two inputs and two outputs."""
        for _ in range(draw.size(12, 5)):
            x = self._image(draw)
            network = Network(draw, draw.int8(*x.shape), x)
            for _ in range(draw.size(6, 3)):
                network.grow(draw.choice(KINDS), self._widest(draw))
            yield run_network(network, 2, store_layers=draw.chance(0.8))

    @test
    def convolution(self, draw: Draw) -> Operations:
        """Any kernel, stride, dilation, padding and zero points."""
        return self._layers(draw, "conv", 25)

    @test
    def depthwise(self, draw: Draw) -> Operations:
        """The same, with depth multipliers."""
        return self._layers(draw, "depthwise", 25)

    @test
    def pooling(self, draw: Draw) -> Operations:
        """Both pools, over windows and over the whole image."""
        yield from self._layers(draw, "pool", 15)
        for kind in (MaxPool, AveragePool):
            x = self._image(draw)
            yield run_alone(kind(x.shape[:2]), x)

    @test
    def geometry(self, draw: Draw) -> Operations:
        """Kernel against stride against padding, for each operator that has a window."""
        choices = ([code.name for code in WINDOWED], (1, 2, 3, 4), (1, 2, 3), ("bare", "padded"))
        for _ in range(draw.size(25, 5)):
            name, width, stride, padded = draw.aimed("window", choices)
            x = draw.int8(draw.integer(1, 4), draw.integer(4, draw.size(12, 5)), draw.integer(1, 9))
            (height, _), rows = draw.window(x.shape, 3)
            left = draw.integer(1, int(width) - 1) if padded == "padded" and width != "1" else 0
            padding = (*rows.padding[:2], left, draw.integer(0, int(width) - 1))
            window = Window((rows.stride[0], int(stride)), padding)
            network = Network(draw, x)
            network.grow(name.lower(), self.config.lanes + 2, ((height, int(width)), window))
            yield run_network(network)

    @test
    def operator_pairs(self, draw: Draw) -> Operations:
        """One operator straight after another, with nothing read back in between."""
        names = [code.name for code in Opcode if code > Opcode.STORE]
        for _ in range(draw.size(20, 5)):
            network = Network(draw, self._image(draw, 4))
            for name in draw.aimed("pair", (names, names)):
                network.grow(name.lower(), self.config.lanes + 2)
            yield run_network(network, store_layers=False)

    @test
    def wide_fields(self, draw: Draw) -> Operations:
        """Sizes, strides, dilations and pads far above the usual, each along one axis."""
        longest = draw.size(self.config.activation_words // 4, 20)
        for axis in (0, 1):

            def along(value: int, axis: int = axis) -> tuple[int, int]:
                return (1, value) if axis else (value, 1)

            x = draw.int8(*along(draw.integer(longest // 2, longest)), 2)
            stride, dilation = (
                draw.integer(longest // 8, 2 ** draw.integer(14, 16) - 1) for _ in "ab"
            )
            before = max(0, dilation - draw.integer(0, longest // 2 - 1))
            window = Window(
                along(stride), (0, 0, before, 0) if axis else (before, 0, 0, 0), along(dilation)
            )
            yield run_alone(draw.conv(x, 2, along(2), window), x)
            taps = x.size // 2 - draw.integer(0, 1)
            yield run_alone(draw.pool(along(taps), Window()), x)
            yield run_alone(MaxPool((1, 1)), x[: longest // 2, : longest // 2])
        x = draw.int8(1, 1, draw.integer(longest, 4 * longest))
        yield run_alone(Clamp((-100, 100)), x)
        x = draw.int8(1, 1, self.config.lanes + 1)
        yield run_alone(draw.depthwise(x, draw.integer(2, longest // 8), (1, 1), Window()), x)

    @test
    def fully_connected(self, draw: Draw) -> Operations:
        """One row, many rows, and rows that must first be regrouped."""
        for _ in range(draw.size(6, 2)):
            x = self._image(draw, 5)
            for rows in (None, (1,), (x.shape[0],)):
                yield run_alone(
                    draw.fully_connected(x, draw.integer(1, self._widest(draw)), rows), x
                )

    @test
    def reshape(self, draw: Draw) -> Operations:
        """Reshapes that copy, and one that folds into the layer after it."""
        yield from self._layers(draw, "reshape", 10)
        network = Network(draw, self._image(draw, 5))
        network.add(Reshape((1, network.x.size)))
        network.add(draw.fully_connected(network.x, 5))
        yield run_network(network)

    @test
    def long_sums(self, draw: Draw) -> Operations:
        """Sums that nearly fill the weight buffer, just fill it, and must be restreamed."""
        words, rows = self.config.weight_words, self.config.rows
        for terms in draw.size((words - 1, words, words + 1, 2 * words + 5), (40,)):
            x = draw.int8(1, rows + draw.integer(1, rows), terms)
            yield run_alone(draw.conv(x, self.config.lanes + 1, (1, 1), Window()), x)

    @test
    def bank_conflicts(self, draw: Draw) -> Operations:
        """Strides under which a tile's pixels share two, four or all of the banks."""
        for stride in (2, self.config.rows // 2, self.config.rows, self.config.rows + 1):
            x = draw.int8(draw.size(5, 1), stride * (self.config.rows + 1), draw.integer(1, 9))
            window = Window((1, stride), (0, 0, 1, 0))
            yield run_alone(draw.depthwise(x, 1, (1, 2), window), x)
            yield run_alone(draw.conv(x, 3, (1, 2), window), x)

    @test
    def full_memory(self, draw: Draw) -> Operations:
        """Two tensors that fill the activation memory to its last word."""
        side = 2 ** ((self.config.activation_words.bit_length() - 2) // 2)
        height = self.config.activation_words // 2 // side
        x = draw.int8(*draw.size((height, side), (4, 4)), self.config.lanes)
        yield run_alone(Clamp((-100, 100)), x)

    @test
    def faults(self, draw: Draw) -> Operations:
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
            run_alone(draw.softmax(), np.zeros(draw.size(LONGEST_SOFTMAX, 3), np.int8)),
        ):
            yield faulty
            yield run_alone(conv, x)

    def _spoilt(
        self, draw: Draw, damages: Callable[[Program, list[int]], bad_packets.Damages]
    ) -> Operations:
        network = Network(draw, draw.int8(2, 3, self.config.lanes + 1))
        for kind in draw.size(KINDS, ("conv", "add")):
            network.grow(kind, self.config.lanes + 2)
        good = run_network(network, store_layers=False)
        program = inference.program_of(good.operator, self.config)
        spoilt = list(damages(program, [len(p) for p in program.stream(network.inputs)]))
        for n in draw.rng.permutation(len(spoilt))[: draw.size(None, 5)]:
            yield Operation(replace(good.operator, damage=spoilt[n]), good.inputs)
            yield good

    @test
    def unknown_opcode(self, draw: Draw) -> Operations:
        """A status names the packet, and the next program passes without a reset."""
        return self._spoilt(draw, lambda program, _: bad_packets.unknown_opcodes(draw, program))

    @test
    def wrong_tlast(self, draw: Draw) -> Operations:
        """Early and late, in the header and in the payload of every kind of packet."""
        return self._spoilt(draw, lambda _, lengths: bad_packets.wrong_lengths(draw, lengths))

    @test
    def bad_address(self, draw: Draw) -> Operations:
        """Tensors that end one word past the memory, or lie far outside it."""
        return self._spoilt(draw, lambda program, _: bad_packets.bad_addresses(draw, program))

    @test
    def bad_field(self, draw: Draw) -> Operations:
        """Zero sizes, reserved bits, shapes that disagree, and a program for another NPU."""
        return self._spoilt(draw, lambda program, _: bad_packets.bad_fields(draw, program))

    @test
    def digits(self, draw: Draw) -> Operations:
        """A trained network that uses every block, on handwritten digits."""
        folder = paths.EXAMPLES / "digits"
        with np.load(folder / "images.npz") as images:
            chosen = draw.rng.permutation(images["input_0"])[: draw.size(4, 1)]
        yield Operation(Inference(load_model(folder / "digits.tflite")), (chosen,))
