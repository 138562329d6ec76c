"""Functional coverage merged over the runs that were made on the same sources."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from npu_dv.kit.core import paths
from npu_dv.kit.run.fingerprint import edited_since
from npu_dv.kit.run.runner import Result

VERSION = 1


def merged(results: Iterable[Result]) -> Counter[str]:
    """A failed test declares its bins, but fills none."""
    hits: Counter[str] = Counter()
    for result in results:
        hits.update({name: count * result.passed for name, count in result.outcome.hits.items()})
    return hits


def accumulate(output: Path, sources: str, hits: Counter[str]) -> Counter[str]:
    """Adds to what is stored for these sources, and returns the sum."""
    if edited_since(sources):
        return hits
    path = output / "coverage" / f"functional-{sources}.json"
    paths.require_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(".lock")):
        total = hits.copy()
        if stored := paths.read_report(path):
            total.update(stored["hits"])
        paths.write_text(path, json.dumps({"version": VERSION, "hits": total}))
    return total
