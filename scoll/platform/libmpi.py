# cython: language_level=3
"""The few MPI functions on the per-call path, found at run time in the library that mpi4py loaded.

Calling them directly saves mpi4py's parsing of arguments, and the build still links no MPI.
"""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

import cython
from cython import address, cast, declare, p_void, size_t
from cython.cimports.cpython.pylifecycle import Py_AtExit
from cython.cimports.posix.unistd import _exit

from scoll.errors import ResourceError

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.libmpi import REQUEST_TAG, Handle, mpi

# In the order of the fields of Functions.
_NAMES = (
    "Isend Irecv Test Iprobe Put Get Accumulate Fetch_and_op Compare_and_swap "
    "Win_flush Win_flush_local"
)

_any_source = declare(cython.int)
_status = declare(cython.int)


def load() -> None:
    """Look the functions up. MPI has to be running."""
    global BYTE, _any_source
    from mpi4py import MPI

    library = ctypes.CDLL(MPI.__file__)
    table: cython.pointer[size_t] = cast(cython.pointer[size_t], cast(p_void, address(mpi)))
    for index, name in enumerate(_NAMES.split()):
        table[index] = ctypes.cast(library["MPI_" + name], ctypes.c_void_p).value
    BYTE = MPI.BYTE.handle  # type: ignore[name-defined]
    _any_source = MPI.ANY_SOURCE


def check(code: cython.int) -> cython.int:
    """Raise if an MPI function returned an error."""
    if code:
        from mpi4py import MPI

        raise ResourceError(f"MPI failed: {MPI.Get_error_string(code)}")
    return 0


def completed(request: cython.pointer[Handle]) -> cython.int:
    """Drive MPI, and tell whether ``request`` is complete."""
    flag: cython.int = 0
    status = declare(size_t[8])  # larger than any MPI's
    check(mpi.Test(request, address(flag), status))
    return flag


def probe(comm: Handle) -> cython.bint:
    """Drive MPI, as only a probe for another rank's message is sure to. Tell if a request waits."""
    flag: cython.int = 0
    status = declare(size_t[8])
    mpi.Iprobe(_any_source, REQUEST_TAG, comm, address(flag), status)
    return flag


def skip_finalize(status: cython.int) -> None:
    """Have this process end with ``status`` after Python has, but before mpi4py finalizes MPI."""
    global _status
    _status = status
    Py_AtExit(_leave)


@cython.cfunc
@cython.exceptval(check=False)
def _leave() -> cython.void:
    _exit(_status)
