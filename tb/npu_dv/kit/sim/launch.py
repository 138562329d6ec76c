"""Runs one simulator process, and looks at every sign of how it ended.

cocotb's own runner and Makefile can each report a pass after a failure, so none of them is trusted
alone: the exit status, cocotb's results file and the log must all agree.
"""

import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from npu_dv.kit.core.failure import Failure
from npu_dv.kit.core.room import require_room, watch_room
from npu_dv.kit.ports.harness import HARNESS
from npu_dv.kit.ports.host.core import LIBRARY_VARIABLE
from npu_dv.kit.ports.transport import PULSE_FILE, STOP_FILE
from npu_dv.kit.sim.build import Build
from npu_dv.kit.sim.embedding import embedding_environment
from npu_dv.kit.sim.endings import (
    BENCH_VARIABLE,
    LOG_FILE,
    RESULTS_FILE,
    SIMULATOR_VARIABLE,
    TIME_STANDS_STILL,
    WAVES_FILE,
    rtl_error,
    unclean_end,
)
from npu_dv.kit.sim.servers import Process, Servers
from npu_dv.kit.sim.slots import Stop

# cocotb's own first steps, with one of ours among them
_SERVED_START = (
    "cocotb_tools._coverage:start_cocotb_library_coverage,"
    "npu_dv.kit.sim.starting:load_cocotb,cocotb.logging:_configure,"
    "cocotb._init:init_package_from_simulation,cocotb.regression:_run_regression"
)
_GRACE_SECONDS = 5
_GRACE_SECONDS_TRACING = 60  # a long trace takes a while to close, and is unreadable until then


@dataclass(frozen=True)
class Launch:
    build: Build
    folder: Path  # must be new, so that no file of an earlier run can be read as this one's
    seed: int
    timeout: float
    module: str = "npu_dv.kit.run.entry"
    bench: str | Path = ""  # its module or file, to load before the simulator forks
    plusargs: tuple[str, ...] = ()


def simulate(
    launch: Launch, stop: Stop | None = None, servers: Servers | None = None
) -> Failure | None:
    """None only if the process ran exactly one cocotb test, which passed, and ended cleanly."""
    build, simulator = launch.build, launch.build.simulator
    settings = {
        "COCOTB_TOPLEVEL": HARNESS,
        "COCOTB_TEST_MODULES": launch.module + ",npu_dv.kit.sim.forking" * build.served,
        **({"PYGPI_USERS": _SERVED_START} if build.served else {}),
        BENCH_VARIABLE: str(launch.bench),
        "COCOTB_RESULTS_FILE": str(RESULTS_FILE),
        "COCOTB_RANDOM_SEED": "1",  # nothing draws from it: a job has its own seed
        SIMULATOR_VARIABLE: simulator.name,
        **({LIBRARY_VARIABLE: str(build.host[0])} if build.host else {}),
        **simulator.environment,
    }
    (launch.folder / RESULTS_FILE).unlink(missing_ok=True)
    (launch.folder / PULSE_FILE).touch()
    (launch.folder / LOG_FILE).write_bytes(b"")
    simulator.prepare(build.folder, launch.folder)
    command = build.command(launch.seed, launch.plusargs)
    environment = build.tools.environment() | embedding_environment() | settings
    log = launch.folder / LOG_FILE
    with (servers or Servers()).started(command, environment, log, forking=build.served) as server:
        try:
            status = _wait(server, launch, stop or threading.Event())
        except (InterruptedError, KeyboardInterrupt):
            (launch.folder / STOP_FILE).touch()
            tracing = (launch.folder / WAVES_FILE).exists()
            server.status(_GRACE_SECONDS_TRACING if tracing else _GRACE_SECONDS)
            raise
        before = server.own_log()
        # An error as the design elaborates comes before any fork, and counts for every job.
        erred = re.search(simulator.error, before.decode(errors="replace"), re.MULTILINE)
        if erred or (not server.ended and not log.stat().st_size):
            log.write_bytes(before + log.read_bytes())
    require_room(launch.folder)  # or a file that was cut short would decide the verdict
    if status is None:
        line = (
            f"hang: no cycle passed for {launch.timeout:g} s; look for a loop without delay in "
            "the RTL, or raise TIMEOUT"
        )
        return Failure(TIME_STANDS_STILL, (line,))
    return rtl_error(launch.folder / LOG_FILE, simulator) or unclean_end(launch.folder, status)


def _wait(server: Process, launch: Launch, stop: Stop) -> int | None:
    pulse, size, deadline = launch.folder / PULSE_FILE, -1, 0.0
    while (status := server.status(0.05)) is None:
        if stop.wait(0):
            raise InterruptedError
        watch_room(launch.folder)
        if (latest := pulse.stat().st_size) != size:
            size, deadline = latest, time.monotonic() + launch.timeout
        elif time.monotonic() > deadline:
            return None
    return status
