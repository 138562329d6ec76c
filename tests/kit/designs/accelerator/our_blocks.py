"""Our blocks as if they were someone's accelerators, driven by what the manual says of a layer."""

from typing import ClassVar

import numpy as np

from npu_dv import Accelerator, Limits
from npu_dv.npu.benches import block_ref

LANES = 8
OPERATIONS = {"ADD": 0, "SUB": 2, "MUL": 3, "MAXIMUM": 4, "MINIMUM": 5, "SQUARED_DIFFERENCE": 6}


def design_of(block):
    return block_ref(block).bench.built_from(None)


def in_words(x):
    return np.resize(x, (-(-x.size // LANES), LANES))


async def results(host, shape, beats=None):
    return (await host.receive("m_axis", beats))["result"].ravel()[: np.prod(shape)].reshape(shape)


class Eltwise(Accelerator):
    design = design_of("eltwise")
    takes = dict.fromkeys(OPERATIONS, Limits())

    async def run(self, host, layer, a, b):
        settings = dict.fromkeys(("zero_point", "multiplier", "shift"), 0)
        settings |= {f"{side}_{name}": 0 for side in "ab" for name in list(settings)}
        settings |= {"act_min": -128, "act_max": 127, "operation": OPERATIONS[layer.name]}
        if layer.name not in ("MAXIMUM", "MINIMUM"):
            settings["a_zero_point"], settings["b_zero_point"] = layer.input_zero_points
            settings["act_min"], settings["act_max"] = layer.activation
            settings |= {"zero_point": layer.output_zero_point}
            settings |= {"multiplier": layer.multiplier, "shift": layer.shift}
        if layer.name in ("ADD", "SUB", "SQUARED_DIFFERENCE"):
            settings["a_multiplier"], settings["b_multiplier"] = layer.input_multipliers
            settings["a_shift"], settings["b_shift"] = layer.input_shifts
        host.send("s_axis", a=in_words(a), b=in_words(b), lanes=LANES, **settings)
        return await results(host, layer.output_shape)


class Softmax(Accelerator):
    design = design_of("softmax")
    takes: ClassVar = {"SOFTMAX": Limits(channels=(1, 4096))}

    async def run(self, host, layer, x):
        host.send("s_axis", x=x, multiplier=layer.multiplier, shift=layer.shift)
        return await results(host, layer.output_shape)


class Lookup(Accelerator):
    design = design_of("lookup")
    takes: ClassVar = {"LOOKUP": Limits()}

    async def run(self, host, layer, x):
        entries = {"x": layer.table[:, None], "position": np.arange(-128, 128)}
        host.send("s_axis", **entries, is_entry=1, by_lane=0, lanes=1)
        host.send("s_axis", x=in_words(x), position=0, is_entry=0, by_lane=0, lanes=LANES)
        return await results(host, layer.output_shape)


class Sum(Accelerator):
    design = design_of("reduce")
    takes: ClassVar = {"SUM": Limits(terms=(1, 65535))}

    async def run(self, host, layer, x):
        points = {"zero_point": layer.output_zero_point, "input_zero_point": layer.input_zero_point}
        scale = {"multiplier": layer.multiplier, "shift": layer.shift}
        words = np.pad(x, ((0, 0), (0, -x.shape[1] % LANES)), "edge").reshape(len(x), -1, LANES)
        for each in words.swapaxes(0, 1):
            host.send("s_axis", x=each, lanes=LANES, operation=0, **points, **scale)
        return await results(host, layer.output_shape, words.shape[1])


class Average(Accelerator):
    design = design_of("pool")
    takes: ClassVar = {
        "AVERAGE_POOL_2D": Limits(kernel=(1, 8), height=(1, 64), width=(1, 64), channels=(1, 8))
    }

    async def run(self, host, layer, x):
        top, bottom, left, right = layer.padding
        sides, (down, across) = ((top, bottom), (left, right)), layer.stride

        def taps(image):
            windows = np.lib.stride_tricks.sliding_window_view(image, layer.kernel, (0, 1))
            return np.moveaxis(windows[::down, ::across], 2, -1).reshape(-1, image.shape[-1])

        words = taps(np.pad(x, (*sides, (0, LANES - x.shape[-1]))))
        outside = taps(
            np.pad(np.zeros((*x.shape[:2], 1), int), (*sides, (0, 0)), constant_values=1)
        )
        last = np.arange(1, len(words) + 1) % np.prod(layer.kernel) == 0
        bounds = dict(zip(("act_min", "act_max"), layer.activation, strict=True))
        host.send("s_axis", last, x=words, padding=outside[:, 0], average=1, lanes=LANES, **bounds)
        got = await results(host, (*layer.output_shape[:2], LANES), int(last.sum()))
        return got[..., : x.shape[-1]]
