cimport cython
from libc.stdint cimport int64_t

from scoll.call cimport Call, Roster

cdef struct CounterTables:
    int64_t *calls
    int64_t *nanoseconds
    int64_t *pairs
    int components

@cython.final
cdef class Counters:
    cdef CounterTables tables
    cdef readonly object calls, pairs
    cdef object nanoseconds

cdef CounterTables *counting  # NULL while nothing is counted

cdef void record(int kind, int component, double seconds, Call *call, Roster *roster) noexcept nogil
