"""How a process leaves its job: together with the other PEs, or by ending them all."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from pyshmem.diagnostics.deadlock import DeadlockDetector
from pyshmem.diagnostics.death_reporter import DeathReporter
from pyshmem.errors import DeadlockError, ShmemError
from pyshmem.job import JOB
from pyshmem.runtime import exit_hooks, stop_signals
from pyshmem.runtime.abort_notices import AbortNotices, flush_files, flush_output
from scoll.checking import call_site
from scoll.core.world import FAILURES, World
from scoll.platform import mpi_library

if TYPE_CHECKING:
    from mpi4py import MPI

# All in seconds.
_SKEW = 1.0  # by which PEs may differ in what all do at once: exiting, or receiving a signal
_CLEANUP = 4.0  # that a failed PE may spend on its threads, its exit handlers or finalize
_FLUSH = 3.0  # that the PEs get to flush their files before an abort
_OUTPUT_LAG = 0.2  # for output to leave: launchers drop what is in their pipes when a job aborts


class Ending:
    """Hooks into every way that this process can end. ``finalize`` stops the library if it runs."""

    def __init__(self, finalize: Callable[[], None]) -> None:
        self._finalize = finalize
        self._name = "a PE"
        self._pid = os.getpid()
        self._notices: AbortNotices | None = None  # while the library runs
        self._signals = stop_signals.StopSignals()
        self._stop_wait = 0.0
        self._death_reporter = DeathReporter(_OUTPUT_LAG)
        self._aborting = threading.RLock()  # never released by the thread that aborts
        self._status = 0  # with which this process is going to exit
        self._exited = False  # the script has ended by SystemExit
        self._all_exited: MPI.Request | None = None  # completes if all PEs exit with an error
        self._threads_joined = False
        self._finalizing = self._aborted = self._announced_wait = False
        os.register_at_fork(after_in_child=JOB.disown)
        exit_hooks.on_system_exit(self._on_system_exit)
        exit_hooks.on_uncaught_exception(self._on_exception)
        exit_hooks.on_thread_exception(self._on_thread_exception)
        exit_hooks.around_exit_handlers(self._on_threads_joined, self._on_exit_error, self._on_exit)

    def join(self, world: World, deadlock_detector: DeadlockDetector, stop_wait: float) -> None:
        """Note that the library has started. This is collective."""
        from mpi4py import MPI

        self._name = f"PE {world.rank} of {world.size} (on {world.host})"
        self._deadlock_detector, self._stop_wait = deadlock_detector, stop_wait
        self._signals.watch()
        threads = world.thread_level == MPI.THREAD_MULTIPLE
        self._notices = AbortNotices(world.comm, threads, self._answer, self._signals.poll)
        if self._peers() is not None:
            self._death_reporter.arm(self._name, world.spans_nodes)

    def stop_thread(self) -> None:
        """Make no more MPI calls from a second thread."""
        if self._notices is not None:
            self._notices.stop_listening()

    def part(self) -> None:
        """Note that the library has stopped."""
        with self._aborting:
            notices, self._notices = self._notices, None
        if notices is not None:
            notices.close()
        self._death_reporter.disarm()

    def global_exit(self, status: int) -> NoReturn:
        """End the job because the program asks for it."""
        if status == 0:
            self._abort_if_out_of_step()
        self.abort(status, f"called global_exit({status})" if status else "")

    def abort(self, status: int, message: str = "", crashed: bool = False) -> NoReturn:
        """End the whole job, with a message that continues this PE's name.

        First all PEs flush their files, and those that a signal has told to stop get time to
        finish. After a crash only a signal that can mean nothing else counts as that.
        """
        self._aborting.acquire()
        self._status, self._aborted = status, True
        try:
            flush_output(message and f"pyshmem: {self._name} {message}\n")
            deadlocked = any(isinstance(error, DeadlockError) for error, _ in FAILURES)
            self._warn_peers(patient=self._told_to_stop(crashed) and not deadlocked)
            if self._peers() is not None:
                time.sleep(_OUTPUT_LAG)
        finally:  # also after a Ctrl-C, which cuts the waiting short
            self._death_reporter.dismiss()
            if (comm := self._peers()) is not None:
                comm.Abort(self._status)
            os._exit(self._status)

    @contextlib.contextmanager
    def finalizing(self) -> Iterator[None]:
        """Surround a ``finalize``, which must not wait for ever on a PE that has failed."""
        with self._aborting:  # another thread's abort must not be overtaken by a clean end
            self._finalizing = True
        uncaught = exit_hooks.uncaught_exception()
        error, timer = uncaught or sys.exception(), None
        if error and exit_hooks.status_of(error) and self._peers() is not None and _unattended():
            fatal = error is uncaught or exit_hooks.is_propagating(error)
            timer = _after(_CLEANUP, lambda: self._on_slow_finalize(error, fatal))
        try:
            just_signalled = self._signals.received(stop_signals.ALL, _SKEW)
            if just_signalled and JOB.running and self._peers() is not None:
                time.sleep(_SKEW)  # a PE that has yet to get the signal would see a mismatch
            yield
        finally:
            if timer is not None:
                timer.cancel()
            with self._aborting:
                self._finalizing = False

    def finalize_or_abort(self) -> None:
        """Finalize from a hook, where an exception would be printed and then ignored."""
        flush_output()
        if self._status and self._notices is not None and self._peers() is not None:
            self._await_exit_of_all()
        self._abort_if_out_of_step()
        try:
            with self.finalizing():
                self._finalize()
        except SystemExit as error:  # from a signal's handler
            self._abort_for_exit(self._status or exit_hooks.status_of(error))
        except BaseException as error:
            if isinstance(error, ShmemError) and self._exited and self._told_to_stop():
                self.abort(self._status)  # the signal met the PEs in different calls
            where = f"while it waited for the other PEs at {call_site.current_line()}"
            self.abort(exit_hooks.status_of(error), f"ends the job {where}\n{_describe(error)}")

    def limit_recovery(self, waited: float) -> None:
        """End the job if the other PEs are too slow to join a ``finalize`` after a failure."""
        if _unattended() and waited > (self._stop_wait if self._told_to_stop() else _CLEANUP):
            self._abort_if_out_of_step()

    def _peers(self) -> Any:
        """Return a communicator of the processes that would wait for this one, if there are any."""
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi is None or os.getpid() != self._pid or mpi.Is_finalized():
            return None
        comm = mpi.COMM_WORLD if mpi.Is_initialized() else self._notices and self._notices.comm
        return comm if comm and comm.Get_size() > 1 else None

    def _told_to_stop(self, crashed: bool = False, ago: float = 0) -> bool:
        """Tell whether a signal to stop is still in force, or was so ``ago`` seconds ago."""
        numbers = stop_signals.ORDERS if crashed else stop_signals.ALL
        # Only a signal's handler can raise SystemExit inside a collective.
        interrupted = any(isinstance(error, SystemExit) for error, _ in FAILURES)
        return interrupted or self._signals.received(numbers, self._stop_wait + ago)

    def _abort_for_exit(self, status: int) -> NoReturn:
        self.abort(status, f"exited with status {status}" if status else "")

    def _abort_if_out_of_step(self) -> None:
        """End the job if a collective has failed on this PE since the latest ``init``."""
        if not FAILURES:
            return
        error = FAILURES[0][0]
        if isinstance(error, SystemExit):
            self._abort_for_exit(self._status or exit_hooks.status_of(error))
        message = f"ends the job, which cannot succeed after this:\n{_describe(error)}"
        self.abort(self._status or 1, message)

    def _warn_peers(self, patient: bool) -> None:
        """Wait until all PEs are ready for an abort. A status of 0 needs the consent of all."""
        notices = self._notices
        if notices is None or not notices.listening:
            flush_files()
        if notices is None or self._peers() is None or not (notices.listening or patient):
            return
        if patient:
            stop_signals.ignore_repeats()
        seconds = self._stop_wait if patient else _FLUSH
        try:
            status, pe, silent = notices.announce(patient, seconds, self._watch_stop)
        except DeadlockError as error:
            self._status = self._status or 1
            flush_output(f"pyshmem: {self._name} ends the job: {error}\n")
            return
        fate = "has failed or was not told to stop" if patient else "has failed"
        if patient and silent >= 0 and not status:
            status, pe, fate = 1, silent, f"did not stop within {seconds:g} s"
        if status and not self._status:
            self._status = status
            flush_output(f"pyshmem: {self._name} ends the job, but PE {pe} {fate}\n")

    def _watch_stop(self, waited: float) -> None:
        """Do a wait's duties, since the PEs that have yet to stop may be waiting for this one."""
        if waited > _CLEANUP and not self._announced_wait:
            self._announced_wait = True
            waiting = f"waits up to {self._stop_wait:g} s for the other PEs to stop"
            flush_output(f"pyshmem: {self._name} {waiting}; Ctrl-C ends them at once\n")
        self._deadlock_detector.finalizing = True
        try:
            self._deadlock_detector.tick(_Stopping(), -1, 0, 0)
        except ShmemError as error:  # no other failure matters to a PE that has stopped
            if isinstance(error, DeadlockError):
                raise

    def _answer(self, patient: bool, age: float) -> int | None:
        """Return this PE's status for another that is about to abort, or None to make it wait."""
        if not patient:
            return self._status or int(bool(FAILURES))
        if self._aborted or (self._finalizing and _main_thread_is_in_library()):
            stop_signals.ignore_repeats()
            return self._status
        return None if age < _SKEW or self._told_to_stop(ago=age) else 1

    def _on_exception(self, error: BaseException, where: str = "") -> None:
        self._status = exit_hooks.status_of(error)
        if self._peers() is not None:
            message = f"ends the job with an uncaught exception{where}:\n{_describe(error)}"
            if type(error).__name__ == "BdbQuit":
                message += "\nThe debugger has quit. It gets input under 'pyshmem run --stdin PE'."
            self.abort(self._status, message, crashed=not isinstance(error, ShmemError))

    def _on_thread_exception(self, error: BaseException) -> None:
        if JOB.running and self._peers() is not None and _unattended():
            self._on_exception(error, f" in {threading.current_thread().name}")

    def _on_slow_finalize(self, error: BaseException, fatal: bool) -> None:
        if not JOB.running:  # all PEs have arrived
            return
        late = f"the other PEs have not joined it after {_CLEANUP:g} s"
        message = f"called finalize during this exception, and {late}:\n{_describe(error)}"
        if isinstance(error, SystemExit):
            message = (
                f"called finalize to exit with status {exit_hooks.status_of(error)}, and {late}"
            )
        if fatal:
            self.abort(exit_hooks.status_of(error), message, crashed=isinstance(error, Exception))
        flush_output(f"pyshmem: {self._name} {message}\n")

    def _on_system_exit(self, status: int) -> None:
        self._status, self._exited = status, True
        if status and self._notices is not None and self._peers() is not None:
            self._all_exited = self._all_exited or self._notices.comm.Ibarrier()
            _after(self._stop_wait if self._told_to_stop() else _CLEANUP, self._on_slow_exit)

    def _on_slow_exit(self) -> None:
        """End the job if a thread, or an exit handler that needs the others, holds this PE up."""
        with self._aborting:
            if self._notices is not None and not (self._threads_joined and self._have_all_exited()):
                self._abort_for_exit(self._status)

    def _have_all_exited(self) -> bool:
        with self._aborting:  # two threads must not test one request
            return self._all_exited is not None and self._all_exited.Test()

    def _await_exit_of_all(self) -> None:
        """Return if all PEs exit with an error, as after a bad command line; else end the job."""
        deadline = time.monotonic() + _SKEW
        while not self._have_all_exited():
            if time.monotonic() > deadline:
                self._abort_for_exit(self._status)
            time.sleep(0.001)

    def _on_threads_joined(self) -> None:
        self._threads_joined = True

    def _on_exit_error(self, error: BaseException) -> None:
        """Fail the job for an exception in an exit handler, which Python only prints."""
        if self._peers() is not None:
            self.abort(
                self._status or 1, "ends the job: an exit handler raised the exception above"
            )
        if isinstance(error, ShmemError) and not self._status:
            self._status = 1
            mpi_library.skip_finalize(1)

    def _on_exit(self) -> None:
        # A forked child must leave its parent's MPI alone, and a lone PE has no one to tell.
        if os.getpid() != self._pid or (self._status and FAILURES and self._peers() is None):
            mpi_library.skip_finalize(self._status)
            return
        self.finalize_or_abort()


class _Stopping:
    """How the report of a deadlock shows a PE that is about to abort."""

    call = "exit"

    def __str__(self) -> str:
        return "the other PEs to stop"


def _main_thread_is_in_library() -> bool:
    """Tell a PE that waits in a call from one that runs a signal's handler there."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    return frame is None or call_site.is_ours(frame)


def _unattended() -> bool:
    """Tell whether no one sits at a prompt or notebook, where an error must not end the job."""
    return not hasattr(sys, "ps1")


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    """Run ``action`` on a thread that does not keep the process alive."""
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), action)
    timer.daemon = True
    with contextlib.suppress(RuntimeError):  # at the very end, no thread starts
        timer.start()
    return timer


def _describe(error: BaseException) -> str:
    """Give the traceback. Unless the library may be at fault, it ends at the caller's line."""
    report = traceback.TracebackException.from_exception(error)
    if isinstance(error, ShmemError | KeyboardInterrupt | TimeoutError):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        while frames and call_site.is_ours(frames[-1]):
            frames.pop()
        del report.stack[len(frames) :]
    return "".join(report.format()).rstrip()
