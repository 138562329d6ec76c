"""Makes or mends .venv. It runs before anything is installed, so it needs only Python itself.

Python 3.6 must be able to parse it, to be told that it is too old.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
EXTRAS = ("tosa", "farm", "rdl", "dev")
# Written last, so a venv that lacks it was interrupted
STAMP = VENV / "npu-dv.stamp"
OLDEST, NEWEST = (3, 11), (3, 14)
# Only .tflite files need these. Markers cannot tell that a libc or an index has no wheel of them.
DISPENSABLE = ("ai-edge-litert", "tflite-micro")
CANNOT_WRITE = re.compile(
    "No space left on device|Disk quota exceeded|File too large|Read-only file system"
)


def fail(message: str, status: int = 3) -> None:
    print(f"npu-dv: {message}", file=sys.stderr)
    sys.exit(status)


def succeeds(command: "list[str]") -> "tuple[bool, str]":
    """With what it said, which is kept from the terminal: on Ctrl-C that is a traceback."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    said = done.stdout + done.stderr
    cause = CANNOT_WRITE.search(said)
    if done.returncode and cause:
        fail(f"{VENV}: {cause[0]}; make room that you can write, there and in TMPDIR")
    return done.returncode == 0, said


def require_fit_python() -> None:
    version = ".".join(map(str, sys.version_info[:3]))
    version += " without the GIL" * bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    if not OLDEST <= sys.version_info[:2] <= NEWEST or "GIL" in version:
        why = "" if sys.version_info[:2] < OLDEST else ", for which cocotb or pyslang is not made"
        fail(f"Python 3.11 to 3.14 is needed, not {version}{why}; try make PYTHON=python3.13")


def requirements(extras: "set[str]") -> "list[str]":
    """An extra that names others has their requirements, under its own marker."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    optional, found = project["optional-dependencies"], list(project["dependencies"])
    for line in (line for extra in sorted(extras) for line in optional[extra]):
        own = re.fullmatch(r"npu-dv\[(\w+)\](.*)", line)
        found += [each + own[2] for each in optional[own[1]]] if own else [line]
    return found


def install(extras: "set[str]") -> None:
    os.environ.setdefault("PIP_RETRIES", "1")  # with no network, its five would take minutes
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    target = f".[{','.join(sorted(extras))}]" if extras else "."
    installed, said = succeeds([*pip, "--editable", target])
    wanted = requirements(extras)
    for _ in DISPENSABLE:
        absent = [n for n in DISPENSABLE if f"No matching distribution found for {n}" in said]
        if absent and not installed:
            print(f"npu-dv: pip finds no wheel of {absent[0]}, so it is left out", file=sys.stderr)
            wanted = [line for line in wanted if not line.startswith(absent[0])]
            installed, said = succeeds([*pip, *wanted])
            if installed:
                installed, said = succeeds([*pip, "--no-deps", "--editable", "."])
    if not installed:
        errors = "\n".join(re.findall(r"ERROR: .*", said))
        said = errors if "No matching" in errors else said
        fail(
            "pip failed; check the network and run again, or set PIP_INDEX_URL to a mirror, or "
            "install from saved wheels as docs/install.md says. It said:\n" + said[-2000:]
        )


def make_venv(extras: "set[str]") -> None:
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    made = STAMP.read_text().split() if STAMP.exists() and PYTHON.exists() else []
    if made[:1] == [wanted] and extras <= set(made):
        return
    require_fit_python()
    extras |= set(made[1:])
    print("Installing the Python packages in .venv ...", file=sys.stderr)
    if STAMP.exists():
        STAMP.unlink()
    if made[:1] != [wanted]:
        created, _ = succeeds([sys.executable, "-m", "venv", "--clear", str(VENV)])
        if not created:
            with tempfile.TemporaryFile(dir=ROOT) as trial:  # venv hides why its pip failed
                trial.write(bytes(16 << 20))
            fail("this Python cannot make a venv; on Debian and Ubuntu, install python3-venv")
    install(extras)
    STAMP.write_text(f"{wanted} {' '.join(extras)}")


def main() -> None:
    extras = set("".join(sys.argv[1:]).replace(",", " ").split())
    unknown = extras - set(EXTRAS)
    if unknown:
        fail(f"no extra is named {min(unknown)}; EXTRAS takes {', '.join(EXTRAS)}", 2)
    with (ROOT / ".venv.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        make_venv(extras)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        fail("interrupted", 130)
    except OSError as error:
        fail(
            f"{error.filename or ROOT}: {error.strerror}; make needs room to write in its checkout"
        )
