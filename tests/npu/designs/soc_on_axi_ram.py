"""npu_soc driven as docs/soc.md says, by cocotbext-axi and with nothing of the kit."""

import itertools

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam

from npu_models import Clamp, compile_graph
from npu_models.graph.layers import single_layer

PROGRAM, RESULTS = 2**40 - 72, 2**33 - 40


@cocotb.test(timeout_time=100, timeout_unit="us")
async def a_clamp_runs_twice(dut):
    ends = {"clock": dut.clk_i, "reset": dut.rst_ni, "reset_active_level": False}
    dut.rst_ni.value = 0
    Clock(dut.clk_i, 10, "ns").start()
    await ClockCycles(dut.clk_i, 2)
    bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), **ends)
    ram = AxiRam(AxiBus.from_prefix(dut, "m_axi"), **ends, size=2**48)
    await ClockCycles(dut.clk_i, 2)
    dut.rst_ni.value = 1

    for seed in range(2):
        x = np.random.default_rng(seed).integers(-128, 128, (1, 50, 8), np.int8)
        packets = compile_graph(single_layer(Clamp((-90, 70)), x.shape)).stream([x])
        program = b"".join(len(each).to_bytes(8, "little") + each.tobytes() for each in packets)
        ram.write(PROGRAM, program)
        await bus.write_qwords(0x10, [PROGRAM, RESULTS])
        await bus.write_dwords(0x20, [len(program) // 8, 60, 0, 1])
        await bus.write_dword(0x08, 1)
        await RisingEdge(dut.irq_o)
        assert ram.read(RESULTS + 8, 400) == np.clip(x, -90, 70).tobytes()
        assert ram.read(RESULTS + 408, 16) == bytes([1, 0, 2, 4]).ljust(16, b"\0")
        assert await bus.read_dword(0x0C) == 0x12
        assert await bus.read_dword(0x30) == 8
        await bus.write_dword(0x0C, 2)
        assert not dut.irq_o.value

        channels = (ram.write_if.aw_channel, ram.write_if.w_channel, ram.write_if.b_channel)
        for n, each in enumerate((*channels, ram.read_if.ar_channel, ram.read_if.r_channel)):
            each.set_pause_generator(itertools.cycle([1] * (5 - n) + [0] * (1 + n)))
