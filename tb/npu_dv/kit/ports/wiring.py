"""Joins each pin of a design to the harness's streams, and finds those that nothing joins."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.channel import BusRoute, Channel, Configurator
from npu_dv.kit.ports.design import Design, listed
from npu_dv.kit.ports.elaboration import Elaboration
from npu_dv.kit.ports.fields import limited
from npu_dv.kit.ports.interrupt import Interrupt
from npu_dv.kit.ports.memory_port import MemoryPort
from npu_dv.kit.ports.operand import Operand
from npu_dv.kit.ports.register_map import RegisterMap
from npu_dv.kit.ports.rtl_types import Module, Pin, RtlType, WiringError
from npu_dv.kit.ports.stream import Stream
from npu_dv.kit.ports.verilog import joined, part_of, sized, vector
from npu_models.numerics.errors import ParameterError

MOST_CHANNELS = 256
ENABLE = "design_enabled"
CLOCK_NAME = re.compile(r"(?i)(^|[_.])[aph]?(clk|clock)(\d?x?|_.*)$")
RESET_NAME = re.compile(r"(?i)(^|[_.])(?P<first>n_?)?[aps]?(rst|reset)_?(?P<low>n|b|ni|l)?(_|$)")


def is_active_low(reset: re.Match[str]) -> bool:
    return bool(reset["first"] or reset["low"])


class Wiring:
    """Port kinds add channels, and HDL between those and the pins. That HDL is synthesizable."""

    def __init__(self, design: Design, module: Module) -> None:
        self.design, self.module = design, module
        self.channels: dict[str, Channel] = {}
        self.configurators: list[Configurator] = []
        self.memories: dict[str, MemoryPort] = {}
        self.register_map: RegisterMap | None = None
        self.bus_write: BusRoute | None = None
        self.bus_read: BusRoute | None = None
        self.interrupts: dict[str, str] = {}  # each pin's channel
        self.declarations: list[str] = []
        self.logic: list[str] = []
        self.longest_delay = 0
        self.awaiting_done: list[str] = []  # ports with a start
        self._drivers: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        self._read: dict[str, int] = defaultdict(int)  # a mask of bits
        try:
            self._connect()
        except ParameterError as error:
            raise WiringError(str(error)) from error

    def _connect(self) -> None:
        design = self.design
        if not design.driven and (design.registers or design.interrupt):
            raise UsageError(
                "`registers` and `interrupt` are for a driver; subclass DriverBench, or give the "
                "registers as `settings`"
            )
        if design.driven and not (design.all_inputs or design.registers or design.settings):
            raise UsageError(
                "a driver needs `registers`, `settings` or a port in `inputs`; add one"
            )
        if not design.driven and not (design.all_inputs and design.all_outputs):
            raise UsageError("the design needs a port in `inputs` and one in `outputs`; add them")
        for clock in listed(design.clock):
            self.drive_bit(clock, "clk")
        for reset in listed(design.reset):
            self.drive_bit(
                reset, "rst_n" if design.reset_active_low and reset[:1] != "!" else "!rst_n"
            )
        if design.enable:
            self.declare(ENABLE)
            self.drive_bit(design.enable, ENABLE)
        for ports, is_input in ((design.all_inputs, True), (design.all_outputs, False)):
            for name, port in ports.items():
                self._port(name, port, is_input)
        for number, port in enumerate(listed(design.settings)):
            self._port(f"settings{number or ''}", port, True)
        if design.registers:
            self._port("registers", design.registers, True)
            if not self.register_map:
                raise UsageError("`registers` is no register bus; give AxiLite(...) or Apb(...)")
        for name, port in design.memories.items():
            self._port(name, port, False)
            if name not in self.memories:
                raise UsageError(f"{name} is no memory port; give Axi4, Obi or Sram")
        if misplaced := self.memories.keys() - design.memories.keys():
            raise UsageError(f"{min(misplaced)} is a memory port; move it to `memories`")
        for number, pin in enumerate(listed(design.interrupt)):
            Interrupt(pin).connect(f"interrupt{number or ''}", self, is_input=False)
        if self.awaiting_done:
            raise UsageError(
                f"{self.awaiting_done[0]} has a start, and no output has a done; add done="
            )
        for name, value in design.tied.items():
            bits = self.module.select(name)
            for offset in bits.offsets.flat:
                self.drive(bits.pin, int(offset), bits.type.bits, sized(int(value), bits.type.bits))
        self._share_clock_and_reset()
        self._require_drivers()
        if unknown := design.ranges.keys() - self.operands.keys():
            raise UsageError(
                f"ranges names {min(unknown)}, which is no field of an input; remove it"
            )

    def _port(self, name: str, port: Any, is_input: bool) -> None:
        if isinstance(port, Stream):
            self._stream(name, port, is_input)
        elif hasattr(port, "connect"):
            port.connect(name, self, is_input=is_input)
        else:
            raise UsageError(f"{name} is {port!r}, which is no port; wrap fields in Pins(...)")

    def _stream(self, name: str, stream: Stream, is_input: bool) -> None:
        wanted = {stream.port(signal): bits for signal, bits in stream.widths.items()}
        found = {n: self.module.pins[n].type.bits for n in wanted if n in self.module.pins}
        if problems := port_problems(wanted, found):
            raise WiringError(problems)
        for signal, bits in stream.widths.items():
            pin = self.module.pins[stream.port(signal)]
            if (signal == "tready") != is_input:
                self.drive(pin, 0, bits, f"{name}_{signal}")
            else:
                self.logic.append(f"assign {name}_{signal} = {self.read(pin, 0, bits)};")
        operands = [Operand(n.field, (n.count,) * (n.count > 1)) for n in stream.slots.values()]
        if is_input and not self.design.block:
            operands = list(map(self.within_ranges, operands))
        self.add(Channel(name, stream, is_input, tuple(operands)))

    def within_ranges(self, operand: Operand) -> Operand:
        limits = self.design.ranges.get(operand.name)
        return operand if limits is None else limited(operand, limits)

    def add(self, channel: Channel) -> None:
        if len(self.channels) == MOST_CHANNELS:
            raise UsageError(f"the design has over {MOST_CHANNELS} ports; test a part of it")
        channel = replace(channel, scored=False) if self.design.driven else channel
        if self.channels.setdefault(channel.name, channel) is not channel:
            raise UsageError(f"two ports are named {channel.stream.prefix}; rename one")

    def declare(self, name: str, bits: int = 1, initial: int | None = None) -> str:
        start = "" if initial is None else f" = {sized(initial, bits)}"
        self.declarations.append(f"logic {vector(bits)}{name}{start};")
        return name

    def delayed(self, expression: str, bits: int, cycles: int) -> str:
        """Counts only cycles in which the design is enabled. A reset empties it."""
        if not (isinstance(cycles, int) and 0 <= cycles <= 2**16):
            raise UsageError(f"a latency or delay is {cycles!r}; give 0 to 65536 cycles")
        self.longest_delay = max(self.longest_delay, cycles)
        if not cycles:
            return f"({expression})"
        line, width = (
            self.declare(f"delay{len(self.declarations)}", bits * cycles, 0),
            bits * cycles,
        )
        shifted = joined(
            [f"({expression})", *[part_of(line, width, 0, width - bits)] * (cycles > 1)]
        )
        moving = f"if ({ENABLE}) " * bool(self.design.enable)
        self.logic.append(
            f"always @(posedge clk) if (!rst_n) {line} <= 0; else {moving}{line} <= {shifted};"
        )
        return part_of(line, width, width - bits, bits)

    def drive(self, pin: Pin, offset: int, bits: int, expression: str) -> None:
        if pin.direction == "output":
            raise WiringError(f"{pin.name} is an output, but the bench would drive it")
        self._drivers[pin.name].append((offset, bits, expression))

    def read(self, pin: Pin, offset: int, bits: int) -> str:
        if pin.direction in ("input", "shared"):
            raise WiringError(f"{pin.name} is an input, but the bench would read it")
        self._read[pin.name] |= (1 << bits) - 1 << offset
        return part_of(pin.wire, pin.type.bits, offset, bits)

    def _bit(self, text: str) -> tuple[Pin, int, str]:
        """A name that starts with ! is active low."""
        if not isinstance(text, str):
            raise UsageError(f"{text!r} is not the name of a pin; give a string")
        bits = self.module.select(text.removeprefix("!"))
        if (width := bits.type.bits * bits.offsets.size) != 1:
            raise WiringError(f"{text} has {width} bits, not 1")
        return bits.pin, int(bits.offsets.item()), "!" * text.startswith("!")

    def drive_bit(self, text: str, expression: str) -> None:
        pin, offset, negation = self._bit(text)
        self.drive(pin, offset, 1, f"!({expression})" if negation else expression)

    def read_bit(self, text: str) -> str:
        pin, offset, negation = self._bit(text)
        return negation + self.read(pin, offset, 1)

    def _share_clock_and_reset(self) -> None:
        """An interface's own clock and reset are the design's, unless the bench says otherwise."""
        for name, pin in self.module.pins.items():
            if pin.direction == "shared" and name not in self._drivers and pin.type.bits == 1:
                own = name.rpartition(".")[2]
                if CLOCK_NAME.search(own):
                    self.drive(pin, 0, 1, "clk")
                elif reset := RESET_NAME.search(own):
                    self.drive(pin, 0, 1, "rst_n" if is_active_low(reset) else "!rst_n")

    def _require_drivers(self) -> None:
        for name, pin in self.module.pins.items():
            if name in self._drivers:
                self.driver(pin)
        loose = [
            name
            for name, pin in self.module.pins.items()
            if pin.direction in ("input", "shared") and name not in self._drivers
        ]
        if loose:
            raise UsageError(
                f"nothing drives the input {', '.join(loose)}; describe it as part of a port or "
                f'of the settings, or give it a constant with tied={{"{loose[0]}": 0}}'
            )

    def drives(self, pin: Pin) -> bool:
        return pin.name in self._drivers

    def driver(self, pin: Pin) -> str:
        """The whole pin's value."""
        return joined([value for _, _, value in self.parts(pin)])

    def parts(self, pin: Pin) -> list[tuple[int, int, str]]:
        """The offset, length and value of each run of its bits. What no field has is zero."""
        parts, reached = [], 0
        for offset, bits, expression in (*sorted(self._drivers[pin.name]), (pin.type.bits, 0, "")):
            if offset < reached:
                raise WiringError(f"bit {offset} of {pin.name} is driven twice")
            parts += [(reached, offset - reached, sized(0, offset - reached))]
            parts += [(offset, bits, expression)]
            reached = offset + bits
        return [each for each in parts if each[1]]

    @cached_property
    def unread(self) -> list[tuple[Pin, int, int]]:
        """Each run of output bits that nothing checks, as its offset and length."""
        runs = []
        for pin in self.module.pins.values():
            flags = f"{self._read.get(pin.name, 0):0{pin.type.bits}b}"[::-1]
            if not self.drives(pin):
                runs += [(pin, run.start(), len(run[0])) for run in re.finditer("0+", flags)]
        return runs

    @property
    def unchecked(self) -> list[str]:
        names = [
            name
            for pin, offset, bits in self.unread
            for name in _named(pin.name, pin.type, offset, bits)
        ]
        for port in self.memories.values():
            names += [*port.unchecked, *(f"the rule '{n}' on {port.name}" for n in port.waived)]
        return names + (self.register_map.unchecked if self.register_map else [])

    @cached_property
    def sources(self) -> list[Channel]:
        return [each for each in self.channels.values() if each.is_source]

    @cached_property
    def sinks(self) -> list[Channel]:
        return [each for each in self.channels.values() if not each.is_source]

    @cached_property
    def inputs(self) -> list[Channel]:
        return [each for each in self.sources if not each.configures]

    @cached_property
    def outputs(self) -> list[Channel]:
        return [each for each in self.sinks if not each.configures]

    @cached_property
    def settings(self) -> dict[str, Operand]:
        return _by_name(operand for each in self.configurators for operand in each.operands)

    @cached_property
    def operands(self) -> dict[str, Operand]:
        """What an operation has a value for."""
        sent = (operand for each in self.inputs for operand in each.operands if not operand.implied)
        return self._fields((*sent, *self.settings.values()))

    @cached_property
    def results(self) -> dict[str, Operand]:
        """What the reference has a value for."""
        return self._fields(n for each in self.outputs for n in each.operands if not n.implied)

    def _fields(self, operands: Iterable[Operand]) -> dict[str, Operand]:
        """A driver names the port too, so its ports may share a field's name."""
        return {each.name: each for each in operands} if self.design.driven else _by_name(operands)


def _by_name(operands: Iterable[Operand]) -> dict[str, Operand]:
    found: dict[str, Operand] = {}
    for operand in operands:
        if found.setdefault(operand.name, operand) is not operand:
            raise UsageError(f"two ports on one side have a field {operand.name}; rename one")
    return found


def _named(path: str, kind: RtlType, offset: int, bits: int) -> Iterator[str]:
    """Some bits of a pin, by the names of its members where it has any."""
    if bits == kind.bits:
        yield path
    elif kind.members:
        for name, (at, member) in kind.members.items():
            low, high = max(offset, at), min(offset + bits, at + member.bits)
            yield from _named(f"{path}.{name}", member, low - at, high - low) if low < high else ()
    elif kind.has_lanes or kind.bounds[1]:
        yield f"bits {offset + bits - 1}:{offset} of {path}"
    else:
        yield f"{path}[{offset + bits - 1}:{offset}]"


def port_problems(wanted: Mapping[str, int], found: Mapping[str, int]) -> str:
    return "; ".join(
        f"{port} has {found[port]} bits, not {bits}" if port in found else f"{port} is missing"
        for port, bits in wanted.items()
        if found.get(port) != bits
    )


def wiring_of(elaboration: Elaboration) -> Wiring:
    """An error lists the ports that the RTL has."""
    try:
        wiring = Wiring(elaboration.design, elaboration.module)
        wiring.results  # noqa: B018 - which checks their names
    except WiringError as error:
        listing = elaboration.module.listing
        raise elaboration.explained(
            f"{error}.\n{listing}\nCorrect the names or the fields, or the RTL."
        ) from error
    except UsageError as error:
        raise elaboration.explained(str(error)) from error
    return wiring
