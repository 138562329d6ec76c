"""What must be read from VHDL's text: its units, its libraries and an entity's header."""

import codecs
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from npu_dv.kit.core.errors import UsageError

ENCODING = "latin-1"  # VHDL's own, in which any bytes survive
COPIES = "npu_dv_sources"  # the folder below which a copy has its source's whole path
_TOKEN = re.compile(
    r"""(?P<comment>--[^\r\n]*|/\*.*?\*/)|(?:\b\d*[us]?[boxd])?"(?:[^"\n]|"")*"|"""
    r"""(?<![\w)\]])'.'|\\[^\\\n]*\\|\w+|:=|\S""",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
_PRIMARY = ("entity", "package", "configuration", "context")
_MODES = {"in": "input", "out": "output", "buffer": "output", "inout": "inout", "linkage": "inout"}


@dataclass(frozen=True)
class Item:
    """A generic or a port. Its type and its default are as written."""

    name: str
    direction: str
    type: str
    default: str


@dataclass(frozen=True)
class Entity:
    name: str
    context: str  # the library, use and context clauses before it
    generics: tuple[Item, ...]
    ports: tuple[Item, ...]


class Source:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text
        self.tokens = [each for each in _TOKEN.finditer(text) if not each["comment"]]
        self.words = [each[0].lower() for each in self.tokens]

    @classmethod
    def read(cls, path: Path) -> "Source":
        try:
            data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}; restore it") from error
        if b"\0" in data:
            raise UsageError(f"{path}: it is UTF-16, or no text at all; save it as UTF-8")
        return cls(path, data.decode(ENCODING))

    @cached_property
    def units(self) -> dict[str, int]:
        """Each primary unit's name, and its first token."""
        runs = zip([";", *self.words], self.words, self.words[1:], self.words[2:], strict=False)
        return {
            name: at
            for at, (before, kind, name, after) in enumerate(runs)
            if before == ";" and kind in _PRIMARY and after in ("is", "of")
        }

    def renamed(self, new_name: Callable[["Source", int], str | None]) -> "Source":
        """Every line keeps its number."""
        parts, reached = [], 0
        for at, token in enumerate(self.tokens):
            if name := new_name(self, at):
                parts += [self.text[reached : token.start()], name]
                reached = token.end()
        return Source(self.path, "".join(parts) + self.text[reached:]) if parts else self

    def in_library_clause(self, at: int) -> bool:
        while at > 1 and self.words[at - 1] == ",":
            at -= 2
        return at > 0 and self.words[at - 1] == "library"

    def declared(self) -> Iterator[str]:
        """The names of units, and those before a colon."""
        yield from self.units
        for at in (at for at, word in enumerate(self.words) if word == ":"):
            yield self.words[at - 1]
            while at > 2 and self.words[at - 2] == ",":
                at -= 2
                yield self.words[at - 1]

    def entity(self, name: str) -> Entity:
        start = self.units[name.lower()]
        first = start
        for at in reversed([0, *(n + 1 for n in range(start - 1) if self.words[n] == ";")]):
            if self.words[at] not in ("library", "use", "context"):
                break
            first = at
        lists: dict[str, tuple[Item, ...]] = {"generic": (), "port": ()}
        at = start + 3
        for keyword in lists:
            if self.words[at : at + 2] == [keyword, "("]:
                spans = list(self._split(at + 2))
                lists[keyword] = tuple(item for span in spans for item in self._items(*span))
                at = spans[-1][1] + 2
        return Entity(self.tokens[start + 1][0], self._spelled(first, start), *lists.values())

    def _split(self, start: int) -> Iterator[tuple[int, int]]:
        """The parts of a list, up to its closing bracket."""
        depth = 0
        for at in range(start, len(self.words)):
            depth += (self.words[at] == "(") - (self.words[at] == ")")
            if depth < 0 or (depth == 0 and self.words[at] == ";"):
                yield start, at
                start = at + 1
            if depth < 0:
                return

    def _items(self, start: int, end: int) -> Iterator[Item]:
        start += self.words[start] in ("constant", "signal")
        words = self.words[start:end]
        if words[0] in ("type", "package", "function", "procedure", "impure", "pure"):
            raise UsageError(
                f"{self.path}: `{self._spelled(start, end)}` is no constant, so `parameters` "
                "cannot set it; make the top an entity that instantiates this one"
            )
        colon = start + words.index(":")
        default = start + words.index(":=") if ":=" in words else end
        mode = self.words[colon + 1]
        kind = self._spelled(colon + 1 + (mode in _MODES), default)
        for name in self.tokens[start:colon:2]:
            yield Item(name[0], _MODES.get(mode, "input"), kind, self._spelled(default + 1, end))

    def _spelled(self, start: int, end: int) -> str:
        """On one line, without comments."""
        tokens = self.tokens[start:end]
        gaps = (" " * (a.end() < b.start()) for a, b in itertools.pairwise(tokens))
        return "".join(gap + n[0] for gap, n in zip(("", *gaps), tokens, strict=False))


class Sources:
    """A design's files, all in the library `work`, whatever libraries they name each other by."""

    def __init__(self, files: Sequence[str | Path]) -> None:
        read = [Source.read(Path(each)) for each in files]
        self.units: dict[str, Path] = {}
        for source in read:
            for name, at in source.units.items():
                is_local = source.words[at + 3 : at + 4] == ["new"]  # it may be inside a unit
                if self.units.setdefault(name, source.path) != source.path and not is_local:
                    raise UsageError(
                        f"{name} is defined in both {self.units[name]} and {source.path}; "
                        "leave one out of the sources"
                    )
        named = {x for n in read for at, x in enumerate(n.words) if n.in_library_clause(at)}
        runs = {run for n in read for run in zip(n.words, n.words[1:], n.words[2:], strict=False)}
        selected = {(a, b in self.units) for a, dot, b in runs if dot == "." and b != "all"}
        # One from which only strangers are taken is a vendor's, and GHDL will name it.
        own = {n for n in named if (n, True) in selected or (n, False) not in selected}
        own -= {"ieee", "std", "work"}

        def as_work(source: Source, at: int) -> str | None:
            if source.words[at] not in own or source.words[at - 1] == ".":
                return None
            after = source.words[at + 1 : at + 3]
            is_prefix = after[:1] == ["."] and after[-1] in (*self.units, "all")
            return "work" if is_prefix or source.in_library_clause(at) else None

        self.files = [each.renamed(as_work) for each in read] if own else read

    def entity(self, name: str) -> Entity | None:
        for source in self.files:
            if (at := source.units.get(name.lower())) is not None and source.words[at] == "entity":
                return source.entity(name)
        return None

    @property
    def entities(self) -> list[str]:
        return [x for n in self.files for x, at in n.units.items() if n.words[at] == "entity"]

    @property
    def copies(self) -> Mapping[str, bytes]:
        """GHDL's library cannot hold a name with a quotation mark."""
        names = (f"{COPIES}{each.path.absolute()}".replace('"', "_") for each in self.files)
        return {name: n.text.encode(ENCODING) for name, n in zip(names, self.files, strict=True)}


def legible(printed: str) -> str:
    """A tool's messages, with the sources' paths in place of the copies'."""
    return re.sub(rf"""[^\s"']*{COPIES}(?=/)""", "", printed)
