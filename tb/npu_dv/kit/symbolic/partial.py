"""Arrays of which only some elements count: x[mask], and those of np.ma."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from npu_dv.kit.symbolic.array import Partial, Symbolic, lift
from npu_dv.kit.symbolic.casting import as_array, cast
from npu_dv.kit.symbolic.dtypes import BOOL
from npu_dv.kit.symbolic.refusal import CannotFollowError

_numpy: Any = np
# np.ma masks more where these are not defined
_WITH_DOMAINS = {np.true_divide, np.floor_divide, np.remainder, np.fmod, np.power, np.sqrt, np.log}
_WITH_DOMAINS |= {np.log2, np.log10, np.tan, np.arcsin, np.arccos, np.arccosh, np.arctanh}
_ELEMENTWISE = {np.clip, np.round, np.around}


class _Marked(Partial, NDArrayOperatorsMixin):
    what = ""

    def __init__(self, values: Symbolic, marks: Any) -> None:
        self.values = values
        self.marks = cast(_numpy.broadcast_to(as_array(marks), values.shape), BOOL)

    def changed(self, function: Callable[[Symbolic], Any]) -> Self:
        """By a function that works element by element."""
        return type(self)(as_array(function(self.values)), self.marks)

    def astype(self, dtype: Any) -> Self:
        return self.changed(lambda x: x.astype(dtype))

    def copy(self) -> Self:
        return self.changed(lambda x: x.copy())

    def clip(self, *ends: Any) -> Any:
        return _numpy.clip(self, *ends)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return dispatch(ufunc, method, inputs, options, options.pop("out", None))

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is np.sum and isinstance(self, Chosen) and len(arguments) == 1 and not options:
            return self.sum()
        if function not in _ELEMENTWISE and not (function is np.where and isinstance(self, Chosen)):
            raise self._refusal(f"np.{function.__name__}")
        return self.joined(lambda *plain: function(*plain, **options), arguments)

    def joined(self, function: Callable[..., Any], inputs: Any) -> Any:
        raise NotImplementedError

    def _refusal(self, use: str) -> CannotFollowError:
        return CannotFollowError(f"{use} of {self.what}", "use np.where, and mask last of all")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "terms":
            raise AttributeError(name)
        raise self._refusal(f".{name}")

    def __bool__(self) -> bool:
        raise self._refusal("the truth")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise self._refusal("this use")


class Chosen(_Marked):
    """x[mask], whose length is not known. It keeps every element, and marks those chosen."""

    what = "x[mask]"

    @classmethod
    def of(cls, x: Symbolic, mask: Symbolic) -> "Chosen":
        if mask.shape != x.shape[: mask.ndim]:
            raise IndexError("boolean index did not match indexed array")
        return cls(cast(x, x.dtype), as_array(mask)[(..., *(None,) * (x.ndim - mask.ndim))])

    def _aligned(self, x: Any) -> Any:
        if isinstance(x, Chosen) and x.marks.terms.tolist() == self.marks.terms.tolist():
            return x.values
        if isinstance(x, Partial) or (x is not None and lift(x).ndim):
            raise self._refusal("a use with an array of another shape")
        return x

    def joined(self, function: Callable[..., Any], inputs: Any) -> "Chosen":
        return Chosen(function(*map(self._aligned, inputs)), self.marks)

    def replaced(self, value: Any) -> Symbolic:
        """The whole array, with this in the chosen places."""
        new = as_array(self._aligned(value), self.values.dtype)
        return _numpy.where(self.marks, new, self.values)

    def sum(self) -> Any:
        return self.values.sum(where=self.marks)

    def __len__(self) -> int:
        raise self._refusal("the length")


class Places(_Marked):
    """np.nonzero(x), which serves as an index alone."""

    what = "np.nonzero(x) or np.where(x)"

    @classmethod
    def of(cls, x: Any) -> "Places":
        return cls(as_array(x), x)

    def __getitem__(self, _: Any) -> Any:
        raise self._refusal("an element")

    def joined(self, function: Callable[..., Any], inputs: Any) -> Any:
        raise self._refusal("this use")


class Masked(_Marked):
    """An array of np.ma. The marked elements are hidden, and what they hold is of no account."""

    what = "a masked array"

    @classmethod
    def of(cls, x: Any) -> "Masked":
        if isinstance(x, Masked):
            return x
        if isinstance(x, np.ma.MaskedArray):
            values = False if x is np.ma.masked else np.ma.getdata(x)
            return cls(as_array(values), np.ma.getmaskarray(x))
        return cls(as_array(x), False)

    def concrete(self) -> Any:
        return np.ma.array(self.values.concrete(), mask=self.marks.concrete())

    def joined(self, function: Callable[..., Any], inputs: Any) -> "Masked":
        hidden: Any = False
        values = list(inputs)
        for at, x in enumerate(inputs):
            if isinstance(x, Partial | np.ma.MaskedArray):
                values[at], hidden = Masked.of(x).values, hidden | Masked.of(x).marks
            elif x is not None and function in _OPERATORS:
                values[at] = as_array(x)  # np.ma makes an array of a Python number
        return Masked(as_array(function(*values)), hidden)

    def _moved(self, function: Callable[[Symbolic], Any]) -> "Masked":
        """A copy, where numpy has a view, so it takes no write."""
        result = Masked(as_array(function(self.values)).copy(), function(self.marks))
        result.values.terms.flags.writeable = result.marks.terms.flags.writeable = False
        return result

    def __getitem__(self, index: Any) -> "Masked":
        return self._moved(lambda x: x[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        if value is not np.ma.masked:
            self.values[index] = value.values if isinstance(value, Masked) else value
        self.marks[index] = value.marks if isinstance(value, Masked) else value is np.ma.masked

    def __len__(self) -> int:
        return len(self.values)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype"):
            return getattr(self.values, name)
        if name in ("reshape", "ravel", "flatten", "squeeze", "transpose"):
            return lambda *shape: self._moved(lambda x: getattr(x, name)(*shape))
        return self.marks if name == "mask" else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "mask":
            self.marks[...] = value
        else:
            super().__setattr__(name, value)

    def filled(self, value: Any) -> Any:
        return _numpy.where(self.marks, as_array(value, self.dtype), self.values)


_OPERATORS = {np.add, np.subtract, np.multiply}


def dispatch(ufunc: np.ufunc, method: str, inputs: Any, options: Any, out: Any) -> Any:
    first = next(x for x in inputs if isinstance(x, Partial | np.ma.MaskedArray))
    own = first if isinstance(first, Chosen) else Masked.of(first)
    is_masked = isinstance(own, Masked)
    if method != "__call__" or ufunc.nout > 1 or ufunc.signature or options:
        raise own._refusal(f"np.{ufunc.__name__}")
    if is_masked and (ufunc in _WITH_DOMAINS or out):
        raise own._refusal(f"np.{ufunc.__name__}" + " in place" * bool(out))
    result = own.joined(ufunc, inputs)
    if out:
        out[0].values[...] = result.values
    return out[0] if out else result


def _array(
    data: Any, mask: Any = False, dtype: Any = None, *, copy: bool = False, fill_value: Any = None
) -> Masked:
    own, mask = Masked.of(data), as_array(mask)
    mask = mask.reshape(own.shape) if mask.size == own.size else mask.reshape(())
    values = as_array(own.values, dtype)
    return Masked(values.copy() if copy else values, own.marks | cast(mask, BOOL))


def _typed_array(data: Any, dtype: Any = None, **options: Any) -> Masked:
    return _array(data, dtype=dtype, **options)


def _where(condition: Any, a: Any, b: Any) -> Masked:
    condition, a, b = map(Masked.of, (condition, a, b))
    hidden = _numpy.where(condition.values, a.marks, b.marks) | condition.marks
    return Masked(_numpy.where(condition.values, a.values, b.values), hidden)


def _masked_if(test: Callable[..., Any]) -> Callable[..., Masked]:
    return lambda x, *bounds: _array(x, test(Masked.of(x).values, *bounds), copy=True)


MASKING: dict[Any, Callable[..., Any]] = {
    np.ma.MaskedArray: _array,
    **dict.fromkeys((np.ma.array, np.ma.asarray), _typed_array),
    np.ma.masked_where: lambda condition, a, copy=True: _array(a, condition, copy=copy),
    np.ma.masked_equal: _masked_if(np.equal),
    np.ma.masked_not_equal: _masked_if(np.not_equal),
    np.ma.masked_less: _masked_if(np.less),
    np.ma.masked_less_equal: _masked_if(np.less_equal),
    np.ma.masked_greater: _masked_if(np.greater),
    np.ma.masked_greater_equal: _masked_if(np.greater_equal),
    np.ma.masked_inside: _masked_if(lambda x, a, b: (x >= min(a, b)) & (x <= max(a, b))),
    np.ma.masked_outside: _masked_if(lambda x, a, b: (x < min(a, b)) | (x > max(a, b))),
    np.ma.where: _where,
    np.ma.getmaskarray: lambda x: Masked.of(x).marks,
    np.ma.filled: lambda x, value: Masked.of(x).filled(value),
}
