"""The text of a first bench, from a guess at a design's ports."""

import json
import keyword
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from npu_dv.kit.ports.design import Design, listed
from npu_dv.kit.ports.guessing import PortGuess, guess_ports, words_of
from npu_dv.kit.ports.pins import Pins
from npu_dv.kit.ports.rtl_types import Module, RtlType
from npu_dv.kit.ports.verilog import Verilog

_TEMPLATE = '''"""The bench of {top}. Its ports were guessed from their names, so check each."""

import numpy as np

from npu_dv import {imports}


class {name}(Bench):
    design = Design(
{design}
    )

    def reference(self{arguments}):
{shapes}
        raise NotImplementedError("the reference is not filled in yet; write it here")
        return {{{results}}}
'''
_DRIVER_TEMPLATE = '''"""The bench of {top}. Its ports were guessed by name, so check each."""

import numpy as np

from npu_dv import {imports}


class {name}(DriverBench):  # or Accelerator, to run models
    design = Design(
{design}
    )

    @test
    def random(self, draw):
        for _ in range(draw.size(20, 4)):
            yield {{"data": draw.integers(0, 255, draw.integer(1, 300)).astype(np.uint8)}}

    async def drive(self, host, data):
{steps}
        raise NotImplementedError("the driver is not filled in yet; write it here")

    def reference(self, data):
        return data
'''
_INDENT = " " * 8


class Starter:
    def __init__(self, design: Design, module: Module) -> None:
        self._design, self._guess = design, guess_ports(module)
        self.needs_driver = self._guess.needs_driver
        self._imports, self._shapes = (
            {"Design", *(("DriverBench", "test") if self.needs_driver else ("Bench",))},
            dict[bool, dict[str, str]]({True: {}, False: {}}),
        )
        self._port_names: set[str] = set()
        self._streams: list[str] = []
        self.guesses: list[str] = []
        self.text = self._text()

    def _text(self) -> str:
        design, guess = self._design, self._guess
        given = ("top", "sources", "include_folders", "defines", "parameters")
        lines = [f"{name}={_python(value)}," for name in given if (value := getattr(design, name))]
        lines += self._timing()
        for side, is_input in (("inputs", True), ("outputs", False)):
            ports = [
                line
                for port in guess.ports
                if port.is_input == is_input
                for line in self._port(port)
            ]
            lines += [f"{side}={{", *(f"    {line}" for line in ports), "},"] * bool(ports)
            lines += self._settings() if is_input else []
        lines += self._for_a_driver()
        if guess.tied:
            lines.append(f"tied={_python(dict.fromkeys(guess.tied, 0))},")
            self.guesses.append(f"tied to 0: {', '.join(guess.tied)}")
        self.guesses += [f"unchecked: {', '.join(guess.unchecked)}"] * bool(guess.unchecked)
        inputs, results = self._shapes[True], self._shapes[False]
        name = "".join(word.title() for word in words_of(design.top)) or "Design"
        shapes = [f"{n}: {shape}" for n, shape in inputs.items()] + [
            f"returns {n}: {x}" for n, x in results.items()
        ]
        if any("Verilog(" in line for line in lines):
            self._imports.add("Verilog")
        return (_DRIVER_TEMPLATE if self.needs_driver else _TEMPLATE).format(
            top=design.top,
            imports=", ".join(sorted(self._imports)),
            name=name + "Bench" * (name in {*self._imports, "None", "True", "False"})
            if name[0].isalpha()
            else f"Bench{name}",
            design="\n".join(_INDENT + line for line in lines),
            arguments="".join(f", {each}" for each in inputs),
            shapes="\n".join(f"{_INDENT}# {line}" for line in shapes),
            steps="\n".join(f"{_INDENT}# {line}" for line in self._steps()),
            results=", ".join(f'"{each}": np.zeros(...)' for each in results),
        )

    def _for_a_driver(self) -> list[str]:
        guess, lines = self._guess, []
        for kind, prefix in guess.buses[: self.needs_driver]:
            self._imports |= {kind, "Register"}
            self.guesses.append(
                f"registers over {kind} {prefix}: their map is unknown, so list them"
            )
            registers = '{"control": Register(0x00, tested=False)}'
            lines.append("# List each register, or give read_systemrdl(file).")
            lines.append(f"registers={kind}({_python(prefix)}, {registers}),")
        ports = []
        for kind, pins_named in guess.memories:
            self._imports.add(kind)
            self._port_names.add(name := _unused("memory", self._port_names))
            self.guesses.append(f"{name}: {kind} {' and '.join(listed(pins_named))}")
            ports.append(f'"{name}": {kind}({_python(pins_named)})')
        lines += [f"memories={{{', '.join(ports)}}},"] * bool(ports)
        if pins := guess.interrupts:
            self.guesses.append(f"interrupt: {', '.join(pins)}")
            lines.append(f"interrupt={_python(pins[0] if len(pins) == 1 else pins)},")
        return lines

    def _steps(self) -> Iterator[str]:
        """Calls that this design's driver may need."""
        guess = self._guess
        if guess.memories:
            yield 'source = host.place("source", data)'
            yield 'target = host.reserve("target", data.shape, np.uint8)'
        yield from ["await host.set(...)"] * bool(guess.settings)
        yield from ["await host.write(control=1)"] * bool(guess.buses)
        yield from ["await host.wait_for_interrupt()"] * bool(guess.interrupts)
        for port, name in zip(
            sorted(guess.ports, key=lambda n: not n.is_input), self._streams, strict=True
        ):
            yield f'host.send("{name}", ...)' if port.is_input else f'await host.receive("{name}")'
        yield "return target" if guess.memories else "return ..."

    def _timing(self) -> list[str]:
        guess = self._guess
        mixed, low = len(set(guess.resets.values())) > 1, any(guess.resets.values())
        resets = ["!" * (mixed and not is_low) + name for name, is_low in guess.resets.items()]
        told = (
            f"{name} (active {'low' if is_low else 'high'})"
            for name, is_low in guess.resets.items()
        )
        self.guesses += [
            f"clock: {', '.join(guess.clocks) or 'none'}" + " (as one)" * (len(guess.clocks) > 1),
            f"reset: {', '.join(told) or 'none'}",
        ]
        lines = [
            f"{name}={_python(pins[0] if len(pins) == 1 else pins or None)},"
            for name, pins in (("clock", guess.clocks), ("reset", resets))
        ]
        lines += ["reset_active_low=False,"] * (bool(resets) and not low)
        if guess.enable:
            self.guesses.append(f"clock enable: {guess.enable}")
            lines.append(f"enable={_python(guess.enable)},")
        return lines

    def _port(self, port: PortGuess) -> list[str]:
        side = "input" if port.is_input else "output"
        name = _unused(port.name if port.name[:1].isalpha() else side, self._port_names)
        self._port_names.add(name)
        self._streams.append(name)
        kind = "Pins" if port.prefix is None else "AxiStream"
        self._imports.add(kind)
        options = [f"{option}={_python(value)}" for option, value in port.options.items()]
        how = (
            f"AXI-Stream {port.prefix}"
            if port.prefix is not None
            else ", ".join(options) or "a beat in every cycle"
        )
        self.guesses.append(f"{side} {name}: {how}; carrying {', '.join(port.pins) or 'nothing'}")
        several = sum(each.is_input == port.is_input for each in self._guess.ports) > 1
        if port.has_keep:
            self.guesses.append('  every byte is live, unless you add a field Mask("tkeep")')
        fields = [
            n
            for text, pin in port.pins.items()
            for n in self._fields(text, pin.type, port.is_input, "[item]", f"{name}_" * several)
        ]
        arguments = [_python(port.prefix)] * (port.prefix is not None) + options + fields
        notes = {"latency": "  # a guess: the cycles from an input to its result"}
        return [
            f'"{name}": {kind}(',
            *(f"    {n},{notes.get(n.partition('=')[0], '')}" for n in arguments),
            "),",
        ]

    def _fields(
        self, text: str, kind: RtlType, is_input: bool, shape: str, owner: str = ""
    ) -> Iterator[str]:
        """A struct has a field for each member."""
        lanes = []
        while kind.has_lanes and kind.element:
            lanes.append(len(kind.indices))
            signed, kind = kind.signed, kind.element
            kind = replace(kind, signed=kind.signed or signed)
        shape = ", ".join(filter(None, [shape.strip("[]"), *map(str, lanes)]))
        if kind.members and sum(each.bits for _, each in kind.members.values()) == kind.bits:
            for member, (_, each) in kind.members.items():
                yield from self._fields(f"{text}.{member}", each, is_input, shape, owner)
            return
        words = [n for n in words_of(text.rpartition(".")[2]) if n not in ("i", "o")]
        plain = re.sub(r"^t(?=data$|user$|id$|dest$)", "", "_".join(words))
        plain = owner + plain if plain == "data" else "tid" if plain == "id" else plain
        taken = {*self._shapes[is_input], *Pins.OPTIONS, *keyword.kwlist, "self", "np", "id"}
        name = _unused(
            plain if plain[:1].isalpha() and not plain.startswith("reserved") else f"field_{plain}",
            taken,
        )
        form = "Id" if text in ("tid", "tdest") else "Signed" if kind.signed else "Unsigned"
        self._imports.add(form)
        self._shapes[is_input][name] = (
            f"{f'[{shape}]' if shape else 'one value'}, {kind.bits} bits, "
            + ("signed" if kind.signed else "unsigned")
        )
        yield f"{name}={form}({_python(text)})"

    def _settings(self) -> list[str]:
        guess, lines = self._guess, []
        if guess.settings:
            self._imports.add("Static")
            self.guesses.append(
                f"settings that change only while idle: {', '.join(n.name for n in guess.settings)}"
            )
            fields = [
                n for pin in guess.settings for n in self._fields(pin.name, pin.type, True, "")
            ]
            lines += ["Static(", *(f"    {each}," for each in fields), "),"]
        for kind, prefix in guess.buses[self.needs_driver :]:
            self._imports |= {kind, "Register"}
            name = _unused("setting", self._shapes[True])
            self._shapes[True][name] = "one value"
            self.guesses.append(
                f"registers over {kind} {prefix}: list them, as their map is unknown"
            )
            lines.append(
                f"{kind}({_python(prefix)}, {name}=Register(0x00, bits=8)),  # list each register"
            )
        return ["settings=[", *(f"    {line}" for line in lines), "],"] if lines else []


def _unused(name: str, taken: Collection[str]) -> str:
    return next(
        each
        for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3)))
        if each not in taken
    )


def _python(value: object) -> str:
    match value:
        case str():
            return json.dumps(value, ensure_ascii=False)
        case Verilog():
            return f"Verilog({_python(value.text)})"
        case list() | tuple():
            return f"[{', '.join(map(_python, value))}]"
        case dict():
            return "{" + ", ".join(f"{_python(n)}: {_python(x)}" for n, x in value.items()) + "}"
    return repr(value)
