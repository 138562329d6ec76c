"""The cocotb test that times cocotbext-axi's AxiRam on the small DMA, and checks each copy."""

import json
import logging
import time
from collections.abc import Iterable
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiBus, AxiRam

from npu_dv.kit.ports.traffic import Stalls
from npu_dv.kit.ports.transport import CLOCK_NS, PULSE_FILE
from npu_dv.perf.race import TIMING_FILE
from npu_dv.perf.small_dma import SOURCE, STALL_CHANCE, TARGET, WORDS, words_of

THEIR_COPIES = 2


@cocotb.test()
async def race(harness: Any) -> None:
    logging.getLogger("cocotb").setLevel(logging.WARNING)
    harness.rst_n.value, harness.start.value = 0, 0
    ram = AxiRam(AxiBus.from_prefix(harness, "m_axi"), harness.clk, harness.rst_n, False, 2**32)
    for seed, channel in enumerate(channels_of(ram), 1):
        channel.set_pause_generator(Stalls(STALL_CHANCE, seed=seed).pauses())
    Clock(harness.clk, CLOCK_NS, "ns").start(start_high=False)
    await ClockCycles(harness.clk, 2)
    harness.rst_n.value = 1

    copies = [words_of(seed) for seed in range(THEIR_COPIES)]
    started, first = time.process_time(), get_sim_time("ns")
    for number, data in enumerate(copies, 1):
        ram.write(SOURCE, data.tobytes())
        harness.source.value, harness.target.value, harness.words.value = SOURCE, TARGET, WORDS
        harness.start.value = 1
        await RisingEdge(harness.clk)
        harness.start.value = 0
        await RisingEdge(harness.done)
        await RisingEdge(harness.clk)
        assert np.array_equal(np.frombuffer(ram.read(TARGET, data.nbytes), data.dtype), data)
        PULSE_FILE.write_text("." * number)
    cycles = (get_sim_time("ns") - first) / CLOCK_NS
    TIMING_FILE.write_text(json.dumps([cycles, time.process_time() - started, THEIR_COPIES]))


def channels_of(ram: Any) -> Iterable[Any]:
    writes, reads = ram.write_if, ram.read_if
    return writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel
