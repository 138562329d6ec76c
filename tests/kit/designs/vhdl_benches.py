"""The benches of Verilog designs on their twins in VHDL, and one for VHDL's own types."""

from dataclasses import replace

import benches
import numpy as np

from npu_dv import Bench, Design, Pins, Signed, Unsigned

SOURCES = ["vhdl/*.vhd"]


class Handshakes(benches.Handshakes):
    design = replace(benches.Handshakes.design, sources=SOURCES)


class Reorder(benches.Reorder):
    design = replace(benches.Reorder.design, sources=SOURCES)


class Mapper(benches.Mapper):
    design = replace(benches.Mapper.design, sources=SOURCES)


class Operators(Bench):
    design = Design(
        top="OPERATORS",
        sources=["vhdl/operators.vhd", "vhdl/types.vhd"],
        parameters={
            **{"width": 8, "Enabled": 1, "PATTERN": 0xA5, "LEVEL": 1},
            **{"USUAL": "least", "STEPS": [3, -4]},
        },
        clock="timing.clk",
        reset=None,
        inputs={
            "In": Pins(
                valid="Timing.Valid",
                op=Unsigned("input.OP"),
                a=Signed("input.a"),
                A=Signed("input.b"),
                grid=Unsigned("grid"),
                rows=Unsigned("rows"),
            )
        },
        outputs={
            "out_": Pins(
                latency=1,
                y=Signed("output"),
                same=Unsigned("same"),
                corner=Unsigned("corner"),
                wide=Unsigned("wide"),
            )
        },
    )

    def reference(self, op, a, A, grid, rows):  # noqa: N803
        b = 2 * A + 1
        rest = np.fmod(a, b)
        y = np.choose(op, [a >> rows[:, 1], (a - rest) // b, rest, a % b, np.minimum(a, b), abs(a)])
        return {
            "y": y.astype(np.int8),
            "same": op,
            "corner": (grid[:, 0] >> 1 & 1) ^ self.parameters["level"],
            "wide": np.where(op == 4, 2**39 + 1, self.parameters["Pattern"]),
        }
