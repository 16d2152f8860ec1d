"""Finding a job's processes on this host by a mark in their environment.

``python -m pyshmem.launch.processes MARK SIGNAL`` signals the PEs, and fails if there is none.
"""

import contextlib
import os
import sys

from pyshmem.startup import launcher_env


def marked(mark: str) -> dict[int, int]:
    """Map each process whose environment began with ``mark`` (``NAME=value``) to its parent."""
    host = os.readlink("/proc/self/ns/uts")
    found = {}
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environ:
            entries = environ.read().split(b"\0")
            if mark.encode() in entries and os.readlink(f"/proc/{pid}/ns/uts") == host:
                found[int(pid)] = launcher_env.parent(int(pid))
    return found


def send(pid: int, number: int) -> None:
    """Signal a process that may have ended."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def _signal_pes(mark: str, number: int) -> int:
    parents = marked(mark)
    for pid, parent in parents.items():
        if parent not in parents:  # the others are children of PEs
            send(pid, number)
    return 0 if parents else 1


if __name__ == "__main__":
    sys.exit(_signal_pes(sys.argv[1], int(sys.argv[2])))
