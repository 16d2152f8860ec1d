cimport cython
from libc.stdint cimport int64_t
from numpy cimport dtype as DType, ndarray

from pyshmem.arguments.task cimport Task
from pyshmem.core.halo cimport Exchange, Moves
from pyshmem.job cimport TeamCore
from scoll.checking.call_log cimport Kind
from scoll.core.router cimport Router

@cython.final
cdef class HaloCore:
    cdef Exchange plan
    cdef ndarray array
    cdef object handle
    cdef Router router
    cdef int64_t number  # of its first call in the team's call log
    cdef Task described  # holds the element type that the plan's boxes point to
    cdef list kept

    cdef void *memory(self, Py_ssize_t nbytes) except NULL
    cdef int set_moves(self, Moves *moves, list copies) except -1
    cdef object exchange(self, Task task)
