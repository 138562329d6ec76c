"""Reads the .f files in which HDL projects list their sources."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design, listed

MOST_LISTS = 1000
DEEPEST_NESTING = 50
_COMMENT = re.compile(r"(?:^|(?<=\s))(?://|#)[^\n]*|(?:^|(?<=\s))/\*.*?\*/", re.DOTALL)


@dataclass
class SourceSet:
    """Paths in a list are relative to the list's own folder."""

    sources: list[Path] = field(default_factory=list)
    include_folders: list[Path] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    _lists: int = 0

    def add(self, path: Path, origin: Path, depth: int = 0) -> None:
        """`origin` is the file that names `path`."""
        if path.suffix == ".f":
            self._add_list(path, origin, depth)
        elif not path.is_file():
            raise UsageError(f"{origin}: {path} does not exist; give paths from {origin.parent}")
        elif path not in self.sources:
            self.sources.append(path)

    def _add_list(self, path: Path, origin: Path, depth: int) -> None:
        self._lists += 1
        if depth > DEEPEST_NESTING or self._lists > MOST_LISTS:
            raise UsageError(f"{path}: file lists nest too deep; see whether one names itself")
        try:
            text = _COMMENT.sub("", path.read_text(encoding="utf-8-sig"))
            words = iter(shlex.split(text.replace("\\\n", " ").replace("\\", "/")))
        except OSError as error:
            raise UsageError(f"{origin}: {path}: {error.strerror}; correct the path") from error
        except ValueError as error:
            raise UsageError(f"{path}: {error}; save it as UTF-8, with quotes in pairs") from error
        for word in words:
            self._add_word(word, words, path, depth)

    def _add_word(self, word: str, rest: Iterator[str], origin: Path, depth: int) -> None:
        def path_of(text: str) -> Path:
            expanded = os.path.expandvars(re.sub(r"\$\((\w+)\)", r"${\1}", text))
            if unset := re.search(r"\$\{?(\w+)", expanded):
                raise UsageError(f"{origin}: it uses ${unset[1]}, which is not set; export it")
            return (origin.parent / Path(expanded).expanduser()).resolve()

        def argument() -> str:
            if (value := word[2:] or next(rest, None)) is None:
                raise UsageError(f"{origin}: {word} ends the file; give it a value")
            return value

        if word in ("-f", "-F"):
            self._add_list(path_of(argument()), origin, depth + 1)
        elif word == "-v":
            self.add(path_of(argument()), origin, depth + 1)
        elif word.startswith(("+incdir+", "-I")):
            folders = word.split("+")[2:] if word[0] == "+" else [argument()]
            self.include_folders += [path_of(folder) for folder in folders if folder]
        elif word.startswith(("+define+", "-D")):
            for setting in filter(None, word.split("+")[2:] if word[0] == "+" else [argument()]):
                name, equals, value = setting.partition("=")
                self.defines[name] = value if equals else "1"
        elif word.startswith(("+", "-")):
            if word not in ("-sv", "-sverilog", "+v2k") and not word.startswith("+libext+"):
                raise UsageError(
                    f"{origin}: {word} is not understood; a list may hold files, -f, -F, -v, "
                    "+incdir+, -I, +define+ and -D"
                )
        else:
            self.add(path_of(word), origin, depth + 1)


def located(design: Design, origin: Path) -> Design:
    """With file lists expanded, and paths taken from the folder of `origin`."""
    found, home = SourceSet(), origin.parent
    for source in listed(design.sources):
        for path in _matches(home, source):
            found.add(path, origin)
    if not found.sources:
        raise UsageError(f"{origin}: the design has no sources; list its files or a .f file")
    folders = [(home / folder).resolve() for folder in listed(design.include_folders)]
    folders += [*found.include_folders, *(source.parent for source in found.sources)]
    data = [path for each in listed(design.data_files) for path in _matches(home, each)]
    paths_given = {n: home / x for n, x in design.parameters.items() if isinstance(x, Path)}
    for path in (*data, *paths_given.values()):
        if not path.exists():
            raise UsageError(f"{origin}: {path} does not exist; give paths from {home}")
    return replace(
        design,
        sources=tuple(found.sources),
        include_folders=tuple(dict.fromkeys(folders)),
        defines={**found.defines, **design.defines},
        parameters={**design.parameters, **paths_given},
        data_files=tuple(data),
    )


def _matches(home: Path, name: str | Path) -> list[Path]:
    """A pattern that matches nothing stays as it is, to be named in an error."""
    names = sorted(glob.glob(str(name), root_dir=home)) if "*" in str(name) else []  # noqa: PTH207
    return [(home / each).resolve() for each in names or [str(name)]]
