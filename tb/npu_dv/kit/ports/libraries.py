"""Turns -v files and -y folders into plain sources, so that every tool sees the same design."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.includes import included_files
from npu_dv.kit.ports.parsing import PACKAGE, Member, Parsed
from npu_dv.kit.ports.verilog import Verilog, literal

# A definition that is left out keeps its lines, and the directives that reach beyond it.
_INSIDE_A_DEFINITION = re.compile(
    rb"(`define\b(?:\\\r?\n|[^\n])*|`(?:ifn?def|elsif|undef)\s+\w+|`(?:else|endif)\b)"
    rb'|//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|[^`/"]+|.',
    re.DOTALL,
)
_USES: dict[bytes, "_Use"] = {}


@dataclass(frozen=True)
class Libraries:
    """A library gives only the definitions that the other sources use and lack."""

    files: Sequence[Path]  # among the design's sources; the first to define a name wins
    in_folders: Callable[[str], Path | None]  # the file named after a module

    def resolved(self, design: Design) -> tuple[Path, ...]:
        listed = [Path(each) for each in design.sources]
        own = [each for each in listed if each not in self.files]
        libraries = list(self.files)
        # Simulators read libraries last, but one that the others need macros from cannot wait.
        early = libraries and Parsed(replace(design, sources=own)).lacks_a_macro
        while True:
            order = list(dict.fromkeys([*(listed if early else own), *libraries]))
            use = _use_of(replace(design, sources=order), libraries)
            found = dict.fromkeys(filter(None, map(self.in_folders, use.missing)))
            if not (more := [each for each in found if each not in {*order, *use.included}]):
                break
            libraries += more
        # Packages and other declarations must come before their first use.
        for library in reversed(use.declaring):
            later = listed[listed.index(library) :] if library in listed else [library]
            first = min(map(order.index, [*later, *use.users_of(library)]))
            order.insert(first, order.pop(order.index(library)))
        return tuple(_without(each, use.unused_in(each)) for each in order)


class _Use:
    """Follows the references from the design's own sources into the libraries."""

    def __init__(self, design: Design, libraries: Sequence[Path]) -> None:
        self.missing: list[str] = []
        self.declaring: list[Path] = []  # libraries, each after those that it needs
        self.included: set[Path] = set()
        self._users: set[tuple[Path | None, Path | None]] = set()
        self._used: set[tuple[Path | None, object]] = set()
        self._offered: list[Member] = []
        for parsed in Parsed(design).as_each_tool_reads():
            self._follow(parsed, libraries)

    def _follow(self, parsed: Parsed, libraries: Sequence[Path]) -> None:
        offered = [each for each in parsed.members if each.source in libraries and each.name]
        offered.sort(key=lambda each: libraries.index(each.source))
        roots = [each for each in parsed.members if each.source not in libraries or not each.name]
        chosen = {each.name: each for each in reversed([*roots, *offered])}
        self._offered += [replace(each, node=None) for each in offered]
        self.included |= {path.resolve() for _, path in parsed.included}
        seen: set[int] = set()

        def reach(name: str, user: Path | None) -> None:
            if name not in chosen:
                self.missing.append(name)
            else:
                self._users.add((chosen[name].source, user))
                if chosen[name].source in libraries:
                    visit(chosen[name])

        def visit(member: Member) -> None:
            if id(member) not in seen:
                seen.add(id(member))
                self._used.add((member.source, member.span))
                for name in parsed.references(member):
                    reach(name, member.source)
                if member.source and member.source in libraries and member.kind in ("", PACKAGE):
                    self.declaring.append(member.source)

        for root in roots:
            visit(root)
        for name in _named_by_the_bench(parsed.design):
            reach(name, None)

    def users_of(self, library: Path) -> set[Path]:
        return {user for used, user in self._users if used == library and user}

    def unused_in(self, library: Path) -> list[tuple[int, int]]:
        return [
            each.span
            for each in self._offered
            if each.source == library and each.span and (library, each.span) not in self._used
        ]


def _use_of(design: Design, libraries: Sequence[Path]) -> _Use:
    """A run asks several times, and a large design takes seconds to parse."""
    texts = [
        hashlib.sha256(Path(each).read_bytes()).digest()
        for each in (*design.sources, *included_files(design))
    ]
    key = hashlib.sha256(repr((design, libraries, texts)).encode()).digest()
    if key not in _USES:
        _USES[key] = _Use(design, libraries)
    return _USES[key]


def _named_by_the_bench(design: Design) -> Iterator[str]:
    yield design.top
    for values in (design.parameters, *design.interfaces.values()):
        for name, value in values.items():
            if isinstance(value, Verilog):
                yield from re.findall(r"(\w+)\s*::", value.text)
            elif name == "interface":
                yield value


def _without(source: Path, spans: Sequence[tuple[int, int]]) -> Path:
    """The file, or a copy in the cache with these parts blank, whose messages name the file."""
    if not spans:
        return source
    text = source.read_bytes()
    for start, end in spans:
        blank = _INSIDE_A_DEFINITION.sub(
            lambda part: part[1] or re.sub(rb"[^\n]", b" ", part[0]), text[start:end]
        )
        text = text[:start] + blank + text[end:]
    head = f"/* verilator lint_off DECLFILENAME */\n`line 1 {_quoted(source)} 0\n"
    text = os.fsencode(head) + text.removeprefix(b"\xef\xbb\xbf")
    copy = paths.cache_folder() / "libraries" / hashlib.sha256(text).hexdigest()[:20] / source.name
    if not copy.exists():
        with paths.written_whole(copy) as scratch:
            scratch.write_bytes(text)
    return copy


def _quoted(path: Path) -> str:
    """Verilator reads no escapes there, so only a path that needs them gets them."""
    return literal(path) if re.search(r'["\\`\n]', str(path)) else f'"{path}"'
