"""Loads cocotb into a simulator without the whole of pytest, which is a quarter of the start.

cocotb wants pytest for its outcomes' exceptions, and for rewriting assertions, which is off here.
A bench that imports pytest gets the real one, with the same exceptions.
"""

import gc
import sys
from types import ModuleType, SimpleNamespace


def load_cocotb() -> None:
    gc.disable()  # loading leaves no garbage, so none is looked for until the first fork
    if "pytest" in sys.modules:
        return
    from _pytest.outcomes import fail, skip, xfail

    sys.modules["pytest"] = outcomes = ModuleType("pytest")
    vars(outcomes).update(skip=skip, xfail=xfail, raises=SimpleNamespace(Exception=fail.Exception))
    try:
        from cocotb.regression import RegressionManager
    finally:
        del sys.modules["pytest"]
    RegressionManager.setup_pytest_assertion_rewriting = lambda *_: None  # type: ignore[method-assign]
