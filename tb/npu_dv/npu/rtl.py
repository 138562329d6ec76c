"""Which source files a block is built from."""

import re
from collections.abc import Iterable
from pathlib import Path

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError

# What the first release's ports lacked: the module, a word that shows it there, and its tests
LATER_FEATURES = {
    ("npu_requant", "single_round"): ("requant.single_rounding", "top.int32_rescale"),
    ("npu_top", "VECTOR_UNIT"): ("top.int32_*", "top.vector_*"),
}


def our_files() -> list[Path]:
    return [paths.RTL / line for line in (paths.RTL / "npu.f").read_text().split()]


def replacement_files(folder: Path | None) -> dict[str, Path]:
    """The Verilog files in a user's folder and below it, by module name."""
    if folder is None:
        return {}
    if not folder.is_dir():
        raise UsageError(
            f"{folder}: no such folder; RTL names a folder with your versions of files"
        )
    files: dict[str, Path] = {}
    for path in sorted(folder.resolve().rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder.resolve()).parts)
        if (
            path.suffix in (".sv", ".v")
            and not hidden
            and files.setdefault(path.stem, path) != path
        ):
            raise UsageError(f"{path}: {files[path.stem]} has the same name; keep only one of them")
    if not files.keys() & {path.stem for path in our_files()}:
        raise UsageError(
            f"{folder}: no file there has the name of one of ours, so nothing of yours would be "
            "tested; name each file after the module that it replaces, such as npu_requant.sv"
        )
    return files


def sources_of(top: str, replacements: dict[str, Path]) -> tuple[Path, ...]:
    """The files that `top` needs, in compile order, so that other edits do not rebuild it."""
    ours = {path.stem: path for path in our_files()}
    files = ours | replacements
    # A user's other files need not be named after their modules, so they come with any of theirs.
    companions = [name for name in replacements if name not in ours]
    needed, pending = set(), [top]
    while pending:
        name = pending.pop()
        if name not in needed:
            needed.add(name)
            code = re.sub(rb"//.*", b"", files[name].read_bytes())
            pending += files.keys() & {word.decode() for word in re.findall(rb"\w+", code)}
            pending += companions if name in replacements else []
    packages_first = sorted(files, key=lambda name: not name.endswith("pkg"))
    return tuple(files[name] for name in packages_first if name in needed)


def later_tests(replacements: dict[str, Path]) -> dict[str, str]:
    """Patterns of tests that a user's files cannot pass, as they lack a feature; and why."""
    return {
        pattern: f"{replacements[module].name} has no {word}"
        for (module, word), patterns in LATER_FEATURES.items()
        if module in replacements and word.encode() not in replacements[module].read_bytes()
        for pattern in patterns
    }


def keeps_names(replacements: dict[str, Path], signals: Iterable[str]) -> bool:
    """Whether a user's files still have each name in these paths that ours have."""
    names = set(re.findall(r"\w+", " ".join(signals)))

    def used(path: Path) -> set[str]:
        return names & set(re.findall(r"\w+", path.read_text(errors="replace")))

    return all(used(n) <= used(replacements[n.stem]) for n in our_files() if n.stem in replacements)


def renames_instances(replacements: dict[str, Path]) -> bool:
    """Whether the streams between our blocks may no longer be where the checkers look for them."""
    ours = {path.stem: path for path in our_files()}

    def instances(path: Path) -> set[bytes]:
        return set(re.findall(rb"\bu_\w+", path.read_bytes()))

    parents = replacements.keys() & {
        "npu_top",
        "npu_convolver",
        "npu_apu",
        "npu_operand_reader",
        "npu_vector_engine",
    }
    return any(not instances(ours[name]) <= instances(replacements[name]) for name in parents)
