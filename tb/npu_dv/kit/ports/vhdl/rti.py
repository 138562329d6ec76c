"""Reads types and constants, as elaborated, from what `ghdl -r --dump-rti` prints."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from npu_dv.kit.ports.rtl_types import RtlType

# What an RtlType's `declaration` is, beside the full name of an enumeration
LOGIC, BIT, BOOLEAN, INTEGER, ROWS = "std_ulogic", "bit", "boolean", "integer", "rows"
WITH_EMPTY_MEMBERS = "record"  # which are left out
_LINE = re.compile(r"( *)ghdl_rtik_(\w+?)(?:, D=\d+)?(?:, sloc=[\d:]+)?[:;] (.*)")
_RANGE = re.compile(r"(-?\d+) (to|downto) (-?\d+)")


class NoBitsError(Exception):
    """A type such as real or time, or an array whose index is no integer."""


@dataclass
class _Type:
    kind: str
    text: str
    package: "_Package"
    elements: dict[str, str] = field(default_factory=dict)


@dataclass
class _Package:
    name: str
    types: dict[str, _Type] = field(default_factory=dict)


class Dump:
    """`objects` are the top architecture's constants and signals: each one's type and value."""

    def __init__(self, printed: str, context: str) -> None:
        self.objects: dict[str, tuple[str, str]] = {}
        self._packages: list[_Package] = []
        in_top, latest = False, None
        for indent, kind, rest in (n.groups() for n in map(_LINE.match, printed.split("\n")) if n):
            name, _, text = rest.partition(
                ": " if kind in ("element", "signal", "constant") else " is "
            )
            if not indent:
                in_top = kind == "architecture"
                self._packages.append(_Package(rest))
            elif kind == "element" and latest:
                latest.elements[name] = text
            elif "type" in kind:
                latest = self._packages[-1].types[name] = _Type(kind, text, self._packages[-1])
            elif in_top and kind in ("signal", "constant"):
                declared, _, value = text.partition(" := ")
                self.objects[name] = declared, value
        # Two packages may use one name, and the entity sees those that it names.
        used = set(re.findall(r"\w+", context.lower()))
        self._packages.sort(key=lambda each: each.name in used)

    def type_of(self, name: str) -> RtlType:
        return self._type(self.objects[name.lower()][0], None, [])

    def value_of(self, name: str) -> int | float | str:
        declared, text = self.objects[name.lower()]
        if declared.startswith("string"):
            return text[1:-1].replace('""', '"')
        if bits := re.fullmatch(r"""["']([01]+)["']""", text):
            negative = bits[1][0] == "1" and "unsigned" not in declared and "signed" in declared
            return int(bits[1], 2) - (negative << len(bits[1]))
        for convert in (int, float):
            with suppress(ValueError):
                return convert(text)
        return {"true": True, "false": False}.get(text, text)

    def _named(self, name: str, seen_from: _Type | None) -> _Type:
        """A package sees its own types, and those of packages before it."""
        home = [seen_from.package] if seen_from else []
        for package in (*home, *reversed(self._packages)):
            if (found := package.types.get(name)) and found is not seen_from:
                return found
        raise NoBitsError

    def _type(self, text: str, seen_from: _Type | None, outer: list[str]) -> RtlType:
        """`outer` are constraints that an enclosing subtype gives this one."""
        text, _, element = text.partition(" of ")
        name, rest = re.split(r"(?=[ (])|$", text, maxsplit=1)
        constraints = outer or list(_bracketed(rest))
        if name == INTEGER or _RANGE.fullmatch(text):
            return _integer(_RANGE.search(text))
        if name in (LOGIC, BIT, BOOLEAN):
            return RtlType(1, declaration=name)
        if element:
            return self._array(name, constraints, self._type(element, seen_from, constraints[1:]))
        if re.fullmatch(r"(unresolved_|u_)?([su]fixed|float)", name):  # of generic packages
            return self._array(name, constraints, RtlType(1, declaration=LOGIC))
        found = self._named(name, seen_from)
        if found.kind in ("type_e8", "type_e32", "type_b1"):
            return _enumeration(name, found, rest)
        if "record" in found.kind and found.text.startswith("record"):
            return self._record(found, constraints[0] if constraints else "")
        if found.kind == "type_array":
            element = found.text.partition(") of ")[2]
            return self._array(name, constraints, self._type(element, found, constraints[1:]))
        if found.kind.startswith(("type_i", "subtype")):
            base = self._type(found.text, found, constraints)
            limits = _RANGE.search(rest)
            return _integer(limits) if limits and base.declaration == INTEGER else base
        raise NoBitsError

    def _record(self, record: _Type, constraint: str) -> RtlType:
        given = {n.partition("(")[0].strip(): list(_bracketed(n)) for n in _commas(constraint)}
        types = {n: self._type(x, record, given.get(n, [])) for n, x in record.elements.items()}
        members: dict[str, tuple[int, RtlType]] = {}
        bits = offset = sum(each.bits for each in types.values())
        for name, member in types.items():
            offset -= member.bits
            members |= {name: (offset, member)} if member.bits else {}
        return RtlType(
            bits, members=members, declaration=WITH_EMPTY_MEMBERS * (len(members) < len(types))
        )

    def _array(self, name: str, constraints: list[str], element: RtlType) -> RtlType:
        ranges = (
            [_RANGE.fullmatch(n.strip()) for n in _commas(constraints[0])] if constraints else []
        )
        if not ranges:
            raise NoBitsError
        for depth, found in enumerate(reversed(ranges)):
            if not found:
                raise NoBitsError
            left, right = int(found[1]), int(found[3])
            count = max(0, 1 + (right - left if found[2] == "to" else left - right))
            is_vector = element.declaration in (LOGIC, BIT)
            element = RtlType(
                count * element.bits,
                signed=is_vector and bool(re.search(r"(^|_)(signed|sfixed)$", name)),
                element=element,
                bounds=(left, right),
                unpacked=not is_vector,
                declaration=ROWS * bool(depth),
            )
        return element


def _integer(limits: re.Match[str] | None) -> RtlType:
    low, high = sorted((int(limits[1]), int(limits[3]))) if limits else (-(2**31), 2**31 - 1)
    bits = max(1, max(high, -1 - low).bit_length() + (low < 0))
    return RtlType(bits, signed=low < 0, limits=(low, high), declaration=INTEGER)


def _enumeration(name: str, found: _Type, constraint: str) -> RtlType:
    literals = re.findall(r"'.'|[^\s(),]+", found.text)
    library = "std" if found.package.name in ("standard", "textio") else "work"
    whole = RtlType(
        max(1, (len(literals) - 1).bit_length()),
        choices=tuple(range(len(literals))),
        declaration=f"{library}.{found.package.name}.{name}",
    )
    if ends := re.search(r"range (\S+) \w+ (\S+)", constraint):
        low, high = sorted(map(literals.index, ends.groups()))
        return replace(whole, choices=whole.choices[low : high + 1])
    return whole


def _bracketed(text: str) -> Iterator[str]:
    """What each outermost pair of brackets holds."""
    depth = start = 0
    for at, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if character == "(" and depth == 1:
            start = at + 1
        elif character == ")" and depth == 0:
            yield text[start:at]


def _commas(text: str) -> Iterator[str]:
    depth = start = 0
    for at, character in enumerate(f"{text},"):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            yield text[start:at]
            start = at + 1
