"""What becomes of each variable that steers a plain cocotb run. None is dropped without a word.

make reads this before anything is installed, so it needs only Python itself.
"""

import re
from collections.abc import Mapping

from npu_dv.kit.core.errors import UsageError

ON, OFF = ("1", "on", "yes", "true"), ("0", "off", "no", "false")
# By each name, the knob that it stands for
COUNTERPARTS = {
    "COCOTB_TEST_FILTER": "TEST",
    "COCOTB_TESTCASE": "TEST",
    "TESTCASE": "TEST",
    "COCOTB_RANDOM_SEED": "SEED",
    "RANDOM_SEED": "SEED",
}
HANDED_ON = (
    *("COCOTB_LOG_LEVEL", "COCOTB_LOG_PREFIX", "COCOTB_REDUCED_LOG_FMT", "COCOTB_ANSI_OUTPUT"),
    "GPI_LOG_LEVEL",
)
_REMEDIES = {
    r"(EXTRA|COMPILE|SIM|RUN|VERILATOR|GHDL(_RUN)?|VLOG|VCOM|VSIM)_ARGS|VERILOG_INCLUDE_DIRS": (
        "give macros, include folders and parameters in the bench's Design, or in its .f list"
    ),
    r"(COCOTB_)?PLUSARGS": "make that setting a parameter or a macro in the bench's Design",
    r"GUI|COCOTB_WAVEFORM_VIEWER|VERILATOR_TRACE": "run with WAVES=1, and then `npu-dv waves`",
    r"COCOTB_RESULTS_(FILE|RELATIVE_TO|ATTACHMENTS)|SIM_BUILD": (
        "results go to sim_build/results.xml, and --build-dir moves that folder"
    ),
    r"COCOTB_RESOLVE_X": "an X in a live output always fails; SIM=verilator has no X",
    r"(COCOTB_)?TOPLEVEL(_LANG|_LIBRARY)?|(VERILOG|VHDL)_SOURCES\w*|VHDL_LIB_ORDER|RTL_LIBRARY": (
        "choose a design with BLOCK or DESIGN, whose bench names its top and its sources"
    ),
    r"COCOTB_TEST_MODULES|MODULE": "choose benches with BLOCK or DESIGN",
    r"COCOTB_LIST_TESTS": "use `npu-dv regress --list`",
    r"COCOTB_HDL_TIME(UNIT|PRECISION)": "the default is 1ns/1ps, and `timescale changes it",
    r"COCOTB_(USER|LIBRARY)_COVERAGE|COVERAGE": "`make coverage` measures the RTL and the bins",
    r"COCOTB_(MAX_FAILURES|RANDOM_TEST_ORDER)": "each test runs by itself, and all of them run",
    r"COCOTB_(ATTACH|PDB_ON_EXCEPTION|ENABLE_PROFILING|SCHEDULER_DEBUG)|(PY)?GPI_DEBUG"
    r"|SIM_CMD_(PRE|SUF)FIX": "simulators run unattended; debug with `npu-dv replay --waves`",
    r"COCOTB_(TRUST_INERTIAL_WRITES|REWRITE_ASSERTION_FILES|PREVIEW)|GPI_(USERS|EXTRA)"
    r"|PYGPI_(USERS|PYTHON_BIN|ENTRY_POINT)|LIBPYTHON_LOC|VHDL_GPI_INTERFACE|SCRIPT_FILE"
    r"|CUSTOM_(COMPILE|SIM)_DEPS": "npu-dv builds and starts the simulators itself",
}
# Other programs have these words too, and a shell's profile may hold the last two for good.
_NOT_ONLY_COCOTBS = ("MODULE", "COVERAGE", "SCRIPT_FILE", "LIBPYTHON_LOC", "PYGPI_PYTHON_BIN")
_AS_WE_DO = {
    "COCOTB_RESOLVE_X": ("error", "value_error"),
    "COCOTB_HDL_TIMEUNIT": ("1ns",),
    "COCOTB_HDL_TIMEPRECISION": ("1ps",),
    "COCOTB_TRUST_INERTIAL_WRITES": (),
}


def switch(name: str, text: str) -> bool:
    if text.strip().lower() not in (*ON, *OFF, ""):
        raise UsageError(f"{name} is {text!r}; use 1 or 0, on or off, yes or no, true or false")
    return text.strip().lower() in ON


def remedy_for(name: str) -> str | None:
    """None unless it is a variable of cocotb's that cannot work here."""
    return next((text for names, text in _REMEDIES.items() if re.fullmatch(names, name)), None)


def asks_for_nothing(name: str, text: str) -> bool:
    return text.strip().lower() in ("", *_AS_WE_DO.get(name, OFF))


def refusal(name: str) -> str:
    return f"{name} is for plain cocotb, and cannot work here; unset it: {remedy_for(name)}"


def require_workable(environment: Mapping[str, str]) -> list[str]:
    """Returns a note on each variable that is ignored, as it may not be meant for us."""
    notes = []
    for name, text in sorted(environment.items()):
        if name in (*COUNTERPARTS, *HANDED_ON) or asks_for_nothing(name, text):
            continue
        if remedy_for(name) and name not in _NOT_ONLY_COCOTBS:
            raise UsageError(refusal(name))
        if remedy_for(name) or name.startswith("COCOTB_"):
            notes.append(f"{name} is ignored: {remedy_for(name) or 'cocotb has no such variable'}")
    return notes


def asking_for(knob: str, environment: Mapping[str, str]) -> list[str]:
    """The variables that are set and stand for this knob."""
    return [
        n for n, each in COUNTERPARTS.items() if each == knob and environment.get(n, "").strip()
    ]


def first_seed(given: int | None, environment: Mapping[str, str]) -> int:
    for name in asking_for("SEED", environment):
        text = environment[name].strip()
        if not re.fullmatch(r"\d{1,18}", text):
            raise UsageError(f"{name} is {text!r}; give a whole number of up to 18 digits")
        if given not in (None, int(text)):
            raise UsageError(f"{name} is {text}, but the seed is also given as {given}; drop one")
        given = int(text)
    return 1 if given is None else given
