"""Finds a bench's class again: here, in a simulator, on a farm, and for a replay."""

import hashlib
import inspect
import itertools
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.case import BenchFile
from npu_dv.kit.bench.named_files import with_named_files
from npu_dv.kit.bench.spelling import require_known_members
from npu_dv.kit.bench.user_code import blaming, is_theirs
from npu_dv.kit.core.archive import tagged
from npu_dv.kit.core.errors import BenchError, UsageError
from npu_dv.kit.ports.design import Design

_LOADED = "npu_dv_bench_"


def load_file(path: Path) -> ModuleType:
    """Runs a user's file anew. It may import the modules beside it."""
    if not path.is_file() or path.suffix != ".py":
        raise UsageError(f"{path}: no such Python file; DESIGN names one that defines a Bench")
    packages = list(itertools.takewhile(lambda n: (n / "__init__.py").is_file(), path.parents))
    module = ModuleType(_LOADED + hashlib.sha256(bytes(path)).hexdigest()[:12])
    module.__file__, module.__package__ = str(path), ".".join(n.name for n in reversed(packages))
    sys.modules[module.__name__] = module
    for folder in (path.parents[len(packages)], path.parent):
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    # Not by import, whose cached bytecode can outlive an edit made within the same second
    with blaming("", path):
        try:
            source = path.read_bytes()
        except OSError as error:
            raise BenchError(f"{path}: {error.strerror}; make it readable") from error
        try:
            code = compile(source, str(path), "exec")
        except (ValueError, SyntaxError) as error:
            if getattr(error, "lineno", None):
                raise
            raise BenchError(
                f"{path}: it is not Python text ({error}); save it as UTF-8"
            ) from error
        exec(code, vars(module))
    return module


def benches_in(module: ModuleType) -> list[type[Bench]]:
    return [
        each
        for each in dict.fromkeys(n for n in vars(module).values() if isinstance(n, type))
        if issubclass(each, Bench)
        and each.__module__ == module.__name__
        and hasattr(each, "design")
    ]


@cache
def loaded(origin: str | Path) -> ModuleType:
    """For a simulator, which does this once, before it forks."""
    return load_file(origin) if isinstance(origin, Path) else import_module(origin)


@tagged("BenchRef")
@dataclass(frozen=True, eq=False)
class BenchRef:
    origin: str | Path  # an installed module, or a user's file
    class_name: str
    config: Any = None
    design: Design | None = None

    @classmethod
    def of(cls, kind: type[Bench], config: Any = None, design: Design | None = None) -> "BenchRef":
        file = Path(inspect.getfile(kind)).resolve()
        if "<locals>" in kind.__qualname__:
            raise UsageError(
                f"{file}: a simulator cannot find {kind.__name__} inside a function; define it at "
                "the top level of the file"
            )
        origin = kind.__module__ if kind.__module__.startswith("npu_dv.") else file
        ref = cls(origin, kind.__qualname__, config, design)
        vars(ref)["bench"] = ref._made(kind)
        return ref

    @cached_property
    def bench(self) -> Bench:
        try:
            return self._made(attrgetter(self.class_name)(loaded(self.origin)))
        except AttributeError as error:
            raise UsageError(
                f"{self.origin}: it has no bench {self.class_name}; give --design"
            ) from error

    def _made(self, kind: type[Bench]) -> Bench:
        if isinstance(self.origin, Path):
            if not isinstance(self.design or getattr(kind, "design", None), Design):
                raise UsageError(
                    f"{self.origin}: {kind.__name__} has no design; set design = Design(...)"
                )
            if not re.fullmatch(r"\w[\w-]*", str(kind.name)):
                raise UsageError(
                    f"{self.origin}: {kind.name!r} cannot name files; use letters, digits and _"
                )
            require_known_members(kind)
        with blaming("", self.origin) if isinstance(self.origin, Path) else nullcontext():
            return kind(self.config, self.design)

    @property
    def name(self) -> str:
        return self.bench.name

    @property
    def source(self) -> BenchFile | None:
        return BenchFile(self.origin, self.class_name) if isinstance(self.origin, Path) else None

    @cached_property
    def files(self) -> tuple[Path, ...]:
        """A user's bench, the modules of theirs that it uses, and the files that they name."""
        if not isinstance(self.origin, Path):
            return ()
        bases = (sys.modules.get(each.__module__) for each in type(self.bench).__mro__)
        names = [getattr(each, "__file__", None) for each in bases]
        everything = (getattr(each, "__file__", None) for each in list(sys.modules.values()))
        names += [
            n
            for n in everything
            if isinstance(n, str) and Path(n).is_relative_to(self.origin.parent)
        ]
        found = {Path(each).resolve() for each in names if each and is_theirs(each)}
        return tuple(sorted(with_named_files(n for n in {self.origin, *found} if n.is_file())))
