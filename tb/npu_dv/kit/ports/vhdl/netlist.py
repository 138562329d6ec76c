"""A VHDL design as Verilog, for Yosys, by `ghdl synth`.

GHDL 2.0 writes some cells wrongly, and those are mended here. Its VHDL for the same netlist has
what the Verilog leaves out.
"""

import re
from functools import cache
from pathlib import Path

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.ports.instance import SHELL
from npu_dv.kit.ports.vhdl import ghdl
from npu_dv.kit.ports.vhdl.shell import shelled
from npu_dv.kit.ports.vhdl.text import Source, Sources
from npu_dv.kit.ports.wiring import Wiring

_REMAINDER = r"$signed(\1) % $signed(\2)"
_MENDS = (
    (r'"([01XZ]+)"', lambda bits: f"{len(bits[1])}'b{bits[1]}"),
    (r"(= \$signed\(\S+\)) >> ", r"\1 >>> "),
    (r"= (\S+) / (\S+); // sdiv", r"= $signed(\1) / $signed(\2);"),
    (r"= (\S+) % (\S+); // srem", f"= {_REMAINDER};"),
    (
        r"= (\S+) % (\S+); // smod",
        rf"= {_REMAINDER} != 0 && ($signed(\1) < 0) != ($signed(\2) < 0)"
        rf" ? {_REMAINDER} + $signed(\2) : {_REMAINDER};",
    ),
    (
        r"(\w+) <= std_logic_vector\(abs ?\(?\$signed\((\S+?)\)+;",
        r"assign \1 = $signed(\2) < 0 ? -\2 : \2;",
    ),
    (r"(\w+) <= (\S+) when (.*) else (\S+);", r"assign \1 = \3 ? \2 : \4;"),
    (r"// \(isignal\)\n *initial\n.*", ""),  # its register has that value too
    (r"(initial\n *\w+) <= ", r"\1 = "),
    (r"\b0'b;", "1'b0;"),
)
_PLACE = re.compile(r" */\* (.*):(\d+):\d+ +\*/")
_TYPES = {"bit", "integer", "real", "signed", "string", "time", "unsigned"}


def write_netlist(folder: Path, wiring: Wiring) -> Path:
    """Its top is the shell. The design's data files must be in `folder`."""
    sources = Sources(wiring.design.sources)
    files = {n: _without_keywords(sources, n, text) for n, text in shelled(wiring, sources).items()}
    (folder / "work-obj08.cf").unlink(missing_ok=True)
    ghdl.imported(folder, files)
    steps = [("-m",), *(("synth", "--no-formal", f"--out={n}") for n in ("verilog", "raw-vhdl"))]
    printed = []
    for step in steps:
        if "GHDL Bug occurred" in (done := ghdl.run(folder, *step, SHELL)).printed:
            raise ToolError(
                f"`ghdl synth` broke down on {wiring.design.top}, so it has no mutants, proofs or "
                "size; try a later GHDL. Simulation does not need it"
            )
        if done.status:
            raise ToolError(
                f"ghdl cannot synthesize {wiring.design.top}:\n{done.complaint}\nKeep what "
                "is only for simulation between `-- pragma translate_off` and `translate_on`."
            )
        printed.append(done.printed)
    verilog = "".join(re.split(r"(?m)^(?=module )", printed[1])[1:])  # after its notes
    (folder / "netlist.v").write_text(_placed(mended(verilog, printed[2])))
    return folder / "netlist.v"


def _without_keywords(sources: Sources, name: str, text: bytes) -> bytes:
    """GHDL does not escape a name such as `output` or `reg`."""
    keywords = {n for each in sources.files for n in each.declared() if _is_keyword(n)} - _TYPES

    def new_name(source: Source, at: int) -> str | None:
        word = source.words[at]
        return f"{word}_0" if word in keywords and source.words[at - 1] != "'" else None

    if name == ghdl.SUPPORT.name or not keywords:
        return text
    return Source(Path(name), text.decode("latin-1")).renamed(new_name).text.encode("latin-1")


@cache
def _is_keyword(word: str) -> bool:
    import pyslang

    tree = pyslang.syntax.SyntaxTree.fromText(f"module m; wire {word}; endmodule")
    return word.isidentifier() and any(each.isError() for each in tree.diagnostics)


def mended(verilog: str, vhdl: str) -> str:
    selected = r"select (\w+) <=\n(?:.*,\n)* *(.*) when others;"
    defaults = {name: _constant(value) for name, value in re.findall(selected, vhdl)}

    def with_default(case: re.Match[str]) -> str:
        default = defaults.get(case[1])
        return f"      default: {case[1]} <= {default};\n" * bool(default)

    last_choice = r"(?m)^ +\d+'b[01]+: (\w+) <= .*;\n(?= *endcase)"
    verilog = re.sub(last_choice, lambda case: case[0] + with_default(case), verilog)
    for pattern, replacement in _MENDS:
        verilog = re.sub(pattern, replacement, verilog)
    for edge in re.finditer(r"assign (\w+) = 1'b0; // (?:pos|neg)edge", verilog):
        if len(re.findall(rf"\b{edge[1]}\b", verilog)) > 2:
            place = _PLACE.findall(verilog, 0, edge.start())[-1]
            raise ToolError(
                f"{':'.join(place)}: ghdl makes logic of this clock edge, and no register; try a "
                "later GHDL, or a synchronous reset there"
            )
    return verilog


def _constant(value: str) -> str:
    """A name stays as it is."""
    if run := re.fullmatch(r"\((\d+) downto 0 => '(.)'\)", value):
        return f"{{{int(run[1]) + 1}{{1'b{run[2]}}}}}"
    return re.sub(r"^'(.)'$", r"1'b\1", value)


def _placed(verilog: str) -> str:
    """With directives, so that a mutant or a message names its line of the VHDL."""
    lines, directive = [], ""
    for line in verilog.splitlines():
        if place := _PLACE.fullmatch(line):
            name = re.sub(r"[^\w.-]", "_", Path(place[1]).name, flags=re.ASCII)
            directive = f'`line {place[2]} "{name}" 0\n'
        else:
            lines.append(directive + line)
    return "\n".join(lines) + "\n"
