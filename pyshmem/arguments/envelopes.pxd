from libc.stdint cimport int64_t
from numpy cimport ndarray

from pyshmem.arguments.task cimport Task
from pyshmem.core.staging cimport Share
from scoll.call cimport Part
from scoll.checking.call_log cimport Kind

# What the envelopes that have come say of the rows.
cdef enum:
    UNLIKE  # they differ in dtype or shape, or hold objects
    ENCLOSED
    TO_FOLLOW

cdef Share *new_shares(Task task) except NULL
cdef Share *shares_of(Task task) noexcept
cdef Part *parts_of(Task task) noexcept
cdef int64_t row_code(ndarray array) except? -1
cdef int plan_envelopes(Task task, Kind kind, int operation) except -1
cdef object seal(Task task)
cdef int open_envelopes(Task task) noexcept
cdef ndarray enclosed_rows(Task task)
