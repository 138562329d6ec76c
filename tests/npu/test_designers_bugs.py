"""Bugs of the sort that designers make. Each must fail its block's bench as `make` runs it."""

import tomllib
from pathlib import Path

import pytest

from support import npu_dv, planted

BUGS = tomllib.loads(Path(__file__).with_name("designers_bugs.toml").read_text())["bug"]


def test_each_can_still_be_planted(tmp_path):
    for bug in BUGS:
        assert list(planted(bug, tmp_path / bug["name"]).iterdir())


@pytest.mark.bugs
@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug["name"])
def test_its_bench_fails(bug, tmp_path):
    folder = planted(bug, tmp_path / "rtl")
    done = npu_dv("regress", "--block", bug["block"], "--rtl", folder, cwd=tmp_path)
    assert done.returncode == 1 and "FAILED" in done.stdout, done.output
