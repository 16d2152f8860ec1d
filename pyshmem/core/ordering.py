# cython: language_level=3
"""Ordering and completing the one-sided calls of a context. A NULL one is the default."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, pointer
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.core.access import job_pe
from cython.cimports.pyshmem.core.failures import NOT_RUNNING
from cython.cimports.pyshmem.core.state import state
from cython.cimports.pyshmem.transport import completion
from cython.cimports.pyshmem.transport.link import link
from cython.cimports.pyshmem.transport.outbox import Outbox
from cython.cimports.scoll.platform.intrinsics import RELEASE, SEQ_CST, thread_fence
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.ordering import Context


def fence(context: pointer[Context]) -> cython.int:
    """Have earlier puts and atomics reach each PE before later ones."""
    if not state.running:
        return NOT_RUNNING
    if link.window:
        completion.order(_outbox(context))
    thread_fence(RELEASE)
    return OK


def quiet(context: pointer[Context]) -> cython.int:
    """Complete earlier puts, atomics and non-blocking gets."""
    if not state.running:
        return NOT_RUNNING
    thread_fence(SEQ_CST)
    return completion.complete(_outbox(context), completion.EVERY_PE) if state.spans_nodes else OK


def pe_quiet(context: pointer[Context], pes: pointer[int64_t], count: Py_ssize_t) -> cython.int:
    """Do as ``quiet`` for the operations on some PEs."""
    at: Py_ssize_t
    status: cython.int = OK if state.running else NOT_RUNNING
    for at in range(count):
        status = job_pe(context, pes[at])
        if status < 0:
            return status
    thread_fence(SEQ_CST)
    for at in range(count if state.spans_nodes else 0):  # so that the PEs answer side by side
        completion.ask(_outbox(context), job_pe(context, pes[at]))
    for at in range(count if state.spans_nodes else 0):
        status = completion.complete(_outbox(context), job_pe(context, pes[at]))
        if status != OK:
            return status
    return min(status, OK)


def release() -> cython.int:
    """Complete, on all contexts, what a sync or an atomic that follows would not by itself."""
    if not state.running:
        return NOT_RUNNING
    return completion.complete_all(False) if state.spans_nodes else OK


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _outbox(context: pointer[Context]) -> pointer[Outbox]:
    return context.outbox if context else state.default.outbox
