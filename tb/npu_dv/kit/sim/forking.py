"""cocotb imports this last. It makes the simulator fork for each job, while still at time zero.

Loading Python takes longer than most tests do, and this way is done once. Each fork goes on as a
simulator of its own, in the job's folder, so it does not depend on what ran before.
"""

import gc
import os
import select
import signal
import socket
import warnings

from npu_dv.kit.sim.launch import LOG_FILE
from npu_dv.kit.sim.probe import flush_output


def _serve() -> None:
    """Returns only in a fork. Standard input brings folders, and takes back exit statuses."""
    runner = socket.socket(fileno=os.dup(0))
    gc.freeze()
    while folder := runner.recv(1 << 16):
        flush_output()
        ended, held = os.pipe()
        with warnings.catch_warnings(action="ignore"):  # of threads, which a simulator's are idle
            child = os.fork()
        if child == 0:
            os.chdir(folder)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            log = os.open(LOG_FILE, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            os.dup2(log, 1)
            os.dup2(log, 2)
            runner.close()
            return
        os.close(held)
        if ended not in select.select([ended, runner.fileno()], [], [])[0]:
            break  # the runner has died
        os.close(ended)
        runner.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.killpg(0, signal.SIGKILL)


_serve()
