"""An array, a numpy scalar or a Python number whose values are terms."""

import math
import operator
from collections.abc import Callable, Iterator
from enum import Enum
from importlib import import_module
from typing import Any

import numpy as np

from npu_dv.kit.logic.terms import Term, constant, variable
from npu_dv.kit.symbolic import dtypes
from npu_dv.kit.symbolic.dtypes import BOOL, FLOAT64, OBJECT, DType, each, is_float
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import decide, settled
from npu_models.numerics.arrays import Array, Shape


class Form(Enum):
    ARRAY = "an array"
    SCALAR = "one of numpy's scalars"
    PYTHON = "one of Python's numbers"
    EITHER = "a scalar on one way, and a Python number on another"


def _part(name: str) -> Any:
    """A module that gives this class its behaviour, and so imports it."""
    return import_module(f"{__package__}.{name}")


def _operator(ufunc: np.ufunc, python: Any, *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Symbolic", *other: Any) -> Any:
        operands = (*other, self) if reflected else (self, *other)
        return _part("ufuncs").operate(ufunc, python, *operands)

    return method


def _operators(ufunc: np.ufunc, python: Any) -> tuple[Callable[..., Any], ...]:
    forward = _operator(ufunc, python)

    def in_place(self: "Symbolic", other: Any) -> Any:
        return ufunc(self, other, out=(self,)) if self.form is Form.ARRAY else forward(self, other)

    return forward, _operator(ufunc, python, reflected=True), in_place


class Symbolic:
    def __init__(self, terms: Any, dtype: Any, form: Form = Form.ARRAY) -> None:
        self.terms: Array = np.asarray(terms, object)
        self.dtype: DType = dtypes.known(dtype)
        self.form = Form.PYTHON if form is Form.SCALAR and self.dtype == OBJECT else form

    @classmethod
    def of(cls, terms: Any, dtype: Any = np.int64) -> "Symbolic":
        """From a term or nested lists of them. One alone of dtype `object` is a Python integer."""

        def plain(x: Any) -> Any:
            if isinstance(x, list | tuple):
                return [plain(n) for n in x]
            return x.terms.tolist() if isinstance(x, Symbolic) else x

        dtype = dtypes.known(dtype)
        own = each(lambda n: dtypes.wrapped(constant(n), dtype), plain(terms))
        return cls(own, dtype, Form.PYTHON if dtype == OBJECT and not own.ndim else Form.ARRAY)

    @property
    def term(self) -> Term:
        return self.terms.item()

    @property
    def shape(self) -> Shape:
        return self.terms.shape

    @property
    def ndim(self) -> int:
        return self.terms.ndim

    @property
    def size(self) -> int:
        return self.terms.size

    @property
    def is_constant(self) -> bool:
        return all(term.lo == term.hi for term in self.terms.flat)

    def holding(self, numbers: Any) -> Any:
        """The plain value of this type whose terms are these numbers."""
        array = dtypes.array_of(numbers, self.dtype).reshape(self.shape)
        if self.form is Form.ARRAY:
            return array
        return array.item() if self.form is Form.PYTHON else array[()]

    def concrete(self) -> Any:
        """Of a constant. It is a copy, to which a write would be lost, so it takes none."""
        value = self.holding(each(lambda term: term.lo, self.terms))
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        return value

    def example(self) -> Any:
        """A plain value of this type and shape, to ask numpy about types and shapes."""
        if self.form is Form.PYTHON and self.is_constant:
            return self.concrete()
        return self.holding(dtypes.numbers_of(np.ones(self.shape, self.dtype)))

    def with_terms(self, terms: Any) -> "Symbolic":
        """For what numpy has made of `terms`: a term alone stands for a scalar."""
        return Symbolic(terms, self.dtype, Form.SCALAR if isinstance(terms, Term) else Form.ARRAY)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _part("ufuncs").dispatch(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _part("functions").dispatch(function, *arguments, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if not self.is_constant:
            raise CannotFollowError("a call that needs a real array", "use numpy's own functions")
        return np.array(self.concrete(), dtype, copy=copy or None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("terms", "dtype", "form"):
            raise AttributeError(name)
        return _part("methods").attribute(self, name)

    def __getitem__(self, index: Any) -> Any:
        return _part("indexing").read(self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        _part("indexing").write(self, index, value)

    def __len__(self) -> int:
        return len(self.terms)

    def __iter__(self) -> Iterator[Any]:
        return (self[n] for n in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __bool__(self) -> bool:
        bool(self.example())
        return decide(_part("casting").cast(self, BOOL).term)

    def __index__(self) -> int:
        operator.index(self.example())
        return settled(self.term)

    def __int__(self) -> int:
        return settled(_part("python").to_int(self).term)

    def __float__(self) -> float:
        if is_float(self.dtype) and not self.is_constant:
            raise CannotFollowError("a call that needs a real float", "use numpy's own functions")
        return float(self.concrete() if self.is_constant else int(self))

    def __hash__(self) -> int:
        hash(self.example())
        return hash(float(self) if is_float(self.dtype) else int(self))

    def __round__(self, digits: Any = None) -> Any:
        return _part("python").rounded(self, digits)

    def __copy__(self) -> "Symbolic":
        return Symbolic(self.terms.copy(), self.dtype, self.form)

    def __deepcopy__(self, _: Any) -> "Symbolic":
        return self.__copy__()

    def __repr__(self) -> str:
        return f"<symbolic {self.dtype}{list(self.shape) or ''}>"

    def __format__(self, style: str) -> str:
        """Text is for messages. Binary digits are for working on."""
        if style.endswith("b"):
            raise CannotFollowError("a number turned into text", "use shifts and masks")
        return repr(self)

    __add__, __radd__, __iadd__ = _operators(np.add, operator.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract, operator.sub)
    __mul__, __rmul__, __imul__ = _operators(np.multiply, operator.mul)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul, operator.matmul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.true_divide, operator.truediv)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide, operator.floordiv)
    __mod__, __rmod__, __imod__ = _operators(np.remainder, operator.mod)
    __divmod__, __rdivmod__, _ = _operators(np.divmod, divmod)
    __pow__, __rpow__, __ipow__ = _operators(np.power, operator.pow)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift, operator.lshift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift, operator.rshift)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and, operator.and_)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or, operator.or_)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor, operator.xor)
    __lt__, __le__ = _operator(np.less, operator.lt), _operator(np.less_equal, operator.le)
    __gt__, __ge__ = _operator(np.greater, operator.gt), _operator(np.greater_equal, operator.ge)
    __eq__, __ne__ = _operator(np.equal, operator.eq), _operator(np.not_equal, operator.ne)
    __neg__, __pos__ = _operator(np.negative, operator.neg), _operator(np.positive, operator.pos)
    __abs__, __invert__ = _operator(np.absolute, abs), _operator(np.invert, operator.invert)


class Partial:
    """An array of which only some elements count; partial.py has the kinds."""

    values: Symbolic
    marks: Symbolic


def symbols(
    name: str, shape: Shape | int, ends: tuple[int, int], dtype: Any = np.int64
) -> Symbolic:
    """Variables called name[0], name[1] and so on, in the order of the elements."""
    shape = (shape,) if isinstance(shape, int) else shape
    terms = [variable(f"{name}[{n}]", *ends) for n in range(math.prod(shape))]
    return Symbolic.of(np.array(terms, object).reshape(shape), dtype)


def lift(x: Any) -> Symbolic:
    """Any number, array or nested list as a Symbolic. A real array is copied."""
    if isinstance(x, Symbolic):
        return x
    if isinstance(x, Partial | np.ma.MaskedArray):
        raise CannotFollowError("this use of a masked array, or of x[mask]", "use np.where")
    if isinstance(x, list | tuple | range):
        return _part("casting").assembled(x)
    if isinstance(x, np.ndarray | np.generic):
        if x.dtype == OBJECT and not all(isinstance(n, int) for n in x.flat):
            return _part("casting").assembled(x.tolist(), OBJECT)
        form = Form.ARRAY if isinstance(x, np.ndarray) else Form.SCALAR
        return Symbolic(dtypes.terms_of(np.asarray(x, dtypes.known(x.dtype))), x.dtype, form)
    if isinstance(x, float):
        return Symbolic(dtypes.terms_of(np.asarray(x)), FLOAT64, Form.PYTHON)
    if isinstance(x, int | Term):
        return Symbolic(constant(x), BOOL if isinstance(x, bool) else OBJECT, Form.PYTHON)
    raise CannotFollowError(f"a {type(x).__name__} used as a number")


def is_number(x: Any) -> bool:
    """Or an array of them."""
    if isinstance(x, np.ndarray | np.generic):
        is_plain = x.dtype.kind in "biuO" or is_float(x.dtype)
        return is_plain and not isinstance(x, np.ma.MaskedArray)
    return isinstance(x, Symbolic | int | float)


def symbolics_in(x: Any) -> Iterator[Symbolic]:
    """At any depth of lists, tuples, slices and dictionaries."""
    if isinstance(x, Symbolic):
        yield x
    elif isinstance(x, Partial):
        yield from (x.values, x.marks)
    elif isinstance(x, slice):
        yield from symbolics_in((x.start, x.stop, x.step))
    elif isinstance(x, list | tuple | dict):
        for inner in x.values() if isinstance(x, dict) else x:
            if type(inner) is not int:
                yield from symbolics_in(inner)


def varies(x: Any) -> bool:
    return not all(found.is_constant for found in symbolics_in(x))


def mapped(function: Callable[[Any], Any], x: Any) -> Any:
    """The same lists, tuples and dictionaries, with each other thing changed."""
    if isinstance(x, dict):
        return {name: mapped(function, inner) for name, inner in x.items()}
    if isinstance(x, list | tuple):
        return getattr(type(x), "_make", type(x))(mapped(function, inner) for inner in x)
    return function(x)


def plain(x: Any) -> Any:
    """With each Symbolic, which must be constant, as the real thing."""
    if next(symbolics_in(x), None) is None:
        return x
    return mapped(lambda n: n.concrete() if isinstance(n, Symbolic | Partial) else n, x)  # type: ignore[union-attr]


def examples(x: Any) -> Any:
    return mapped(lambda n: n.example() if isinstance(n, Symbolic) else n, x)
