cimport cython
from libc.stdint cimport uint64_t

from scoll.platform.copy cimport Stores
from scoll.checking.call_log cimport CallLog

cpdef enum:
    SLOTS = 8
    SLOT_BYTES = 262144
    MOST_MEMBERS = 4096

cdef struct Head:
    uint64_t stamp
    uint64_t hash

@cython.final
cdef class Ring:
    cdef int rank, size, levels
    cdef int[::1] pes
    cdef int[::1] partners, bounds
    cdef char *heads
    cdef char *bodies
    cdef char *row
    cdef Py_ssize_t carried, stage_bytes
    cdef Stores stores
    cdef uint64_t step, met
    cdef CallLog call_log
    cdef object segment

    cdef Head *head(self, int member) noexcept
    cdef char *body(self, int member, uint64_t step) noexcept
    cdef char *advance(self, Py_ssize_t nbytes) noexcept
    cdef char *data(self, int member) noexcept
    cdef void post(self, int level) noexcept
    cdef int hear(self, int member, int level) except -1
    cdef int meet(self) except -1
    cdef int follow(self, int member) except -1
    cdef void claim(self) noexcept
    cdef int sync(self) except -1
