"""The methods and attributes of arrays and of numbers."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.symbolic import functions, integers
from npu_dv.kit.symbolic.array import Form, Symbolic, plain, varies
from npu_dv.kit.symbolic.casting import cast, viewed
from npu_dv.kit.symbolic.dtypes import BOOL, FLOAT64, OBJECT, is_float
from npu_dv.kit.symbolic.refusal import CannotFollowError

_AS_FUNCTIONS = (
    "sum prod min max any all mean argmax argmin argsort cumsum cumprod clip round dot take "
    "repeat squeeze swapaxes ravel diagonal choose searchsorted"
)


def _astype(x: Symbolic, dtype: Any, *, copy: bool = True, casting: str = "unsafe") -> Symbolic:
    x.example().astype(dtype, casting=casting)
    if not copy and x.dtype == dtype:
        return x
    result = cast(x, dtype)
    return result if x.form is Form.ARRAY else result[()]


def python_number(x: Symbolic) -> Any:
    dtype = FLOAT64 if is_float(x.dtype) else BOOL if x.dtype == BOOL else OBJECT
    number = Symbolic(cast(x, dtype).term, dtype, Form.PYTHON)
    return number if varies(number) else number.concrete()


def _item(x: Symbolic, *index: Any) -> Any:
    return python_number(x.ravel()[index] if len(index) == 1 else x[index] if index else x)


def _tolist(x: Symbolic) -> Any:
    return [_tolist(row) for row in x] if x.ndim else python_number(x)


def _moved(name: str, x: Symbolic, *arguments: Any, **options: Any) -> Symbolic:
    return x.with_terms(getattr(x.terms, name)(*arguments, **options))


_METHODS: dict[str, Callable[..., Any]] = {
    **{name: partial(functions.dispatch, getattr(np, name)) for name in _AS_FUNCTIONS.split()},
    **{name: partial(_moved, name) for name in ("reshape", "transpose", "flatten")},
    "astype": _astype,
    "view": lambda x, dtype=None: viewed(x, dtype or x.dtype),
    "copy": copy.copy,
    "item": _item,
    "tolist": _tolist,
    "fill": lambda x, value: x.__setitem__(..., value),
    "sort": lambda x, axis=-1: x.__setitem__(..., np.sort(x, axis)),
    "bit_length": lambda x: Symbolic(integers.bit_length(x.term), OBJECT, Form.PYTHON),
    "bit_count": lambda x: Symbolic(integers.bit_count(x.term), OBJECT, Form.PYTHON),
}


def attribute(x: Symbolic, name: str) -> Any:
    own = getattr(x.example(), name)
    if name in _METHODS:
        return partial(_METHODS[name], x)
    if name in ("itemsize", "nbytes"):
        return own
    if name == "T":
        return x.transpose()
    if name == "flat":
        flat = x.flatten()
        flat.terms.flags.writeable = False
        return flat
    if not x.is_constant:
        raise CannotFollowError(f".{name}", "write it with functions of numpy")
    return getattr(plain(x), name)
