"""np.packbits and np.unpackbits."""

from typing import Any

import numpy as np

from npu_dv.kit.symbolic.casting import as_array

_numpy: Any = np


def _places(bitorder: str) -> Any:
    return np.arange(8, dtype=np.uint8)[:: -1 if bitorder == "big" else 1]


def unpacked(a: Any, axis: Any = None, *, bitorder: str = "big") -> Any:
    a = as_array(a)
    np.unpackbits(a.example(), axis)
    rows = a.ravel() if axis is None else _numpy.moveaxis(a, axis, -1)
    bits = rows[..., None] >> _places(bitorder) & 1
    return _numpy.moveaxis(bits.reshape(*rows.shape[:-1], -1), -1, axis or 0)


def packed(a: Any, axis: Any = None, *, bitorder: str = "big") -> Any:
    a = as_array(a, bool).astype(np.uint8)
    rows = a.ravel() if axis is None else _numpy.moveaxis(a, axis, -1)
    rows = np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, -rows.shape[-1] % 8)])
    bits = rows.reshape(*rows.shape[:-1], -1, 8) << _places(bitorder)
    return _numpy.moveaxis(np.bitwise_or.reduce(bits, -1), -1, axis or 0)
