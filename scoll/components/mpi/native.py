# cython: language_level=3
"""MPI's own collectives, for the calls in which every MPI gives NumPy's answer. They block."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import Py_ssize_t, cast, declare, p_char, p_void, pointer, size_t
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.scoll.call import ALLTOALL, ALLTOALLS, BROADCAST, FCOLLECT, REDUCE
from cython.cimports.scoll.platform import mpi_library
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.mpi_library import check, mpi
from cython.cimports.scoll.platform.reduce import ReduceLoop
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.mpi.native import Call, Handle

_REDUCED_AT_ONCE = declare(Py_ssize_t, 1 << 24)  # bytes, which bounds the scratch that MPI takes
# Left out: sums of 8 and 16 bits saturate in Open MPI, and MPIs differ on the maximum of a NaN.
_OPS = {
    np.add: "SUM",
    np.multiply: "PROD",
    np.bitwise_and: "BAND",
    np.bitwise_or: "BOR",
    np.bitwise_xor: "BXOR",
}
_TYPES = ("UINT32_T", "UINT64_T", "FLOAT", "DOUBLE")

_op_count = declare(cython.int, len(_OPS))
_ufuncs = declare(p_void[5])
_ops = declare(Handle[5])
_types = declare(Handle[4])
_in_place = declare(p_void)


def load_handles() -> cython.int:
    """Look up MPI's operations and types. MPI has to be running."""
    global _in_place
    from mpi4py import MPI

    for index, (ufunc, name) in enumerate(_OPS.items()):
        _ufuncs[index], _ops[index] = cast(p_void, ufunc), getattr(MPI, name).handle
    for index, name in enumerate(_TYPES):
        _types[index] = getattr(MPI, name).handle
    _in_place = cast(p_void, cast(size_t, int(MPI.IN_PLACE) % 2**64))
    return 0


def takes(call: pointer[Call]) -> cython.bint:
    """Tell whether MPI has a collective for a call, and its counts can hold the blocks."""
    if call.operation == REDUCE:
        loop: pointer[ReduceLoop] = call.loop
        return loop.kind in b"iuf" and loop.itemsize in (4, 8) and _op_of(loop) >= 0
    if call.operation == BROADCAST:
        return call.nbytes < INT_MAX
    # Some MPIs keep the offsets of these blocks in an int too.
    return call.operation in (FCOLLECT, ALLTOALL, ALLTOALLS) and call.nbytes * call.size < INT_MAX


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _op_of(loop: pointer[ReduceLoop]) -> cython.int:
    index: cython.int
    for index in range(_op_count):
        if _ufuncs[index] == loop.ufunc:
            return index
    return -1


def run(call: pointer[Call], comm: Handle) -> cython.int:
    """Make a call that MPI ``takes``, and that all members are known to be making."""
    nbytes: cython.int = call.nbytes
    byte: Handle = mpi_library.BYTE
    if call.operation == REDUCE:
        return _reduce(call, comm)
    if call.operation == BROADCAST:
        data: p_char = call.source if call.rank == call.root else call.target
        code: cython.int = mpi.Bcast(data, nbytes, byte, call.root, comm)
        copy(call.target, data, nbytes)
        return check(code)
    if call.operation == FCOLLECT:
        in_place: cython.bint = call.source == call.target + call.rank * call.nbytes
        given: p_void = _in_place if in_place else cast(p_void, call.source)
        return check(mpi.Allgather(given, nbytes, byte, call.target, nbytes, byte, comm))
    return check(mpi.Alltoall(call.source, nbytes, byte, call.target, nbytes, byte, comm))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _reduce(call: pointer[Call], comm: Handle) -> cython.int:
    loop: pointer[ReduceLoop] = call.loop
    datatype: Handle = _types[2 * (loop.kind == ord("f")) + (loop.itemsize == 8)]
    op: Handle = _ops[_op_of(loop)]
    status: cython.int = OK
    done: Py_ssize_t = 0
    while status == OK and done < call.nbytes:
        count: cython.int = min(_REDUCED_AT_ONCE, call.nbytes - done) // loop.itemsize
        given: p_void = (
            _in_place if call.source == call.target else cast(p_void, call.source + done)
        )
        status = check(mpi.Allreduce(given, call.target + done, count, datatype, op, comm))
        done += _REDUCED_AT_ONCE
    return status
