# cython: language_level=3
"""Alltoall on ordinary arrays with one copy, which the kernel makes between processes.

That is slower than the two copies through the slots, until the arrays outgrow the caches.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, address, cast, declare, p_char, pointer, sizeof
from cython.cimports.libc.string import memcmp
from cython.cimports.posix.unistd import getpid
from cython.cimports.scoll.platform.copy import deliver

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.cross_memory import (
        Block,
        Call,
        Card,
        Ring,
        iovec,
        process_vm_readv,
    )


def pull(ring: Ring, call: Call) -> cython.int:
    """Make the call and return 1, or return 0 on all members if the system refuses any."""
    own: pointer[Card] = cast(pointer[Card], ring.advance(sizeof(Card)))
    own[0] = Card(pid=getpid(), home=cast(p_char, own), source=call.source, outgoing=call.outgoing)
    ring.post(0)
    ring.meet()
    done: cython.bint = True
    member: cython.int
    for member in range(ring.rank + 1, ring.rank + ring.size):
        done = done and _fetch(
            call, cast(pointer[Card], ring.data(member % ring.size)), member % ring.size
        )
    kept: Block = call.arriving(ring.rank)
    start: Py_ssize_t = call.leaving(ring.rank).start
    deliver(call.target + kept.start, call.source + start, kept.nbytes, ring.stores.own)
    ring.advance(1)[0] = done
    ring.post(0)
    ring.meet()
    for member in range(ring.size):
        done = done and ring.data(member)[0]
    return done


@cython.cfunc
@cython.exceptval(check=False)
def _fetch(call: Call, card: pointer[Card], member: cython.int) -> cython.bint:
    """Read what one member has for this one."""
    # In another container the number may name another process, which would not have the card.
    seen = declare(Card)
    if not _read(card, cast(p_char, address(seen)), card.home, sizeof(Card)):
        return False
    if memcmp(address(seen), card, sizeof(Card)):
        return False
    theirs: Block = Block(start=call.rank * call.nbytes, nbytes=0)
    entry: p_char = cast(p_char, card.outgoing + call.rank)
    if card.outgoing and not _read(card, cast(p_char, address(theirs)), entry, sizeof(Block)):
        return False
    place: Block = call.arriving(member)
    return _read(card, call.target + place.start, card.source + theirs.start, place.nbytes)


@cython.cfunc
@cython.exceptval(check=False)
def _read(card: pointer[Card], target: p_char, source: p_char, nbytes: Py_ssize_t) -> cython.bint:
    while nbytes:
        here: iovec = iovec(iov_base=target, iov_len=nbytes)
        there: iovec = iovec(iov_base=source, iov_len=nbytes)
        moved: Py_ssize_t = process_vm_readv(card.pid, address(here), 1, address(there), 1, 0)
        if moved <= 0:
            return False
        target, source, nbytes = target + moved, source + moved, nbytes - moved
    return True
