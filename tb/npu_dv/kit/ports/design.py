"""A design under test: its sources, its ports and what its beats hold."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from npu_dv.kit.core.archive import tagged
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.ports.stream import Stream
from npu_models.numerics.fixed_point import DOUBLE, ROUNDINGS

LONGEST_RESET = 100_000
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


@tagged("Design")
@dataclass(frozen=True, kw_only=True)
class Design:
    """docs/your-rtl.md describes each argument."""

    top: str
    input: Stream
    output: Stream
    block: str = ""  # whose bench tests a user's design
    sources: Sequence[str | Path] = ()
    include_folders: Sequence[str | Path] = ()
    defines: Mapping[str, str | int] = field(default_factory=dict)
    parameters: Mapping[str, int] = field(default_factory=dict)
    clock: str = "clk_i"
    reset: str = "rst_ni"
    reset_active_low: bool = True
    reset_cycles: int = 2
    tied: Mapping[str, int] = field(default_factory=dict)
    rounding: str = DOUBLE
    profile: int | None = None
    ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    patience: int = 0
    # Streams on instances inside the design, by instance path, for the protocol checker
    inner_streams: tuple[tuple[str, Stream], ...] = ()

    def __post_init__(self) -> None:
        # All of these are written into HDL, so only plain names and numbers may pass.
        paths = [part for path, _ in self.inner_streams for part in path.split(".")]
        prefixes = [stream.prefix for _, stream in self.inner_streams]
        fields = (*self.input.slots, *self.output.slots)
        named = (self.top, *self.parameters, *self.defines, *self.tied, *self.ports)
        for name in (*named, *fields, *paths, *prefixes):
            if not _IDENTIFIER.fullmatch(name):
                raise UsageError(f"{name!r} is not a Verilog name; give it as the source spells it")
        for name, value in (*self.parameters.items(), *self.tied.items()):
            if not isinstance(value, int):
                raise UsageError(f"{name} is {value!r}; give a whole number")
        if self.rounding not in ROUNDINGS:
            raise UsageError(f"rounding is {self.rounding!r}; use one of {', '.join(ROUNDINGS)}")
        if self.profile not in (None, 1):
            raise UsageError(f"profile is {self.profile!r}; use 1, or leave it out")
        if not 1 <= self.reset_cycles <= LONGEST_RESET:
            raise UsageError(f"reset_cycles is {self.reset_cycles}; use 1 to {LONGEST_RESET}")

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
