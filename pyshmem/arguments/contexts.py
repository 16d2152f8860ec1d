# cython: language_level=3
"""The ``ctx`` argument, and keeping alive the arrays that a context's operations still use."""

from __future__ import annotations

import threading
from collections import deque
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, pointer, size_t
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import integers
from cython.cimports.pyshmem.core import access, ordering
from cython.cimports.pyshmem.core.failures import BAD_CONTEXT, raise_for
from cython.cimports.pyshmem.core.state import state, void_grants
from cython.cimports.pyshmem.job import job
from cython.cimports.pyshmem.transport import completion, outbox
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, RAISED

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.contexts import Context, TeamCore

cnp.import_array()

# By outbox and PE: each array in use, with the number of the last packet that may use it.
_kept = declare(dict, {})
_kept_lock = threading.RLock()


class CtxCore:
    """A context on ``team``, which all its handles share. It ends with its team.

    Without a team it is the default context, which lasts for ever.
    """

    def __init__(self, team: TeamCore | None) -> None:
        if team is None:
            self.team, self.context = job.world, address(state.default)
            return
        self.team, self.router = team, team.router  # whose group owns any table of PEs
        _number_by(team, address(self.own))
        self.epoch = state.epoch
        self.own.outbox = outbox.take(False) if state.spans_nodes else NULL
        if state.spans_nodes and not self.own.outbox:
            raise errors.ExhaustedError("MPI has no tags left for a context; destroy finished ones")
        self.context = address(self.own)

    def __dealloc__(self) -> None:
        if self.own.outbox != NULL and self.own.size and self.epoch == state.epoch:
            outbox.give_back(self.own.outbox)

    def alive(self) -> cython.bint:
        """Tell whether the context can be used."""
        return self.router is None or (self.own.size != 0 and self.router is self.team.router)

    def destroy(self) -> None:
        """End a context that has been completed."""
        if self.own.outbox:
            outbox.give_back(self.own.outbox)
        self.own.size, self.own.outbox = 0, NULL
        void_grants()


class CtxHandle:
    """The methods of ``Ctx`` that have to be quick."""

    def __init__(self, core: Any) -> None:
        self._core = core

    def fence(self) -> None:
        """Have the context's earlier puts and atomics reach each PE before its later ones."""
        order(self)

    def quiet(self) -> None:
        """Complete the context's puts, atomics and non-blocking gets."""
        complete(self)


DEFAULT = CtxCore(None)


def core_of(ctx: object) -> CtxCore:
    """Return the live context of a ``ctx`` argument."""
    job.check()
    if ctx is None:
        return DEFAULT
    if not isinstance(ctx, CtxHandle):
        raise errors.ArgumentTypeError(f"ctx must be a Ctx or None, not {type(ctx).__name__}")
    core: CtxCore = cast(CtxHandle, ctx)._core
    if core is None or not core.alive():
        raise_for(BAD_CONTEXT)
    return core


def context_of(ctx: object) -> pointer[Context]:
    """Do as ``core_of``, for a call of the core."""
    if ctx is None and state.running:
        return address(state.default)
    core: CtxCore = core_of(ctx)
    return core.context


def numbered(ctx: object, team: object, context: pointer[Context]) -> cython.int:
    """Fill in the context for a call whose PEs are numbered by its ``ctx`` or by its ``team``."""
    core: CtxCore = core_of(ctx)
    context[0] = core.context[0]
    if team is not None:
        if core.team is not job.world and core.team is not job.team(team):
            raise errors.ArgumentError(
                "ctx belongs to another team than the one given; give only one"
            )
        _number_by(job.team(team), context)
    return 0


@cython.cfunc
def _number_by(team: TeamCore, context: pointer[Context]) -> cython.void:
    context.size, context.table = team.size, team.state.roster.table
    context.start, context.stride = team.state.roster.start, team.state.roster.stride


def settle(status: cython.int, context: pointer[Context], pe: int64_t, array: object) -> cython.int:
    """Finish a call on the local ``array``: keep that if need be, and raise for an error."""
    if status == OK:
        return 0
    if status in (IN_PROGRESS, RAISED) and context.outbox:
        key = (cast(size_t, context.outbox), access.job_pe(context, pe))
        with _kept_lock:
            _let_go(key)
            _kept.setdefault(key, deque()).append((context.outbox.packets, array))
    return raise_for(status)


@cython.cfunc
def _let_go(key: tuple[int, int]) -> cython.void:
    arrays = _kept.get(key)
    box: pointer[outbox.Outbox] = cast(pointer[outbox.Outbox], cast(size_t, key[0]))
    while arrays and completion.finished(box, key[1], arrays[0][0]):
        arrays.popleft()
    if not arrays:
        _kept.pop(key, None)


def completed(status: cython.int) -> cython.int:
    """Finish a call that completes operations: raise for an error, or let their arrays go."""
    if status != OK:
        raise_for(status)
    if _kept:
        with _kept_lock:
            for key in list(_kept):
                _let_go(key)
    return 0


def forget_arrays() -> None:
    """Drop all kept arrays, once the transport has closed."""
    _kept.clear()


@cython.cfunc
@cython.exceptval(-1)
def _is_invalid(ctx: object) -> cython.int:
    """Tell whether a ``ctx`` is ``CTX_INVALID``, on which ordering does nothing."""
    job.check()
    return isinstance(ctx, CtxHandle) and cast(CtxHandle, ctx)._core is None


def order(ctx: object) -> cython.int:
    """Order the operations of a ``ctx`` argument."""
    return 0 if _is_invalid(ctx) else raise_for(ordering.fence(context_of(ctx)))


def complete(ctx: object) -> cython.int:
    """Complete the operations of a ``ctx`` argument."""
    if ctx is None:  # the commonest case, which the core can check by itself
        return completed(ordering.quiet(NULL))
    return 0 if _is_invalid(ctx) else completed(ordering.quiet(context_of(ctx)))


def pe_quiet(pes: Any, ctx: object) -> cython.int:
    """Complete the operations of a ``ctx`` argument on some PEs."""
    if _is_invalid(ctx):
        return 0
    if not np.iterable(pes):
        raise errors.ArgumentTypeError(f"pes must be PE numbers, such as [1, 2], not {pes!r}")
    numbers: cnp.ndarray = np.array([integers.whole(pe, "pe") for pe in pes], np.int64)
    data: pointer[int64_t] = cast(pointer[int64_t], cnp.PyArray_DATA(numbers))
    return completed(ordering.pe_quiet(context_of(ctx), data, len(numbers)))


def release() -> cython.int:
    """Complete the operations of all contexts, ahead of a sync."""
    return completed(ordering.release())
