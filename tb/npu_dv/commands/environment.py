"""Lets cocotb's variables steer a command, or refuses them."""

import argparse
import os
import sys

from npu_dv.kit.core import cocotb_variables
from npu_dv.kit.core.errors import UsageError

# Each command that simulates, with the knobs that it has a counterpart for
SIMULATING = {
    "regress": ("TEST", "SEED"),
    "run": ("SEED",),
    **dict.fromkeys(("replay", "conformance", "coverage", "mutate", "params"), ()),
    **dict.fromkeys(("sweep", "signoff", "bench", "attribute"), ()),
}


def apply_environment(command: str, arguments: argparse.Namespace, flags: set[str]) -> None:
    """`flags` are those that were given, which come before SIM and WAVES."""
    if command not in SIMULATING or not getattr(arguments, "on_rtl", True):
        return
    for note in cocotb_variables.require_workable(os.environ):
        print(f"npu-dv: {note}", file=sys.stderr)
    for knob in {"TEST", "SEED"} - set(SIMULATING[command]):
        for name in cocotb_variables.asking_for(knob, os.environ):
            raise UsageError(f"{name} cannot steer `{command}`, only `regress`; unset it")
    if "SEED" in SIMULATING[command]:
        given = arguments.seed if "--seed" in flags else None
        arguments.seed = cocotb_variables.first_seed(given, os.environ)
    if hasattr(arguments, "waves"):
        arguments.waves |= cocotb_variables.switch("WAVES", os.environ.get("WAVES", ""))
    if hasattr(arguments, "sim") and "--sim" not in flags:
        arguments.sim = os.environ.get("SIM", "").strip() or arguments.sim
