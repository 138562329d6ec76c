"""Refuses the variables given to make that it would drop. It runs before anything is installed."""

import difflib
import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
if sys.version_info < (3, 11):  # noqa: UP036 - make_venv.py says what to do about it
    sys.exit()
sys.path.insert(0, str(ROOT / "tb"))

from npu_dv.kit.core import cocotb_variables  # noqa: E402
from npu_dv.kit.core.errors import UsageError  # noqa: E402

# For make itself, the installers and the simulators
_NOT_KNOBS = re.compile(
    r"PYTHON\w*|VENV_PYTHON|NPU_DV|SHELL|\.SHELLFLAGS|MAKE\w*|PATH|HOME|TMPDIR|DISPLAY|NO_COLOR"
    r"|LANG|LC_\w+|LD_LIBRARY_PATH|(?i:(https?|all|no)_proxy)|\w+_LICENSE_FILE"
    r"|(PIP|CONDA|CCACHE|DASK|XDG|SSL)_\w+"
)
# Other tools leave some of our words in the environment, with values that cannot be meant for us.
_FORMS = {
    **dict.fromkeys(("JOBS", "TIMEOUT", "SEEDS", "MUTANTS", "BUDGET"), r"\s*\d+\s*"),
    "SEED": r"\s*\d+\s*|random",
    "DESIGN": r".*\.py",
    "PARAMS": r"\s*\w+\s*=.*",
    "SCHEDULER": r".*:.*",
    "TEST": r"(?!(?i:\d+|true|false|yes|no)$).*",
    "BLOCK": r"(?!(?i:\d+|true|false|yes|no)$).*",
}


def note(text: str) -> None:
    print(f"npu-dv: {text}", file=sys.stderr)


def drop_foreign_words(names: list[str]) -> None:
    """Prints the knobs that make is to take as unset."""
    for name in names:
        text = os.environ.get(name, "")
        if text and not re.fullmatch(_FORMS.get(name, ".*"), text, re.DOTALL):
            note(f"{name}={text} in the environment is ignored, as it is no value of that knob")
            print(name)


def typed_names(make: str) -> set[str]:
    """Without those that a surrounding make hands down, which are its own business."""
    words = os.fsdecode(Path("/proc", make, "cmdline").read_bytes()).split("\0")[1:]
    found = (re.match(r"([^-=][^=]*?)\s*[:+?!]*=", each) for each in words)
    return {each[1].strip() for each in found if each}


def require_known(name: str, knobs: set[str]) -> None:
    known = {*knobs, *cocotb_variables.COUNTERPARTS, *cocotb_variables.HANDED_ON, "PYTHON"}
    for source in ROOT.glob("tb/**/*.py") if name.upper().startswith("NPU") else ():
        known |= set(re.findall(r'"(NPU_DV_[A-Z_]+)"', source.read_text(encoding="utf-8")))
    if cocotb_variables.remedy_for(name):
        if not cocotb_variables.asks_for_nothing(name, os.environ.get(name, "")):
            raise UsageError(cocotb_variables.refusal(name))
    elif name not in known and not _NOT_KNOBS.fullmatch(name):
        likely = difflib.get_close_matches(name.upper(), sorted(known), 1)
        remedy = f"did you mean {likely[0]}? " if likely else ""
        raise UsageError(
            f"{name} is no knob; {remedy}`make help` lists them. A variable for a bench or a file "
            f"list goes first: {name}=... make"
        )


def check(make: str, goals: list[str], switches: list[str], knobs_of: dict[str, list[str]]) -> None:
    knobs = {knob for each in knobs_of.values() for knob in each} | {"EXTRAS"}
    used = {knob for goal in goals for knob in knobs_of.get(goal, ())} | {"EXTRAS"}
    typed, command = typed_names(make), " ".join(["make", *goals])
    for name in sorted(typed):
        require_known(name, knobs)
    if "regress" in goals:
        used |= {*cocotb_variables.COUNTERPARTS}
    if "signoff" in goals:
        used.add("THOROUGH")
        if not cocotb_variables.switch("THOROUGH", os.environ.get("THOROUGH") or "1"):
            note("THOROUGH is ignored, as sign-off is always thorough")
    for name in sorted({*knobs, *typed & cocotb_variables.COUNTERPARTS.keys()} - used):
        text = os.environ.get(name, "").strip()
        if not text or (name in switches and text.lower() in cocotb_variables.OFF):
            continue
        takers = ", ".join(goal for goal in knobs_of if name in knobs_of[goal]) or "regress"
        if name in typed and (name, text) != ("SIM", "verilator"):  # habit, and harmless
            raise UsageError(f"`{command}` does not use {name}; leave it out. It is for {takers}")
        note(f"{name} is ignored, as `{command}` does not use it")
    for name in used.intersection(switches):
        cocotb_variables.switch(name, os.environ.get(name, ""))


def main(arguments: list[str]) -> None:
    if arguments[0] == "--foreign":
        drop_foreign_words(arguments[1:])
        return
    make, goals, switches, *tables = arguments
    rows = (each.split() for each in tables)
    check(make, goals.split(), switches.split(), {goal: knobs for goal, *knobs in rows})


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except UsageError as error:
        note(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        note("interrupted")
        sys.exit(130)
