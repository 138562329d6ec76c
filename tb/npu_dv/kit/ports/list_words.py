"""Splits a file list into words. It is no shell script: the tick in 8'h80 opens no quote."""

import os
import re
from pathlib import Path

from npu_dv.kit.core.errors import UsageError

_BETWEEN_WORDS = re.compile(r"(?:\s|\\[ \t]*\n|//.*|#.*|/\*(?s:.*?)\*/)*")
_PIECE = re.compile(
    r"""
      (?P<comment> /\*[^/.\n].*?\*/ )
    | \\(?P<escaped> ["'\\] | [ ](?![ \t]*\n) )
    | "(?P<double> (?:[^"\\]|\\(?s:.))* )"
    | (?P<literal> (?<==)'(?: [01xzXZ] | [sS]?[bodhBODH][\da-fA-FxzXZ_?]+ )(?=\s|\Z) )
    | (?<!\w)'(?P<single> [^'\n]* )'(?=[\s+/]|\Z)
    | (?P<plain> [^\s"\\] | \\(?![ \t]*\n) )
    """,
    re.VERBOSE,
)
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|\((\w+)\)|(\w+))")


def words_of(path: Path) -> list[str]:
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise UsageError(f"{path}: it is not plain text; save it as UTF-8")
    words, at = [], 0
    while (at := _skipped(text, at)) < len(text):
        start, word = at, ""
        while (piece := _PIECE.match(text, at)) and not piece["comment"]:
            content = piece[str(piece.lastgroup)]
            word += re.sub(r"\\([\"'\\])", r"\1", content) if piece["double"] else content
            at = piece.end()
        if text.startswith("/*", start) or text.startswith('"', at):
            line, what = text.count("\n", 0, at) + 1, "quote" if text[at:][:1] == '"' else "comment"
            raise UsageError(f"{path}:{line}: a {what} starts here and never ends; close it")
        words += [word] * bool(word)
    return words


def _skipped(text: str, at: int) -> int:
    gap = _BETWEEN_WORDS.match(text, at)
    return gap.end() if gap else at


def expanded(text: str, origin: Path, *, is_macro: bool = False) -> str:
    """With its environment variables filled in. In a macro, `$clog2` is Verilog's own."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        if name not in os.environ and not (is_macro and found[3]):
            raise UsageError(f"{origin}: it uses ${name}, which is not set; export it")
        return os.environ.get(name, found[0])

    return _VARIABLE.sub(value, text)
