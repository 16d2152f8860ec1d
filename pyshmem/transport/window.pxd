cimport cython
from libc.stdint cimport uint64_t

from pyshmem.transport.local cimport Atomic, Transport
from pyshmem.transport.view cimport View
from scoll.platform.libmpi cimport Handle

@cython.final
cdef class Window(Transport):
    cdef readonly object window, quirks, relay
    cdef readonly int me
    cdef Handle win
    cdef Handle comm
    cdef Handle ops[9]
    cdef Handle types[6]
    cdef uint64_t[::1] issued, completed
    cdef uint64_t all_issued, all_completed
    cdef list kept
    cdef dict datatypes
    cdef bint threads, guarded, flushes_fully
    cdef object thread

    cdef int transfer(self, int pe, View *there, View *here, bint putting, object keep) except -1
    cdef object datatype(self, View *view, Py_ssize_t first, Py_ssize_t count)
    cdef int issue(self, int pe, Py_ssize_t offset, Atomic *atomic, char *old) except -1
    cdef uint64_t swap_if(self, int pe, Py_ssize_t offset, int type, uint64_t expected, uint64_t value) except? 1
    cdef int guarded_atomic(self, int pe, Py_ssize_t offset, Atomic atomic, char *old) except -1
    cdef int finish(self, int pe, object keep, bint writing) except -1
    cdef int flush(self, int pe, bint remotely) except -1
