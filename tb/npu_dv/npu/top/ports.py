"""How a model crosses npu_top's ports. The top bench's tests build on this."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from npu_dv.kit.bench.bench import Bench, Operations, Test
from npu_dv.kit.bench.case import Operation
from npu_dv.kit.check.comparison import Expected
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.loopback import Loopback
from npu_dv.kit.ports.stream import Beats, Stream
from npu_dv.npu.blocks.copy import CopyBench
from npu_dv.npu.blocks.vpu import VpuBench
from npu_dv.npu.top import inference
from npu_dv.npu.top.inference import Inference
from npu_dv.operators.draw import Draw
from npu_dv.operators.eltwise import EltwiseBench
from npu_dv.operators.lookup import LookupBench
from npu_dv.operators.mac_array import MacArrayBench
from npu_dv.operators.networks import Network
from npu_dv.operators.pool import PoolBench
from npu_dv.operators.reduce import ReduceBench
from npu_dv.operators.requant import RequantBench
from npu_dv.operators.softmax import SoftmaxBench
from npu_models import (
    NpuConfig,
    Operator,
)
from npu_models.compiler.packets import int8
from npu_models.graph.layers import single_layer
from npu_models.numerics.arrays import Array
from npu_models.numerics.layout import Lanes, Layout

BLOCKS: dict[str, type[Bench]] = {
    "u_convolver.u_mac_array": MacArrayBench,
    "u_convolver.u_requant": RequantBench,
    "u_apu.u_pool": PoolBench,
    "u_apu.u_eltwise": EltwiseBench,
    "u_apu.u_softmax": SoftmaxBench,
    "u_apu.u_lookup": LookupBench,
    "u_apu.u_reduce": ReduceBench,
    "u_reader.u_copy": CopyBench,
    "g_vector.u_engine.u_vpu": VpuBench,
}


def inner_blocks(config: NpuConfig) -> dict[str, Design]:
    present = {path: n for path, n in BLOCKS.items() if config.vector_unit or n is not VpuBench}
    return {path: bench.our_design(config) for path, bench in present.items()}


def run_alone(operator: Operator, *inputs: Array) -> Operation:
    graph = single_layer(operator, *(x.shape for x in inputs))
    return Operation(Inference(graph), tuple(x[None] for x in inputs))


def run_network(network: Network, *more_outputs: int, store_layers: bool = True) -> Operation:
    run = Inference(network.graph(*more_outputs), store_layers=store_layers)
    return Operation(run, tuple(x[None] for x in network.inputs))


class TopPorts(Bench):
    name = "top"

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        blocks, parameters = inner_blocks(config), config.parameters
        if config.vector_unit:  # the default, which a user's own npu_top need not declare
            del parameters["VECTOR_UNIT"]
        return Design(
            top="npu_top",
            parameters=parameters,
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

    def loopbacks(self, operation: Operation, expected: Sequence[Expected]) -> Iterator[Loopback]:
        return inference.loopbacks(inference.program_of(operation.operator, self.config), expected)

    def describe_input(self, packet: Beats) -> str:
        return inference.render_command(packet.data)

    def describe_output(self, packet: Beats) -> str:
        return inference.render_reply(packet.data[0, :8])

    def patience(self, operation: Operation) -> int:
        return inference.longest_silence(inference.program_of(operation.operator, self.config))

    def _operations(self, chosen: Test, draw: Draw) -> tuple[Operation, ...]:
        """Each model lies somewhere else in the memory."""
        operations = super()._operations(chosen, draw)
        places = {each.operator.graph: draw.integer(0, 2**23) for each in operations}
        return tuple(
            replace(each, operator=replace(each.operator, displacement=places[each.operator.graph]))
            for each in operations
        )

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
