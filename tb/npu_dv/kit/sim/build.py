"""Compiles a design in its harness, and caches the result under everything that affects it."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import cocotb_tools.config
from filelock import FileLock

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError, UsageError
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.harness import HARNESS, RECORDS, TRACERS, TRANSACTORS, harness_source
from npu_dv.kit.ports.rtl_types import Module
from npu_dv.kit.ports.wiring import Wiring
from npu_dv.kit.sim.arguments import SUPPORT_FILES, source_arguments
from npu_dv.kit.sim.toolchain import Simulator, Toolchain

KEPT_BUILDS = 300
WIDEST_TOGGLED = 1024  # bits: every bus, and no memory array
_MAIN = Path(__file__).resolve().with_name("main.cpp")
_HEADERS = _MAIN.with_name("headers.mk")
_COCOTB_MAIN = cocotb_tools.config.share_dir / "lib" / "verilator" / "verilator.cpp"
_PROGRAM = "simulation"
_READ_FILES = "read_files.json"


class Stop(Protocol):
    """Tells whether to break off, as a threading.Event does."""

    def wait(self, timeout: float) -> bool: ...


@dataclass(frozen=True)
class BuildSpec:
    design: Design  # with its files found
    module: Module
    bulk: bool = True
    waves: bool = False
    level: int = 2  # of the C++ optimizer: not worth its time where Python or tracing sets the pace
    coverage: bool = False
    mutants: bool = False  # the sources are a netlist with a selector
    # What the RTL opens as it runs: by the name that it uses, the file
    data: Mapping[str, Path] = field(default_factory=dict)

    @property
    def wiring(self) -> Wiring:
        return Wiring(self.design, self.module)

    @cached_property
    def harness(self) -> str:
        return harness_source(self.wiring, bulk=self.bulk, mutants=self.mutants)


@dataclass(frozen=True)
class Build:
    simulator: Simulator
    tools: Toolchain
    program: Path
    coverage: bool = False

    def command(self, seed: int, plusargs: Sequence[str]) -> list[str]:
        if self.simulator.name == "icarus":
            library = cocotb_tools.config.lib_entry("vpi", "icarus")
            vvp = self.tools.which("vvp") or "vvp"
            return [vvp, "-n", "-m", library, str(self.program), *plusargs, "-fst"]
        # What no reset reaches starts random, as it would on a chip.
        unreset = ["+verilator+rand+reset+2", f"+verilator+seed+{seed % (2**31 - 1) + 1}"]
        # A random start would count as toggles that no test made.
        return [str(self.program), *unreset * (not self.coverage), *plusargs]


class Builder:
    def __init__(self, simulator: Simulator, tools: Toolchain, stop: Stop) -> None:
        self._stop = stop
        self.simulator = simulator
        self.tools = tools
        self.version = tools.version(simulator)
        self._folder = paths.cache_folder() / "builds"

    def build(self, spec: BuildSpec, on_build: Callable[[str], None] = lambda _: None) -> Build:
        if spec.module.interfaces and self.simulator.name == "icarus":
            raise UsageError(f"{spec.design.top}: Icarus has no interfaces; use SIM=verilator")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            while True:
                key = self._key(spec)
                home = self._folder / key
                with FileLock(f"{home}.lock"):
                    cached = _is_current(home)
                    if not cached:
                        on_build(
                            spec.design.top
                            + ", per beat" * (not spec.bulk)
                            + ", for waves" * spec.waves
                        )
                    # A file saved during the build would otherwise be cached under its old text.
                    if cached or self._compile(spec, key, home):
                        home.touch()
                        return Build(self.simulator, self.tools, home / _PROGRAM, spec.coverage)
        except InterruptedError:
            raise
        except OSError as error:
            raise ToolError(f"{error.filename}: {error.strerror}; cannot build there") from error

    def _key(self, spec: BuildSpec) -> str:
        files = (*self._sources(spec), _MAIN, RECORDS)
        ingredients = [
            self.version,
            version("cocotb"),
            self._commands(spec),
            spec.harness,
            [_digest(path) for path in files],
            # A new header can hide one that the last build read.
            [sorted(p.name for p in Path(f).glob("*.*vh")) for f in spec.design.include_folders],
        ]
        return f"{spec.design.top}-{_name_for(ingredients)}"

    def _sources(self, spec: BuildSpec) -> tuple[Path, ...]:
        return (*self._transactors(spec), *map(Path, spec.design.sources))

    def _transactors(self, spec: BuildSpec) -> tuple[Path, ...]:
        return (
            *(*TRANSACTORS, *(n.source for n in spec.design.probes)) * spec.bulk,
            *TRACERS * spec.waves,
        )

    def _commands(self, spec: BuildSpec) -> list[list[str]]:
        shared = ["-DNPU_DV_WAVES"] * spec.waves + [str(p) for p in self._transactors(spec)]
        shared += [*source_arguments(spec.design, self.simulator), "harness.sv"]
        if self.simulator.name == "icarus":
            options = [
                "-g2012",
                "-s",
                HARNESS,
                "-o",
                _PROGRAM,
                "-f",
                "timescale.f",
                "-Mall=read.txt",
            ]
            return [["iverilog", *options, *shared]]

        verilate = [
            "verilator",
            "--cc",
            "--exe",
            "--vpi",
            "--timing",
            "--assert",
            "-O3",
            "--no-MMD",
        ]
        verilate += ["--timescale", "1ns/1ps", "-Wno-fatal", "-Wno-lint", "-Wno-style", "--quiet"]
        verilate += ["-Wno-ENUMVALUE"]  # the harness drives enums from plain bits
        verilate += ["--top-module", HARNESS, "--prefix", "Vtop", "-Mdir", ".", "-o", _PROGRAM]
        verilate += ["-CFLAGS", "-DVL_USER_STOP", "-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator"]
        verilate += ["-LDFLAGS", "-Wl,-rpath-link,cocotb"]
        if prefix := self.tools.prefix:
            verilate += ["-CFLAGS", f"-I{prefix}/include"]
            verilate += ["-LDFLAGS", f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib"]
        if spec.waves:
            verilate += ["--trace-fst", "--trace-structs"]
        if spec.coverage:
            verilate += [
                "--coverage-line",
                "--coverage-toggle",
                "--coverage-max-width",
                str(WIDEST_TOGGLED),
            ]
        # The runtime's flags are the same in every build, so that ccache compiles it once.
        make = [
            "make",
            "--silent",
            "-f",
            "Vtop.mk",
            f"OPT_FAST=-O{spec.level}",
            "OPT_GLOBAL=-O2",
            "VM_TIMING=1",
        ]
        flags = (self.version, self.tools.prefix, spec.level, spec.waves, spec.coverage)
        headers = self._folder.with_name("headers") / _name_for(flags)
        make += ["-f", _HEADERS.name, f"HEADERS={headers}"]
        make += ["OBJCACHE=ccache"] * bool(self.tools.which("ccache"))
        programs = [_MAIN.name, RECORDS.name] if spec.bulk else [_MAIN.name]
        return [[*verilate, *shared, *programs], make]

    def _compile(self, spec: BuildSpec, key: str, home: Path) -> bool:
        """Builds in the cache, as Verilator's makefiles cannot work in a path with a space."""
        with tempfile.TemporaryDirectory(dir=self._folder, prefix=".scratch-") as name:
            scratch = Path(name)
            (scratch / "harness.sv").write_text(spec.harness)
            for support, text in SUPPORT_FILES.items():
                (scratch / support).write_text(text)
            (scratch / "cocotb").symlink_to(cocotb_tools.config.libs_dir)
            shutil.copy(_COCOTB_MAIN, scratch / "cocotb_main.cpp")
            (scratch / _MAIN.name).write_text(
                "#define NPU_DV_BULK\n" * spec.bulk + _MAIN.read_text()
            )
            shutil.copy(RECORDS, scratch)
            shutil.copy(_HEADERS, scratch)
            for command in self._commands(spec):
                self._run(command, scratch, spec.design)
            if self._key(spec) != key:
                return False
            result = scratch / "result"
            result.mkdir()
            (scratch / _PROGRAM).rename(result / _PROGRAM)
            (result / _READ_FILES).write_text(json.dumps(_included_files(scratch)))
            shutil.rmtree(home, ignore_errors=True)
            result.rename(home)
        self._prune()
        return True

    def _run(self, command: list[str], scratch: Path, design: Design) -> None:
        with subprocess.Popen(
            command,
            cwd=scratch,
            env=self.tools.environment() | compiler_settings(scratch),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as done:
            printed = _output_of(done, self._stop)
        if done.returncode == 0:
            return
        lines = printed.strip().splitlines()
        if command[0] == "make" or done.returncode < 0:
            raise ToolError("\n".join([f"compiling {design.top} failed:", *lines[-25:]]))
        raise UsageError("\n".join([f"{command[0]} rejects the RTL of {design.top}:", *lines[:25]]))

    def _prune(self) -> None:
        used: dict[Path, float] = {}
        for home in self._folder.glob("*/"):
            with suppress(FileNotFoundError):  # another run prunes too
                used[home] = home.stat().st_mtime
        if len(used) > KEPT_BUILDS + 50:
            for stale in sorted(used, key=used.__getitem__)[:-KEPT_BUILDS]:
                shutil.rmtree(stale, ignore_errors=True)
                Path(f"{stale}.lock").unlink(missing_ok=True)


def _output_of(process: subprocess.Popen[str], stop: Stop) -> str:
    try:
        while not stop.wait(0):
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=0.1)[0]
        raise InterruptedError
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)


def compiler_settings(scratch: Path) -> dict[str, str]:
    return {
        "CCACHE_DIR": str(paths.cache_folder() / "ccache"),
        "CCACHE_BASEDIR": str(scratch),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_DEPEND": "1",  # a miss then costs no run of the preprocessor
        "MAKEFLAGS": f"-j{os.cpu_count() or 1}",
    }


def _name_for(ingredients: object) -> str:
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:20]


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "absent"


def _included_files(scratch: Path) -> dict[str, str]:
    """Everything that the compiler says it read, which takes in what `include reached."""
    if (scratch / "read.txt").exists():
        names = (scratch / "read.txt").read_text().splitlines()
    else:
        listing = (scratch / "Vtop__verFiles.dat").read_text()
        names = re.findall(r'^S .*?"(/.*\.\w+)"$', listing, re.MULTILINE)
    return {name: _digest(Path(name)) for name in names if Path(name).is_absolute()}


def _is_current(home: Path) -> bool:
    if not (home / _READ_FILES).exists():
        return False
    read = json.loads((home / _READ_FILES).read_text())
    return all(_digest(Path(name)) == digest for name, digest in read.items())
