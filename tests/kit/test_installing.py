"""Other Pythons, missing wheels, mirrors, no network, and what the farm page leaves listening."""

import io
import json
import re
import shlex
import site
import socket
import subprocess
import sys
import tarfile
import threading
import tomllib
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import psutil
import pytest
from packaging.requirements import Requirement
from test_farm import until

from npu_dv.kit.core.errors import ToolError, UsageError
from npu_dv.kit.sim import channel, conda
from support import DIGITS, NPU_DV, ROOT, WITHOUT_WHEELS, assert_refused, npu_dv, run, written

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.fixture
def make_venv():
    module = ModuleType("make_venv")
    module.__file__ = str(ROOT / "scripts/make_venv.py")
    SourceFileLoader("make_venv", module.__file__).exec_module(module)
    return module


@pytest.mark.parametrize("version", [(3, 10, 9), (3, 15, 0)])
def test_a_python_that_cannot_work_gets_one_line(version, make_venv, monkeypatch, capsys):
    assert PROJECT["requires-python"] == ">=3.11,<3.15"
    make_venv.require_fit_python()
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="3"):
        patch.setattr(sys, "version_info", version)
        make_venv.require_fit_python()
    (line,) = capsys.readouterr().err.splitlines()
    assert "3.11 to 3.14" in line and "make PYTHON=" in line


@pytest.mark.parametrize(
    ("system", "machine", "wanted"),
    [
        ("linux", "x86_64", {"ai-edge-litert", "tflite-micro"}),
        ("linux", "aarch64", {"ai-edge-litert"}),
        ("linux", "ppc64le", set()),
        ("darwin", "x86_64", set()),
    ],
)
def test_a_package_is_asked_for_only_where_it_has_a_wheel(system, machine, wanted, make_venv):
    there = {"sys_platform": system, "platform_machine": machine}
    listed = map(Requirement, make_venv.requirements({"dev"}))
    names = {each.name for each in listed if not each.marker or each.marker.evaluate(there)}
    assert names & set(make_venv.DISPENSABLE) == wanted and {"cocotb", "distributed"} <= names


def test_make_installs_without_the_wheels_that_pip_cannot_find(make_venv, monkeypatch, capsys):
    commands = []

    def pip(command):
        commands.append(" ".join(command))
        whole = "--editable" in command and "--no-deps" not in command
        absent = [n for n in make_venv.DISPENSABLE if whole or n in commands[-1]]
        return not absent, "".join(f"No matching distribution found for {n}" for n in absent[:1])

    monkeypatch.setenv("PIP_RETRIES", "1")
    monkeypatch.setattr(make_venv, "succeeds", pip)
    make_venv.install(set())
    assert "cocotb" in commands[-2] and commands[-1].endswith("--no-deps --editable .")
    assert capsys.readouterr().err.count("is left out") == 2


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """A venv with all of this one's packages but LiteRT and tflite-micro."""
    venv = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    for each in Path(site.getsitepackages()[0]).iterdir():
        if not each.name.startswith(tuple(WITHOUT_WHEELS)):
            (packages / each.name).symlink_to(each)
    script = NPU_DV.read_text().replace(str(NPU_DV.parent), str(venv / "bin"))
    (written(venv, {"bin/npu-dv": script}) / "bin/npu-dv").chmod(0o755)
    return venv / "bin/python"


def test_without_litert_the_regression_says_what_it_leaves_out(bare_python, tmp_path):
    def command(*arguments):
        return run(bare_python.with_name("npu-dv"), *arguments, cwd=tmp_path)

    done = command("regress", "--sim", "icarus", "--test", "pool.ties,*digits")
    assert done.returncode == 0 and "2 skipped" in done.stdout, done.output
    assert "top.budget.digits" in done.stdout and "ai-edge-litert" in done.stdout
    assert_refused(command("run", DIGITS / "digits.tflite"), "pip install ai-edge-litert", status=3)
    assert_refused(command("inspect", DIGITS / "images.npz"), "not a TensorFlow Lite model")


def test_without_litert_its_tests_skip_and_say_why(bare_python):
    tests = ("tests/models/test_tables.py", "tests/kit/test_installing.py::test_reading_a_model")
    done = run(bare_python, "-m", "pytest", "-p", "no:cacheprovider", *tests, cwd=ROOT)
    assert done.returncode == 0 and "2 skipped" in done.stdout, done.output
    assert "needs LiteRT" in done.stdout


def test_reading_a_model(tmp_path):
    assert "CONV_2D" in npu_dv("inspect", DIGITS / "digits.tflite", cwd=tmp_path).stdout


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user with an empty cache, and no configuration of conda's."""
    monkeypatch.setattr(channel, "_FOLDERS", (str(tmp_path),))
    for name in ("NPU_DV_CHANNEL", "CONDARC", "MAMBARC", "CONDA_CHANNEL_ALIAS", "CONDA_CHANNELS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NPU_DV_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("channels: [defaults, conda-forge]", "conda-forge"),
        ("\ufeffchannel_alias: https://m.example/all/\r\n", "https://m.example/all/conda-forge"),
        ("custom_channels: {conda-forge: 'https://m.example'}", "https://m.example/conda-forge"),
        ("mirrored_channels: {conda-forge: ['https://m.example/f']}", "https://m.example/f"),
        (
            "channel_alias: https://b.example\nchannels: [mine, 'https://a.example/conda-forge']",
            "https://a.example/conda-forge",
        ),
    ],
)
def test_condas_configuration_names_the_mirror(text, address, home, monkeypatch):
    written(home, {".condarc": text})
    assert channel.channel() == address
    monkeypatch.setenv("NPU_DV_CHANNEL", "https://ours.example/")
    assert channel.channel() == "https://ours.example"


@pytest.mark.parametrize("text", ["channels: [", "- a list", "custom_channels: 3"])
def test_a_broken_condarc_is_named(text, home):
    written(home, {".condarc": text})
    with pytest.raises(UsageError, match=r"\.condarc"):
        channel.channel()


def small_channel(folder):
    """With one package, `tool`, which holds one file."""
    about = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "depends": []}
    about |= {"subdir": "noarch", "noarch": "generic"}
    files = {"info/index.json": json.dumps(about), "info/files": "bin/tool\n", "bin/tool": "here"}
    index = {"info": {"subdir": "noarch"}, "packages": {"tool-1-0.tar.bz2": about}}
    written(folder, {"noarch/repodata.json": json.dumps(index)})
    with tarfile.open(folder / "noarch/tool-1-0.tar.bz2", "w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


@contextmanager
def serving(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_tools_come_from_a_mirror_and_then_from_a_saved_folder(home, monkeypatch):
    small_channel(home / "site/conda-forge")
    with serving(home / "site") as address:
        written(home, {".condarc": f"channel_alias: {address}"})
        assert (conda.install(["tool"]) / "bin/tool").read_text() == "here"
        conda.save([["tool"]], home / "saved")
    monkeypatch.setenv("NPU_DV_CACHE", str(home / "other"))
    monkeypatch.setenv("NPU_DV_CHANNEL", str((home / "saved").rename(home / "carried over")))
    assert (conda.install(["tool"]) / "bin/tool").read_text() == "here"


def test_a_mirror_that_never_answers_gets_one_message_without_its_password(home, monkeypatch):
    monkeypatch.setattr(channel, "SECONDS_TO_ANSWER", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        place = f"127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("NPU_DV_CHANNEL", f"http://me:secret@{place}/t/secret/forge")
        with pytest.raises(ToolError, match=r"no answer.*setup --save.*NPU_DV_TOOLS") as caught:
            conda.install(["tool"])
    assert place in str(caught.value) and "secret" not in str(caught.value)


def test_setup_prints_only_the_folder_or_fails(tmp_path):
    done = npu_dv("setup", "--bin", cwd=tmp_path)
    assert (Path(done.stdout.removesuffix("\n")) / "verilator").exists()
    done = npu_dv("setup", "--bin", cwd=tmp_path, NPU_DV_TOOLS="system", PATH=str(tmp_path))
    assert_refused(done, "on PATH", status=3)
    assert not done.stdout


def listening(processes):
    family = [each for one in processes for each in (one, *one.children(recursive=True))]
    sockets = [each for one in family for each in one.net_connections()]
    return [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]


def test_the_farm_pages_commands_listen_on_loopback_alone(tmp_path):
    page = (ROOT / "docs/farm.md").read_text()
    with socket.create_server(("127.0.0.1", 0)) as free:
        page = page.replace("8786", str(free.getsockname()[1])).replace("8787", "0")
    processes = []
    try:
        for line in re.findall(r"(?m)^\.venv/bin/dask (.*) &$", page):
            command = [Path(sys.executable).with_name("dask"), *shlex.split(line)]
            with (tmp_path / command[1]).open("w") as log:
                processes.append(psutil.Popen(command, cwd=tmp_path, stderr=log))
            sign = "Scheduler at" if command[1] == "scheduler" else "Registered to"
            until(lambda log=log, sign=sign: sign in Path(log.name).read_text())
        # The scheduler and the worker with their dashboards, and the nanny
        assert [each.ip for each in listening(processes)] == ["127.0.0.1"] * 5
    finally:
        for process in [n for one in processes for n in (one, *one.children(recursive=True))]:
            with suppress(psutil.Error):
                process.kill()
                process.wait(10)
