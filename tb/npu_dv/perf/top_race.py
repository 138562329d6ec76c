"""The cocotb test that times a model's stream through npu_top, and checks what came back."""

import json
import time
from dataclasses import replace
from typing import Any

import cocotb
import numpy as np

import npu_dv.npu.benches  # noqa: F401 - for the types that the job holds
from npu_dv.kit.bench.job import JOB_FILE, MESSAGES
from npu_dv.kit.bench.packing import bursts_of
from npu_dv.kit.ports.bulk_transport import BulkTransport
from npu_dv.kit.ports.design import INPUT, OUTPUT
from npu_dv.perf.race import TIMING_FILE


@cocotb.test()
async def race(harness: Any) -> None:
    job = MESSAGES.load(JOB_FILE)
    bench, case = job.bench, job.case()
    (burst,), transport = bursts_of(case, bench), BulkTransport(harness, bench.wiring)

    started = time.process_time()
    beats = bench.encode(case.phases[0].operations[0])[INPUT]
    exchange = await transport.exchange(replace(burst.request, beats={INPUT: beats}))
    seconds = time.process_time() - started
    burst.boards[OUTPUT].observe(exchange.received[OUTPUT])
    burst.boards[OUTPUT].check()
    assert exchange.failure is None
    TIMING_FILE.write_text(json.dumps(transport.cycle / seconds))
    np.column_stack([beats.data.view("<u8"), beats.last.astype("<u8")]).tofile("stream.bin")
    exchange.received[OUTPUT].data.tofile("checked.bin")
