"""Reads the .f and .vc files in which HDL projects list their sources."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design, listed
from npu_dv.kit.ports.includes import included_files
from npu_dv.kit.ports.libraries import Libraries
from npu_dv.kit.ports.list_words import expanded, words_of

MOST_LISTS = 1000
DEEPEST_NESTING = 50
LIST_SUFFIXES = (".f", ".vc", ".flist", ".filelist", ".lst")
_SYSTEM_VERILOG = re.compile(r"--?sv|-sverilog|-sysv|\+sv|\+(systemverilog|1800-20\d\d)ext\+\.?v")
# These say what we do anyway, or only choose warnings.
_WITHOUT_EFFECT = re.compile(r"\+v2k|\+librescan|-mfcu|-timescale=1ns/1ps|--?W(all|no-[\w-]+)")
_TAKES_A_VALUE = ("-f", "-F", "-v", "-y", "-I", "-D", "-incdir", "-define")
_ELSEWHERE = {
    r"--?top(-module)?": "the bench's `top` names the module",
    r"-[GP]\w+=.*|-pvalue\+.*": "the bench's `parameters` sets parameters",
    r"--?timescale.*|\+timescale\+.*": "the default is 1ns/1ps, and `timescale changes it",
}
Places = tuple[Path, ...]  # what a path can mean: under -f, two things


@dataclass(frozen=True)
class _List:
    path: Path
    depth: int
    also_from_here: bool  # it came by -f, so its paths may start from the working folder

    def places(self, text: str, *, also_from_here: bool = False) -> Places:
        path = Path(expanded(text, self.path).replace("\\", "/"))
        homes = [self.path.parent, *[Path.cwd()] * (self.also_from_here or also_from_here)]
        path = path.expanduser() if path.parts[:1] == ("~",) else path
        return tuple(dict.fromkeys((home / path).resolve() for home in homes))

    def file(self, places: Places) -> Path:
        found = _the_file(places, self.path)
        if found is None:
            others = "".join(f", nor does {each}" for each in places[1:])
            raise UsageError(
                f"{self.path}: {places[0]} does not exist{others}; give paths from "
                f"{self.path.parent}"
                + ", or read this list with -f if they start from the working folder"
                * (not self.also_from_here)
            )
        return found


def _the_file(places: Sequence[Path], origin: Path) -> Path | None:
    there = [each for each in places if each.is_file()]
    if there and not there[0].samefile(there[-1]):
        raise UsageError(
            f"{origin}: under -f a path can mean both {there[0]} and {there[-1]}; read the list "
            "with -F, or run from another folder"
        )
    return there[0] if there else None


@dataclass
class SourceSet:
    """What some files and lists come to. docs/your-rtl.md gives the rules."""

    sources: list[Path] = field(default_factory=list)  # with those of -v
    include_folders: list[Path] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    system_verilog: bool = False
    _own: set[Path] = field(default_factory=set)
    _searched: dict[str, list[tuple[Places, Path]]] = field(
        default_factory=lambda: {"-y": [], "-I": []}
    )
    _extensions: list[str] = field(default_factory=list)
    _lists: int = 0

    def add(self, path: Path, origin: Path, depth: int = 0) -> None:
        """`origin` is the file that names `path`."""
        if path.suffix.lower() in LIST_SUFFIXES:
            self._add_list(_List(path, depth, also_from_here=False), origin)
        elif not path.is_file():
            raise UsageError(f"{origin}: {path} does not exist; give paths from {origin.parent}")
        elif path not in self._own:
            self._own.add(path)
            self.sources += [path] * (path not in self.sources)

    def _add_list(self, within: _List, origin: Path) -> None:
        self._lists += 1
        if within.depth > DEEPEST_NESTING or self._lists > MOST_LISTS:
            raise UsageError(
                f"{within.path}: file lists nest too deep; see whether one names itself"
            )
        try:
            words = iter(words_of(within.path))
            for word in words:
                if word.startswith(("+", "-")):
                    self._add_flag(word, words, within)
                else:
                    for path in _files_named(word, within):
                        self.add(path, within.path, within.depth + 1)
        except OSError as error:
            raise UsageError(
                f"{origin}: {error.filename}: {error.strerror}; correct the path"
            ) from error

    def _add_flag(self, word: str, rest: Iterator[str], within: _List) -> None:
        flag, values = _flag_and_values(word, rest, within.path)
        if flag in ("-f", "-F"):
            # Simulators differ on where a list's own path starts, and its folder comes first.
            places = within.places(values[0], also_from_here=flag == "-f")
            is_here = places[0].is_file() and not within.also_from_here
            path = places[0] if is_here else within.file(places)
            self._add_list(_List(path, within.depth + 1, flag == "-f"), within.path)
        elif flag == "-v":
            self.sources += [n for n in _files_named(values[0], within) if n not in self.sources]
        elif flag in ("-y", "-I", "-incdir", "+incdir+"):
            for places in map(within.places, values):
                self._searched["-y" if flag == "-y" else "-I"].append((places, within.path))
                self.include_folders += places * (flag != "-y")
        elif flag in ("-D", "-define", "+define+"):
            for setting in values:
                self._define(expanded(setting, within.path, is_macro=True), within.path)
        elif flag == "+libext+":
            self._extensions += values
        elif _SYSTEM_VERILOG.fullmatch(word):
            self.system_verilog = True
        elif not _WITHOUT_EFFECT.fullmatch(word):
            raise UsageError(f"{within.path}: {word} is not understood; {_remedy(word)}")

    def _define(self, setting: str, origin: Path) -> None:
        name, equals, value = setting.partition("=")
        if not re.fullmatch(r"[A-Za-z_][\w$]*", name, re.ASCII) or "\n" in value:
            raise UsageError(
                f"{origin}: {setting!r} defines no macro; write NAME or NAME=TEXT on one line, "
                "after -D if the text has a +"
            )
        self.defines[name] = value if equals else "1"

    def completed(self, design: Design) -> Design:
        """A design whose paths are absolute, with all that was added in place of its sources."""
        folders = [*map(Path, design.include_folders), *self.include_folders]
        folders += [source.parent for source in self.sources]
        folders += [each for places, _ in self._searched["-y"] for each in places]
        design = replace(
            design,
            sources=tuple(self.sources),
            include_folders=tuple(dict.fromkeys(folders)),
            defines={**self.defines, **design.defines},
            system_verilog=design.system_verilog or self.system_verilog,
        )
        files = [each for each in self.sources if each not in self._own]
        searched = [*self._searched["-y"], *self._searched["-I"]]
        if files or searched:
            design = replace(design, sources=Libraries(files, self._module_file).resolved(design))
        if twofold := [(places, origin) for places, origin in searched if places[1:]]:
            for name in included_files(design).values():
                for places, origin in twofold:
                    _the_file([each / name for each in places], origin)
        return design

    def _module_file(self, module: str) -> Path | None:
        """As Verilator does, it tries the include folders too."""
        for places, origin in (*self._searched["-y"], *self._searched["-I"]):
            for extension in (*self._extensions, ".v", ".sv"):
                if found := _the_file([each / f"{module}{extension}" for each in places], origin):
                    return found.resolve()
        return None


def _flag_and_values(word: str, rest: Iterator[str], origin: Path) -> tuple[str, list[str]]:
    if word in _TAKES_A_VALUE:
        if (value := next(rest, None)) is None:
            raise UsageError(f"{origin}: {word} ends the file; give it a value")
        return word, [value]
    if word.startswith(("-I", "-D")):
        return word[:2], [word[2:]]
    flag = word[: word.find("+", 1) + 1] if word[0] == "+" else ""
    return flag, re.findall(r'(?:"[^"]*"|[^+])+', word.removeprefix(flag))


def _remedy(flag: str) -> str:
    for pattern, reason in _ELSEWHERE.items():
        if re.fullmatch(pattern, flag):
            return f"remove it, as {reason}"
    return "a list may hold files, -f, -F, -v, -y, +libext+, -sv, +incdir+, -I, +define+ and -D"


def _files_named(word: str, within: _List) -> list[Path]:
    for place in within.places(word) if "*" in word else ():
        if names := sorted(glob.glob(glob.escape(str(place)).replace("[*]", "*"))):  # noqa: PTH207
            return [Path(each).resolve() for each in names]
    return [within.file(within.places(word))]


def anchored(design: Design, origin: Path) -> Design:
    """With its paths taken from the folder of `origin`. Its lists are still to be read."""
    home = origin.parent
    data = [path for each in listed(design.data_files) for path in _matches(home, each)]
    paths_given = {n: home / x for n, x in design.parameters.items() if isinstance(x, Path)}
    for path in (*data, *paths_given.values()):
        if not path.exists():
            raise UsageError(f"{origin}: {path} does not exist; give paths from {home}")
    return replace(
        design,
        sources=tuple(path for each in listed(design.sources) for path in _matches(home, each)),
        include_folders=tuple((home / each).resolve() for each in listed(design.include_folders)),
        parameters={**design.parameters, **paths_given},
        data_files=tuple(data),
    )


def located(design: Design, origin: Path) -> Design:
    """With its lists read, its libraries made plain sources, and paths from `origin`'s folder."""
    design, found = anchored(design, origin), SourceSet()
    for source in design.sources:
        found.add(Path(source), origin)
    try:
        design = found.completed(design)
    except PermissionError as error:
        raise UsageError(f"{error.filename}: {error.strerror}; make it readable") from error
    if not design.sources:
        raise UsageError(f"{origin}: the design has no sources; list its files or a .f file")
    return design


def _matches(home: Path, name: str | Path) -> list[Path]:
    """A pattern that matches nothing stays as it is, to be named in an error."""
    names = sorted(glob.glob(str(name), root_dir=home)) if "*" in str(name) else []  # noqa: PTH207
    return [(home / each).resolve() for each in names or [str(name)]]
