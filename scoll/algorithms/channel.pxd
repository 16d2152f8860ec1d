cimport cython
from libc.stdint cimport uint64_t

from scoll.checking.call_log cimport CallLog
from scoll.platform.libmpi cimport Handle

cpdef enum:
    MOST_PENDING = 32
    SCRATCH_BYTES = 1048576

cdef struct Transfer:
    char *data
    Py_ssize_t nbytes
    int member
    bint sending
    Handle request

cdef class Channel:
    cdef int rank, size, pending
    cdef int[::1] pes
    cdef CallLog call_log
    cdef Transfer transfers[MOST_PENDING]
    cdef object _scratch

    cdef char *scratch(self) except NULL
    cdef int send(self, char *data, Py_ssize_t nbytes, int member) except -1
    cdef int receive(self, char *data, Py_ssize_t nbytes, int member) except -1
    cdef int post(self, char *data, Py_ssize_t nbytes, int member, bint sending) except -1
    cdef int start(self, Transfer *transfer) except -1
    cdef int wait(self) except -1

@cython.final
cdef class MpiChannel(Channel):
    cdef Handle comm
    cdef bint by_pe
    cdef uint64_t tags
