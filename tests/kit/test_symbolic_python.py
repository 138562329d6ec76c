"""Python's own constructs on symbolic values, and what is said of those that cannot be followed."""

import ctypes
import enum
import functools
import inspect
import itertools
import math
import operator
from dataclasses import dataclass, replace

import numpy as np
import pytest

from npu_dv.kit.logic import terms
from npu_dv.kit.logic.evaluation import evaluate
from npu_dv.kit.logic.walking import ordered, variables
from npu_dv.kit.symbolic import integers, ways
from npu_dv.kit.symbolic.array import symbols
from npu_dv.kit.symbolic.following import CannotFollowError, follow
from npu_models import Requant
from npu_models.numerics.arrays import INT32, MULTIPLIERS, SHIFTS

A, B = symbols("a", (), (-20, 20), object), symbols("b", (), (0, 5), object)
WIDE = symbols("wide", 3, INT32)
SQUARES, NAMES, LOG = [[n * m for n in range(3)] for m in range(6)], {0: 7, 1: -1, 2: 30}, []
CONSTANTS, calls = np.arange(3), 0


def early_returns(a, b):
    if a > 9:
        return 9
    elif a < -9 and b:  # noqa: RET505
        return -9
    return a if b != 3 else not a


def loops(a, b):
    total = 0
    for n in range(b):
        if n == a:
            break
        if (a >> n) & 1:
            continue
        total += n
    else:
        total -= 100
    while a > 3:
        a, total = a // 2, total + 1
    return total


def containers(a, b):
    seen, own = {"low": 0}, [0, 0]
    same = own
    if a < b:
        seen["low"] += 1
        own[b % 2] = a
    if a % 3:
        own.append(b)
    return sum(same) + seen["low"] + len(own) + SQUARES[b][a % 3] + NAMES.get(b, 0)


def aliased_arrays(a, b):
    x = np.zeros((2, 2), int)
    row = x[0]
    if a > 0:
        row[1] = a
    if b > 2:
        x = x + 1
    x[1, 1] = b
    return x.sum()


def closures(a, b):
    count = 0

    def note(x):
        nonlocal count
        if x > 2:
            count += x

    note(a), note(b)
    return count


def a_global(a, b):
    global calls
    calls = 0
    if a == 7:
        calls = b
    return calls


def exceptions(a, b):
    assert a <= 20
    try:
        return a // b
    except ZeroDivisionError:
        return -1


def generators(a, b):
    def pieces():
        for x in (a, b, a - b):
            if x > 0:
                yield x

    pairs = zip(pieces(), itertools.count(1))
    for x, n in pairs:
        if x > 4:
            return n
    return sum(1 for x in (1, 5, 9) if a >= x) + len([x for x in (a, b) if x])


def matching(a, b):
    match b:
        case 0 | 1:
            return a
        case n if n > a:
            return -n
    return 0 < a <= b or a in (7, 9)


@dataclass(frozen=True)
class Gain:
    factor: int

    def __post_init__(self):
        object.__setattr__(self, "factor", int(self.factor))

    def __call__(self, x):
        return self.__scaled(x)

    def __scaled(self, x):
        return int(x) * self.factor


class Halved(Gain):
    def __call__(self, x):
        if x < 0:
            return super().__call__(x) // 2
        return x


class Slotted:
    __slots__ = ("total",)


def slotted(a, b):
    own = Slotted()
    own.total = b
    if a == 7:
        own.total += 5
    return own.total


class Code(enum.IntEnum):
    KEEP, NEGATE, DOUBLE = range(3)


def by_enum(a, b):
    total = 0
    for code in (b % 3, a % 3):
        code = Code(code)
        total += a if code is Code.KEEP else -a if code == Code.NEGATE else 2 * a
    return total


class Fixed:
    def __init__(self, value):
        self.value = value

    def __mul__(self, other):
        return Fixed(int(self.value * 999) * other.value)

    @property
    def low(self):
        return ctypes.c_int8(int(self.value)).value


@functools.cache
def remembered(x):
    return int(x) ** 2


FOLLOWED = [
    *(early_returns, loops, containers, aliased_arrays, closures, a_global, exceptions),
    *(generators, matching, slotted, by_enum),
    lambda a, b: (Fixed(a) * Fixed(b)).low,
    lambda a, b: ((a > b) is True) + 2 * ((a == 3) is not False) + (b is True),
    lambda a, b: replace(Halved(1), factor=b)(a) + remembered(a),
    lambda a, b: min(a, b, 3) + max([a, -b]) + sorted([a, b, 2])[1] + abs(a) + divmod(a, 7)[1],
    lambda a, b: any(x > 3 for x in (a, b)) + all([a, b]) + isinstance(a, int) + bool(a),
    lambda a, b: round(a / 4) + int(a / 3) + math.floor(a * 0.3) + math.ceil(a / (b + 1)),
    lambda a, b: round(100 * math.tanh(a / 8)) + math.isqrt(abs(a)) + int(math.erf(b / 4) * 9),
    lambda a, b: functools.reduce(operator.xor, map(int, [a, b, 5])) + a.bit_length(),
    lambda a, b: int(100 * 1.1**a) + int(0 if a < 0 else a * 0.5) + int(2 ** (b - 2) * 8),
]


@pytest.mark.parametrize("function", FOLLOWED)
def test_every_value_gives_what_python_gives(function):
    pairs = list(itertools.product(range(-20, 21), range(6)))
    given = dict(zip((A.term, B.term), np.array(pairs).T, strict=True))
    (found,) = evaluate([follow(function, A, B).term], given)
    assert found.tolist() == [function(*each) for each in pairs]


def test_the_lanes_of_a_loop_stay_apart():
    def clamped(x):
        out = []
        for value in x:
            if value > 127:
                value = 127
            out.append(value + 1)
        return np.array(out)

    x = symbols("x", 40, INT32)
    assert [variables(each) for each in follow(clamped, x).terms] == [[each] for each in x.terms]


def test_a_function_chosen_in_each_turn_of_a_loop_is_no_fork():
    def chosen(x):
        out = np.arange(len(x))
        for at, value in enumerate(x):
            function = (abs, operator.neg, operator.invert)[value % 3]
            out[at] += function(value)
        return out

    x = symbols("x", 12, INT32)
    assert [variables(each) for each in follow(chosen, x).terms] == [[each] for each in x.terms]


def test_a_requantizers_lane_has_one_product_and_no_other_lane():
    scale = symbols("m", (), MULTIPLIERS, object), symbols("s", (), SHIFTS, object)
    result = follow(lambda acc, *own: Requant(*own).trace(acc), WIDE, *scale)["result"].terms[1]
    assert sum(each.kind is terms.MULTIPLY for each in ordered(result)) == 1
    assert set(variables(result)) == {WIDE.terms[1], *(each.term for each in scale)}


def test_what_a_function_changes_is_put_back():
    follow(lambda a: LOG.append(a) or a, A)
    assert all(isinstance(each, int) for each in LOG)


def written_to_constants(x):
    out = CONSTANTS * 0
    out[0] = x[0]  # here
    return out


def written_through_a_view(x):
    raw = x.view(np.uint8)
    raw[0] = 0  # here
    return x


def written_under_another_name(x):
    y = x
    if x[0] == 123456789:
        y = x + 1
    y[1] = 0  # here
    return x


def never_written(x):
    out = np.empty(3, int)  # here
    if x[0] != 123456789:
        out[:] = 1
    return out


def narrow_on_one_way(x):
    value = x.astype(np.int8)[0]
    if value < 0:
        value = 100
    return value + 100  # here


def counted_down(x):
    n = int(x[0])
    while n > 0:  # here
        n -= 1
    return n


def swallowed(x):
    try:
        return np.unique(x)[0]  # here
    except Exception:
        return 0


def raises_rarely(x):
    if x[1] == 123456789:
        raise ValueError("too rare")  # here
    return x


REFUSED = [
    (lambda x: np.unique(x), "np.unique"),
    (lambda x: x.nonzero(), ".nonzero"),
    (lambda x: np.where(x > 0)[0], "an element of np.nonzero(x)"),
    (lambda x: np.argsort(x), 'kind="stable"'),
    (lambda x: np.round(np.tanh(x / 2**20) * 99), "np.tanh of so many values"),
    (lambda x: np.sum(x * 0.1), "in any order"),
    (lambda x: len(x[x > 0]), "the length of x[mask]"),
    (lambda x: sum(range(x[0])), "plain integer"),
    (lambda x: len(str(x[0])), "text"),
    (lambda x: len(f"{x[0]:b}"), "text"),
    (lambda x: np.arange(9)[x], "it raises IndexError"),
    (written_to_constants, "np.zeros"),
    (written_through_a_view, "another name"),
    (written_under_another_name, "another name"),
    (never_written, "np.empty"),
    (narrow_on_one_way, "Python's after another"),
    (counted_down, "branches in a row"),
    (swallowed, "np.unique"),
    (raises_rarely, "it raises ValueError (too rare) for ["),
]


@pytest.mark.parametrize(("function", "said"), REFUSED)
def test_what_cannot_be_followed_is_named_with_its_line(function, said, monkeypatch):
    monkeypatch.setattr(ways, "MOST_DECISIONS", 9)
    lines, first = inspect.getsourcelines(function)
    line = first + next((n for n, text in enumerate(lines) if "# here" in text), 0)
    with pytest.raises(CannotFollowError) as raised:
        follow(function, WIDE)
    assert str(raised.value).startswith(f"{__file__}:{line}: ") and said in str(raised.value)


def test_a_way_that_raises_is_harmless_if_no_allowed_value_takes_it():
    assert follow(raises_rarely, WIDE, given=terms.lt(WIDE.terms[1], 1000)).shape == (3,)


def test_a_wrong_translation_is_caught(monkeypatch):
    monkeypatch.setitem(integers._PLAIN, np.maximum, terms.minimum)
    with pytest.raises(CannotFollowError, match="translation and the function itself differ"):
        follow(lambda x: np.maximum(x, 0), WIDE)


def test_a_function_of_more_than_its_arguments_is_caught():
    rng = np.random.default_rng(1)
    with pytest.raises(CannotFollowError, match="its arguments alone"):
        follow(lambda x: x + rng.integers(0, 9), WIDE)
