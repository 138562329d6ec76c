"""The test plan: each block's features, tied to tests and to coverage bins."""

import fnmatch
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from npu_dv.kit.bench.sampler import Sampler
from npu_dv.kit.check.bins import scored
from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.npu.benches import BENCHES

PLAN = paths.PACKAGE / "npu" / "testplan.toml"


@dataclass(frozen=True)
class Feature:
    block: str
    name: str
    tests: tuple[str, ...]
    bins: tuple[str, ...]


def load_plan(path: Path = PLAN) -> list[Feature]:
    """Every name must exist, and every test and bin must serve some feature."""
    try:
        plan = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}; correct the test plan") from error
    problems = [f"there is no block {name}" for name in plan.keys() - BENCHES.keys()]
    features = []
    for block, bench in BENCHES.items():
        tests = list(bench.tests())
        bins = [name.partition(".")[2] for name in scored(Sampler(bench()).hits)]
        mine = []
        for name, entry in plan.get(block, {}).items():
            where = f"{block}, {name!r}"
            if not entry.get("tests"):
                problems.append(f"{where} has no test")
            chosen = _matching(entry.get("tests", []), tests, f"{where}: no test", problems)
            covered = _matching(entry.get("bins", []), bins, f"{where}: no bin", problems)
            mine.append(Feature(block, name, chosen, tuple(f"{block}.{each}" for each in covered)))
        named = {name.removeprefix(f"{block}.") for f in mine for name in (*f.tests, *f.bins)}
        problems += [
            f"{block}.{name} serves no feature" for name in tests + bins if name not in named
        ]
        features += mine
    if problems:
        raise UsageError("\n  ".join([f"{path}: correct the test plan:", *problems[:20]]))
    return features


def _matching(
    patterns: Iterable[str], names: list[str], complaint: str, problems: list[str]
) -> tuple[str, ...]:
    problems += [
        f"{complaint} is named {each}" for each in patterns if not fnmatch.filter(names, each)
    ]
    return tuple(dict.fromkeys(name for each in patterns for name in fnmatch.filter(names, each)))
