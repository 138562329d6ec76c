"""A bench for each of the designs beside it. Between them they have every kind of port."""

import numpy as np
from table_file import entries

from npu_dv import Apb, AxiStream, Bench, Design, Float, Id, Mask, Pins, Register, Signed, Unsigned


class Handshakes(Bench):
    design = Design(
        top="handshakes",
        sources=["handshakes.sv"],
        clock="clk",
        reset="rst",
        reset_active_low=False,
        inputs={
            "a": Pins(
                valid="a_vld",
                ready="!a_stall",
                value=Signed("a_item.value"),
                tag=Unsigned("a_item.tag"),
                op=Unsigned("a_op"),
                pair=Signed("a_pair"),
                wide=Unsigned("a_wide"),
            ),
            "c": Pins(
                valid="c_en",
                delayed={"c_en_q": 1},
                x=Unsigned("c_x"),
                late=Unsigned("c_late", delay=1),
            ),
            "e": Pins(start="e_start", hold=False, count=Unsigned("e_count")),
            "g": Pins(valid="g_write", ready="!g_full", gated=True, data=Unsigned("g_data")),
            "i": Pins(
                valid="i_valid",
                first="i_first",
                last="i_last",
                interval=3,
                beats=range(1, 9),
                terms=Unsigned("i_x"),
            ),
        },
        outputs={
            "b": Pins(
                valid="!b_vld_n",
                ready="b_rdy",
                value=Signed("b_item.value"),
                tag=Unsigned("b_item.tag"),
                pair=Signed("b_pair"),
                wide=Unsigned("b_wide"),
            ),
            "d": Pins(latency=2, after="c", added=Unsigned("d_sum[8:0]")),
            "f": Pins(done="f_done", level=True, square=Unsigned("f_square")),
            "h": Pins(valid="!h_empty", ready="h_read", gated=True, data=Unsigned("h_data")),
            "j": Pins(valid="j_valid", latency=1, after="i", total=Unsigned("j_sum")),
        },
        patience=100,
    )

    def reference(self, value, tag, op, pair, wide, x, late, count, data, terms):
        return {
            "value": np.select([op == 1, op == 3], [-value, value >> 1], value).astype(np.int8),
            "tag": 15 - tag,
            "pair": pair,
            "wide": (wide + 1) % 2**100,
            "added": x + late,
            "square": count**2,
            "data": data,
            "total": terms.sum(axis=1),
        }


class Reorder(Bench):
    design = Design(
        top="reorder",
        sources=["reorder.sv"],
        clock="aclk",
        reset="aresetn",
        inputs={
            "s": AxiStream(
                "s",
                beats=range(1, 5),
                x=Unsigned(lanes=2),
                live=Mask("tkeep"),
                stream=Id("tid"),
                route=Id("tdest"),
                extra=Unsigned("tuser"),
            )
        },
        outputs={
            "m": AxiStream(
                "m",
                beats=range(1, 5),
                y=Unsigned(lanes=2),
                live=Mask("tkeep"),
                stream=Id("tid"),
                route=Id("tdest"),
            )
        },
        patience=100,
    )

    def reference(self, x, live, stream, route, extra):
        return {"y": (x + extra[..., None]) % 2**16, "live": live, "stream": stream, "route": route}


class Mapper(Bench):
    design = Design(
        top="mapper",
        sources=["mapper.sv"],
        parameters={"TABLE": "tables/squares.hex", "GAIN": 0.75, "MODE": 'twice "over"'},
        clock="pclk",
        reset="presetn",
        settings=Apb(
            "",
            strobes=True,
            mask=Register(0, bits=8, reset=255),
            offset=Register(1, bits=24, reset=0),
        ),
        inputs={"x": Pins(valid="x_valid", x=Unsigned("x"))},
        outputs={"y": Pins(valid="y_valid", y=Unsigned("y"))},
        patience=100,
    )

    def reference(self, x, mask, offset):
        return ((entries()[x] & mask) * self.parameters["FACTOR"] + offset) % 2**24


class Magnitude(Bench):
    design = Design(
        top="magnitude",
        sources=["small_ones.sv"],
        clock=None,
        reset=None,
        inputs={"a": Pins(a=Float(["a0", "a1"], dtype=np.float16))},
        outputs={"sizes": Pins(latency=0, size=Float("sizes", lanes=2, dtype=np.float16))},
    )

    def reference(self, a):
        return {"size": np.abs(a)}


class Changes(Bench):
    keeps_state = True
    design = Design(
        top="changes",
        sources=["small_ones.sv"],
        clock="clk",
        reset="rst_n",
        inputs={"values": Pins(valid="in_valid", x=Unsigned("in_value"))},
        outputs={"changed": Pins(valid="out_valid", beats="any", y=Unsigned("out_value"))},
        patience=100,
    )

    def reference(self, x):
        return {"y": x[np.diff(x, prepend=0) != 0]}
