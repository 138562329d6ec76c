"""Refuses a member of a user's bench that nothing would read, and that is nearly one of ours."""

import difflib
import inspect
import re
from pathlib import Path

from npu_dv.kit.bench.bench import Bench
from npu_dv.kit.bench.user_code import is_theirs
from npu_dv.kit.core.errors import BenchError

_OPTIONAL = ("reference", "constrain", "cover", "suspects")


def require_known_members(kind: type[Bench]) -> None:
    theirs = [each for each in kind.__mro__[:-1] if issubclass(each, Bench)]
    files = {each: Path(inspect.getfile(each)) for each in theirs}
    files = {each: file for each, file in files.items() if is_theirs(str(file))}
    ours = [each for each in theirs if each not in files]
    members = {n for each in ours for n in (*vars(each), *inspect.get_annotations(each))}
    known = sorted({*_OPTIONAL, *(name for name in members if not name.startswith("_"))})
    words = [n for file in set(files.values()) for n in re.findall(rb"\w+", file.read_bytes())]
    for owner, file in files.items():
        for name, member in vars(owner).items():
            near = difflib.get_close_matches(name, known, 1, cutoff=0.75)
            used = hasattr(member, "is_test") or words.count(name.encode()) > 1
            if used or name in known or name.startswith("_"):
                continue
            if name.startswith("test") and inspect.isgeneratorfunction(member):
                raise BenchError(f"{file}: nothing runs {owner.__name__}.{name}; mark it @test")
            if near:
                raise BenchError(
                    f"{file}: nothing uses {owner.__name__}.{name}; rename it to {near[0]}, "
                    f"or to _{name} if it is your own"
                )
