"""Simulators' processes: one for each job, or one that waits at time zero and forks for each."""

import os
import select
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

MOST_IDLE = 4


class Process:
    """For one job."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self.spec, self.busy = (command, environment), False
        self._process: subprocess.Popen[bytes] | None = None

    def _launch(self, folder: Path, stdin: int, log: IO[bytes]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self.spec[0],
            cwd=folder,
            env=self.spec[1],
            stdin=stdin,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C comes through the stop file, so a job ends cleanly
        )

    def start(self, folder: Path, log_name: Path) -> None:
        self.busy = True
        with (folder / log_name).open("ab") as log:
            self._process = self._launch(folder, subprocess.DEVNULL, log)

    def status(self, seconds: float) -> int | None:
        """The job's exit status, if it ends within this time."""
        assert self._process
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(seconds)
        return None

    def own_log(self) -> bytes:
        """What it printed outside any job."""
        return b""

    def close(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class Server(Process):
    """forking.py is its other end."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        super().__init__(command, environment)
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the server
        with theirs:
            self._process = self._launch(Path("/"), theirs.fileno(), self._log)

    def start(self, folder: Path, log_name: Path) -> None:
        self.busy = True
        with suppress(OSError):  # `status` tells of a server that has died
            self._socket.send(bytes(folder.resolve()))

    def status(self, seconds: float) -> int | None:
        assert self._process
        if not select.select([self._socket], [], [], seconds)[0]:
            return None
        with suppress(OSError):
            if answer := self._socket.recv(16):
                self.busy = False
                return int(answer)
        return self._process.wait() or 1

    def own_log(self) -> bytes:
        return os.pread(self._log.fileno(), 1 << 20, 0)

    def close(self) -> None:
        super().close()
        self._socket.close()
        self._log.close()


class Servers:
    """Keeps a few between jobs. Any thread may borrow one."""

    def __init__(self, jobs: int = 0) -> None:
        self._idle: list[Process] = []
        self._most_idle, self._lock = jobs and jobs + MOST_IDLE, threading.Lock()

    @contextmanager
    def borrowed(
        self, command: list[str], environment: dict[str, str], *, forking: bool
    ) -> Iterator[Process]:
        with self._lock:
            alike = [each for each in self._idle if each.spec == (command, environment)]
            self._idle = [each for each in self._idle if each not in alike[:1]]
        server = alike[0] if alike else (Server if forking else Process)(command, environment)
        try:
            yield server
        finally:
            if server.busy:
                server.close()
            else:
                with self._lock:
                    self._idle.append(server)
                self.close(keep=self._most_idle)

    def close(self, keep: int = 0) -> None:
        with self._lock:
            count = max(0, len(self._idle) - keep)
            oldest, self._idle = self._idle[:count], self._idle[count:]
        for server in oldest:
            server.close()
