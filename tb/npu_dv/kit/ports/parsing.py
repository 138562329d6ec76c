"""What a design's text defines, refers to and includes, short of elaborating it."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import Design

NOT_VERILOG = (".vlt", ".vhd", ".vhdl")
PACKAGE = "package"
# Each tool defines macros of its own, and so may see other modules and headers.
_TOOL_MACROS = (
    ("VERILATOR", "verilator"),
    ("__ICARUS__",),
    ("SYNTHESIS", "YOSYS"),
    ("VCS",),
    ("QUESTA", "MODEL_TECH"),
    ("XCELIUM", "INCA"),
)
_KINDS = {
    "ModuleDeclaration": "module",
    "InterfaceDeclaration": "interface",
    "ProgramDeclaration": "program",
    "UdpDeclaration": "primitive",
    "PackageDeclaration": PACKAGE,
}


@dataclass(frozen=True)
class Member:
    """A definition, or anything else that stands outside modules."""

    kind: str  # empty for what is no definition
    name: str
    source: Path | None  # the listed file that it came in by
    place: str
    span: tuple[int, int] | None  # its bytes in `source`, unless a header or a macro holds it
    node: Any

    @property
    def key(self) -> tuple[bool, str]:
        """Packages have names of their own."""
        return self.kind == PACKAGE, self.name


class Parsed:
    """The sources as one unit, in which a macro lasts from one file to the next."""

    def __init__(self, design: Design, macros: Sequence[str] = ()) -> None:
        import pyslang  # here, as no simulator process needs it

        self._slang, self.design = pyslang, design
        self.manager = pyslang.SourceManager()
        self.manager.setDisableProximatePaths(True)
        for folder in design.include_folders:
            if Path(folder).is_dir():
                self.manager.addUserDirectories(glob.escape(str(folder)))
        self.preprocessor = pyslang.parsing.PreprocessorOptions()
        defines = {**dict.fromkeys(macros, 1), **design.defines}
        self.preprocessor.predefines = [f"{name}={value}" for name, value in defines.items()]
        self.buffers: list[Any] = []
        self._sources: dict[int, Path] = {}
        try:
            for path in map(Path, design.sources):
                self.buffers += self._read(path) if path.suffix.lower() not in NOT_VERILOG else []
        except (OSError, RuntimeError) as error:
            raise UsageError(
                f"{design.top}: a source cannot be read ({error}); restore it"
            ) from error

    def _read(self, path: Path) -> list[Any]:
        text, source = self.manager.assignText, self.manager.readSource(str(path))
        self._sources[source.id.id] = path
        if self.design.is_verilog_2005(path):
            return [text('`begin_keywords "1364-2005"\n'), source, text("`end_keywords\n")]
        return [source]

    @cached_property
    def tree(self) -> Any:
        buffers = [*self.buffers, self.manager.assignText("\n")]
        options = self._slang.Bag([self.preprocessor])
        return self._slang.syntax.SyntaxTree.fromBuffers(buffers, self.manager, options)

    @cached_property
    def members(self) -> list[Member]:
        return [self._member(n) for n in self.tree.root.members if n.kind.name != "EmptyMember"]

    def _member(self, node: Any) -> Member:
        manager, kind = self.manager, _KINDS.get(node.kind.name, "")
        name = getattr(node, "header", node).name.valueText if kind else ""
        start, end = node.sourceRange.start, node.sourceRange.end
        at = manager.getFullyExpandedLoc(start)
        place = f"{manager.getFileName(at)}:{manager.getLineNumber(at)}"
        while manager.isIncludedFileLoc(at):
            at = manager.getFullyExpandedLoc(manager.getIncludedFrom(at.buffer))
        is_whole = start.buffer.id == end.buffer.id == at.buffer.id
        span = (start.offset, end.offset) if is_whole else None
        return Member(kind, name, self._sources.get(at.buffer.id), place, span, node)

    def references(self, member: Member) -> list[str]:
        """The names in it that may be of a module, an interface or a package."""
        kinds, tokens = self._slang.syntax.SyntaxKind, []

        def on_name(name: Any) -> None:
            tokens.extend([name.identifier] if name.kind == kinds.IdentifierName else [])

        def on_port(header: Any) -> None:
            if header.dataType.kind == kinds.NamedType:
                on_name(header.dataType.name)

        def on_scope(scoped: Any) -> None:
            if scoped.separator.valueText == "::":
                on_name(scoped.left)

        visitors = {
            kinds.HierarchyInstantiation: lambda node: tokens.append(node.type),
            kinds.PrimitiveInstantiation: lambda node: tokens.append(node.type),
            kinds.PackageImportItem: lambda node: tokens.append(node.package),
            kinds.InterfacePortHeader: lambda node: tokens.append(node.nameOrKeyword),
            kinds.VirtualInterfaceType: lambda node: tokens.append(node.name),
            kinds.VariablePortHeader: on_port,
            kinds.ScopedName: on_scope,
        }
        member.node.visit(lookup_table=visitors)
        return list(dict.fromkeys(each.valueText for each in tokens))

    @property
    def included(self) -> list[tuple[str, Path]]:
        """Each name that was included, macros expanded, and the file that it led to."""
        found = [each for each in self.tree.getIncludeDirectives() if each.buffer]
        return [(str(each.path), self.manager.getFullPath(each.buffer.id)) for each in found]

    @property
    def lacks_a_macro(self) -> bool:
        unknown = self._slang.Diags.UnknownDirective
        return any(each.code == unknown for each in self.tree.diagnostics)

    @cached_property
    def texts(self) -> list[bytes]:
        files = {*self._sources.values(), *(path for _, path in self.included)}
        return [path.read_bytes() for path in files]

    def as_each_tool_reads(self) -> Iterator["Parsed"]:
        yield self
        tested = {
            name.decode()
            for text in self.texts
            for condition in re.findall(rb"`(?:ifn?def|elsif)\s*(\w+|\(.*\))", text)
            for name in re.findall(rb"\w+", condition)
        }
        yield from (Parsed(self.design, each) for each in _TOOL_MACROS if tested & set(each))

    def require_single_definitions(self) -> None:
        """Of two, Verilator keeps the first and slang the last, and neither stops."""
        for parsed in self.as_each_tool_reads():
            seen: dict[tuple[bool, str], Member] = {}
            for each in (member for member in parsed.members if member.name):
                if (first := seen.setdefault(each.key, each)) is not each:
                    raise UsageError(
                        f"{each.place}: {each.kind} {each.name} is defined twice, here and at "
                        f"{first.place}; {_remedy(first, each)}"
                    )


def _remedy(first: Member, second: Member) -> str:
    if first.place == second.place:
        return "list or include that file only once, or guard it with `ifndef"
    if any(each.source and each.source.is_relative_to(paths.RTL) for each in (first, second)):
        return f"to replace ours, put it in a file named {first.name}.sv; or else rename it"
    return "remove one, or make its file a library with -v in a list"
