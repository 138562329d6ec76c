"""Settings in registers, and the bus accesses that write and read them back."""

import itertools
import random
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.axi_stream import find_pin
from npu_dv.kit.ports.channel import Channel, Configurator, Transfer
from npu_dv.kit.ports.design import listed
from npu_dv.kit.ports.fields import limited
from npu_dv.kit.ports.operand import Framing, Operand
from npu_dv.kit.ports.register_map import Register, RegisterMap
from npu_dv.kit.ports.rtl_types import WiringError
from npu_dv.kit.ports.stream import Beats
from npu_dv.kit.ports.verilog import require_name, sized
from npu_dv.kit.ports.wiring import Wiring
from npu_models.numerics.arrays import Array
from npu_models.numerics.layout import Field


class Access(NamedTuple):
    address: int
    data: int
    strobes: int  # of a write
    mask: int  # the bits of a read that are compared
    label: str


def _is_setting(access: str, tested: bool) -> bool:
    return tested and access in ("rw", "wo")


def _by_field(declared: Mapping[str, Register], word_bits: int) -> dict[str, Register]:
    """Each field as a register of its own, named register_field."""
    found: dict[str, Register] = {}
    for name, register in declared.items():
        steps = register.stride or -(-(register.lsb + register.bits) // word_bits) * word_bits // 8
        split = {
            f"{name}_{own}": Register(
                register.address,
                each.bits,
                signed=each.signed,
                lsb=register.lsb + each.lsb,
                count=register.count,
                stride=steps,
                readable=register.readable,
                reset=each.reset,
                access=str(each.access),
                volatile=each.volatile,
                tested=each.tested,
            )
            for own, each in (register.settled(register.reset) if register.fields else ())
        }
        for full, each in (split or {name: register}).items():
            if full in found:
                raise UsageError(f"two registers or fields are named {full}; rename one")
            readable = each.readable and each.tested and each.access != "wo"
            found[full] = replace(each, readable=readable)
    return found


class RegisterFile:
    """Plans the accesses that put an operation's values into the registers."""

    def __init__(
        self, declared: Mapping[str, Register], wiring: Wiring, word_bits: int, address_bits: int
    ) -> None:
        self._idle: dict[int, int] = {}  # by address: what fields that are no settings are given
        if any(each.fields or each.access != "rw" for each in declared.values()):
            for word in RegisterMap(declared, word_bits, address_bits).words:
                others = {n: n.idle for n in word.parts if not _is_setting(n.access, n.tested)}
                self._idle[word.address] = word.data(others)
        self._declared, self._bits = _by_field(declared, word_bits), word_bits
        self._positions = {n: each.positions(word_bits) for n, each in self._declared.items()}
        self.operands = tuple(
            wiring.within_ranges(
                limited(
                    Operand(Field(name, n.bits, n.signed), listed(n.count), Framing(once=True)),
                    n.range,
                    n.values,
                )
            )
            for name, n in self._declared.items()
            if _is_setting(n.access, n.tested)
        )
        self._steady = [n.name for n in self.operands if not self._declared[n.name].volatile]
        for access in self.words({n.name: np.zeros((), int) for n in self.operands}):
            if not 0 <= access.address < 1 << address_bits:
                raise UsageError(
                    f"{access.label} is beyond the bus's {address_bits} address bits; give its "
                    "offset within the design"
                )

    def words(self, values: Mapping[str, Array], *, readable: bool = False) -> list[Access]:
        """Fields that share a word share an access."""
        words: dict[int, Access] = {}
        size, ones = self._bits // 8, (1 << self._bits) - 1
        for name, register in self._declared.items():
            if name not in values or (readable and not register.readable):
                continue
            positions = self._positions[name]
            given = np.broadcast_to(values[name], positions.shape)
            for index, position in np.ndenumerate(positions):
                word, shift = divmod(position, self._bits)
                mask = (1 << register.bits) - 1 << shift
                data = int(given[index]) << shift & mask
                while mask:
                    label = f"{name}{list(index) or ''} at {word * size:#x}"
                    old = words.get(word, Access(word * size, 0, (1 << size) - 1, 0, label))
                    if old.mask & mask:
                        raise UsageError(
                            f"{label} overlaps {old.label}; correct its address or lsb"
                        )
                    words[word] = old._replace(
                        data=old.data | data & ones, mask=old.mask | mask & ones
                    )
                    word, data, mask = word + 1, data >> self._bits, mask >> self._bits
        return list(words.values())

    def in_parts(self, access: Access) -> list[Access]:
        """Two writes of some bytes each, with the wrong data in the bytes that are not strobed."""
        some = zlib.crc32(repr(access).encode()) & access.strobes
        parts = []
        for strobes in (some, access.strobes ^ some):
            idle = sum(0xFF << 8 * n for n in range(self._bits // 8) if not strobes >> n & 1)
            parts.append(access._replace(data=access.data ^ idle, strobes=strobes))
        return parts

    def steps(
        self, values: Mapping[str, Array], after_reset: bool, *, strobes: bool, ordered: bool
    ) -> Iterator[tuple[str, bool, list[Access]]]:
        """What each is for, whether it writes, and its accesses."""
        stated = {n: np.asarray(r.reset) for n, r in self._declared.items() if r.reset is not None}
        if after_reset and (accesses := self.words(stated, readable=True)):
            yield "the value after reset", False, accesses
        settings = {each.name: values[each.name] for each in self.operands if each.name in values}
        writes = [
            each._replace(data=each.data | self._idle.get(each.address, 0))
            for each in self.words(settings)
        ]
        if not ordered:  # or a write that also lands in a later register would be written over
            random.Random(repr(writes)).shuffle(writes)
        yield (
            "the write",
            True,
            [n for each in writes for n in self.in_parts(each)] if strobes else writes,
        )
        if accesses := self.words(
            {n: settings[n] for n in self._steady if n in settings}, readable=True
        ):
            yield "the value read back", False, accesses


class RegisterBus(ABC):
    """Takes Registers by name, in a dictionary or as keywords. `pins` renames signals that the
    prefix does not find."""

    def __init__(
        self,
        prefix: str,
        registers: Mapping[str, Register] | None = None,
        /,
        *,
        pins: Mapping[str, str] | None = None,
        strobes: bool = False,
        ordered: bool = False,
        checked_by_driver: Sequence[str] = (),
        **declared: Register,
    ) -> None:
        if not isinstance(registers or {}, Mapping):
            raise UsageError(
                f"{registers!r} is no register map; give a dictionary of Registers, or "
                "read_systemrdl(file)"
            )
        declared = {**(registers or {}), **declared}
        for name, each in declared.items():
            require_name(name)
            if not isinstance(each, Register):
                raise UsageError(
                    f"{name}={each!r} is no register; write {name}=Register(address, bits)"
                )
        if not declared:
            raise UsageError(f"{prefix} has no register; add one, or tie its pins")
        self.prefix, self.pins, self.strobes, self.registers = prefix, pins or {}, strobes, declared
        self.ordered, self.checked_by_driver = ordered, listed(checked_by_driver)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"

    @abstractmethod
    def connect(self, name: str, wiring: Wiring, *, is_input: bool) -> None: ...

    def optional(self, wiring: Wiring, signal: str) -> str | None:
        return self.pins.get(signal) or find_pin(wiring.module, self.prefix, signal)

    def required(self, wiring: Wiring, signal: str) -> str:
        if pin := self.optional(wiring, signal):
            return pin
        raise WiringError(
            f'{self.prefix}_{signal} is missing; name it with pins={{"{signal}": ...}}'
        )

    def width(self, wiring: Wiring, signal: str) -> int:
        return wiring.module.select(self.required(wiring, signal)).type.bits

    def tie_low(self, wiring: Wiring, *signals: str) -> None:
        for pin in filter(None, (self.optional(wiring, signal) for signal in signals)):
            if pin not in wiring.design.tied:
                bits = wiring.module.select(pin)
                wiring.drive(bits.pin, int(bits.offsets), bits.type.bits, sized(0, bits.type.bits))

    def add_registers(
        self,
        wiring: Wiring,
        signals: tuple[str, str, str],
        transfer: Callable[[str, bool, list[Access]], Transfer | None],
    ) -> None:
        """`signals` are the write's address, data and strobes."""
        address, data, strobes = signals
        if self.strobes:
            self.required(wiring, strobes)
        widths = self.width(wiring, data), self.width(wiring, address)
        if wiring.design.registers is self:
            readable = any(self.optional(wiring, each) for each in ("rdata", "prdata"))
            found = RegisterMap(
                self.registers,
                *widths,
                strobes=self.strobes,
                readable=readable,
                checked_by_driver=self.checked_by_driver,
            )
            wiring.register_map = found
            return
        file = RegisterFile(self.registers, wiring, *widths)

        def transfers(values: Mapping[str, Array], after_reset: bool) -> list[Transfer]:
            steps = file.steps(values, after_reset, strobes=self.strobes, ordered=self.ordered)
            return list(filter(None, itertools.starmap(transfer, steps)))

        wiring.configurators.append(Configurator(file.operands, transfers))


def access_beats(channel: Channel, accesses: Sequence[Access], **columns: Any) -> Beats:
    """A packet for each access. A column is a constant, or names a part of the access."""
    values = {
        name: np.array(
            [[getattr(n, part) if isinstance(part, str) else part] for n in accesses], object
        )
        for name, part in columns.items()
    }
    return channel.stream.pack(values, np.ones(len(accesses), bool))


def access_replies(
    channel: Channel, accesses: Sequence[Access], data: str = ""
) -> dict[str, tuple[Array, Array]]:
    """Any field but `data` is a response, which must be zero."""
    replies = {}
    for name, slot in channel.stream.slots.items():
        rows = [(n.data, n.mask) if name == data else (0, slot.field.highest) for n in accesses]
        values, masks = np.array(rows, slot.field.dtype).T
        replies[name] = values, masks
    return replies
