"""The message for an ``MPI_Init`` that does not return."""

import contextlib
import os
from collections.abc import Iterator

from pyshmem.startup import launcher_env

# mpi4py holds the GIL while MPI starts, so no thread can watch. This shell command does, until its
# input is closed by the PE or by the PE's death. 124 is timeout's status for "time is up".
_WATCH = 'timeout --foreground "$1" cat; [ $? = 124 ] && printf "%s\\n" "$2" >&2'


@contextlib.contextmanager
def report_slow_start(seconds: float) -> Iterator[None]:
    """Have the job's first rank say so, once, if the block lasts more than ``seconds``."""
    with contextlib.ExitStack() as afterwards:
        if launcher_env.rank() == 0:
            reading, writing = os.pipe()
            with contextlib.suppress(OSError):  # an image with no shell goes without the message
                pid = os.posix_spawn(
                    "/bin/sh",
                    ["sh", "-c", _WATCH, "pyshmem", f"{seconds:f}", _message(seconds)],
                    {"PATH": os.defpath},
                    file_actions=[(os.POSIX_SPAWN_DUP2, reading, 0)],
                )
                afterwards.callback(_reap, pid)
            os.close(reading)
            afterwards.callback(os.close, writing)
        yield


def _reap(pid: int) -> None:
    with contextlib.suppress(ChildProcessError):  # the program ignores SIGCHLD
        os.waitpid(pid, 0)


def _message(seconds: float) -> str:
    return (
        f"pyshmem: MPI has not started after {seconds:g} s. Some rank may not have reached init, "
        "or libfabric's PSM3 provider may hang while it probes the network. On one node, "
        "PSM3_DEVICES=self,shm cures that. Across nodes FI_PROVIDER=^psm3 does, but it loses the "
        "fast path where PSM3 is the real fabric."
    )
