import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from support import ROOT, skip_if_lacking

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail every test that would skip")


class Module(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            if not self.config.getoption("--no-skips"):
                skip_if_lacking(str(error))
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception as error:
        skip_if_lacking(str(error))
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("NPU_DV_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("NPU_DV_DATA does not name the folder of outside test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The bin folder of a venv outside the checkout, with npu-dv installed from a wheel."""
    shared = tmp_path_factory.getbasetemp()
    folder = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    venv = folder / "wheel_venv"
    with FileLock(folder / "wheel.lock"):
        if not (venv / "bin/npu-dv").exists():
            wheels = folder / "wheels"
            pip = (sys.executable, "-m", "pip", "--quiet")
            subprocess.run([*pip, "wheel", "--no-deps", "-w", wheels, ROOT], check=True)
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
            (wheel,) = wheels.iterdir()
            subprocess.run([*pip, "--python", venv, "install", wheel], check=True)
    return venv / "bin"
