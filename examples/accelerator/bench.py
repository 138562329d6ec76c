"""A convolution engine's register map and driver: all that npu-dv needs to run models on it."""

from typing import ClassVar

import numpy as np

from npu_dv import Accelerator, Apb, Axi4, BitField, Design, Limits, Register, Waiver, test

INPUT_WORDS, MOST_TERMS, MOST_OUTPUTS = 16384, 1024, 1023

SIZES = {"inputs": BitField(10, 10), "outputs": BitField(0, 10)}
WINDOW = {
    "kernel": BitField(13, 4),
    "stride": BitField(10, 3),
    "dilation": BitField(6, 4),
    "padding": BitField(0, 6),
}
STATUS = {
    "busy": BitField(0, access="ro"),
    "done": BitField(1, access="w1c"),
    "error": BitField(2, access="w1c"),
}
LEVELS = {
    name: BitField(8 * n, 8, signed=True)
    for n, name in enumerate(("input_zero", "output_zero", "lowest", "highest"))
}
REGISTERS = {
    "control": Register(0x00, reset=0, fields={"start": BitField(0, access="pulse")}),
    "status": Register(0x04, reset=0, fields=STATUS),
    "input": Register(0x08, reset=0),
    "filters": Register(0x0C, reset=0),
    "output": Register(0x10, reset=0),
    "groups": Register(0x14, reset=0, fields={"input": BitField(0, 8), "output": BitField(8, 8)}),
    "rows": Register(0x18, reset=0, fields=SIZES),
    "row_window": Register(0x1C, reset=0, fields=WINDOW),
    "columns": Register(0x20, reset=0, fields=SIZES),
    "column_window": Register(0x24, reset=0, fields=WINDOW),
    "levels": Register(0x28, reset=0, fields=LEVELS),
}


def groups(channels):
    return -(-channels // 4)


def in_fours(values, axis):
    """One axis becomes [group, 4]. Zeros fill the last group."""
    spare = [(0, -size % 4 * (n == axis)) for n, size in enumerate(values.shape)]
    return np.pad(values, spare).reshape(*values.shape[:axis], -1, 4, *values.shape[axis + 1 :])


def filters_of(layer):
    """For each group of output channels: a header, then [input group, row, column, out, in]."""
    header = in_fours(np.stack([layer.bias, layer.multiplier, layer.shift]), 1).swapaxes(0, 1)
    weights = in_fours(in_fours(layer.weights, 3), 0).transpose(0, 4, 2, 3, 1, 5)
    count = len(weights)
    return np.hstack([header.reshape(count, -1).copy().view(np.int8), weights.reshape(count, -1)])


class ConvEngine(Accelerator):
    design = Design(
        top="conv_engine",
        sources=["conv_engine.f"],
        clock="clk",
        reset="rst_n",
        registers=Apb("apb", REGISTERS),
        memories={"memory": Axi4("axi", covers=("page_end", "outstanding", "error"))},
        interrupt="irq",
    )
    mac_units = 16
    takes: ClassVar = {
        "CONV_2D": Limits(
            height=(1, 1023),
            width=(1, 1023),
            channels=(1, 1020),
            kernel=(1, 15),
            stride=(1, 7),
            dilation=(1, 15),
            padding=(0, 63),
        )
    }
    waivers = (
        Waiver("toggle", r"axi_(a.size|a.burst|wstrb|[rb]ready)|apb_pready", reason="Constant"),
    )

    def refuses(self, layer):
        words = groups(layer.input_channels) * layer.height * layer.width
        terms = groups(layer.input_channels) * layer.kernel[0] * layer.kernel[1]
        if words > INPUT_WORDS:
            return f"its input fills {words} words, and the buffer has {INPUT_WORDS}"
        if terms > MOST_TERMS:
            return f"a filter fills {terms} words, and the buffer has {MOST_TERMS}"
        if max(layer.output_shape[:2]) > MOST_OUTPUTS:
            return f"its result has over {MOST_OUTPUTS} rows or columns"
        return None

    async def run(self, host, layer, x):
        rows, columns, channels = layer.output_shape
        output = await self.start(host, layer, x)
        await host.wait_for_interrupt()
        host.fetch(output)  # every byte must have landed by now
        await self.acknowledge(host, error=0)
        return output.transpose(1, 2, 0, 3).reshape(rows, columns, -1)[..., :channels]

    async def start(self, host, layer, x, faulty=None):
        """Tensors lie in memory as [group, row, column, 4]."""
        image = host.place("input", in_fours(x, 2).transpose(2, 0, 1, 3))
        filters = host.place("filters", filters_of(layer))
        output = host.reserve("output", (groups(layer.output_channels), *layer.output_shape[:2], 4))
        if faulty is not None:
            host.fault((image, output)[faulty])
        for axis, name in enumerate(("row", "column")):
            sizes = {"inputs": x.shape[axis], "outputs": layer.output_shape[axis]}
            pairs = layer.kernel, layer.stride, layer.dilation, layer.padding[::2]
            window = {n: pair[axis] for n, pair in zip(WINDOW, pairs, strict=True)}
            await host.write(**{f"{name}s": sizes, f"{name}_window": window})
        levels = layer.input_zero_point, layer.output_zero_point, *layer.activation
        await host.write(
            input=image.address,
            filters=filters.address,
            output=output.address,
            groups={"input": image.shape[0], "output": output.shape[0]},
            levels=dict(zip(LEVELS, levels, strict=True)),
            control={"start": 1},
        )
        return output

    async def acknowledge(self, host, error):
        host.compare("status", await host.read("status"), error << 2 | 0b10)
        await host.write(status={"done": 1, "error": 1})

    @test
    def bus_errors(self, draw):
        """A read or a write that fails is reported, and leaves no trace in the next layer."""
        for faulty in (0, 1):
            yield {"layer": self.draw_layer(draw, "CONV_2D"), "run": "fails", "faulty": faulty}
            yield self.draw_layer(draw, "CONV_2D")

    async def fails(self, host, layer, x, faulty):
        await self.start(host, layer, x, faulty)
        await host.wait_for_interrupt()
        await self.acknowledge(host, error=1)
