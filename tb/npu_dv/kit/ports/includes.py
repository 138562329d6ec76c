"""Every file that some tool may read for a design, beside those that are listed."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.parsing import Parsed

_COMMENT_OR_STRING = re.compile(rb'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_NAMED = re.compile(rb'`(?:include\s*["<]|line\s+\d+\s+")([^">\n]+)')
_COMPUTED = re.compile(rb"`include\s*`")


def included_files(design: Design) -> dict[Path, str]:
    """Each with the name that leads to it.

    Tools differ in their macros and in where they look first. So every branch of an `ifdef counts,
    and every file that a name can mean. Verilator also looks in the include folders for a module.
    """
    sources = [Path(each) for each in design.sources]
    folders = [Path(each) for each in design.include_folders if Path(each).is_dir()]
    modules: dict[str, list[Path]] = {}
    for folder in folders:
        for path in (*folder.glob("*.v"), *folder.glob("*.sv")):
            modules.setdefault(path.stem, []).append(path)
    found: dict[Path, str] = {}
    listed = set(sources)
    pending, seen, computed = list(sources), {each.resolve() for each in sources}, False
    for file in pending:
        code = _code(file.read_bytes())
        names = list(map(os.fsdecode, _NAMED.findall(code)))
        if not computed and _COMPUTED.search(code):
            computed = True
            names += _computed_names(design)
        reached = [(folder / name, name) for name in names for folder in (file.parent, *folders)]
        reached += [
            (n, n.name) for word in sorted(modules.keys() & _words(code)) for n in modules[word]
        ]
        for path, name in reached:
            if os.path.isfile(path) and path not in listed:  # noqa: PTH113 - takes any text
                plain = Path(os.path.normpath(path))  # another place, if `..` follows a link
                found.setdefault(plain if plain.resolve() == path.resolve() else path, name)
                if path.resolve() not in seen:
                    seen.add(path.resolve())
                    pending.append(path)
    return found


def _computed_names(design: Design) -> Iterator[str]:
    for parsed in Parsed(design).as_each_tool_reads():
        for name, path in parsed.included:
            yield from (name, str(path))


@lru_cache(maxsize=2048)
def _code(text: bytes) -> bytes:
    return _COMMENT_OR_STRING.sub(lambda found: found[1] or b" ", text)


@lru_cache(maxsize=2048)
def _words(code: bytes) -> set[str]:
    return {word.decode() for word in set(re.findall(rb"\w+", code))}
