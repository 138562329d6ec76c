"""An ordinary cocotb test with npu-dv's drivers and scoreboard, for cocotb's own Makefile."""

from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from scaler_design import LANES, design

from npu_dv import AxisSink, AxisSource, Scoreboard, Stalls
from npu_models import Requant


@cocotb.test()
async def scales_accumulators(dut: Any) -> None:
    source = AxisSource(dut, design.input, dut.aclk, Stalls(0.3, seed=1))
    sink = AxisSink(dut, design.output, dut.aclk, Stalls(0.3, seed=2), reset=dut.areset)
    board = Scoreboard(design.output)

    dut.bypass.value = 0
    dut.areset.value = 1
    Clock(dut.aclk, 10, "ns").start(start_high=False)
    await ClockCycles(dut.aclk, 2)
    dut.areset.value = 0

    rng = np.random.default_rng(1)
    for shift in range(16):
        acc = rng.integers(-(200 << shift), 200 << shift, (50, LANES))
        scale = {"multiplier": 1_500_000_000, "right_shift": shift, "zero_point": -7}
        reference = Requant(scale["multiplier"], -shift, scale["zero_point"], rounding="single")
        board.expect(reference(acc))
        await source.send(design.input.pack({"acc": acc, **scale}))
        board.observe(await sink.receive())

    await ClockCycles(dut.aclk, 20)
    board.observe(sink.take())  # anything still coming is surplus
    board.check()
