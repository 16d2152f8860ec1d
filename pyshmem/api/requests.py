# cython: language_level=3
"""Collectives that go on while the caller computes.

Those of one team take effect in the order in which they were started, blocking ones among them,
and may be waited for in any order. A PE may start a collective that the others call blocking.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, ParamSpec, TypeVar

from cython.cimports.pyshmem.arguments import requests

from pyshmem.arguments.task import StartedTask

__all__ = ["Request", "start"]

P = ParamSpec("P")
T = TypeVar("T")


class Request(StartedTask, Generic[T]):
    """A collective that ``start`` has begun.

    One that is dropped still ends, and keeps its arrays alive until then. ``finalize`` waits for
    it, and raises its error if nothing else has.
    """

    __slots__ = ()

    def test(self) -> bool:
        """Tell, without waiting, whether the collective is over on this PE, or raise its error."""
        return requests.test(self)

    def wait(self, timeout: float | None = None) -> T:
        """Wait until the collective is over on this PE, and return what the blocking call would.

        After ``timeout`` seconds this raises ``TimeoutError``. That and Ctrl-C leave the collective
        running, so it can be waited for again.
        """
        return requests.wait(self, timeout)


def start(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Request[T]:
    """Begin a barrier or a collective on data, with its usual arguments: ``start(allreduce, x)``.

    Bad arguments raise here. Until the request is over, do not change its source or use its target.
    """
    return requests.start(Request, function, args, kwargs)
