"""Simulators that wait at time zero, each to run jobs one after another as forks of itself."""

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

MOST_IDLE = 4


class Server:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self.spec = command, environment
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the server
        with theirs:
            self._process = subprocess.Popen(
                command,
                cwd="/",
                env=environment,
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C comes through the stop file, so a job ends cleanly
            )
        self.busy = False

    def start(self, folder: Path) -> None:
        self.busy = True
        with suppress(OSError):  # `status` tells of a server that has died
            self._socket.send(bytes(folder.resolve()))

    def status(self, seconds: float) -> int | None:
        """The job's exit status, if it ends within this time."""
        if not select.select([self._socket], [], [], seconds)[0]:
            return None
        with suppress(OSError):
            if answer := self._socket.recv(16):
                self.busy = False
                return int(answer)
        return self._process.wait() or 1

    def own_log(self) -> bytes:
        """What it printed before any fork."""
        return os.pread(self._log.fileno(), 1 << 20, 0)

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._socket.close()
        self._log.close()


class Servers:
    """Keeps a few between jobs. Any thread may borrow one."""

    def __init__(self, jobs: int = 0) -> None:
        self._idle: list[Server] = []
        self._most_idle, self._lock = jobs and jobs + MOST_IDLE, threading.Lock()

    @contextmanager
    def borrowed(self, command: list[str], environment: dict[str, str]) -> Iterator[Server]:
        with self._lock:
            alike = [each for each in self._idle if each.spec == (command, environment)]
            self._idle = [each for each in self._idle if each not in alike[:1]]
        server = alike[0] if alike else Server(command, environment)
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
