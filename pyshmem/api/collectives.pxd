from libc.stdint cimport int64_t
from numpy cimport ndarray

from pyshmem.job cimport TeamCore
from scoll.checking.call_log cimport Kind

cdef ndarray counts_of(TeamCore team, Kind kind, ndarray source, Py_ssize_t count, Py_ssize_t room, int64_t shape)
cdef Py_ssize_t total_of(ndarray counts) noexcept
cdef int collect_rows(TeamCore team, Kind kind, ndarray target, ndarray source, ndarray counts, Py_ssize_t width) except -1
