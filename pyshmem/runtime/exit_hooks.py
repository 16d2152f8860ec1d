"""Learning how a Python program ends, whichever hooks it installs for itself.

Python has no one hook for this. An exit goes through these steps, and each function here attaches
to one: the exception leaves the script, ``sys.excepthook`` runs, the other threads are joined, and
the ``atexit`` handlers run.
"""

import atexit
import dis
import functools
import sys
import threading
from collections.abc import Callable
from types import CodeType
from typing import Any

ErrorCallback = Callable[[BaseException], None]


def status_of(error: BaseException) -> int:
    """Return the status of a process that ends with ``error``, as a shell shows it."""
    if isinstance(error, SystemExit):
        return error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
    return 130 if isinstance(error, KeyboardInterrupt) else 1


@functools.cache
def _script() -> CodeType | None:
    """Return the outermost code that the main thread runs. The first call must find it running."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame and frame.f_back:
        frame = frame.f_back
    return frame.f_code if frame else None


def uncaught_exception() -> BaseException | None:
    """Return the exception that has ended the script, if one has.

    Python keeps it in ``sys.last_value``. So do pytest and IPython with those that they catch.
    """
    trace = getattr(sys, "last_traceback", None)
    return sys.last_value if trace and trace.tb_frame.f_code is _script() else None


def is_propagating(error: BaseException) -> bool:
    """Tell whether the block that runs for ``error`` is going to raise it again.

    That is so for ``finally``, for ``__exit__`` and for an ``except`` that ends in ``raise``. Only
    the bytecode tells them from an ``except`` that deals with the error, which ends in POP_EXCEPT.
    """
    if error.__traceback__ is None:
        return False
    frame, depth = error.__traceback__.tb_frame, 0
    for instruction in dis.get_instructions(frame.f_code):
        if instruction.offset > frame.f_lasti:
            name = instruction.opname
            if depth == 0 and name in ("RERAISE", "RAISE_VARARGS", "POP_EXCEPT"):
                return name != "POP_EXCEPT"
            depth += (name == "PUSH_EXC_INFO") - (name == "POP_EXCEPT")  # of an inner try
    return True


def on_system_exit(callback: Callable[[int], None]) -> None:
    """Call back with the status of a ``SystemExit`` that ends the script."""
    script, monitoring = _script(), sys.monitoring

    def on_unwind(code: CodeType, offset: int, error: BaseException) -> None:
        if code is script and isinstance(error, SystemExit):
            callback(status_of(error))

    tool = next(tool for tool in (4, 3, 5, 2, 1, 0) if not monitoring.get_tool(tool))
    monitoring.use_tool_id(tool, "pyshmem")
    monitoring.register_callback(tool, monitoring.events.PY_UNWIND, on_unwind)
    monitoring.set_events(tool, monitoring.events.PY_UNWIND)


def on_uncaught_exception(callback: ErrorCallback) -> None:
    """Call back with an exception that ends the script, before any thread is joined.

    The program's own ``sys.excepthook`` runs first, and Python's only if the callback returns.
    """
    previous_hook, join_threads = sys.excepthook, vars(threading)["_shutdown"]

    def hook(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        if previous_hook is sys.__excepthook__:
            callback(error)
        previous_hook(kind, error, trace)

    def shutdown() -> None:
        if error := uncaught_exception():
            callback(error)
        join_threads()

    sys.excepthook = hook
    vars(threading)["_shutdown"] = shutdown


def on_thread_exception(callback: ErrorCallback) -> None:
    """Do as ``on_uncaught_exception`` for the other threads, where ``SystemExit`` is no error."""
    previous_hook, make_invoker = threading.excepthook, vars(threading)["_make_invoke_excepthook"]

    def report(error: BaseException | None) -> None:
        if error is not None and not isinstance(error, SystemExit):
            callback(error)

    def hook(arguments: threading.ExceptHookArgs) -> None:
        if previous_hook is not threading.__excepthook__:
            previous_hook(arguments)
        report(arguments.exc_value)
        if previous_hook is threading.__excepthook__:
            previous_hook(arguments)

    def make_reporting_invoker() -> Callable[[threading.Thread], None]:
        """Give a new thread its caller of ``threading.excepthook``, which may not be ours."""
        invoke_hook = make_invoker()

        def invoke(thread: threading.Thread) -> None:
            try:
                invoke_hook(thread)
            finally:
                report(sys.exception())

        return invoke

    threading.excepthook = hook
    vars(threading)["_make_invoke_excepthook"] = make_reporting_invoker


def around_exit_handlers(
    before: Callable[[], None], on_error: ErrorCallback, after: Callable[[], None]
) -> None:
    """Call back before all ``atexit`` handlers, with each one's exception, and after them all."""
    join_threads = vars(threading)["_shutdown"]

    def shutdown() -> None:
        previous_hook = sys.unraisablehook

        def hook(report: Any) -> None:
            previous_hook(report)
            if "atexit" in (report.err_msg or "") and isinstance(report.exc_value, Exception):
                on_error(report.exc_value)

        sys.unraisablehook = hook
        join_threads()
        before()

    vars(threading)["_shutdown"] = shutdown
    atexit.register(_LastHandler(after))


class _LastHandler:
    """Runs when ``atexit`` drops its handlers, which it does after it has called all of them."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback
        self._exiting = False  # multiprocessing also drops them, in a child that starts

    def __call__(self) -> None:
        self._exiting = True

    def __del__(self) -> None:
        if self._exiting:
            self._callback()
