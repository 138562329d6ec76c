"""Makes or mends .venv. It runs before anything is installed, so it needs only Python itself."""

import fcntl
import hashlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
EXTRAS = ("tosa", "farm", "dev")
# Written last, so a venv that lacks it was interrupted
STAMP = VENV / "npu-dv.stamp"
CANNOT_WRITE = re.compile(
    "No space left on device|Disk quota exceeded|File too large|Read-only file system"
)


def fail(message: str, status: int = 3) -> None:
    print(f"npu-dv: {message}", file=sys.stderr)
    sys.exit(status)


def succeeds(command: list[str]) -> tuple[bool, str]:
    """With what it said, which is kept from the terminal: on Ctrl-C that is a traceback."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    said = done.stdout + done.stderr
    if done.returncode and (cause := CANNOT_WRITE.search(said)):
        fail(f"{VENV}: {cause[0]}; make room that you can write, there and in TMPDIR")
    return done.returncode == 0, said


def make_venv(extras: set[str]) -> None:
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    made = STAMP.read_text().split() if STAMP.exists() and PYTHON.exists() else []
    if made[:1] == [wanted] and extras <= set(made):
        return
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
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    target = f".[{','.join(sorted(extras))}]" if extras else "."
    installed, said = succeeds([*pip, "--editable", target])
    if not installed:
        fail(f"pip failed; check the network and run again. It said:\n{said[-2000:]}")
    STAMP.write_text(f"{wanted} {' '.join(extras)}")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this is what tells a user of an older one
        fail(f"Python 3.11 or later is needed, not {sys.version.split()[0]}; try make PYTHON=...")
    extras = set("".join(sys.argv[1:]).replace(",", " ").split())
    if unknown := extras - set(EXTRAS):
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
