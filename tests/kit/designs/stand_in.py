"""Stands in for the programs of Questa, VCS and Xcelium, by the name under which it is called.

It records its arguments, lets Icarus do the work, and words errors as the real one does. Like
them, it ends with 0 after an $error.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

name, words = Path(sys.argv[0]).name, sys.argv[1:]
with Path(os.environ["STAND_IN_CALLS"]).open("a") as calls:
    print(json.dumps([name, *words]), file=calls)
ERRORS = {
    "vsim": "# ** Error: {text}\n#    Time: {ps} ps  Scope: top File: {file} Line: {line}",
    "simv": 'Error: "{file}", {line}: top: at time {ps} ps\n{text}',
    "xrun": "xmsim: *E,ERRSEV ({file},{line}): (time {ps} PS).\n{text}",
}


def after(flag):
    return words[words.index(flag) + 1]


def compile_to(program):
    if os.environ.get("STAND_IN_FAULT") == "licence":
        sys.exit("Unable to checkout a license.")
    folders = [found[1] for word in words if (found := re.match(r"\+incdir\+(\S+)$", word))]
    sources = [each for each in words if each.endswith(".sv")]
    Path(program).parent.mkdir(exist_ok=True)
    command = ["iverilog", "-g2012", "-s", "npu_dv_harness", "-o", program]
    if subprocess.run([*command, *(f"-I{each}" for each in folders), *sources]).returncode:
        sys.exit(2)


def simulate(program):
    if os.environ.get("STAND_IN_FAULT") == "silence":
        return
    command = ["vvp", "-n", "-m", os.environ["STAND_IN_VPI"], program]
    command += [each for each in words if each.startswith("+")]
    environment = {n: x for n, x in os.environ.items() if n != "GPI_EXTRA"}
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True).stdout
    error = r"(?:ERROR|FATAL): (?P<file>.*):(?P<line>\d+): (?P<text>.*)\n +Time: (?P<ps>\d+).*"
    print(re.sub(error, lambda found: ERRORS[name].format(**found.groupdict()), printed))


if {"-version", "-ID"} & set(words):
    print(f"{name} 2024.1")
elif name == "vlib":
    Path(words[0]).mkdir()
elif name == "vlog":
    compile_to(f"{after('-work')}/design")
elif name == "vsim":
    simulate(
        next(each for each in words if each.endswith("npu_dv_harness")).split(".")[0] + "/design"
    )
elif name == "vcs":
    compile_to(f"{after('-o')}.daidir/design")
    Path(after("-o")).symlink_to(sys.argv[0])
elif name == "simv":
    simulate(f"{sys.argv[0]}.daidir/design")
else:
    (compile_to if "-elaborate" in words else simulate)(f"{after('-xmlibdirname')}/design")
