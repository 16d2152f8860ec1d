# cython: language_level=3
"""This PE's connection to the other nodes, and what happens when it fails.

Packets are served by whichever thread happens to poll, for calls that returned long ago. There is
nobody to raise an exception to, and accesses would be lost, so a failure ends the job.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import address, declare, p_const_char, p_void, pointer, size_t
from cython.cimports.libc.stdio import fprintf, stderr
from cython.cimports.libc.stdlib import abort, malloc
from cython.cimports.scoll.platform.mpi_library import Handle, mpi
from cython.cimports.scoll.platform.waiting import nap

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.link import link


def end_job(problem: p_const_char) -> cython.void:
    """Name the problem, and end all PEs."""
    fprintf(stderr, b"pyshmem: PE %d ends the job: %s\n", link.me, problem)
    nap(0.5)  # launchers drop what is still in their pipes when a job aborts
    mpi.Abort(link.comm, 1)
    abort()


def succeed(code: cython.int) -> cython.void:
    """End the job if an MPI function has returned an error."""
    if code:
        text = declare(cython.char[2048])  # more than any MPI's MPI_MAX_ERROR_STRING
        length: cython.int = 0
        mpi.Error_string(code, text, address(length))
        fprintf(stderr, b"pyshmem: PE %d: MPI said: %s\n", link.me, text)
        end_job(b"a message between nodes failed; another PE may have been lost")


def allocate(nbytes: size_t) -> p_void:
    """Do a ``malloc`` that ends the job if it fails."""
    memory: p_void = malloc(nbytes)
    if not memory:
        end_job(b"there is no memory left for messages between nodes")
    return memory


def completed(request: pointer[Handle]) -> cython.bint:
    """Drive MPI, and tell whether a request is complete."""
    flag: cython.int = 0
    status = declare(size_t[8])  # larger than any MPI's
    succeed(mpi.Test(request, address(flag), status))
    return flag
