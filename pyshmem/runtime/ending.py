"""How a process leaves its job: together with the others, or taking them along."""

import atexit
import contextlib
import ctypes
import functools
import gc
import os
import sys
import time
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import Any, NoReturn

from pyshmem.diagnostics.death_reporter import DeathReporter
from pyshmem.errors import ShmemError
from pyshmem.job import JOB
from scoll.checking import call_site
from scoll.core.world import FAILURES
from scoll.platform import libmpi

_GRACE = 1.0  # seconds that a PE which exits with an error gives the others to do the same
_OUTPUT_LAG = 0.2  # launchers drop what is still in their pipes when a job aborts


class Ending:
    """The hooks of one process. ``finalize`` ends the library, if it is running, collectively."""

    def __init__(self, finalize: Callable[[], None]) -> None:
        self.name = "a PE"
        self._comm: Any = None  # the job's, while the library runs
        self._death_reporter = DeathReporter(_OUTPUT_LAG)
        self._finalize = finalize
        self._pid = os.getpid()
        self._status = 0
        self._previous_hook = sys.excepthook
        sys.excepthook = self._on_exception
        os.register_at_fork(after_in_child=JOB.disown)
        self._watch_exit_status()

    def register(self) -> None:
        """Run at exit, before the handlers that are registered so far."""
        atexit.unregister(self._on_exit)
        atexit.register(self._on_exit)

    def join(self, name: str, comm: Any, across_hosts: bool) -> None:
        """Note that the library has started, with this process as the PE called ``name``."""
        self.name, self._comm = name, comm
        if self._company() is not None:
            self._death_reporter.arm(name, across_hosts)

    def part(self) -> None:
        """Note that the library has stopped."""
        self._comm = None
        self._death_reporter.disarm()

    def abort(self, status: int, message: str = "") -> NoReturn:
        """End the whole job at once."""
        _flush(message and f"pyshmem: {message}\n")
        self._death_reporter.dismiss()
        comm = self._company()
        if comm is not None:
            with contextlib.suppress(KeyboardInterrupt):
                time.sleep(_OUTPUT_LAG)
            comm.Abort(status)
        os._exit(status)

    def finalize_or_abort(self) -> None:
        """Finalize from a hook, where an exception would be printed and then ignored."""
        _flush()
        if FAILURES:
            failure = _describe(FAILURES[0][0])
            self.abort(1, f"{self.name} ends the job, which cannot succeed after this:\n{failure}")
        try:
            self._finalize()
        except BaseException as error:
            where = f"while it waited for the other PEs at {call_site.current_line()}"
            self.abort(_status_of(error), f"{self.name} ends the job {where}\n{_describe(error)}")

    def _company(self) -> Any:
        """Return a communicator of the processes that would wait for this one, if there are any."""
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi is None or os.getpid() != self._pid or mpi.Is_finalized():
            return None
        comm = mpi.COMM_WORLD if mpi.Is_initialized() else self._comm
        return comm if comm and comm.Get_size() > 1 else None

    def _on_exception(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        self._status = _status_of(error)
        if self._company() is None:
            self._previous_hook(kind, error, trace)
            return
        report = f"{self.name} ends the job with an uncaught exception:"
        try:
            if self._previous_hook is sys.__excepthook__:  # in one write, or PEs would mingle
                report += "\n" + _describe(error)
            else:
                self._previous_hook(kind, error, trace)
                report = report.replace("an uncaught exception:", "the exception above")
        finally:
            self.abort(self._status, report)

    def _on_exit(self) -> None:
        if os.getpid() != self._pid:  # a forked child must leave its parent's MPI alone
            libmpi.skip_finalize(self._status)
        elif self._status and self._company() is not None:
            self._leave_with_error()
        elif self._status and FAILURES:
            libmpi.skip_finalize(self._status)
        else:
            self.finalize_or_abort()

    def _leave_with_error(self) -> None:
        """Exit quietly if all PEs do, as after a bad command line, and else end the job."""
        _flush()
        if self._comm is None:  # finalized, so no PE can be waiting in this library
            return
        everyone, deadline = self._comm.Ibarrier(), time.monotonic() + _GRACE
        while not everyone.Test():
            if time.monotonic() > deadline:
                self.abort(self._status, f"{self.name} exited with status {self._status}")
            time.sleep(0.001)
        self.finalize_or_abort()

    def _watch_exit_status(self) -> None:
        """Learn the status of ``sys.exit``, which Python tells neither atexit nor any hook.

        The interpreter reads ``code`` from the ``SystemExit`` that ends the script, and at no other
        time is that read with no Python frame below. So the attribute is wrapped. So is
        ``sys.exit``, which in Python 3.11 can end the script without making the exception.
        """
        attributes = gc.get_referents(vars(SystemExit))[0]
        original = attributes["code"]

        def read(exit: SystemExit) -> Any:
            code = original.__get__(exit)
            if sys._getframe().f_back is None and code is not None:
                self._status = code % 256 if isinstance(code, int) else 1
            return code

        @functools.wraps(sys.exit)
        def leave(status: object = None, /) -> NoReturn:
            raise SystemExit() if status is None else SystemExit(status)

        sys.exit = leave
        attributes["code"] = property(read, original.__set__, doc=original.__doc__)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(SystemExit))


def _status_of(error: BaseException) -> int:
    return 130 if isinstance(error, KeyboardInterrupt) else 1


def _describe(error: BaseException) -> str:
    """Give the traceback. Unless the library may be at fault, it ends at the caller's line."""
    report = traceback.TracebackException.from_exception(error)
    if isinstance(error, ShmemError | KeyboardInterrupt | TimeoutError):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        while frames and call_site.is_ours(frames[-1]):
            frames.pop()
        del report.stack[len(frames) :]
    return "".join(report.format()).rstrip()


def _flush(message: str = "") -> None:
    for stream, text in ((sys.stdout, ""), (sys.stderr, message)):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # closed or replaced
            stream.write(text)
            stream.flush()
