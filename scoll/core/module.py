# cython: language_level=3
"""What a component provides for one group."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.scoll.core import call as slots
from cython.cimports.scoll.core.call import Block, Call

from scoll.core.call import SLOTS

cnp.import_array()


class Module:
    """The collectives of one component for one group.

    A subclass fills a slot by defining its method:

    - ``sync()``
    - ``broadcast(target, source, root)``
    - ``reduce(target, source, ufunc)``
    - ``scan(target, source, ufunc, exclusive)``
    - ``collect(target, source, counts)``
    - ``fcollect(target, source)``, ``alltoall(target, source)``, ``alltoalls(target, source)``
    - ``alltoallv(target, source, target_counts, source_counts)``

    The arrays are flat, contiguous and exactly as long as needed, and are valid until the method
    returns. The target may be the source in a broadcast, reduction or scan, and a collect's source
    may be its own block of the target. The framework has already seen all members make this call.

    A method returns ``NotImplemented`` to pass the call to the next module: only before it
    communicates, and only on facts that all members share.
    """

    def slots(self) -> list[str]:
        """Name the slots that this module fills."""
        return [slot for slot in SLOTS if hasattr(self, slot)]

    def enable(self) -> None:
        """Take resources. All members call this together, before the first call."""

    def disable(self) -> None:
        """Give back all that ``enable`` took. No member is in a call any more."""

    def run(self, call: Call) -> cython.int:
        """Make a call and return 1, or return 0 to pass it down. Compiled modules override this."""
        method = getattr(self, SLOTS[call.slot])
        if call.slot == slots.SYNC:
            return method() is not NotImplemented
        members: cython.int = call.size
        filled: Py_ssize_t = call.extent(members) if call.slot >= slots.COLLECT else call.nbytes
        given: Py_ssize_t = call.nbytes
        more: tuple[Any, ...] = ()
        if call.slot == slots.BROADCAST:
            more = (call.root,)
        elif call.slot == slots.REDUCE:
            more = (call.reducer.ufunc,)
        elif call.slot == slots.SCAN:
            more = (call.reducer.ufunc, call.exclusive)
        elif call.slot == slots.COLLECT:
            more = (_counts(call, call.incoming, members),)
            given = call.arriving(call.rank).nbytes
        elif call.slot == slots.ALLTOALLV:
            more = (_counts(call, call.incoming, members), _counts(call, call.outgoing, members))
            given = sum(more[1]) * call.dtype.itemsize
        elif call.slot != slots.FCOLLECT:
            given = filled
        target = _array(call, call.target, filled)
        same: cython.bint = call.source == call.target and given == filled
        source = target if same else _array(call, call.source, given)
        return method(target, source, *more) is not NotImplemented


@cython.cfunc
def _array(call: Call, data: p_char, nbytes: Py_ssize_t) -> object:
    length: cnp.npy_intp = nbytes
    raw = cnp.PyArray_SimpleNewFromData(1, cython.address(length), cnp.NPY_UINT8, data)
    return raw.view(call.dtype)


@cython.cfunc
def _counts(call: Call, blocks: pointer[Block], members: cython.int) -> list[int]:
    return [blocks[member].nbytes // call.dtype.itemsize for member in range(members)]
