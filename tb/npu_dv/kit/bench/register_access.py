"""A driver's reads and writes of registers, by name and field."""

import difflib
import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.register_map import CLEARED, READ_ONLY, Element, Part, RegisterMap, Word

RESPONSES = ("OKAY", "EXOKAY", "SLVERR", "DECERR")
_PATH = re.compile(r"(?P<name>\w+)(?P<index>(\[\d{1,9}(, ?\d{1,9})*\])*)(\.(?P<field>\w+))?")


class RegisterAccess(ABC):
    """A path is "name", "name.field" or "name[3].field"."""

    def __init__(self, register_map: RegisterMap | None) -> None:
        self.register_map = register_map
        self._written: dict[Part, int] = {}  # the rw fields, since the last reset
        # For a register test, which is given the flags
        self.before_clearing: Callable[[list[Part]], Awaitable[None]] | None = None

    @abstractmethod
    async def bus_write(self, writes: Sequence[tuple[int, int, int]]) -> list[int]:
        """Each is an address, data and strobes. Returns the responses."""

    @abstractmethod
    async def bus_read(self, addresses: Sequence[int]) -> list[tuple[int, int]]:
        """The data and the response of each."""

    @abstractmethod
    async def bus_poll(self, address: int, mask: int, value: int, label: str) -> Any:
        """Reads until the bits of `mask` are as in `value`."""

    @abstractmethod
    def fail(self, kind: str, *lines: str) -> NoReturn: ...

    def forget(self) -> None:
        """A reset has come."""
        self._written.clear()

    async def write(self, paths: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """In the order given. A value is a number, a dictionary of fields, or for an array a
        sequence of those."""
        if not isinstance(paths or {}, Mapping):
            raise UsageError(f"write takes name=value or a dictionary, not {paths!r}")
        given = [
            each
            for path, value in (*(paths or {}).items(), *named.items())
            for each in self._assigned(path, value)
        ]
        parts = (each for _, values in given for each in values.items())
        cleared = [n for n, x in parts if n.access in CLEARED and x != n.idle]
        if self.before_clearing and cleared:
            await self.before_clearing(cleared)
        writes = [(n, each) for n, values in given for each in self._writes(n, values)]
        responses = await self.bus_write([each for _, each in writes]) if writes else []
        for (element, (address, _, _)), response in zip(writes, responses, strict=True):
            self.require_okay(response, f"the write to {element.name} at {address:#x}")

    async def read(self, path: str) -> Any:
        """A number or, for an array of registers, an array."""
        elements, field = self._found(path)
        wanted = [(each, self._readable(each, field)) for each in elements.flat]
        reads = [(each, word) for each, parts in wanted for word in self._map.words_of(*parts)]
        replies = await self.bus_read([word.address for _, word in reads])
        held = dict.fromkeys((each.name for each in elements.flat), 0)
        for (element, word), (data, response) in zip(reads, replies, strict=True):
            self.require_okay(response, f"the read of {element.name} at {word.address:#x}")
            held[element.name] |= word.taken(int(data), element.origin)
        lsb, bits, signed = _extent(elements.flat[0], field)
        values = [each >> lsb & (1 << bits) - 1 for each in held.values()]
        values = [each - (each >> bits - 1 << bits) * signed for each in values]
        if not elements.ndim:
            return values[0]
        return np.array(values, np.int64 if bits < 64 + signed else object).reshape(elements.shape)

    async def poll(self, path: str, value: int = 1) -> None:
        """Reads until it has this value. Of several words, each is awaited in turn."""
        elements, field = self._found(path)
        if elements.ndim:
            raise UsageError(
                f"{path} is an array; poll one element, such as {elements.flat[0].name}"
            )
        element = elements.item()
        lsb, bits, signed = _extent(element, field)
        parts, wanted = self._readable(element, field), _as_bits(path, value, bits, signed) << lsb
        if wanted & ~sum(each.ones << each.lsb for each in parts):
            raise UsageError(f"{path} cannot read {value:#x}: no readable field has those bits")
        for word in self._map.words_of(*parts):
            mask = word.mask(*parts)
            label = f"{path} at {word.address:#x} to read {int(value)}"
            await self.bus_poll(word.address, mask, word.placed(wanted, element.origin), label)

    def require_okay(self, response: int, access: str) -> None:
        if response:
            self.fail("register response", f"{access} was answered with {RESPONSES[response]}")

    @property
    def _map(self) -> RegisterMap:
        if self.register_map is None:
            raise UsageError("the design has no registers; add registers=AxiLite(...) or Apb(...)")
        return self.register_map

    def _found(self, path: str) -> tuple[Any, str]:
        """An array of elements, which may have no axis, and the field if it names one."""
        if not (parsed := isinstance(path, str) and _PATH.fullmatch(path)):
            raise UsageError(f'{path!r} names no register; write "name" or "name[3].field"')
        name, field = parsed["name"], parsed["field"] or ""
        if (elements := self._map.elements.get(name)) is None:
            raise UsageError(f"there is no register {name}; {_nearest(name, self._map.elements)}")
        index = tuple(map(int, re.findall(r"\d+", parsed["index"])))
        try:
            chosen = elements[(*index, ...)]
        except IndexError:
            shape = f"has the shape {elements.shape}" if elements.ndim else "is no array"
            raise UsageError(f"there is no {path}, as {name} {shape}; correct the index") from None
        if field:
            _part(chosen.flat[0], field)
        return chosen, field

    def _readable(self, element: Element, field: str) -> list[Part]:
        parts = [element.parts[field]] if field else element.parts.values()
        if readable := [each for each in parts if each.readable]:
            return readable
        name = element.parts[field].name if field else element.name
        raise UsageError(f"the map says that {name} cannot be read; to try it, use bus_read")

    def _assigned(self, path: str, value: Any) -> Iterator[tuple[Element, dict[Part, int]]]:
        elements, field = self._found(path)
        for element, each in _paired(path, elements, value):
            yield element, _values(element, {field: each} if field else each)

    def _writes(self, element: Element, values: dict[Part, int]) -> list[tuple[int, int, int]]:
        self._written |= {part: value for part, value in values.items() if part.access == "rw"}
        own = [each for each in element.parts.values() if each.access not in READ_ONLY]
        writes = []
        for word in self._map.words_of(*own):
            kept = {n: values.get(n, self._written.get(n, n.idle)) for n in word.parts}
            writes.append((word.address, word.data(kept), _strobes(word, element, own)))
        return writes


def _strobes(word: Word, element: Element, own: list[Part]) -> int:
    """All, but for the bytes of registers at other addresses, as on a bus wider than they are."""
    theirs = 0
    for each in word.parts:
        if each.origin - each.register.lsb != element.origin - element.register.lsb:
            theirs |= word.placed((1 << int(each.register.bits)) - 1, each.origin)
    return word.strobes() & ~word.strobes(theirs) | word.strobes(word.mask(*own))


def _paired(path: str, elements: Any, value: Any) -> Iterator[tuple[Element, Any]]:
    """A sequence that is shorter than the array fills its first elements."""
    if not elements.ndim:
        yield elements.item(), value
        return
    is_sequence = np.ndim(value) if isinstance(value, np.ndarray) else isinstance(value, Sequence)
    if not is_sequence or isinstance(value, str) or len(value) > len(elements):
        raise UsageError(
            f"{path} is an array of shape {elements.shape}; give a sequence that fits it, or "
            f'write one element with write({{"{elements.flat[0].name}": value}})'
        )
    for index, each in enumerate(value):
        yield from _paired(path, elements[index, ...], each)


def _values(element: Element, value: Any) -> dict[Part, int]:
    if isinstance(value, Mapping):
        parts = {_part(element, name): each for name, each in value.items()}
        values = {n: _as_bits(n.name, each, n.bits, n.signed) for n, each in parts.items()}
        refused = [each.name for each in parts if each.access in READ_ONLY]
    else:
        whole = _as_bits(element.name, value, element.register.bits, element.register.signed)
        values = {each: whole >> each.lsb & each.ones for each in element.parts.values()}
        spare = functools.reduce(lambda rest, n: rest & ~(n.ones << n.lsb), values, whole)
        if spare:
            raise UsageError(
                f"{element.name} has no field at bit {spare.bit_length() - 1}, which "
                f"{whole:#x} sets; add the field to the map, or use bus_write"
            )
        values = {each: value for each, value in values.items() if each.access not in READ_ONLY}
        refused = [] if values else [element.name]
    if refused:
        raise UsageError(f"the map says that {refused[0]} is read-only; to try it, use bus_write")
    return values


def _part(element: Element, field: str) -> Part:
    if field and field in element.parts:
        return element.parts[field]
    remedy = _nearest(str(field), element.parts) if element.register.fields else "it has none"
    raise UsageError(f"{element.name} has no field {field}; {remedy}")


def _extent(element: Element, field: str) -> tuple[int, int, bool]:
    """The lsb, the bits and the sign of a field, or of the whole register."""
    if field:
        return element.parts[field].lsb, element.parts[field].bits, element.parts[field].signed
    return 0, int(element.register.bits), element.register.signed


def _as_bits(name: str, value: Any, bits: int, signed: bool) -> int:
    value = value.item() if isinstance(value, np.ndarray | np.generic) and not value.ndim else value
    lowest = -(1 << bits - 1) if signed else 0
    highest = lowest + (1 << bits) - 1
    if not isinstance(value, int):
        raise UsageError(f"{name} is given a {type(value).__name__}; give a whole number")
    if not lowest <= value <= highest:
        sign = ", or declare it signed=True" * (value < 0 and not signed)
        raise UsageError(f"{name} cannot hold {value}; keep it within {lowest} to {highest}{sign}")
    return value & (1 << bits) - 1


def _nearest(name: str, known: Iterable[str]) -> str:
    lower = {each.lower(): each for each in known}
    if near := difflib.get_close_matches(name.lower(), lower, 1):
        return f"did you mean {lower[near[0]]}?"
    return "use " + ", ".join(list(lower.values())[:20]) + ", ..." * (len(lower) > 20)
