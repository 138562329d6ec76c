"""The bench of the copy engine's addresses. The top bench checks the bytes that it moves."""

import numpy as np

from npu_dv.kit.bench.tests import test
from npu_dv.kit.bench.timing import Timing
from npu_dv.kit.check.bins import Bins
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.npu.block import Block
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.block_operators import Moves
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Fields, Operation, Operations
from npu_models import NpuConfig
from npu_models.compiler.headers import loop_fields
from npu_models.compiler.packets import COPY_LOOP, COPY_LOOPS, COPY_STARTS, LONGEST_LOOP
from npu_models.compiler.site import Loop
from npu_models.numerics.arrays import INT32, Array
from npu_models.numerics.layout import Field, Lanes, Layout


class CopyBlock(Block, OperatorBench):
    name = "copy"
    instance = "u_reader.u_copy"
    packets_matter = False
    timing = Timing(rate=1, latency=1)

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return Design(
            top="npu_copy",
            input=Stream("s_axis", Layout(Lanes(COPY_LOOPS, *COPY_LOOP)), Layout(*COPY_STARTS)),
            output=Stream("m_axis", Layout(Lanes(2, Field("result", 32, signed=True)))),
        )

    def fields(self, operation: Operation) -> Fields:
        moves, (starts,) = operation.operator, operation.inputs
        loops = [Loop(*each) for each in np.column_stack([moves.counts, moves.steps]).tolist()]
        fields = loop_fields(loops)
        for name in ("source_jump", "target_jump"):
            fields[name] = fields[name].astype(np.int32)
        source, target = starts.astype(np.uint32).tolist()
        return fields | {"source_start": source, "target_start": target}

    def _moves(self, draw: OperatorDraw, counts: Array) -> Operation:
        shape = (len(counts), 2)
        steps = draw.integers(*INT32, shape) >> draw.integers(0, 1, shape) * draw.integer(0, 31)
        return Operation(Moves(counts, steps), (draw.integers(*INT32, 2),))

    @test
    def random(self, draw: OperatorDraw) -> Operations:
        """Nests of any depth, with steps of any size and sign. Addresses wrap at 32 bits."""
        for _ in range(draw.size(150, 8)):
            counts = draw.integers(1, draw.size(3, 2), draw.integer(1, COPY_LOOPS))
            yield self._moves(draw, counts)

    @test
    def single_moves(self, draw: OperatorDraw) -> Operations:
        """Copies of one move, back to back, and nests in which only one loop runs."""
        for loop in range(COPY_LOOPS):
            for count in (1, 1, 2):
                yield self._moves(draw, np.where(np.arange(COPY_LOOPS) == loop, count, 1))

    @test
    def long_loops(self, draw: OperatorDraw) -> Operations:
        """Each loop with counts of every size, up to the largest."""
        longest = draw.size(LONGEST_LOOP, 20)
        full = draw.once("every loop at its longest")
        for loop in range(COPY_LOOPS):
            counts = np.ones(COPY_LOOPS, int)
            counts[loop] = longest if full else draw.integer(longest // 8, longest * 5 // 8)
            yield self._moves(draw, counts)
            # A counter that only takes its values in the wrong order still gets to the largest.
            for bits in draw.size(range(2, 14 if full else 12), ()):
                count = draw.integer(2 ** (bits - 1), 2**bits)
                yield self._moves(draw, np.where(counts > 1, count, 1))

    def cover_fields(self, bins: Bins, sent: Fields, got: Fields) -> None:
        running = sent["repeats"] > 0
        bins.point("depth", running.sum(axis=1), range(running.shape[1] + 1))
        for loop in range(running.shape[1]):
            bins.flag(f"loop.{loop}.long", sent["repeats"][:, loop] >= 2**13)
            for side in ("source", "target"):
                bins.by_sign(f"loop.{loop}.{side}", running[:, loop], sent[f"{side}_jump"][:, loop])
        bins.flag("longest_loop", sent["repeats"] == 2**16 - 1)
