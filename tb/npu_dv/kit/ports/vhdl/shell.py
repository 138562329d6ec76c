"""A VHDL design inside an entity of plain vectors, one for each pin."""

from collections.abc import Iterator

from npu_dv.kit.ports.instance import SHELL
from npu_dv.kit.ports.rtl_types import Pin, RtlType
from npu_dv.kit.ports.vhdl import ghdl
from npu_dv.kit.ports.vhdl.declarations import declarations
from npu_dv.kit.ports.vhdl.elaboration import top_entity
from npu_dv.kit.ports.vhdl.rti import BIT, BOOLEAN, INTEGER, LOGIC, ROWS, WITH_EMPTY_MEMBERS
from npu_dv.kit.ports.vhdl.text import ENCODING, Sources
from npu_dv.kit.ports.wiring import Wiring

# The design's own packages may have any name, so ours are all spelled out.
_OURS, _IEEE = "work.npu_dv_pkg", "ieee.std_logic_1164"


def shelled(wiring: Wiring, sources: Sources) -> dict[str, bytes]:
    """The shell, and every file that it needs."""
    entity, pins = top_entity(wiring.design, sources), wiring.module.pins.values()
    ports = ";\n".join(
        f"  {pin.wire} : {'in' if wiring.drives(pin) else 'out'} "
        f"{_IEEE}.std_ulogic_vector({pin.type.bits - 1} downto 0)"
        for pin in pins
    )
    declared = declarations(entity, wiring.design.parameters)
    for position, port in enumerate(entity.ports, start=len(declared) - len(entity.ports)):
        pin = wiring.module.pins.get(port.name)
        if pin and wiring.drives(pin) and (start := _start(pin.type)):
            declared[position] = f"{declared[position][:-1]} := {start};"
    maps = [
        f"{keyword} map ({', '.join(f'{each.name} => {each.name}' for each in items)})"
        for keyword, items in (("generic", entity.generics), ("port", entity.ports))
        if items
    ]
    lines = [
        f"library ieee; {entity.context}",
        f"entity {SHELL} is port (\n{ports});\nend;",
        f"architecture shell of {SHELL} is",
        *declared,
        "begin",
        f"dut: entity work.{entity.name} {' '.join(maps)};",
        *(line for pin in pins for line in _process(pin, wiring.drives(pin))),
        "end;\n",
    ]
    return {
        ghdl.SUPPORT.name: ghdl.SUPPORT.read_bytes(),
        **sources.copies,
        f"{SHELL}.vhd": "\n".join(lines).encode(ENCODING),
    }


def _start(kind: RtlType) -> str:
    """Zeros, or the design's assertions and arithmetic would first meet U and integer'low."""
    if kind.element:
        return (inner := _start(kind.element)) and f"(others => {inner})"
    if kind.members:
        parts = {name: _start(member) for name, (_, member) in kind.members.items()}
        whole = all(parts.values()) and kind.declaration != WITH_EMPTY_MEMBERS
        return f"({', '.join(f'{name} => {x}' for name, x in parts.items())})" * whole
    if kind.declaration in (LOGIC, BIT, BOOLEAN):
        return "false" if kind.declaration == BOOLEAN else "'0'"
    return _typed(kind, str(_plainest(kind)))


def _typed(kind: RtlType, number: str) -> str:
    return number if kind.declaration == INTEGER else f"{kind.declaration}'val({number})"


def _process(pin: Pin, driven: bool) -> list[str]:
    moves = _moves(pin.type, pin.name, pin.wire, "0", driven)
    return [f"process ({pin.wire if driven else pin.name}) begin", *moves, "end process;"]


def _moves(kind: RtlType, path: str, wire: str, at: str, driven: bool) -> Iterator[str]:
    """Between the part `path` of a port, and the bits of `wire` from `at` up."""
    for name, (offset, member) in kind.members.items():
        yield from _moves(member, f"{path}.{name}", wire, f"{at} + {offset}", driven)
    if kind.element:
        low, high = sorted(kind.bounds)
        index = f"npu_dv_{path.count('npu_dv_')}"
        first = low if kind.unpacked else kind.bounds[1]
        steps = f"({index} - ({first}))" if first == low else f"(({first}) - {index})"
        inner = f"{path}{'(' * (not path.endswith(', '))}{index}"
        inner += ", " if kind.declaration == ROWS else ")"
        yield f"for {index} in {low} to {high} loop"
        yield from _moves(
            kind.element, inner, wire, f"{at} + {steps} * {kind.element.bits}", driven
        )
        yield "end loop;"
    elif not kind.members:
        yield _scalar(kind, path, wire, at, driven)


def _scalar(kind: RtlType, path: str, wire: str, at: str, driven: bool) -> str:
    if kind.declaration in (LOGIC, BIT, BOOLEAN):
        bit = f"{wire}({at})"
        if not driven:
            return f"{bit} <= {_OURS}.as_logic({path});"
        converted = {BIT: f"{_IEEE}.to_bit({bit})", BOOLEAN: f"{_OURS}.is_high({bit})"}
        return f"{path} <= {converted.get(kind.declaration, bit)};"
    bits, is_integer = f"{wire}({at} + {kind.bits - 1} downto {at})", kind.declaration == INTEGER
    if not driven:
        number = f"integer({path})" if is_integer else f"{kind.declaration}'pos({path})"
        return f"{bits} <= {_OURS}.as_bits({number}, {kind.bits});"
    low, high = kind.limits or (kind.choices[0], kind.choices[-1])
    number = f"{_OURS}.as_integer({bits}, {low}, {high}, {_plainest(kind)})"
    return f"{path} <= {_typed(kind, number)};"


def _plainest(kind: RtlType) -> int:
    low, high = kind.limits or (kind.choices[0], kind.choices[-1])
    return min(max(0, low), high)
