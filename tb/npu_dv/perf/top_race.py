"""The cocotb test that times a model's stream through npu_top, and checks what came back."""

import json
import time
from typing import Any

import cocotb
import numpy as np

from npu_dv.kit.bench.job import JOB_FILE, MESSAGES
from npu_dv.kit.bench.play import prepare
from npu_dv.kit.ports.bulk_transport import BulkTransport
from npu_dv.kit.ports.transport import Request
from npu_dv.perf.race import TIMING_FILE


@cocotb.test()
async def race(harness: Any) -> None:
    job = MESSAGES.load(JOB_FILE)
    bench, case = job.bench(), job.case()
    ((request, _, board, _),), transport = (
        prepare(case, bench),
        BulkTransport(harness, bench.design),
    )

    started = time.process_time()
    beats = bench.encode(case.phases[0].operations[0])
    exchange = await transport.exchange(
        Request(beats, request.traffic, request.replies, request.patience, True)
    )
    seconds = time.process_time() - started
    board.observe(exchange.received)
    board.check()
    assert exchange.failure is None
    TIMING_FILE.write_text(json.dumps(transport.cycle / seconds))
    np.column_stack([beats.data.view("<u8"), beats.last.astype("<u8")]).tofile("stream.bin")
    exchange.received.data.tofile("checked.bin")
