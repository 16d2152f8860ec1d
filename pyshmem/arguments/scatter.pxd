from libc.stdint cimport int16_t, int32_t

from pyshmem.arguments.task cimport Task

# What the root tells of its array. The shape follows, then any counts, then the tail.
cdef struct Label:
    int32_t type_number  # -1 if the tail describes the dtype
    int16_t ndim
    char counted
    char form  # one of the following

cdef enum:
    ROWS_FOLLOW
    ROWS_FOLLOW_AS_TEXT  # that of literals.py
    ROWS_IN_TAIL

cdef object scatter(Task task, object x, object counts)
