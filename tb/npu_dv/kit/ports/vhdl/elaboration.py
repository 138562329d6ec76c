"""Elaborates a VHDL entity's header with GHDL, to learn its ports."""

import difflib
import os
import tempfile
from functools import cached_property, lru_cache
from pathlib import Path

from npu_dv.kit.core.errors import ToolError, UsageError
from npu_dv.kit.ports.design import VHDL, Design
from npu_dv.kit.ports.elaboration import WIDEST_PIN, Elaboration
from npu_dv.kit.ports.rtl_types import Module, Pin
from npu_dv.kit.ports.vhdl import ghdl
from npu_dv.kit.ports.vhdl.declarations import declarations
from npu_dv.kit.ports.vhdl.rti import Dump, NoBitsError
from npu_dv.kit.ports.vhdl.text import ENCODING, Entity, Item, Sources

_PROBE = "npu_dv_probe"


class VhdlElaboration(Elaboration):
    """It sees nothing inside the design."""

    def __init__(self, design: Design) -> None:
        self.design, self._files = design, Sources(design.sources)
        if design.defines or design.interfaces:
            raise self.explained("VHDL has no defines and no interfaces; use parameters")
        entity = top_entity(design, self._files)
        lines = [
            f"library ieee; {entity.context}",
            f"entity {_PROBE} is end; architecture probe of {_PROBE} is",
            *declarations(entity, design.parameters),
            "begin end;\n",
        ]
        files = {**self._files.copies, f"{_PROBE}.vhd": "\n".join(lines).encode(ENCODING)}
        dump = Dump(_run_probe(design.top, tuple(files.items())), entity.context)
        pins = [self._pin(each, dump) for each in entity.ports]
        self.module = Module(
            design.top,
            {pin.name: pin for pin in pins if pin.type.bits},
            parameters={each.name: dump.value_of(each.name) for each in entity.generics},
            language=VHDL,
        )

    def _pin(self, port: Item, dump: Dump) -> Pin:
        try:
            kind = dump.type_of(port.name) if port.name.isidentifier() else None
        except NoBitsError:
            kind = None
        if kind is None:
            raise self.explained(
                f"`{port.name} : {port.type}` has no plain name, or no bits to drive or check; "
                "make the top an entity that converts it"
            )
        if kind.bits > WIDEST_PIN:
            raise self.explained(f"{port.name} has over {WIDEST_PIN:,} bits; test a smaller size")
        return Pin(port.name, port.direction, kind)

    def errors(self, *, fully: bool = False) -> str:
        """Those that GHDL finds in the header have been raised."""
        return ""

    def has(self, path: str) -> bool:
        return False

    def reads(self, module: str, member: str, port: str, bit: int) -> bool:
        return False

    def contains(self, module: str) -> bool:
        return module.lower() == self.design.top.lower()

    @cached_property
    def memory_files(self) -> list[str]:
        """Any string may be the name of one."""
        opening = any("file" in each.words for each in self._files.files)
        strings = {n[0] for each in self._files.files for n in each.tokens if n[0][0] == '"'}
        names = (os.fsdecode(each[1:-1].encode(ENCODING)) for each in strings if opening)
        return sorted(each for each in names if "." in each and len(each) < 255)


def top_entity(design: Design, sources: Sources) -> Entity:
    try:
        entity = sources.entity(design.top)
    except (ValueError, IndexError):
        entity = None
    if entity is None:
        _run_probe(design.top, tuple(sources.copies.items()), parse_only=True)
        near = ", ".join(difflib.get_close_matches(design.top.lower(), sources.entities, 12, 0))
        raise UsageError(
            f"{design.top}: the sources have no such entity (they have {near or 'none'}); "
            "correct top"
        )
    return entity


@lru_cache(maxsize=16)
def _run_probe(top: str, files: tuple[tuple[str, bytes], ...], *, parse_only: bool = False) -> str:
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as name:
        folder = Path(name)
        done = ghdl.imported(folder, {ghdl.SUPPORT.name: ghdl.SUPPORT.read_bytes(), **dict(files)})
        if not (done.status or parse_only):
            done = ghdl.run(folder, "-m", _PROBE)
        if not (done.status or parse_only):
            done = ghdl.run(folder, "-r", _PROBE, "--dump-rti", "--max-stack-alloc=0")
    if done.status < 0 or "GHDL Bug occurred" in done.printed:
        raise ToolError(f"ghdl broke down on {top}; try a later one:\n{done.complaint}")
    if done.status:
        told = done.complaint
        hint = (
            f"\n{_PROBE}.vhd declares its generics and ports. Correct `parameters`, add a missing "
            "package to the sources, or give a port without bounds some in a top of your own."
        )
        raise UsageError(f"ghdl rejects the RTL of {top}:\n{told}{hint * (_PROBE in told)}")
    return done.printed
