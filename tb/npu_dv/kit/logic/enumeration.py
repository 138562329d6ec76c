"""Decides a goal by trying every value of its variables: few in numpy, and many in compiled C++."""

import ctypes
import math
import resource
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.core.programs import run_in
from npu_dv.kit.logic import kinds
from npu_dv.kit.logic.enumeration_c import Source
from npu_dv.kit.logic.enumeration_space import LANES, Space
from npu_dv.kit.logic.evaluation import Values, dtype_of, evaluate
from npu_dv.kit.logic.terms import Term, not_
from npu_dv.kit.sim.data_files import scratch_folder
from npu_dv.kit.sim.host_library import compiler_in
from npu_dv.kit.sim.toolchain import toolchain
from npu_models.numerics.arrays import Array

MOST_VALUES = 2**36
_FLAGS = (
    *("-std=c++20", "-O2", "-march=native"),
    *("-fwrapv", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno", "-w"),
    *("-shared", "-fPIC", "-Wl,--as-needed"),
)
_SECONDS_A_TERM = {32: 3e-11, 64: 6e-11, 128: 1e-9}
_NUMPY_STEPS = 32  # at a time, so that the arrays stay in the cache
_CHECKED_STEPS = 16
_SECONDS_BETWEEN_LOOKS = 0.05  # at the clock

Search = Callable[[int, int], int]  # the first of these steps that has a counterexample, or -1


def feasible(given: Term, holds: Term) -> float | None:
    """About how many CPU seconds it would take, or None if there are too many values."""
    space = Space(given & not_(holds))
    if space.size > MOST_VALUES:
        return None
    return min(_seconds_in_numpy(space), _seconds_in_c(space))


def counterexample(given: Term, holds: Term, deadline: float) -> Values | None:
    """Raises TimeoutError at a deadline of time.process_time(), less the compiler's time."""
    space = Space(given & not_(holds))
    if space.size > MOST_VALUES:
        raise TimeoutError
    search: Search = partial(_search_in_numpy, space)
    stride = _NUMPY_STEPS
    if _seconds_in_c(space) < _seconds_in_numpy(space):
        before = _childrens_seconds()
        search = _compiled(space, deadline - time.process_time())
        deadline -= _childrens_seconds() - before
        stride = math.ceil(_SECONDS_BETWEEN_LOOKS / _seconds_a_step(space))
    for first in range(0, space.steps, stride):
        if time.process_time() > deadline:
            raise TimeoutError
        if (step := search(first, min(first + stride, space.steps))) >= 0:
            values, failing = _evaluated(space, step, step + 1)
            if not failing.any():
                raise _miscompiled("a counterexample")
            return Values({each: int(x[failing.argmax()]) for each, x in values.items()})
    return None


def _seconds_in_numpy(space: Space) -> float:
    slow = sum(dtype_of(n) is object or bool(n.kind.lower) for n in space.terms)
    return space.steps * LANES * (2e-9 * len(space.terms) + 1e-7 * slow)


def _seconds_in_c(space: Space) -> float:
    if not space.has_c:
        return math.inf
    return 0.4 + 1e-3 * len(space.terms) + space.steps * _seconds_a_step(space)


def _seconds_a_step(space: Space) -> float:
    def weight(term: Term) -> float:
        if term not in space.varying:
            return 1 / LANES
        share = 1 if term in space.repeated else 1 / space.rounds
        lane_by_lane = term.kind.c or term.kind in (kinds.DIVIDE, kinds.REMAINDER, kinds.SELECT)
        return share * (30 if lane_by_lane else 1)

    return LANES * (1 + sum(map(weight, space.terms))) * _SECONDS_A_TERM[space.width]


def _evaluated(space: Space, first: int, end: int) -> tuple[dict[Term, Array], Array]:
    values = space.values(*np.divmod(np.arange(first * LANES, end * LANES), LANES))
    return values, evaluate([space.condition], values)[0] != 0


def _search_in_numpy(space: Space, first: int, end: int) -> int:
    _, failing = _evaluated(space, first, end)
    return first + int(failing.argmax()) // LANES if failing.any() else -1


def _compiled(space: Space, seconds: float) -> Search:
    if seconds <= 0:
        raise TimeoutError
    if (compiler := compiler_in(tools := toolchain())) is None:
        raise ToolError("a proof by enumeration needs g++; install it")
    with scratch_folder({}) as folder:
        (folder / "search.cpp").write_text(str(Source(space)))
        command = [compiler, *_FLAGS, "search.cpp", "-o", "search.so"]
        limit = math.ceil(min(seconds, 2**20))
        status, printed = run_in(folder, command, tools.environment(), limit)
        if status and (status < 0 or "signal terminated program" in printed):
            raise TimeoutError
        if status:
            raise ToolError(f"compiling an enumeration failed:\n{printed[-2000:]}")
        library = ctypes.CDLL(str(folder / "search.so"))
    library.search.argtypes = ctypes.c_int64, ctypes.c_int64, ctypes.c_int32
    library.search.restype = ctypes.c_int64
    library.probe.argtypes = ctypes.c_int64, ctypes.c_int32, ctypes.c_void_p
    _check(space, library)
    return lambda first, end: int(library.search(first, end, 1))


def _check(space: Space, library: ctypes.CDLL) -> None:
    """Every term at seeded values, as a goal that holds would agree with code that did nothing."""
    rng = np.random.default_rng(1)
    steps = np.append(rng.integers(0, space.steps, LANES - 2), [0, space.steps - 1])
    lanes = np.append(rng.integers(0, LANES, LANES - 2), [0, LANES - 1])
    words = np.empty((LANES, len(space.terms), 2), np.int64)
    for row, step, lane in zip(words, steps.tolist(), lanes.tolist(), strict=True):
        library.probe(step, lane, row.ctypes.data)
    right = evaluate(space.terms, space.values(steps, lanes))
    for term, expected, (low, high) in zip(
        space.terms, right, words.transpose(1, 2, 0), strict=True
    ):
        got, bits = low, space.needed[term]
        if term.signed_bits >= 64:
            got = high.astype(object) << 64 | low.view(np.uint64).astype(object)
        if ((got ^ expected) & ((1 << bits) - 1 if bits < term.signed_bits else -1)).any():
            raise _miscompiled(repr(term))
    for step in steps[-_CHECKED_STEPS:].tolist():
        _, failing = _evaluated(space, step, step + 1)
        if any((library.search(step, step + 1, n) == step) != (n in failing) for n in (0, 1)):
            raise _miscompiled(f"step {step}")


def _miscompiled(what: str) -> ToolError:
    return ToolError(f"compiled code and numpy disagree on {what}, so no enumeration is trusted")


def _childrens_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
