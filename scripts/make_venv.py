"""Makes or mends .venv. It runs before anything is installed, so it needs only Python itself."""

import fcntl
import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
EXTRAS = ("tosa", "farm", "dev")
# Written last, so a venv that lacks it was interrupted
STAMP = VENV / "npu-dv.stamp"


def fail(message: str, status: int = 3) -> None:
    print(f"npu-dv: {message}", file=sys.stderr)
    sys.exit(status)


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
        created = subprocess.run([sys.executable, "-m", "venv", "--clear", str(VENV)])
        if created.returncode:
            fail("this Python cannot make a venv; on Debian and Ubuntu, install python3-venv")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    target = f".[{','.join(sorted(extras))}]" if extras else "."
    done = subprocess.run([*pip, "--editable", target], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        fail(f"pip failed; check the network and run again. It said:\n{done.stderr[-2000:]}")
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
        sys.exit(130)
