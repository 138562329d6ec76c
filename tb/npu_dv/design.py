"""A design under test: its sources, its ports and what its beats hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from npu_dv.axis.stream import Stream
from npu_dv.errors import UsageError

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


@dataclass(frozen=True, kw_only=True)
class Design:
    top: str
    input: Stream
    output: Stream
    sources: tuple[Path, ...] = ()
    include_folders: tuple[Path, ...] = ()
    parameters: Mapping[str, int] = field(default_factory=dict)
    clock: str = "clk_i"
    reset: str = "rst_ni"
    reset_active_low: bool = True
    reset_cycles: int = 2
    # Streams on instances inside the design, by instance path, for the protocol checker
    inner_streams: tuple[tuple[str, Stream], ...] = ()

    def __post_init__(self) -> None:
        for name in (self.top, *self.parameters, *self.ports):
            if not _IDENTIFIER.fullmatch(name):
                raise UsageError(f"{name!r} is not a Verilog name; give it as the source spells it")

    @property
    def ports(self) -> dict[str, int]:
        """The bits of each port that the top module must have."""
        ports = {self.clock: 1, self.reset: 1}
        for stream in (self.input, self.output):
            ports |= {stream.port(signal): bits for signal, bits in stream.widths.items()}
        return ports


def port_mismatch(module: str, wanted: Mapping[str, int], found: Mapping[str, int]) -> str:
    problems = [
        f"{port} has {found[port]} bits, not {bits}" if port in found else f"{port} is missing"
        for port, bits in wanted.items()
        if found.get(port) != bits
    ]
    listed = ", ".join(port if bits == 1 else f"{port}[{bits}]" for port, bits in found.items())
    return (
        f"{module}: {'; '.join(problems)}.\nPorts found, with their bits: {listed}\n"
        "Correct the names or the field layout, or the RTL."
    )
