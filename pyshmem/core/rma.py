# cython: language_level=3
"""Puts and gets of arrays, and signals.

The views that come in describe whole arrays of one dtype, and are narrowed to what is moved.

A call that is not ``blocking`` returns ``IN_PROGRESS`` if it goes on using the local array, which
must then stay alive until the next quiet. So must that of a call which returns ``RAISED``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.core import access, failures
from cython.cimports.pyshmem.core.access import Place
from cython.cimports.pyshmem.core.failures import ALL_ELEMENTS, refuse
from cython.cimports.pyshmem.core.state import ATOMICS, GETS, PUTS, state
from cython.cimports.pyshmem.transport import completion, records
from cython.cimports.pyshmem.transport.atomic import SET, UINT64
from cython.cimports.pyshmem.transport.shared_memory import move_view
from cython.cimports.pyshmem.transport.view import select
from cython.cimports.scoll.platform import progress
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, RELEASE, store, thread_fence
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.rma import Context, View


def transfer(
    context: pointer[Context],
    putting: cython.bint,
    target: pointer[View],
    source: pointer[View],
    size: Py_ssize_t,
    blocking: cython.bint,
    pe: int64_t,
) -> cython.int:
    """Put or get the first ``size`` elements of the source, or ``ALL_ELEMENTS``."""
    peer: cython.int = _check(context, putting, target, source, pe)
    if peer < 0:
        return peer
    if size == ALL_ELEMENTS:
        size = source.count
    elif not 0 <= size <= source.count:
        return refuse(failures.BAD_SIZE, b"source", size, source.count)
    if size > target.count:
        return refuse(failures.NO_ROOM, b"target", size, target.count)
    target.count = source.count = size
    return _move(context, putting, target, source, blocking, peer)


def transfer_blocks(
    context: pointer[Context],
    putting: cython.bint,
    target: pointer[View],
    source: pointer[View],
    tst: Py_ssize_t,
    sst: Py_ssize_t,
    bsize: Py_ssize_t,
    nblocks: Py_ssize_t,
    pe: int64_t,
) -> cython.int:
    """Put or get blocks of ``bsize`` elements, which start ``tst`` and ``sst`` elements apart.

    For ``ALL_ELEMENTS`` there are as many as both arrays have room for.
    """
    peer: cython.int = _check(context, putting, target, source, pe)
    if peer < 0:
        return peer
    if bsize < 1:
        return refuse(failures.TOO_LOW, b"bsize", bsize, 1)
    if tst < bsize:
        return refuse(failures.TOO_LOW, b"tst", tst, bsize)
    if sst < bsize:
        return refuse(failures.TOO_LOW, b"sst", sst, bsize)
    fitting: Py_ssize_t = 0
    if bsize <= min(target.count, source.count):
        fitting = min((target.count - bsize) // tst, (source.count - bsize) // sst) + 1
    if nblocks == ALL_ELEMENTS:
        nblocks = fitting
    elif not 0 <= nblocks <= fitting:
        return refuse(failures.BAD_SIZE, b"the room in both arrays", nblocks, fitting)
    target.count = source.count = nblocks * bsize
    select(target, tst, bsize)
    select(source, sst, bsize)
    return _move(context, putting, target, source, True, peer)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _check(
    context: pointer[Context],
    putting: cython.bint,
    target: pointer[View],
    source: pointer[View],
    pe: int64_t,
) -> cython.int:
    """Return the PE's number in the job, or a status."""
    peer: cython.int = access.job_pe(context, pe)
    if peer < 0:
        return peer
    status: cython.int = (
        access.check_view(target, b"target") if putting else access.check_view(source, b"source")
    )
    return peer if status == OK else status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _move(
    context: pointer[Context],
    putting: cython.bint,
    target: pointer[View],
    source: pointer[View],
    blocking: cython.bint,
    pe: cython.int,
) -> cython.int:
    nbytes: Py_ssize_t = source.count * source.itemsize
    status: cython.int = (
        access.check_view_on(pe, target, b"target")
        if putting
        else access.check_view_on(pe, source, b"source")
    )
    if status != OK:
        return status
    if state.slow:
        access.note(PUTS if putting else GETS, pe, nbytes)
    if nbytes == 0:
        return OK
    remote: pointer[View] = target if putting else source
    place = declare(Place)
    access.find(context, pe, remote.data, address(place))
    if place.near:
        remote.data = place.near
        if not move_view(target, source):
            return refuse(failures.NO_MEMORY, b"a copy of the source", nbytes, 0)
    else:
        status = (records.put if putting else records.get)(
            address(place.far), target, source, blocking
        )
    thread_fence(ACQUIRE)  # what follows a get sees all that preceded the data's put
    return status


def check_signal(context: pointer[Context], word: p_char, pe: int64_t) -> cython.int:
    """Refuse a signal that a PE does not have. Return the PE's number in the job, or a status."""
    peer: cython.int = access.job_pe(context, pe)
    status: cython.int = peer if peer < 0 else access.check_word(word, 8, b"signal")
    if status == OK:
        status = access.check_range_on(peer, word, 8, b"signal")
    return peer if status == OK else status


def signal(
    context: pointer[Context], word: p_char, op: cython.int, value: uint64_t, pe: int64_t
) -> cython.int:
    """Set or add to a 64-bit word, after the context's earlier puts to that PE have arrived."""
    peer: cython.int = check_signal(context, word, pe)
    if peer < 0:
        return peer
    if state.slow:
        access.note(ATOMICS, peer, 8)
    place = declare(Place)
    access.find(context, peer, word, address(place))
    if place.near and op == SET:
        store(cast(pointer[uint64_t], place.near), value, RELEASE)
        return OK
    return access.update(address(place), op, UINT64, value, 0, NULL, records.SENT)


def put_signal(
    context: pointer[Context],
    target: pointer[View],
    source: pointer[View],
    size: Py_ssize_t,
    word: p_char,
    op: cython.int,
    value: uint64_t,
    blocking: cython.bint,
    pe: int64_t,
) -> cython.int:
    """Do a put, and then a ``signal`` to the same PE."""
    status: cython.int = check_signal(context, word, pe)
    if status >= 0:
        status = transfer(context, True, target, source, size, False, pe)
    if status < 0:
        return status
    signalled: cython.int = signal(context, word, op, value, pe)
    if signalled != OK:
        return signalled
    if status == IN_PROGRESS and blocking:  # only now, so that the signal is right behind the data
        outbox = context.outbox if context else state.default.outbox
        return completion.finish(outbox, access.job_pe(context, pe), outbox.packets, False)
    return status


def signal_fetch(word: p_char, value: pointer[uint64_t]) -> cython.int:
    """Read one of this PE's signals."""
    status: cython.int = access.check_word(word, 8, b"signal")
    if status == OK:
        if progress.attached:
            progress.poll(True)
        value[0] = access.load_word(word, 8)
    return status
