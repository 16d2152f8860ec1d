# cython: language_level=3
"""Why the core refused a call, and the exception that says so.

The core returns a negative status, after noting for its thread which argument was at fault. A
caller that has the GIL turns the two into a named exception, so that every caller gets the same.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import cython
from cython import p_const_char
from cython.cimports.libc.stdint import int64_t
from cython.cimports.scoll.platform.status import RAISED, TIMED_OUT, raise_held

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.failures import (
        BAD_CONTEXT,
        BAD_INDEX,
        BAD_PE,
        BAD_SIZE,
        BAD_TEAM,
        FREED,
        INDIVISIBLE,
        LOCK_HELD,
        LOCK_NOT_HELD,
        MISALIGNED,
        NO_MEMORY,
        NO_ROOM,
        NOT_HOLDER,
        NOT_RUNNING,
        NOT_SYMMETRIC,
        PAST_THE_END,
        TOO_LOW,
        details,
    )

# The addresses of the allocations that have outlived a finalize, by the object that owns each.
SURVIVORS: weakref.WeakKeyDictionary[Any, range] = weakref.WeakKeyDictionary()

_REALLOCATE = "so it is no longer symmetric; allocate a new array"
_EXCEPTIONS: dict[int, tuple[type[Exception], str]] = {
    TIMED_OUT: (TimeoutError, "the wait has timed out"),
    NOT_RUNNING: (
        errors.NotInitializedError,
        "pyshmem is not running: call pyshmem.init() first. "
        "It stops at the last finalize(), and does not run in a forked child",
    ),
    BAD_CONTEXT: (
        errors.InvalidHandleError,
        "the context is invalid, or it or its team was destroyed",
    ),
    BAD_TEAM: (
        errors.InvalidHandleError,
        "the team is invalid or was destroyed. A split gives TEAM_INVALID to the PEs that "
        "it leaves out, so guard the call with 'if team:'",
    ),
    INDIVISIBLE: (
        errors.SizeError,
        "the {name}'s {number} elements do not divide among {limit} PEs; pad it, or give size=",
    ),
    BAD_PE: (
        errors.PEError,
        "{name} is {number}, but the team has {limit} PEs, numbered 0 to {last}",
    ),
    NOT_SYMMETRIC: (
        errors.NotSymmetricError,
        "{name} is not in this PE's symmetric heap. Allocate it with pyshmem.zeros, "
        "pyshmem.array or the like; copies and results of arithmetic are ordinary arrays",
    ),
    FREED: (errors.FreedError, "{name} was freed, " + _REALLOCATE),
    NOT_HOLDER: (
        errors.PEError,
        "{name} was allocated by a team, and PE {number} of the job is not one of its members",
    ),
    PAST_THE_END: (
        errors.SizeError,
        "{name} reaches {number:,} bytes into an uneven array, of which that PE has {limit:,}; "
        "remote(a, pe) has the owner's length",
    ),
    MISALIGNED: (
        errors.AlignmentError,
        "{name} must be aligned to its {limit} bytes for atomic access; "
        "allocate it with its own dtype, or pad the fields before it",
    ),
    BAD_INDEX: (
        errors.IndexRangeError,
        "index {number} is out of range for an array of {limit} {name}",
    ),
    BAD_SIZE: (errors.SizeError, "size is {number}, but {name} allows 0 to {limit}"),
    NO_ROOM: (
        errors.SizeError,
        "{name} has room for {limit} elements but would get {number}; "
        "make it larger, or send fewer with size=",
    ),
    TOO_LOW: (errors.ArgumentError, "{name} must be at least {limit}, not {number}"),
    LOCK_HELD: (
        errors.LockError,
        "this PE already holds the lock; release it before taking it again",
    ),
    LOCK_NOT_HELD: (errors.LockError, "this PE does not hold the lock, so it cannot release it"),
    NO_MEMORY: (MemoryError, "{number:,} bytes for {name} cannot be allocated"),
}


def refuse(status: cython.int, name: p_const_char, number: int64_t, limit: int64_t) -> cython.int:
    """Return ``status``, and note for its message what was given and what is allowed.

    ``name`` is a constant, as a rule the parameter's.
    For ``NOT_SYMMETRIC`` the number is the address.
    """
    details.name, details.number, details.limit = name, number, limit
    return status


def raise_for(status: cython.int) -> cython.int:
    """Raise for a negative status that this thread has just been given, and return any other."""
    if status >= 0:
        return status
    if status == RAISED:
        return raise_held()
    kind, message = _EXCEPTIONS[status]
    # A status without a name leaves that of an earlier refusal, which may be gone.
    name = details.name.decode("ascii") if "{name}" in message else ""
    number, limit = details.number, details.limit
    if status == NOT_SYMMETRIC and any([number in each for each in list(SURVIVORS.values())]):
        raise errors.FreedError(f"{name} is from before the last finalize, {_REALLOCATE}")
    raise kind(message.format(name=name, number=number, limit=limit, last=limit - 1))
