"""A SystemRDL file as one text. Its includes are followed here, so that no Perl in any of them
reaches the compiler, which would run it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from npu_dv.kit.core.errors import UsageError

LARGEST_TEXT, MOST_FILES, DEEPEST = 16 << 20, 1000, 50
_TOKEN = re.compile(
    r"""/\*.*?\*/|//[^\n]*|(?P<perl><%.*?%>)|`include[ \t]*["<](?P<name>[^">\n]+)[">]""", re.DOTALL
)
_BRACKET = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|(?P<open>[({\[])|(?P<close>[)}\]])""", re.DOTALL
)


class FlatText:
    def __init__(self, path: Path, include_folders: Sequence[Path]) -> None:
        self.files: list[Path] = []
        self.places: list[str] = []  # the file and line of each line
        self._folders, self._size = include_folders, 0
        self._lines: list[str] = []
        self._add(path, ())
        self._require_shallow()

    def __str__(self) -> str:
        """Whatever is left of either kind is inert, however the compiler scans for it."""
        return "\n".join(self._lines).replace("<%", "< %").replace("`include", "` include") + "\n"

    def _require_shallow(self) -> None:
        """The compiler's parser takes minutes over thousands of brackets."""
        text, depth = str(self), 0
        for token in _BRACKET.finditer(text):
            depth += {"open": 1, "close": -1, None: 0}[token.lastgroup]
            if depth > DEEPEST:
                place = self.places[text.count("\n", 0, token.start())]
                raise UsageError(f"{place}: brackets nest over {DEEPEST} deep; flatten them")

    def _add(self, path: Path, within: tuple[Path, ...]) -> None:
        text, reached, line = self._read(path), 0, 1

        def copy(end: int) -> int:
            lines = text[reached:end].split("\n")
            self._lines += lines
            self.places += (f"{path}:{line + n}" for n in range(len(lines)))
            return line + len(lines) - 1

        for token in (each for each in _TOKEN.finditer(text) if each.lastgroup):
            line, reached = copy(token.start()), token.end()
            if token["perl"]:
                raise UsageError(
                    f"{path}:{line}: npu-dv does not run embedded Perl; expand it first, as "
                    "`peakrdl preprocess` does"
                )
            self._add(self._found(token["name"], line, (*within, path)), (*within, path))
        copy(len(text))

    def _found(self, name: str, line: int, within: tuple[Path, ...]) -> Path:
        place = f"{within[-1]}:{line}"
        options = [os.path.normpath(each / name) for each in (*self._folders, within[-1].parent)]
        if not (found := next(filter(os.path.isfile, options), None)):
            raise UsageError(f"{place}: {name} is not found; add its folder to include_folders")
        if Path(found) in within:
            raise UsageError(f"{place}: {name} includes itself; remove that include")
        if len(within) == DEEPEST or len(self.files) == MOST_FILES:
            raise UsageError(
                f"{place}: there are over {MOST_FILES} includes, or they nest over {DEEPEST} deep; "
                "join some"
            )
        return Path(found)

    def _read(self, path: Path) -> str:
        try:
            # Only a comment or a description can hold anything but ASCII.
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(LARGEST_TEXT + 1)
        except OSError as error:
            raise UsageError(
                f"{path}: {error.strerror}; give a SystemRDL file, from the folder of the "
                "Python file that reads it"
            ) from error
        self.files.append(path)
        self._size += len(text)
        if "\0" in text:
            raise UsageError(f"{path}: it is binary or UTF-16; save the SystemRDL as UTF-8")
        if self._size > LARGEST_TEXT:
            raise UsageError(f"{path}: the map has over {LARGEST_TEXT >> 20} MiB; read a part")
        return text
