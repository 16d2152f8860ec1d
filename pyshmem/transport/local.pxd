from libc.stdint cimport uint64_t

from pyshmem.transport.view cimport View

cdef struct Atomic:
    int op
    int type
    uint64_t value
    uint64_t expected

cdef class Transport:
    cdef char *base
    cdef size_t[::1] bases
    cdef readonly object addresses

    cdef char *there(self, int pe, char *data) noexcept
    cdef int put(self, int pe, View *target, View *source, object keep) except -1
    cdef int get(self, int pe, View *target, View *source, object keep) except -1
    cdef int atomic(self, int pe, char *word, Atomic atomic, char *old, object keep) except -1
    cdef int signal(self, int pe, char *word, int op, uint64_t value) except -1
    cpdef int fence(self) except -1
    cpdef int quiet(self) except -1
    cdef int quiet_pe(self, int pe) except -1
    cpdef int release(self) except -1
    cdef int progress(self) except -1
