"""A register map from SystemRDL, which systemrdl-compiler elaborates."""

import math
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.design import listed
from npu_dv.kit.ports.register_map import MOST_REGISTER_VALUES, BitField, Register
from npu_dv.kit.ports.systemrdl_text import FlatText

# By the Python file that read them, for its fingerprint and for a farm
FILES_READ: dict[Path, set[Path]] = defaultdict(set)
LARGEST_TESTED_MEMORY = 1024
_ON_WRITE = {"woclr": "w1c", "woset": "w1s", "wot": "w1t", "wzc": "w0c", "wzs": "w0s", "wzt": "w0t"}


def read_systemrdl(
    files: str | Path | Sequence[str | Path],
    *,
    top: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    defines: Mapping[str, str | int] | None = None,
    include_folders: Sequence[str | Path] = (),
) -> dict[str, Register]:
    """The registers of the addrmap `top`, or of the last. Paths start from the caller's folder."""
    caller = Path(sys._getframe(1).f_code.co_filename).resolve()
    paths, folders = (
        [Path(os.path.normpath(caller.parent / each)) for each in listed(given)]
        for given in (files, include_folders)
    )
    if not paths:
        raise UsageError("read_systemrdl is given no file; name one")
    texts = [FlatText(path, folders) for path in paths]
    FILES_READ[caller].update(path for text in texts for path in text.files)
    macros = {name: str(value) for name, value in (defines or {}).items()}
    with tempfile.TemporaryDirectory(prefix="npu-dv-") as folder:
        reader = _Reader({f"{folder}/{n}.rdl": text for n, text in enumerate(texts)}, paths[-1])
        return reader.registers(top, dict(parameters or {}), macros)


class _Reader:
    """It is the compiler's message printer too."""

    def __init__(self, copies: Mapping[str, FlatText], last: Path) -> None:
        self._copies, self._last = copies, last

    def print_message(self, severity: Any, text: str, source: Any) -> None:
        if severity.name in ("ERROR", "FATAL"):
            self._refuse(
                source, f"{' '.join(text.split())[:300].rstrip('.')}; correct the SystemRDL"
            )

    def _refuse(self, source: Any, said: str) -> NoReturn:
        place = str(self._last)
        if hasattr(source, "line") and source.path in self._copies:
            place = self._copies[source.path].places[: source.line][-1]
        raise UsageError(f"{place}: {said}")

    def registers(
        self, top: str | None, parameters: dict[str, Any], defines: dict[str, str]
    ) -> dict[str, Register]:
        try:
            # Its import wraps both streams, and these put them back.
            with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr):
                from systemrdl.compiler import RDLCompiler
        except ImportError as error:
            raise UsageError(
                f"{self._last}: reading SystemRDL needs systemrdl-compiler; run `make setup "
                "EXTRAS=rdl` in a checkout, or else `pip install 'npu-dv[rdl]'`"
            ) from error
        compiler, found = RDLCompiler(message_printer=self), {}
        try:
            for name, text in self._copies.items():
                Path(name).write_text(str(text), encoding="utf-8")
                compiler.compile_file(name, defines=defines)
            root = compiler.elaborate(top, parameters=parameters).top
        except RecursionError:
            self._refuse(None, "it nests too deeply; flatten its components or expressions")
        for node in _leaves(root):
            name = "_".join(each.inst_name for each in _lineage(node))
            if name in found:
                self._refuse(node.inst_src_ref, f"two registers would be named {name}; rename one")
            try:
                found[name] = _register(node) if _is_register(node) else _memory(node)
            except UsageError as error:
                self._refuse(node.inst_src_ref, f"{name}: {error}")
        return found


def _is_register(node: Any) -> bool:
    return bool(node.component_type_name == "reg")


def _leaves(parent: Any) -> Iterator[Any]:
    """Registers, and memories that have none."""
    for node in parent.children():
        if _is_register(node) or (node.component_type_name == "mem" and not node.registers()):
            yield node
        else:
            yield from _leaves(node)


def _lineage(node: Any) -> list[Any]:
    """From below the top addrmap."""
    return [] if node.parent.parent is None else [*_lineage(node.parent), node]


def _axes(node: Any) -> tuple[list[int], list[int]]:
    """The count and the stride of each axis of its own arrays, and of those that hold it."""
    counts: list[int] = []
    strides: list[int] = []
    for each in _lineage(node):
        shape = each.array_dimensions or []
        counts += shape
        strides += (each.array_stride * math.prod(shape[n + 1 :]) for n in range(len(shape)))
    if math.prod(counts) > MOST_REGISTER_VALUES:
        raise UsageError(f"it has over {MOST_REGISTER_VALUES:,} elements; test a smaller size")
    return counts, strides


def _inherits(node: Any, name: str) -> bool:
    """Whether it has the property, or anything above it has."""
    if node.parent is None:
        return False
    return (name in node.list_properties() and bool(node.get_property(name))) or _inherits(
        node.parent, name
    )


def _named(field: Any, name: str) -> str:
    return str(getattr(field.get_property(name), "name", ""))


def _register(node: Any) -> Register:
    fields, bits = node.fields(), node.get_property("regwidth")
    if bits > node.get_property("accesswidth") and _inherits(node, "bigendian"):
        raise UsageError("a wide register must have its lowest word first; split it into words")
    counts, strides = _axes(node)
    any_write_acts = any(
        each.get_property("swmod") or _named(each, "onwrite") not in ("", *_ON_WRITE)
        for each in fields
        if each.is_sw_writable
    )
    any_read_acts = any(n.get_property("swacc") or _named(n, "onread") == "ruser" for n in fields)
    return Register(
        node.raw_absolute_address,
        bits,
        count=tuple(counts) or None,
        stride=tuple(strides) or None,
        fields={each.inst_name: _field(each) for each in fields},
        volatile=any_write_acts,
        # A write to an alias is meant to land in another register.
        tested=not (any_read_acts or node.is_alias or _inherits(node, "donttest")),
    )


def _field(node: Any) -> BitField:
    if node.msb < node.lsb:
        raise UsageError(f"{node.inst_name} has its highest bit first (msb0); write it [high:low]")
    on_read, on_write = _named(node, "onread"), _named(node, "onwrite")
    stated = node.get_property("reset")
    reset = stated if isinstance(stated, int) else None  # or it follows a signal or a field
    if not node.is_sw_writable:
        access = "rc" if on_read == "rclr" else "ro"
    elif not node.is_sw_readable:
        access = "wo"
        if on_write in _ON_WRITE:  # a reset value is what a write to its neighbours carries
            reset = (1 << node.width) - 1 if on_write.startswith("wz") else 0
    else:
        access = "pulse" if node.get_property("singlepulse") else _ON_WRITE.get(on_write, "rw")
    changers = ("counter", "hwset", "hwclr", "swwe", "swwel")
    volatile = node.is_hw_writable or any(map(node.get_property, changers))
    changed_by_reads = bool(on_read) and access != "rc"
    excluded = _inherits(node, "donttest") or _inherits(node, "dontcompare")
    return BitField(
        node.low,
        node.width,
        access=access,
        reset=reset,
        signed="is_signed" in node.list_properties() and bool(node.get_property("is_signed")),
        volatile=bool(volatile or changed_by_reads or _named(node, "sw") == "rw1"),
        tested=not (excluded or (changed_by_reads and (on_read != "rclr" or reset))),
    )


def _memory(node: Any) -> Register:
    """An array of its entries, or of as many as an array may have."""
    (counts, strides), entries = _axes(node), node.get_property("mementries")
    access = "rw" if node.is_sw_writable and node.is_sw_readable else "ro"
    return Register(
        node.raw_absolute_address,
        node.get_property("memwidth"),
        count=(*counts, min(entries, MOST_REGISTER_VALUES // math.prod(counts))),
        stride=(*strides, node.size // entries),
        access=access if node.is_sw_readable else "wo",
        tested=(
            access == "rw"
            and entries * math.prod(counts) <= LARGEST_TESTED_MEMORY
            and not (_inherits(node, "donttest") or _inherits(node, "dontcompare"))
        ),
    )
