"""Runs one simulator process, and looks at every sign of how it ended.

cocotb's own runner and Makefile can each report a pass after a failure, so none of them is trusted
alone: the exit status, cocotb's results file and the log must all agree.
"""

import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.core.failure import Failure
from npu_dv.kit.core.room import require_room, watch_room
from npu_dv.kit.ports.design import VERILOG
from npu_dv.kit.ports.harness import HARNESS
from npu_dv.kit.ports.host.core import LIBRARY_VARIABLE
from npu_dv.kit.ports.transport import CLOCK_NS, PULSE_FILE, STOP_FILE
from npu_dv.kit.sim.build import Build
from npu_dv.kit.sim.embedding import embedding_environment
from npu_dv.kit.sim.servers import Process, Servers
from npu_dv.kit.sim.simulator import Simulator
from npu_dv.kit.sim.slots import Stop

BENCH_VARIABLE, SIMULATOR_VARIABLE = "NPU_DV_BENCH", "NPU_DV_SIMULATOR"
LOG_FILE = Path("simulator.log")
WAVES_FILE = Path("waves.fst")
TOOL_FAILED = "tool failed"
RTL_ERROR = "RTL error"
TIME_STANDS_STILL = "time stands still"
ENDED_EARLY = Failure("ended early", ("the RTL ended the simulation before the test was done",))
_RESULTS_FILE = Path("results.xml")
_GRACE_SECONDS = 5
_GRACE_SECONDS_TRACING = 60  # a long trace takes a while to close, and is unreadable until then
_FEMTOSECONDS = {unit: 1000**n for n, unit in enumerate(("fs", "ps", "ns", "us", "ms"))}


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
        BENCH_VARIABLE: str(launch.bench),
        "COCOTB_RESULTS_FILE": str(_RESULTS_FILE),
        "COCOTB_RANDOM_SEED": "1",  # nothing draws from it: a job has its own seed
        SIMULATOR_VARIABLE: simulator.name,
        **({LIBRARY_VARIABLE: str(build.host[0])} if build.host else {}),
        **simulator.environment,
    }
    (launch.folder / _RESULTS_FILE).unlink(missing_ok=True)
    (launch.folder / PULSE_FILE).touch()
    (launch.folder / LOG_FILE).write_bytes(b"")
    simulator.prepare(build.folder, launch.folder)
    command = build.command(launch.seed, launch.plusargs)
    environment = build.tools.environment() | embedding_environment() | settings
    with (servers or Servers()).borrowed(command, environment, forking=build.served) as server:
        server.start(launch.folder, LOG_FILE)
        try:
            status = _wait(server, launch, stop or threading.Event())
        except (InterruptedError, KeyboardInterrupt):
            (launch.folder / STOP_FILE).touch()
            tracing = (launch.folder / WAVES_FILE).exists()
            server.status(_GRACE_SECONDS_TRACING if tracing else _GRACE_SECONDS)
            raise
        log, before = launch.folder / LOG_FILE, server.own_log()
        # An error as the design elaborates comes before any fork, and counts for every job.
        erred = re.search(simulator.error, before.decode(errors="replace"), re.MULTILINE)
        if erred or (server.busy and not log.stat().st_size):
            log.write_bytes(before + log.read_bytes())
    require_room(launch.folder)  # or a file that was cut short would decide the verdict
    if status is None:
        line = (
            f"hang: no cycle passed for {launch.timeout:g} s; look for a loop without delay in "
            "the RTL, or raise TIMEOUT"
        )
        return Failure(TIME_STANDS_STILL, (line,))
    return rtl_error(launch.folder / LOG_FILE, simulator) or _unclean_end(launch.folder, status)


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


def rtl_error(log_file: Path, simulator: Simulator) -> Failure | None:
    """Most simulators carry on after $error, and cocotb never hears of it."""
    missing, error, when = map(
        re.compile, (simulator.missing_file, simulator.error, simulator.error_time)
    )
    with log_file.open(errors="replace") as log:
        for line in log:
            if absent := missing.search(line):
                reader = "$readmem" if simulator.language == VERILOG else "the RTL"
                raise UsageError(
                    f"{absent[1] or line.strip()}: {reader} cannot open it; give its path from the "
                    "bench's folder, and list it in data_files"
                )
            if error.search(line):
                stamp = when.search(line) or when.search(next(log, ""))
                cycle = _cycle_at(*stamp.groups()) if stamp else None
                line = simulator.legible(line).strip()
                place = re.search(r"[^/ ]+:\d+", line)
                lines = (f"the RTL reported an error{f' at cycle {cycle}' * bool(stamp)}:", line)
                return Failure(RTL_ERROR, lines, cycle, subject=place[0] if place else "")
    return None


def _cycle_at(time: str, unit: str | None = None) -> int:
    return int(time) * _FEMTOSECONDS.get((unit or "ps").lower(), 1000) // (10**6 * CLOCK_NS)


def _unclean_end(folder: Path, status: int) -> Failure | None:
    try:
        tests = list(ElementTree.parse(folder / _RESULTS_FILE).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return _tool_failure(folder, f"ended with status {status} and left no results")
    problems = [
        each for test in tests for each in test if each.tag in ("failure", "error", "skipped")
    ]
    if any("SimFailure" in ElementTree.tostring(each, "unicode") for each in problems):
        return ENDED_EARLY
    if len(tests) != 1 or problems:
        return _tool_failure(
            folder, f"ran {len(tests)} tests, of which {len(problems)} did not pass"
        )
    return _tool_failure(folder, f"ended with status {status}") if status else None


def _tool_failure(folder: Path, what: str) -> Failure:
    tail = (folder / LOG_FILE).read_text(errors="replace").splitlines()[-20:]
    return Failure(TOOL_FAILED, (f"the simulator {what}; its log ends:", *(f"  {t}" for t in tail)))
