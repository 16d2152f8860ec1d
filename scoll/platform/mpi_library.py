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
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, hold

from scoll.errors import ResourceError

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.mpi_library import UNUSED_TAG, Handle, mpi

# In the order of the fields of Functions.
_NAMES = (
    "Bcast Allreduce Allgather Alltoall "
    "Isend Irecv Test Iprobe Get_count Improbe Imrecv Put Get Abort Error_string "
    "Win_flush Win_flush_local"
)

_status = declare(cython.int)


def load() -> None:
    """Look the functions up. MPI has to be running."""
    global BYTE, ANY_SOURCE
    from mpi4py import MPI

    # The order is the dynamic linker's, so that a profiler in LD_PRELOAD comes before MPI itself.
    libraries = ctypes.CDLL(None), ctypes.CDLL(MPI.__file__)
    table: cython.pointer[size_t] = cast(cython.pointer[size_t], cast(p_void, address(mpi)))
    for index, name in enumerate(_NAMES.split()):
        library = libraries[0] if hasattr(libraries[0], "MPI_" + name) else libraries[1]
        table[index] = ctypes.cast(library["MPI_" + name], ctypes.c_void_p).value
    BYTE = MPI.BYTE.handle  # type: ignore[name-defined]
    ANY_SOURCE = MPI.ANY_SOURCE  # type: ignore[name-defined]


def check(code: cython.int) -> cython.int:
    """Turn what an MPI function returned into a status."""
    return _hold_failure(code) if code else OK


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _hold_failure(code: cython.int) -> cython.int:
    from mpi4py import MPI

    return hold(ResourceError(f"MPI failed: {MPI.Get_error_string(code)}"))


def test(request: cython.pointer[Handle]) -> cython.int:
    """Drive MPI. Return ``OK`` if ``request`` is complete, ``IN_PROGRESS`` or an error."""
    flag: cython.int = 0
    status = declare(size_t[8])  # larger than any MPI's
    code: cython.int = mpi.Test(request, address(flag), status)
    return _hold_failure(code) if code else OK if flag else IN_PROGRESS


def drive(comm: Handle) -> cython.void:
    """Let MPI make progress, as only a probe for another rank's message is sure to."""
    flag: cython.int = 0
    status = declare(size_t[8])
    mpi.Iprobe(ANY_SOURCE, UNUSED_TAG, comm, address(flag), status)  # type: ignore[name-defined]


def skip_finalize(status: cython.int) -> None:
    """Have this process end with ``status`` after Python has, but before mpi4py finalizes MPI."""
    global _status
    _status = status
    Py_AtExit(_leave)


@cython.cfunc
@cython.exceptval(check=False)
def _leave() -> cython.void:
    _exit(_status)
