"""The files of a user's that a bench may read only once it runs: tables, and late imports."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.ports.file_list import LIST_SUFFIXES
from npu_dv.kit.ports.systemrdl import FILES_READ

_WRITES = re.compile(r"write|save|dump|tofile|FileHandler|[\"'][wax]b?[\"']")
_OF_THE_DESIGN = (".v", ".sv", ".vh", ".svh", ".vhd", ".vhdl", *LIST_SUFFIXES)


def with_named_files(modules: Iterable[Path]) -> set[Path]:
    """With each file that their text imports or spells out, from its own folder, and the
    SystemRDL that they have read."""
    found = list(modules)
    for module in found:
        for name in _names_in(module) if module.suffix == ".py" else ():
            if os.path.isfile(module.parent / name):  # noqa: PTH113 - takes any text
                path = (module.parent / name).resolve()
                is_result = paths.DEFAULT_OUTPUT.name in Path(name).parts
                if not (path in found or is_result or path.suffix in _OF_THE_DESIGN):
                    found.append(path)
    return set(found).union(*(FILES_READ.get(module, ()) for module in found))


def _names_in(module: Path) -> Iterator[str]:
    try:
        text = module.read_bytes()
        tree, lines = ast.parse(text), text.splitlines()
    except (OSError, SyntaxError, ValueError):  # that is reported if it is ever imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None) or "."
            for name in (package, *(f"{package}/{each.name}" for each in node.names)):
                yield re.sub(r"(?<=\w)\.", "/", name) + ".py"
        elif isinstance(node, ast.Constant | ast.BinOp):
            is_output = _WRITES.search(lines[node.lineno - 1].decode(errors="replace"))
            yield from [] if is_output else ["/".join(_parts(node))]


def _parts(node: ast.expr) -> list[str]:
    """The strings of a path such as `HERE / "tables" / "gain.npy"`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return _parts(node.left) + _parts(node.right)
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []
