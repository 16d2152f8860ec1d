# cython: language_level=3
"""Waiting for, and testing, elements of this PE's symmetric integer arrays.

``cmp`` is a member of ``CMP``, its name or its symbol. A nonzero entry of ``status`` leaves that
element out. A wait raises ``TimeoutError`` after ``timeout`` seconds, if that is given.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsFloat

from cython import NULL
from cython.cimports.pyshmem.arguments.conditions import ONE, VALUE, poll
from cython.cimports.pyshmem.arguments.transfers import signal_word
from cython.cimports.pyshmem.core.conditions import ALL, ANY, SOME
from cython.cimports.pyshmem.job import job

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pyshmem.api.types import Array, Buffer, Index
    from pyshmem.constants import CMP

__all__ = [
    "signal_wait_until",
    "test",
    "test_all",
    "test_all_vector",
    "test_any",
    "test_any_vector",
    "test_some",
    "test_some_vector",
    "wait_until",
    "wait_until_all",
    "wait_until_all_vector",
    "wait_until_any",
    "wait_until_any_vector",
    "wait_until_some",
    "wait_until_some_vector",
]


def wait_until(
    ivar: Buffer, cmp: CMP | str, value: Index, *, timeout: SupportsFloat | None = None
) -> None:
    """Wait until the one element of ``ivar`` compares with ``value`` as ``cmp`` says."""
    poll(b"wait_until", ONE, ivar, cmp, value, False, None, timeout)


def signal_wait_until(
    signal: Array, cmp: CMP | str, value: Index, *, timeout: SupportsFloat | None = None
) -> int:
    """Do as ``wait_until`` with a signal, and return the value that ended the wait."""
    job.check()
    signal_word(signal)
    return poll(b"signal_wait_until", VALUE, signal, cmp, value, False, None, timeout)


def wait_until_all(
    ivars: Buffer,
    cmp: CMP | str,
    value: Index,
    status: ArrayLike | None = None,
    *,
    timeout: SupportsFloat | None = None,
) -> None:
    """Wait until every element of ``ivars`` has compared with ``value`` as ``cmp`` says."""
    poll(b"wait_until_all", ALL, ivars, cmp, value, False, status, timeout)


def wait_until_any(
    ivars: Buffer,
    cmp: CMP | str,
    value: Index,
    status: ArrayLike | None = None,
    *,
    timeout: SupportsFloat | None = None,
) -> int | None:
    """Wait until an element compares, and return its index; None if all are left out.

    Repeated calls return, in time, every index that compares.
    """
    return poll(b"wait_until_any", ANY, ivars, cmp, value, False, status, timeout)


def wait_until_some(
    ivars: Buffer,
    cmp: CMP | str,
    value: Index,
    status: ArrayLike | None = None,
    *,
    timeout: SupportsFloat | None = None,
) -> list[int]:
    """Wait until an element compares, and list all that do; none if all are left out."""
    return poll(b"wait_until_some", SOME, ivars, cmp, value, False, status, timeout)


def wait_until_all_vector(
    ivars: Buffer,
    cmp: CMP | str,
    values: ArrayLike,
    status: ArrayLike | None = None,
    *,
    timeout: SupportsFloat | None = None,
) -> None:
    """Do as ``wait_until_all``, with a value of its own for each element."""
    poll(b"wait_until_all_vector", ALL, ivars, cmp, values, True, status, timeout)


def wait_until_any_vector(
    ivars: Buffer,
    cmp: CMP | str,
    values: ArrayLike,
    status: ArrayLike | None = None,
    *,
    timeout: SupportsFloat | None = None,
) -> int | None:
    """Do as ``wait_until_any``, with a value of its own for each element."""
    return poll(b"wait_until_any_vector", ANY, ivars, cmp, values, True, status, timeout)


def wait_until_some_vector(
    ivars: Buffer,
    cmp: CMP | str,
    values: ArrayLike,
    status: ArrayLike | None = None,
    *,
    timeout: SupportsFloat | None = None,
) -> list[int]:
    """Do as ``wait_until_some``, with a value of its own for each element."""
    return poll(b"wait_until_some_vector", SOME, ivars, cmp, values, True, status, timeout)


def test(ivar: Buffer, cmp: CMP | str, value: Index) -> bool:
    """Tell whether the one element of ``ivar`` compares with ``value`` as ``cmp`` says."""
    return poll(NULL, ONE, ivar, cmp, value, False, None, None)


def test_all(ivars: Buffer, cmp: CMP | str, value: Index, status: ArrayLike | None = None) -> bool:
    """Tell whether every element of ``ivars`` compares. This is true if all are left out."""
    return poll(NULL, ALL, ivars, cmp, value, False, status, None)


def test_any(
    ivars: Buffer, cmp: CMP | str, value: Index, status: ArrayLike | None = None
) -> int | None:
    """Return the index of an element that compares, or None."""
    return poll(NULL, ANY, ivars, cmp, value, False, status, None)


def test_some(
    ivars: Buffer, cmp: CMP | str, value: Index, status: ArrayLike | None = None
) -> list[int]:
    """List the indices of the elements that compare."""
    return poll(NULL, SOME, ivars, cmp, value, False, status, None)


def test_all_vector(
    ivars: Buffer, cmp: CMP | str, values: ArrayLike, status: ArrayLike | None = None
) -> bool:
    """Do as ``test_all``, with a value of its own for each element."""
    return poll(NULL, ALL, ivars, cmp, values, True, status, None)


def test_any_vector(
    ivars: Buffer, cmp: CMP | str, values: ArrayLike, status: ArrayLike | None = None
) -> int | None:
    """Do as ``test_any``, with a value of its own for each element."""
    return poll(NULL, ANY, ivars, cmp, values, True, status, None)


def test_some_vector(
    ivars: Buffer, cmp: CMP | str, values: ArrayLike, status: ArrayLike | None = None
) -> list[int]:
    """Do as ``test_some``, with a value of its own for each element."""
    return poll(NULL, SOME, ivars, cmp, values, True, status, None)
