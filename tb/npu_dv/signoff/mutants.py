"""Plants faults with Yosys, all behind one selector, and proves which change nothing."""

import re
from dataclasses import dataclass
from pathlib import Path

from npu_dv.axis.harness import SELECTOR, SELECTOR_BITS
from npu_dv.design import Design
from npu_dv.signoff.yosys import MAP_SMALL_ARRAYS, Yosys, read_step

NETLIST = "mutants.v"
EQUIVALENCE_SECONDS = 20
_SELECT = re.compile(r" -ctrl \S+ \d+ \d+")


@dataclass(frozen=True)
class Mutant:
    number: int
    command: str
    place: str
    change: str


def plant(yosys: Yosys, design: Design, folder: Path, count: int, seed: int) -> list[Mutant]:
    """Leaves the netlist in `folder`. Mutant 0 is the design unchanged."""
    yosys.run(
        folder,
        read_step(folder, design),
        f"prep -flatten -top {design.top}",
        MAP_SMALL_ARRAYS,
        # A fault in logic that synthesis would remove says nothing about a bench.
        "opt -full",
        "wreduce",
        "opt -full",
        "setundef -zero",
        "write_rtlil base.il",
        "design -reset",
        "read_rtlil base.il",
        f"mutate -list {count} -seed {seed} -ctrl {SELECTOR} {SELECTOR_BITS} 1 -o list.txt",
    )
    lines = (folder / "list.txt").read_text().splitlines()
    mutants = [_parse(number, line) for number, line in enumerate(lines, start=1)]
    commands = (mutant.command for mutant in mutants)
    yosys.run(folder, "read_rtlil base.il", *commands, f"write_verilog -noattr {NETLIST}")
    return mutants


def _parse(number: int, line: str) -> Mutant:
    command = re.split(r" -(?:wire|src) ", line)[0]
    options = dict(re.findall(r"-(mode|port|portbit|wire|wirebit) (\S+)", line))
    source = re.search(r"([^/ ]+\.s?v):(\d+)", line)
    where = f"port {options['port']}[{options['portbit']}]"
    if "wire" in options:
        where = f"{options['wire']}[{options['wirebit']}]"
    place = f"{source[1]}:{source[2]}" if source else "logic that Yosys made"
    return Mutant(number, command, place, f"{options['mode']} on {where}")


def is_equivalent(yosys: Yosys, top: str, folder: Path, mutant: Mutant) -> bool:
    """True only if every register and output provably keeps its value. A timeout proves nothing."""
    steps = (
        "read_rtlil base.il",
        # Only ports and registers are compared, so the logic between them may differ.
        "rename -hide w:* t:$*ff* %co:+[Q] x:* %u %d",
        f"copy {top} unchanged",
        _SELECT.sub("", mutant.command),
        f"equiv_make unchanged {top} both",
        "hierarchy -top both",
        "opt_merge -share_all",
        "opt_clean",
        "equiv_simple -seq 1 -short",
        "equiv_induct -seq 1",
        "equiv_status -assert",
    )
    script = folder / f"equivalence-{mutant.number}.ys"
    script.write_text("\n".join(steps) + "\n")
    return yosys.attempt(folder, ["yosys", "-q", "-s", script.name], EQUIVALENCE_SECONDS)[0]
