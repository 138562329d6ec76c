"""The test plan: each block's features, tied to tests and to coverage bins."""

import fnmatch
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.loading import BenchRef
from npu_dv.kit.bench.register_tests import register_tests
from npu_dv.kit.bench.sampler import Sampler
from npu_dv.kit.check.bins import scored
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import listed


@dataclass(frozen=True)
class Feature:
    block: str
    name: str
    tests: tuple[str, ...]
    bins: tuple[str, ...]


def load_plan(refs: Iterable[BenchRef]) -> list[Feature]:
    return [feature for ref in refs for feature in _features(ref.bench)]


def _entries(bench: Bench) -> tuple[Path, Any]:
    """A file has a table for each bench."""
    if not isinstance(bench.testplan, str | Path):
        return bench.file, bench.testplan or {}
    path = bench.file.parent / bench.testplan
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}; correct the test plan, and save it as UTF-8") from error
    if bench.name not in tables:
        raise UsageError(
            f"{path}: it has no table [{bench.name}]; list that bench's features under one"
        )
    return path, tables[bench.name]


def _features(bench: Bench) -> list[Feature]:
    """Every name must exist, and every test and bin of the bench's own must serve some feature."""
    (path, entries), block, tests = _entries(bench), bench.name, list(bench.tests())
    bins = [name.partition(".")[2] for name in scored(Sampler(bench).hits)]
    features, problems = [], []
    for name, entry in entries.items() if isinstance(entries, Mapping) else [(entries, None)]:
        where = f"{block}, {name!r}"
        if not isinstance(entry, Mapping) or entry.keys() - {"tests", "bins"}:
            problems.append(f"{where} must have only `tests` and `bins`, each a list of names")
            continue
        if not entry.get("tests"):
            problems.append(f"{where} has no test")
        chosen = _matching(listed(entry.get("tests")), tests, f"{where}: no test", problems)
        covered = _matching(listed(entry.get("bins")), bins, f"{where}: no bin", problems)
        features.append(Feature(block, name, chosen, tuple(f"{block}.{each}" for each in covered)))
    spare_tests = [n for n in tests if not any(n in each.tests for each in features)]
    planned = {name for each in features for name in each.bins}
    spare_bins = [name for name in bins if f"{block}.{name}" not in planned]
    for name in spare_tests + spare_bins if entries else ():
        if not _comes_free(name, bench):
            problems.append(f"{block}.{name} serves no feature")
    if problems:
        raise UsageError("\n  ".join([f"{path}: correct the test plan:", *problems[:20]]))
    if spare_tests or spare_bins:
        rest = tuple(f"{block}.{name}" for name in spare_bins)
        features.append(
            Feature(block, "Every field, under all traffic", tuple(spare_tests or tests), rest)
        )
    return features


def _comes_free(name: str, bench: Bench) -> bool:
    """Whether the kit gave the bench this test or bin."""
    if name.partition(".")[0] in bench.wiring.memories:
        return True
    if bench.design.driven:
        return name.startswith("stall.") or name in register_tests(bench)
    if not bench.free_stimulus:
        return False
    if name in bench.tests():
        return getattr(type(bench), name, None) is getattr(Bench, name, None)
    return name.partition(".")[0] in ("stall", *bench.wiring.operands)


def _matching(
    patterns: Iterable[str], names: list[str], complaint: str, problems: list[str]
) -> tuple[str, ...]:
    problems += [
        f"{complaint} is named {each}" for each in patterns if not fnmatch.filter(names, str(each))
    ]
    return tuple(
        dict.fromkeys(name for each in patterns for name in fnmatch.filter(names, str(each)))
    )
