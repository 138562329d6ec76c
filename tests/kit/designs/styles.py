"""References in the styles that people use, for the designs in styles.sv."""

import numpy as np

from npu_dv import AxiStream, Bench, Design, Mask, Pins, Signed, Static, Unsigned, Within
from npu_models import requantize

KNOTS = np.arange(17) ** 2 * 200


def design(top, **given):
    plain = {"clock": None, "reset": None, "parameters": {"NEEDLE": 0}}
    return Design(top=top, sources=["styles.sv"], **plain | given)


class Leaky(Bench):
    design = design(
        "leaky",
        clock="clk",
        reset="rst_n",
        settings=Static(low=Signed("low"), high=Signed("high")),
        inputs={"s": AxiStream("s", beats=range(1, 9), x=Signed(), live=Mask("tkeep"))},
        outputs={"m": AxiStream("m", beats=range(1, 9), y=Signed(), live=Mask("tkeep"))},
    )

    def constrain(self, low, high):
        return {"high": max(low, high)}

    def reference(self, x, live, low, high):
        return {
            "y": np.where(live, np.clip(np.where(x < 0, x // 8, x), low, high), 0),
            "live": live,
        }


class Digits(Bench):
    design = design(
        "digits",
        clock="clk",
        reset="rst_n",
        inputs={"x": Pins(start="start", x=Unsigned("x"))},
        outputs={"y": Pins(done="done", tens=Unsigned("tens"), ones=Unsigned("ones"))},
    )

    def reference(self, x):
        return {"tens": x // 10, "ones": x % 10}


class Wrapping(Bench):
    design = design(
        "wrapping",
        inputs={"x": Pins(a=Signed("a"), b=Signed("b"), op=Unsigned("op", values=[0, 1, 3]))},
        outputs={"y": Pins(latency=0, y=Signed("y"))},
    )

    def reference(self, a, b, op):
        y = np.zeros_like(a)
        y[op == 0] = (a + b)[op == 0]
        y[op == 1] = a[op == 1] - b[op == 1]
        y[op == 3] = (a.astype(np.int32) * b >> 7)[op == 3]
        return y.astype(np.int8)


def saturated(value):
    if value > 127:
        return 127
    return max(value, -128)


class Looped(Bench):
    design = design(
        "looped",
        clock="clk",
        settings=Static(shift=Unsigned("shift"), relu=Unsigned("relu")),
        inputs={"x": Pins(x=Signed("x"))},
        outputs={"y": Pins(latency=1, y=Signed("y"))},
    )

    def reference(self, x, shift, relu):
        rows = []
        for beat in x:
            rows.append([])
            for lane in beat:
                value = int(lane)
                if shift > 0:
                    value = (value + (1 << (shift - 1))) >> shift
                if relu and value < 0:
                    rows[-1].append(0)
                    continue
                rows[-1].append(saturated(value))
        return rows


class Tree(Bench):
    design = design(
        "tree",
        clock="clk",
        inputs={"x": Pins(x=Signed("x"))},
        outputs={"y": Pins(latency=2, total=Signed("total"), place=Unsigned("place"))},
    )

    def reference(self, x):
        return {"total": x.sum(axis=1), "place": np.argmax(x, axis=1)}


class Dotted(Bench):
    design = design(
        "dotted",
        clock="clk",
        reset="rst_n",
        settings=Static(w=Signed("w")),
        inputs={
            "x": Pins(valid="x_valid", ready="x_ready", x=Signed("x")),
            "b": Pins(valid="b_valid", ready="b_ready", b=Signed("b")),
        },
        outputs={"y": Pins(valid="y_valid", ready="y_ready", y=Signed("y"))},
    )

    def reference(self, x, w, b):
        return x @ w + b


class Tabled(Bench):
    design = design(
        "tabled",
        inputs={"x": Pins(x=Unsigned("x"))},
        outputs={"y": Pins(latency=0, y=Unsigned("y"))},
    )

    def reference(self, x):
        knot, share = np.divmod(x >> 12, 256)
        return KNOTS[knot] + (KNOTS[knot + 1] - KNOTS[knot]) * share // 256


class Evened(Bench):
    design = design(
        "evened",
        settings=Static(shift=Unsigned("shift")),
        inputs={"x": Pins(x=Signed("x"))},
        outputs={"y": Pins(latency=0, y=Signed("y"))},
    )

    def reference(self, x, shift):
        return np.round(x / 2**shift).astype(int)


class Scaled(Bench):
    design = design(
        "scaled",
        clock="clk",
        settings=Static(
            multiplier=Unsigned("multiplier"),
            shift=Signed("shift", range=(-31, 0)),
            zero=Signed("zero"),
        ),
        inputs={"x": Pins(acc=Signed("acc"))},
        outputs={"y": Pins(latency=2, y=Signed("y"))},
    )

    def reference(self, acc, multiplier, shift, zero):
        return requantize(acc, multiplier, shift, zero, rounding="single")


class Squashed(Bench):
    design = design(
        "squashed",
        inputs={"x": Pins(x=Signed("x"))},
        outputs={"y": Pins(latency=0, y=Unsigned("y"), near=Unsigned("near", rule=Within(0.5)))},
    )

    def reference(self, x):
        real = 7.5 * (1 + np.tanh(np.clip(x >> 4, -128, 127) / 32))
        return {"y": np.round(real).astype(int), "near": real}


class Normalized(Bench):
    design = design(
        "normalized",
        inputs={"x": Pins(x=Unsigned("x"))},
        outputs={
            "y": Pins(latency=0, zeros=Unsigned("zeros"), ones=Unsigned("ones"), y=Unsigned("y"))
        },
    )

    @staticmethod
    def _normalized(value):
        zeros = 0
        while zeros < 32 and not value & 0x8000_0000:
            value, zeros = value << 1, zeros + 1
        return value

    def reference(self, x):
        return {
            "zeros": [32 - value.bit_length() for value in x.tolist()],
            "ones": [bin(value & 255).count("1") for value in x],
            "y": np.vectorize(self._normalized)(x),
        }


class Divided(Bench):
    design = design(
        "divided",
        inputs={"x": Pins(a=Signed("a"), b=Unsigned("b"))},
        outputs={"y": Pins(latency=0, q=Signed("q"), fault=Unsigned("fault"))},
    )

    def reference(self, a, b):
        quotient = np.sign(a) * (abs(a) // np.maximum(b, 1))
        return {"q": np.ma.masked_where(b == 0, quotient), "fault": b == 0}


class Hurried(Bench):
    """Its latency depends on its input."""

    design = design(
        "hurried",
        clock="clk",
        reset="rst_n",
        inputs={"x": Pins(start="start", x=Unsigned("x"))},
        outputs={"y": Pins(done="done", y=Unsigned("y"))},
    )

    def reference(self, x):
        for _ in range(5):
            x = np.where(x < 2**20, x * 16, x)
        return x


class Summed(Bench):
    """Its adder tree has another order than numpy's sum."""

    design = design(
        "summed",
        clock="clk",
        settings=Static(zero=Signed("zero")),
        inputs={"x": Pins(a=Signed("a"), b=Signed("b"), bias=Signed("bias"))},
        outputs={"y": Pins(latency=3, y=Signed("y"))},
    )

    def reference(self, a, b, zero, bias):
        return (bias + np.einsum("il,il->i", b, a - zero)).astype(np.int32)
