"""The softmax block's bench."""

from collections import defaultdict

import numpy as np

from npu_dv.kit.bench.tests import test
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Fields, Operation, Operations
from npu_dv.operators.softmax_edges import Edges, all_but_equal
from npu_models import Softmax
from npu_models.compiler.packets import LONGEST_SOFTMAX, int8, reserved
from npu_models.numerics.arrays import INT8, Array
from npu_models.numerics.layout import Field, Layout

USER = Layout(Field("multiplier", 31), reserved(1), Field("shift", 5), reserved(11))


def _row_ends(rows: Array) -> Array:
    return np.arange(rows.size) % rows.shape[-1] == rows.shape[-1] - 1


class SoftmaxBench(OperatorBench):
    name = "softmax"
    takes = Layout(int8("x"), *USER.arguments)
    gives = Layout(int8("result"), Field("fault", 1))

    def fields(self, operation: Operation) -> Fields:
        softmax, (x,) = operation.operator, operation.inputs
        fields = {"x": x.reshape(-1, 1), "multiplier": softmax.multiplier, "shift": softmax.shift}
        return fields | {"last": _row_ends(x)}

    def packet_ends(self, result: Array, beats: int) -> Array:
        return _row_ends(result)

    def patience(self, operation: Operation) -> int:
        return 200 + 2 * int(operation.inputs[0].shape[-1])

    @test
    def random(self, draw: OperatorDraw) -> Operations:
        """Rows as a classifier gives them."""
        for _ in range(draw.size(40, 8)):
            length = draw.integer(1, draw.choice((4, 12, draw.size(100, 20))))
            yield Operation(draw.softmax(), (draw.logits(draw.size(12, 1), length),))

    @test
    def pairs(self, draw: OperatorDraw) -> Operations:
        """Every distance from the maximum, in rows so short that one exponential decides both."""
        for _ in range(draw.size(4, 2)):
            others = np.arange(-128, 128, draw.size(1, 40))
            rows = draw.rng.permuted(np.stack([np.full_like(others, 127), others], axis=1), axis=1)
            yield Operation(draw.softmax(), (rows.astype(np.int8),))

    @test
    def edges(self, draw: OperatorDraw) -> Operations:
        """Adjacent multipliers between which a result changes, so the lowest bits decide it."""
        yield from Edges(draw, draw.size(20, 2), 6, 1).both_sides()
        yield from Edges(draw, draw.size(30, 1), 12, draw.size(200, 4)).both_sides()

    @test
    def last_bits(self, draw: OperatorDraw) -> Operations:
        """Results that change if an exponential is wrong by one part in 2^31."""
        yield from Edges(draw, draw.size(1500, 100), 0.6, 1).sharpest()
        yield from Edges(draw, draw.size(200, 10), 5, 3).sharpest()

    @test
    def long_edges(self, draw: OperatorDraw) -> Operations:
        """Long rows whose results hang on the sum's last bit, or on the smallest differences."""
        edges = Edges(draw, draw.size(3000, 40), 1.5, 1, draw.size(509, 9))
        by_length = defaultdict(list)
        for each in edges.hanging_on_the_sum():
            by_length[each.inputs[0].size.bit_length()].append(each)
        yield from (each for alike in by_length.values() for each in alike[: draw.size(4, 1)])
        for shift in draw.size((1, 2, 3, *draw.integers(4, 17, 5).tolist()), ()):
            yield from all_but_equal(draw, shift)

    @test
    def diff_min(self, draw: OperatorDraw) -> Operations:
        """Every shift, with logits on and to either side of the cut-off."""
        for shift in draw.size(range(1, 32), (1, 23, 26, 31)):
            # A small multiplier keeps the exponential at the cut-off large enough to see.
            for multiplier in (draw.integer(2**30, 2**31 - 1), draw.integer(2**24, 2**27)):
                softmax = Softmax(multiplier, shift)
                edge = 127 + max(softmax.diff_min, -254)
                row = np.array([127, edge + 1, edge, edge - 1, -128]).clip(*INT8)
                yield Operation(softmax, (draw.rng.permutation(row).astype(np.int8)[None],))

    @test
    def sum_lengths(self, draw: OperatorDraw) -> Operations:
        """A sum of each bit length, at a power of two and just under it."""
        for power in range(draw.size(12, 6)):
            for length in (2**power, 2 ** (power + 1) - 1):
                level = draw.integer(-126, 127)
                row = level - (draw.integers(0, 2, (1, length)) if draw.chance(0.5) else 0)
                yield Operation(
                    draw.softmax(), (np.broadcast_to(row, (1, length)).astype(np.int8),)
                )

    @test
    def long_rows(self, draw: OperatorDraw) -> Operations:
        """Up to 4096 logits. That many equal ones overflow the sum; one fewer do not."""
        longest = draw.size(LONGEST_SOFTMAX, 300)
        for length in (draw.integer(longest // 8, longest - 1), longest):
            yield Operation(Softmax.from_scale(0.3), (draw.logits(1, length),))
        if not draw.small:
            overflowing = [LONGEST_SOFTMAX] * self.reports_faults
            for length in (511, 512, LONGEST_SOFTMAX - 1, *overflowing, 3):
                yield Operation(
                    draw.softmax(), (np.full((1, length), draw.integer(*INT8), np.int8),)
                )
