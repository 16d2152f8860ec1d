"""Saying which PE was killed, since the launchers often name another.

Hydra, the launcher of MPICH and Intel MPI, names any process of the host and takes ``os._exit(0)``
for success. Open MPI's names the first to notice a broken connection. So each PE starts a shell
that sleeps on a pipe from it, and that reports when the pipe closes unannounced. The shell keeps
the PE's output and its socket to Hydra open, so the launcher learns of the death after the report.

The PEs that a launcher then ends are not reported: both kill whole process groups, and so each
shell together with its PE. Across hosts MPI itself may end a PE first, on a broken connection: Open
MPI exits, and MPICH can crash. Neither uses SIGKILL, so any other end is reported with that doubt.
"""

import contextlib
import os

from pyshmem.startup import launcher_env

_LAUNCHERS = {"MPI_LOCALNRANKS", "OMPI_COMM_WORLD_SIZE"}  # set by Hydra, and by Open MPI's
_NAME = "pyshmem-death-reporter"
_DOUBT = "; if another PE is named too, MPI may have ended this one for losing it"

# $1 is the PE's process id and $2 the lag. Standard input is the pipe, whose last line is
# "NAME|DOUBT", or empty for no report. Standard output is the socket to Hydra, if there is one.
# The last field of /proc/PID/stat is the wait status, until the launcher collects that.
_SHELL = """
exec 3<&0
trap '' INT USR1 USR2
(
    while IFS='|' read -r first second; do name=$first doubt=$second; done <&3
    [ "$name" ] || exit
    read -r stat 2>/dev/null <"/proc/$1/stat"
    stat=${stat##* }
    signal=$((stat & 127)) status=$((stat >> 8))
    if [ $signal != 0 ]; then
        fate="was killed by signal $signal (SIG$(kill -l $signal))" status=$((128 + signal))
    else
        fate="ended abruptly, without finalize"
    fi
    [ $signal != 9 ] || doubt=
    echo "pyshmem: $name $fate$doubt" >&2
    [ -S /proc/self/fd/1 ] || exit
    sleep "$2"
    echo "cmd=abort exitcode=$((status ? status : 1))"
) &
"""


class DeathReporter:
    """The shell of this process. It waits ``lag`` seconds between its report and the abort."""

    def __init__(self, lag: float) -> None:
        self._lag = lag
        self._pipe: int | None = None
        os.register_at_fork(after_in_child=self._disown)

    def arm(self, name: str, across_hosts: bool) -> None:
        """From now on, have the end of this process reported under ``name`` and fail the job."""
        # The first process of a container takes all others with it.
        if self._pipe is None and os.environ.keys() & _LAUNCHERS and os.getpid() != 1:
            self._start()
        self._tell(f"{name}|{_DOUBT if across_hosts else ''}")

    def disarm(self) -> None:
        """Let this process end in silence."""
        self._tell("")

    def dismiss(self) -> None:
        """End the shell, so that it holds nothing which the launcher waits for."""
        self.disarm()
        self._disown()

    def _start(self) -> None:
        import subprocess

        hydra = launcher_env.number("PMI_FD") if launcher_env.pmi_socket() else subprocess.DEVNULL
        theirs, self._pipe = os.pipe()
        with contextlib.suppress(OSError):  # no shell, or no more processes: the job can still run
            output = os.dup(1)  # only held: if it closed, Hydra would collect the status
            try:
                subprocess.run(
                    ["/bin/sh", "-c", _SHELL, _NAME, str(os.getpid()), str(self._lag)],
                    stdin=theirs,
                    stdout=hydra,
                    pass_fds=[output],
                    env={"PATH": os.defpath},
                )
            finally:
                os.close(output)
        os.close(theirs)

    def _tell(self, line: str) -> None:
        if self._pipe is not None:
            with contextlib.suppress(BrokenPipeError):
                os.write(self._pipe, f"{line}\n".encode())

    def _disown(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
            self._pipe = None
