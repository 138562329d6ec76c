"""Ctrl-C, a closed pipe, a full disk and a read-only folder each end with one line."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import ToolError
from npu_dv.kit.core.room import require_room
from npu_dv.kit.prove.yosys import Yosys
from support import NPU_DV, ROOT, adding, copied, edit, npu_dv, plant, written

QUICK = ("regress", "--sim", "icarus", "--test", "pool.ties")
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def processes(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("STARTED_IN") == str(folder):
                found.append(" ".join(process.cmdline()))
    return found


def until(condition):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def started(folder, *words, before=lambda: None, stdout=subprocess.PIPE, **settings):
    """After an earlier run that passed."""

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        before()

    (folder / "scratch").mkdir(exist_ok=True)
    if words[0] == "regress" and not (folder / "sim_build").exists():
        written(folder, {"sim_build/results.xml": "green"})
    settings |= {"TMPDIR": str(folder / "scratch"), "STARTED_IN": str(folder)}
    with subprocess.Popen(
        [NPU_DV, *map(str, words)],
        cwd=folder,
        env=os.environ | settings,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=prepare,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_ends(process, folder, status, phrase):
    printed, said = process.communicate(timeout=240)
    assert (process.returncode, said.count("\n")) == (status, 1) and phrase in said, said
    assert "FAIL" not in (printed or "") and "PASSED" not in (printed or "")
    until(lambda: not processes(folder))
    assert not (folder / "sim_build/results.xml").exists()
    assert not list(folder.glob("sim_build/**/.*.*")) and not list(folder.glob("scratch/npu-dv*"))


def test_ctrl_c_while_a_library_loads(tmp_path):
    """A compiled one turns KeyboardInterrupt into ImportError, or worse."""
    library = (
        "import os, signal, time\n"
        "try:\n    os.kill(os.getpid(), signal.SIGINT)\n    time.sleep(0.01)\n"
        "except KeyboardInterrupt:\n    os.abort()\n"
    )
    written(tmp_path, {"libraries/pywellen.py": library})
    with started(tmp_path, *QUICK, PYTHONPATH=str(tmp_path / "libraries")) as process:
        assert_ends(process, tmp_path, 130, "interrupted")


@pytest.mark.parametrize(
    ("words", "tool", "how"),
    [
        (("regress", "--test", "copy.random", "--rtl", "rtl"), "verilator_bin", os.killpg),
        (("synth", "--block", "top"), "script.ys", os.kill),
        pytest.param(("mutate",), "script.ys", os.killpg, marks=pytest.mark.long),
    ],
)
def test_ctrl_c_while_a_tool_runs(words, tool, how, tmp_path):
    Yosys.find()  # or the first to need it would also say that it is being fetched
    # Without these, Verilator can be done between two looks at the processes
    wires = "".join(f"wire [7:0] slow_{n} = {{8{{clk_i}}}};\n" for n in range(30_000))
    plant(tmp_path / "rtl", "npu_copy", adding(f"{wires}// never built before: {time.time()}"))
    with started(tmp_path, *words) as process:
        until(lambda: any(tool in n and "--version" not in n for n in processes(tmp_path)))
        how(process.pid, signal.SIGINT)
        assert_ends(process, tmp_path, 130, "interrupted")


def test_output_that_cannot_be_written(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed, started(tmp_path, *QUICK, stdout=closed) as process:
        assert_ends(process, tmp_path, 141, "output was closed")
    with Path("/dev/full").open("w") as full, started(tmp_path, "doctor", stdout=full) as process:
        assert_ends(process, tmp_path, 3, "No space left")


def files_of_at_most(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    ("words", "size"),
    [(QUICK, 100), (QUICK, 4000), (("synth", "--block", "pool"), 4000)],
)
def test_no_room_for_a_tools_files(words, size, tmp_path):
    with started(tmp_path, *words, before=files_of_at_most(size)) as process:
        assert_ends(process, tmp_path, 3, "make room")


def test_an_error_that_the_log_had_no_room_for_is_no_pass(tmp_path):
    size = 4 << 20
    chatter = f'initial begin repeat ({size // 1000}) $display("%1000d", 0); $error("lost"); end'
    flags = ("--rtl", plant(tmp_path / "rtl", "npu_pool", adding(chatter)))
    with started(tmp_path, *QUICK, *flags, before=files_of_at_most(size)) as process:
        assert_ends(process, tmp_path, 3, "make room")


def test_a_tools_own_word_for_a_full_disk_and_a_result_cut_short(tmp_path):
    with pytest.raises(ToolError, match="Disk quota exceeded; make room"):
        require_room(tmp_path, "as: can't write a.o: Disk quota exceeded")
    with (
        pytest.raises(ToolError, match="No space left"),
        paths.written_whole(tmp_path / "r") as new,
    ):
        new.write_text("half")
        Path("/dev/full").write_text("the rest")
    assert not list(tmp_path.iterdir())


def bound_by_permissions():
    """As any user but root already is."""
    ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)


@pytest.mark.parametrize(("folder", "status"), [("sim_build", 2), ("cache", 3)])
def test_a_read_only_folder(folder, status, tmp_path):
    (tmp_path / folder).mkdir(0o555)
    settings = {"NPU_DV_CACHE": str(tmp_path / "cache")}
    with started(tmp_path, *QUICK, before=bound_by_permissions, **settings) as process:
        assert_ends(process, tmp_path, status, folder)


@pytest.mark.parametrize(
    ("before", "phrase"),
    [(bound_by_permissions, "Permission denied"), (files_of_at_most(0), "File too large")],
)
def test_an_install_that_cannot_write(before, phrase, tmp_path):
    scripts = {f"scripts/{each.name}": each.read_bytes() for each in ROOT.glob("scripts/*.py")}
    written(tmp_path, scripts | {"pyproject.toml": (ROOT / "pyproject.toml").read_bytes()})
    tmp_path.chmod(0o555 if before is bound_by_permissions else 0o755)
    command = [sys.executable, tmp_path / "scripts/make_venv.py"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=before)
    assert done.returncode == 3 and phrase in done.stderr and "Traceback" not in done.stderr


def test_a_benchs_open_files_and_exit_handlers_are_seen_to(tmp_path):
    folder = copied("examples/two_streams", tmp_path)
    start = f"""import atexit, os
LOG = open({str(tmp_path)!r} + "/" + os.environ.get("NPU_DV_SIMULATOR", "runner"), "a")
atexit.register(LOG.write, "ended")
"""
    edit(folder, "bench.py", "FOLDS, STEPS =", start + "FOLDS, STEPS =")
    edit(folder, "bench.py", "        return {", "        LOG.write('called ')\n        return {")
    assert npu_dv("regress", "--design", "bench.py", "--test", "random", cwd=folder).returncode == 0
    assert (tmp_path / "verilator").read_text().endswith("called ended")
