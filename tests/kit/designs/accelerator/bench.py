"""An accelerator with streams alone, that takes many kinds of layer and rounds once."""

import numpy as np

from npu_dv import Accelerator, Design, Limits, Pins, Signed, Static, Unsigned

LIMITS = Limits(kernel=(1, 5), stride=[1, 2], padding=["same", "valid"], shift=(-31, 0))


def terms_of(layer, x, other=None):
    """Both operands of each term, as [result..., term]."""
    if layer.name in ("DEPTHWISE_CONV_2D", "MAX_POOL_2D"):
        fill = getattr(layer, "input_zero_point", -128)
        taps = layer.operator.window.taps(x, layer.kernel, fill).swapaxes(-1, -2)
        return taps, layer.weights.reshape(-1, x.shape[-1]).T if layer.macs else 0
    if layer.name == "FULLY_CONNECTED":
        return x, layer.weights
    if layer.name == "MUL":
        return x[..., None], other[..., None]
    return x.T, 1


class StreamSummer(Accelerator):
    design = Design(
        top="stream_summer",
        sources=["summer.sv"],
        clock="clk",
        reset="rst_n",
        rounding="single",
        settings=Static(
            largest=Unsigned("largest"),
            **{n: Signed(n) for n in ("a_zero", "b_zero", "y_zero", "lowest", "highest")},
        ),
        inputs={
            "terms": Pins(
                valid="in_valid",
                ready="in_ready",
                last="in_last",
                **{n: Signed(n) for n in ("a", "b", "bias")},
                **{n: Unsigned(n) for n in ("multiplier", "right")},
            )
        },
        outputs={"results": Pins(valid="out_valid", ready="out_ready", y=Signed("y"))},
    )
    mac_units = 1
    takes = dict.fromkeys(
        ("DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "MAX_POOL_2D", "MUL", "SUM"), LIMITS
    )

    async def run(self, host, layer, *inputs):
        a, b = np.broadcast_arrays(*terms_of(layer, *inputs))
        has = {"bias": 0, "multiplier": 0, "shift": 0, "output_zero_point": 0} | vars(layer)
        zeros = has.get("input_zero_points", (has.get("input_zero_point", 0), 0))
        await host.set(
            largest=layer.name == "MAX_POOL_2D",
            a_zero=zeros[0],
            b_zero=zeros[1],
            y_zero=has["output_zero_point"],
            lowest=layer.activation[0],
            highest=layer.activation[1],
        )
        bias, multiplier, shift = (
            np.broadcast_to(np.expand_dims(has[n], -1), a.shape).ravel()
            for n in ("bias", "multiplier", "shift")
        )
        last = np.arange(1, a.size + 1) % a.shape[-1] == 0
        host.send(
            "terms", last, a=a.ravel(), b=b.ravel(), bias=bias, multiplier=multiplier, right=-shift
        )
        got = await host.receive("results", beats=int(last.sum()))
        return got["y"].reshape(layer.output_shape)
