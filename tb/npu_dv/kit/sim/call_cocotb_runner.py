"""Calls cocotb's runner in a process of its own, which can be watched and killed.

Its arguments are the simulator, `build` or `test`, and that method's keywords as JSON.
"""

import json
import os
import sys

from cocotb_tools.runner import get_runner


def main(simulator: str, step: str, keywords: str) -> None:
    for overriding in ("WAVES", "GUI", "PYTEST_CURRENT_TEST"):
        os.environ.pop(overriding, None)
    runner, given = get_runner(simulator), json.loads(keywords)
    try:
        if step == "build":
            runner.build(**given)
        else:
            # Xcelium's test step reads these, which only the build step sets.
            runner.sources = runner.verilog_sources = runner.vhdl_sources = []
            runner.test(os.environ["COCOTB_TEST_MODULES"], **given)
    except (RuntimeError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
