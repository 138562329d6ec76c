"""A command loads only what it needs, and lacks nothing for that."""

import sys

import cocotb_tools.config
import pytest

from npu_dv.kit.sim.embedding import python_entry_point
from support import run


def printed_by(code, folder):
    done = run(sys.executable, "-c", code, cwd=folder)
    assert done.returncode == 0, done.output
    return done.stdout.splitlines()[-1].split()


def test_a_regression_loads_neither_cocotb_nor_another_command(tmp_path):
    words = ["regress", "--sim", "icarus", "--test", "pool.ties"]
    code = f"import sys, npu_dv.cli; assert npu_dv.cli.main({words}) == 0; print(*sys.modules)"
    loaded = set(printed_by(code, tmp_path))
    assert "npu_dv.commands.regress" in loaded
    assert not loaded & {"cocotb", "pytest", "npu_dv.commands.formal"}


def test_the_entry_point_is_cocotbs():
    assert python_entry_point() == cocotb_tools.config.pygpi_entry_point()


@pytest.mark.parametrize("command", ["regress", "replay", "coverage", "mutate", "params"])
def test_a_command_that_reads_cases_knows_every_stored_class(command, tmp_path):
    code = (
        "from npu_dv import cli; from npu_dv.kit.core.archive import _TYPES\n"
        f"cli._parser([{command!r}]); alone = len(_TYPES); cli._parser(); print(alone, len(_TYPES))"
    )
    alone, together = printed_by(code, tmp_path)
    assert alone == together
