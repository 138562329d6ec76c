"""Reads the .f files in which HDL projects list their sources."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from npu_dv.kit.core.errors import UsageError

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
        def located(text: str) -> Path:
            expanded = os.path.expandvars(re.sub(r"\$\((\w+)\)", r"${\1}", text))
            if unset := re.search(r"\$\{?(\w+)", expanded):
                raise UsageError(f"{origin}: it uses ${unset[1]}, which is not set; export it")
            return (origin.parent / Path(expanded).expanduser()).resolve()

        def argument() -> str:
            if (value := word[2:] or next(rest, None)) is None:
                raise UsageError(f"{origin}: {word} ends the file; give it a value")
            return value

        if word in ("-f", "-F"):
            self._add_list(located(argument()), origin, depth + 1)
        elif word == "-v":
            self.add(located(argument()), origin, depth + 1)
        elif word.startswith(("+incdir+", "-I")):
            folders = word.split("+")[2:] if word[0] == "+" else [argument()]
            self.include_folders += [located(folder) for folder in folders if folder]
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
            self.add(located(word), origin, depth + 1)
