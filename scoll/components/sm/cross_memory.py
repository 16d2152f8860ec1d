# cython: language_level=3
"""Alltoall and collect on ordinary arrays with one copy, the kernel's by cross-memory attach.

That is slower than the two copies through the slots, until the arrays outgrow the caches.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, address, cast, declare, p_char, pointer, sizeof
from cython.cimports.libc.string import memcmp
from cython.cimports.posix.unistd import getpid
from cython.cimports.scoll.call import PASSED, arriving, leaving, traits
from cython.cimports.scoll.components.sm.ring import begin_step, data_of, meet, post
from cython.cimports.scoll.platform.copy import deliver
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.cross_memory import (
        Call,
        Part,
        Ring,
        Whereabouts,
        iovec,
        process_vm_readv,
    )


def pull(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """Advance the call. It ends with ``PASSED`` on all members if the system refuses any."""
    status: cython.int
    member: cython.int
    if call.phase == 0:
        if not ring.stepping:
            slot: p_char = begin_step(ring, sizeof(Whereabouts))
            cast(pointer[Whereabouts], slot)[0] = Whereabouts(
                pid=getpid(), home=slot, source=call.source, outgoing=call.outgoing
            )
            post(ring)
        status = meet(ring)
        if status != OK:
            return status
        fetched: cython.bint = True
        for member in range(ring.rank + 1, ring.rank + ring.size):
            fetched = fetched and _fetch(ring, call, member % ring.size)
        kept: Part = arriving(call, ring.rank)
        start: Py_ssize_t = leaving(call, ring.rank).start if traits[call.operation].scatters else 0
        deliver(call.target + kept.start, call.source + start, kept.nbytes, ring.stores.own)
        begin_step(ring, 1)[0] = fetched
        post(ring)
        call.phase = 1
    status = meet(ring)
    for member in range(ring.size):
        if status == OK and not data_of(ring, member)[0]:
            return PASSED
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fetch(ring: pointer[Ring], call: pointer[Call], member: cython.int) -> cython.bint:
    """Read what one member has for this one, and tell whether that worked."""
    where: pointer[Whereabouts] = cast(pointer[Whereabouts], data_of(ring, member))
    # In another container the pid may name another process, whose memory would not hold this.
    seen = declare(Whereabouts)
    if not _read(where.pid, cast(p_char, address(seen)), where.home, sizeof(Whereabouts)):
        return False
    if memcmp(address(seen), where, sizeof(Whereabouts)):
        return False
    theirs: Part = Part(start=0, nbytes=0)
    if traits[call.operation].scatters:
        theirs.start = call.rank * call.nbytes
    entry: p_char = cast(p_char, where.outgoing + call.rank)
    if where.outgoing and not _read(where.pid, cast(p_char, address(theirs)), entry, sizeof(Part)):
        return False
    ours: Part = arriving(call, member)
    return _read(where.pid, call.target + ours.start, where.source + theirs.start, ours.nbytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read(pid: Py_ssize_t, target: p_char, source: p_char, nbytes: Py_ssize_t) -> cython.bint:
    while nbytes:
        here: iovec = iovec(iov_base=target, iov_len=nbytes)
        there: iovec = iovec(iov_base=source, iov_len=nbytes)
        moved: Py_ssize_t = process_vm_readv(pid, address(here), 1, address(there), 1, 0)
        if moved <= 0:
            return False
        target, source, nbytes = target + moved, source + moved, nbytes - moved
    return True
