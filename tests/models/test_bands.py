"""A layer's bands, each run on the reference, make up its whole result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.networks import KINDS, MOVEMENTS, Network
from npu_models import NpuConfig, ParameterError
from npu_models.compiler.bands import bands

TINY = NpuConfig(rows=2, lanes=2, requant_lanes=2, activation_bytes=2048)


@pytest.mark.parametrize("kind", [n for n in KINDS + MOVEMENTS if n not in ("copy", "reshape")])
def test_bands_make_up_the_whole(kind):
    counts = []

    @settings(max_examples=12)
    @given(st.integers(0, 2**32))
    def check(seed):
        draw = OperatorDraw(seed)
        network = Network(draw, draw.int8(draw.integer(1, 2), *draw.integers(10, 20, 3)))
        network.move(kind) if kind in MOVEMENTS else network.grow(kind, 12)
        (layer,) = network.layers
        inputs = [network.values[n] for n in layer.inputs]
        try:
            found = bands(layer.operator, tuple(x.shape for x in inputs), TINY)
        except ParameterError as error:
            assert "smallest band" in str(error) or "nothing but padding" in str(error)
            return
        whole = np.full(network.x.shape, 999)
        for band in found:
            parts = (inputs[n].reshape(part.whole)[part.index] for n, part in band.sources.items())
            assert (whole[band.result.index] == 999).all()
            whole[band.result.index] = band.operator.trace(*parts)["result"]
        np.testing.assert_array_equal(whole, network.x)
        counts.append(len(found))

    check()
    assert max(counts) > 1
