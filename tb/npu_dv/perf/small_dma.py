"""Our side of the race of memories: a driver that times its own copies."""

import time

import numpy as np

from npu_dv import Axi4, Design, DriverBench, Host, Pins, Unsigned
from npu_models.numerics.arrays import Array

SOURCE, TARGET, WORDS = 0x1000_0F38, 0x8000_0710, 4096
STALL_CHANCE = 0.3


def words_of(seed: int) -> Array:
    return np.random.default_rng(seed).integers(0, 2**64, WORDS, np.uint64)


class SmallDma(DriverBench):
    design = Design(
        top="small_dma",
        sources=["small_dma.sv"],
        clock="clk",
        reset="rst_n",
        inputs={
            "copy": Pins(
                valid="start",
                source=Unsigned("source"),
                target=Unsigned("target"),
                words=Unsigned("words"),
            )
        },
        memories={"memory": Axi4("m_axi")},
        interrupt="done",
    )

    async def drive(self, host: Host, copies: int) -> tuple[int, float, int]:
        """Returns the cycles, the CPU seconds and the copies."""
        all_data = [words_of(seed) for seed in range(copies)]
        started, first = time.process_time(), host.cycle
        for data in all_data:
            source = host.place("source", data, address=SOURCE)
            target = host.reserve("target", data.shape, data.dtype, address=TARGET)
            host.send("copy", source=source.address, target=target.address, words=WORDS)
            await host.wait_for_interrupt()
            host.compare("target", target, data)
            await host.finish()
        return host.cycle - first, time.process_time() - started, copies
