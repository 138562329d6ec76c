"""Compiles a design in its harness, and caches the result under everything that affects it."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError, UsageError
from npu_dv.kit.core.room import NO_ROOM, no_room, require_room
from npu_dv.kit.ports.includes import included_files
from npu_dv.kit.sim import cache
from npu_dv.kit.sim.host_library import host_library
from npu_dv.kit.sim.simulator import FOLDER, Recipe, Simulator
from npu_dv.kit.sim.simulators import require_fit
from npu_dv.kit.sim.slots import Slots, Stop
from npu_dv.kit.sim.spec import BuildSpec
from npu_dv.kit.sim.stamps import Stamps
from npu_dv.kit.sim.toolchain import Toolchain

MOST_ATTEMPTS = 8
# In a build's entry. The last marks it as done, and lists the files that its key lacks.
_BUILT, _BUILDING, _DONE = "built", "building", "done.json"


@dataclass(frozen=True)
class Build:
    simulator: Simulator
    tools: Toolchain
    spec: BuildSpec
    folder: Path
    served: bool
    lease: cache.Lease
    host: tuple[Path, cache.Lease] | None = None  # its library, if the design is hosted

    def command(self, seed: int, plusargs: Sequence[str]) -> list[str]:
        return self.simulator.command(self.folder, self.spec, seed, plusargs)


class Builder:
    def __init__(self, simulator: Simulator, stop: Stop, slots: Slots) -> None:
        self.simulator, self.slots, self._stop = simulator, slots, stop
        cache.limit()  # a wrong one is told before the wait for a build
        self.tools = simulator.toolchain()
        self.version = simulator.version(self.tools)

    def build(self, spec: BuildSpec, on_build: Callable[[str], None] = lambda _: None) -> Build:
        require_fit(self.simulator, spec.design)
        try:
            built = self._build(spec, on_build)
            return replace(built, host=host_library(self.tools)) if spec.design.is_hosted else built
        except InterruptedError:
            raise
        except OSError as error:
            place = error.filename or paths.cache_folder()
            if error.errno in NO_ROOM:
                raise no_room(place, error.strerror) from error
            raise ToolError(f"{place}: {error.strerror}; cannot build there") from error

    def _build(self, spec: BuildSpec, on_build: Callable[[str], None]) -> Build:
        """An entry never changes once it is done, as other runs may be using it."""
        design, more, changed = spec.design, list[Path](), list[Path]()
        for _ in range(MOST_ATTEMPTS):
            files = [*spec.transactors, *map(Path, design.sources), *included_files(design), *more]
            stamps, recipe = Stamps(files), self.simulator.recipe(spec, self.tools)
            home = cache.entry("builds", f"{design.top[:100]}-{self._key(recipe, stamps)}")
            lease = cache.Lease(home)
            with self._alone_in(home):
                if not (home / _DONE).exists():
                    on_build(
                        design.top
                        + ", per beat" * (not spec.bulk and not design.is_hosted)
                        + ", for waves" * spec.waves
                    )
                    unknown = self._compile(spec, recipe, home / _BUILT, stamps)
                    if changed := stamps.changed():
                        shutil.rmtree(home / _BUILT)
                        continue
                    paths.write_text(home / _DONE, json.dumps({"version": 1, "unknown": unknown}))
                    cache.prune()
            if not (unknown := json.loads((home / _DONE).read_text())["unknown"]):
                return Build(self.simulator, self.tools, spec, home / _BUILT, recipe.served, lease)
            more += map(Path, unknown)
        raise UsageError(
            f"{(changed or more)[-1]}: it keeps changing while {design.top} is built; "
            "run again once it is saved"
        )

    def _key(self, recipe: Recipe, stamps: Stamps) -> str:
        made = recipe.files, recipe.commands, recipe.links
        return cache.name_for([self.version, version("cocotb"), made, stamps.digests])

    def _alone_in(self, home: Path) -> ExitStack:
        lock, held = FileLock(home / _BUILDING), ExitStack()
        while not self._stop.wait(0):
            with suppress(Timeout):
                held.enter_context(lock.acquire(timeout=0.2))
                return held
        raise InterruptedError

    def _compile(self, spec: BuildSpec, recipe: Recipe, built: Path, stamps: Stamps) -> list[str]:
        """Returns the files that the compiler read, and that nobody watched meanwhile."""
        shutil.rmtree(built, ignore_errors=True)
        built.mkdir()
        for name, text in recipe.files.items():
            (built / name).parent.mkdir(parents=True, exist_ok=True)
            (built / name).write_bytes(text if isinstance(text, bytes) else os.fsencode(text))
        for name, target in recipe.links.items():
            (built / name).symlink_to(target)
        try:
            with ExitStack() as held:
                for folder in recipe.shared:
                    held.enter_context(cache.Lease(folder))
                held.enter_context(self.slots.one(self._stop))
                for command in recipe.commands:
                    self._run(command, recipe, built, spec.design.top)
        except (UsageError, ToolError):
            if stamps.changed():  # it may have read half a file
                return []
            shutil.rmtree(built)
            raise
        watched = {Path(each).resolve() for each in stamps.digests}
        read = (*self.simulator.files_read(built), *included_files(spec.design))
        unknown = {str(each) for each in read if each.resolve() not in watched}
        kept = {each for name in recipe.products or ["*"] for each in built.glob(name)}
        for each in set(built.iterdir()) - (set() if unknown else kept):
            shutil.rmtree(each) if each.is_dir() and not each.is_symlink() else each.unlink()
        return sorted(unknown)

    def _run(self, command: Sequence[str], recipe: Recipe, built: Path, top: str) -> None:
        own = {name: text.replace(FOLDER, str(built)) for name, text in recipe.environment.items()}
        own |= cache.compiler_cache_limit() | {"MAKEFLAGS": self.slots.make_flags}
        own["TMPDIR"] = str(built)  # a compiler that is stopped leaves its files
        with subprocess.Popen(
            [word.replace(FOLDER, str(built)) for word in command],
            cwd=built,
            env=self.tools.environment() | own,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=self.slots.pipe,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as done:
            printed = _output_of(done, self._stop)
        require_room(built, printed if done.returncode else "")
        if done.returncode == 0:
            return
        lines = self.simulator.legible(printed).strip().splitlines()
        if done.returncode < 0 or not self.simulator.blames_rtl(command, printed):
            raise ToolError("\n".join([f"compiling {top} failed:", *lines[-25:]]))
        program = self.simulator.program
        raise UsageError("\n".join([f"{program} rejects the RTL of {top}:", *lines[:25]]))


def _output_of(process: subprocess.Popen[str], stop: Stop) -> str:
    try:
        while not stop.wait(0):
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=0.1)[0]
        raise InterruptedError
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
