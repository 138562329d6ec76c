"""The cocotb test that times one transport on the requantizer, and checks what came back.

Packing, transport, simulation and unpacking are timed; drawing and the reference are not.
"""

import json
import logging
import time
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from npu_dv.kit.ports.bulk_transport import BulkTransport
from npu_dv.kit.ports.design import INPUT, OUTPUT
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.traffic import Traffic
from npu_dv.kit.ports.transport import CLOCK_NS, PULSE_FILE, Request
from npu_dv.npu.blocks.requant import RequantBlock
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Operation
from npu_dv.operators.requant import RequantBench
from npu_models.numerics.arrays import Array

SIDE_FILE, TIMING_FILE = Path("side.txt"), Path("timing.json")
PACKETS, BEATS_PER_PACKET = 4, 2048
BULK_REPEATS = 200  # of the same stimulus, so that its time is long enough to measure
TRAFFIC = Traffic.random(0.3, seed=1)


class _BusWithoutKeep(AxiStreamBus):  # type: ignore[misc]
    """cocotbext-axi takes `byte_lanes` only where it sees no tkeep."""

    _optional_signals = ("tvalid", "tready", "tlast", "tuser")


@cocotb.test()
async def race(harness: Any) -> None:
    bench, draw, side = RequantBlock(), OperatorDraw(1), SIDE_FILE.read_text()
    operations = []
    for _ in range(PACKETS):
        spread = 2.0 ** draw.rng.uniform(8, 24, bench.lanes)
        acc = draw.rng.normal(0, spread, (BEATS_PER_PACKET, bench.lanes)).astype(np.int64)
        operations.append(Operation(draw.requant(spread), (acc,)))
    expected = np.concatenate([each.operator(*each.inputs) for each in operations])

    bench.wiring  # noqa: B018 - elaborated before the clock starts
    started = time.process_time()
    if side == "bulk":
        answers = await _in_bulk(harness, bench, operations)
    else:
        answers = [await _with_cocotbext(harness, bench, operations, tuned=side.endswith("tuned"))]
    seconds = time.process_time() - started
    assert all(np.array_equal(answer, expected) for answer in answers)
    TIMING_FILE.write_text(json.dumps(get_sim_time("ns") / CLOCK_NS / seconds))


async def _in_bulk(harness: Any, bench: RequantBench, operations: list[Operation]) -> list[Array]:
    transport, answers = BulkTransport(harness, bench.wiring), []
    for repeat in range(BULK_REPEATS):
        beats = Beats.join([bench.encode(operation)[INPUT] for operation in operations])
        exchange = await transport.exchange(
            Request({INPUT: beats}, TRAFFIC, {OUTPUT: len(beats)}, 200, repeat == 0)
        )
        assert exchange.failure is None
        answers.append(bench.output.unpack(exchange.received[OUTPUT], "result").astype(np.int8))
    return answers


async def _with_cocotbext(
    harness: Any, bench: RequantBench, operations: list[Operation], *, tuned: bool
) -> Array:
    bus, options = (_BusWithoutKeep, {"byte_lanes": 1}) if tuned else (AxiStreamBus, {})
    shared = (harness.clk, harness.rst_n, False)
    source = AxiStreamSource(bus.from_prefix(harness, "s_axis"), *shared, **options)
    sink = AxiStreamSink(bus.from_prefix(harness, "m_axis"), *shared, **options)
    for driver, stalls in ((source, TRAFFIC.source), (sink, TRAFFIC.sink)):
        driver.set_pause_generator(stalls.pauses())
        if tuned:
            driver.log.setLevel(logging.WARNING)
    harness.rst_n.value = 0
    Clock(harness.clk, CLOCK_NS, "ns").start(start_high=False)
    await ClockCycles(harness.clk, 2)
    harness.rst_n.value = 1

    for operation in operations:
        beats = bench.encode(operation)[INPUT]
        words = [int.from_bytes(row.tobytes(), "little") for row in beats.data] if tuned else None
        user = int.from_bytes(beats.user[0].tobytes(), "little")
        source.send_nowait(AxiStreamFrame(words or beats.data.tobytes(), tuser=user))
    packets = []
    for _ in operations:
        data = (await sink.recv()).tdata
        packets.append(np.array(data, "<u8" if tuned else np.uint8).view(np.int8))
        PULSE_FILE.write_text("." * len(packets))
    return np.concatenate(packets).reshape(-1, bench.lanes)
