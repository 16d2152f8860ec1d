# cython: language_level=3
"""Starting a collective, and testing or waiting for it."""

from __future__ import annotations

from types import MethodType
from typing import TYPE_CHECKING, Any

import cython
from cython import declare
from cython.cimports.cpython.method import PyMethod_Check
from cython.cimports.pyshmem.arguments import collectives
from cython.cimports.pyshmem.arguments.conditions import seconds
from cython.cimports.pyshmem.arguments.task import launch
from cython.cimports.pyshmem.core.state import state
from cython.cimports.pyshmem.job import job
from cython.cimports.scoll.core import background

from pyshmem import errors
from pyshmem.arguments.task import STARTABLE
from pyshmem.job import TeamHandle
from scoll.checking.call_log import KINDS

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.requests import StartedTask

_startable = declare(set, STARTABLE)


def _sync_team(team: object) -> None:
    collectives.sync(team)


_COMPILED = declare(object, type(_sync_team))


def start(kind: type, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """Begin a collective in a new instance of ``kind``, a subclass of ``StartedTask``."""
    plain = function.__func__ if PyMethod_Check(function) else function
    if not (type(plain) is _COMPILED and plain in _startable):
        if plain is not TeamHandle.sync:
            raise errors.ArgumentTypeError(
                f"start takes a barrier or a collective on data, not {function!r}. "
                "Give the function itself and then its arguments, as in start(allreduce, x)"
            )
        function = _sync_team if plain is function else MethodType(_sync_team, function.__self__)
    started: StartedTask = kind.__new__(kind)  # type: ignore[call-overload]
    launch(started, function, args, kwargs)
    return started


@cython.cfunc
@cython.exceptval(-1)
def _check(started: StartedTask) -> cython.int:
    if started.task is None:
        raise errors.InvalidHandleError("this request was not made by start")
    if not state.running and not started.queued.ended:  # in a forked child
        job.check()
    return 0


def test(started: StartedTask) -> object:
    _check(started)
    return background.test(started)


def wait(started: StartedTask, timeout: object) -> object:
    _check(started)
    if not background.wait(started, -1 if timeout is None else seconds(timeout)):
        name = KINDS[started.task.collective.request.signature.kind].name
        pe = started.queue.state.peer
        raise TimeoutError(
            f"{name} waited {seconds(timeout):g} s" + (f" for PE {pe}" if pe >= 0 else "")
        )
    return started.task.result
