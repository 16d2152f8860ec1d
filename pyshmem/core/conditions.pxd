from libc.stdint cimport int64_t, uint64_t

from pyshmem.transport.view cimport View

# How many elements have to compare.
cpdef enum:
    ALL
    ANY
    SOME

# A comparison is the outcomes that it accepts.
cpdef enum:
    LESS = 1
    EQUAL = 2
    GREATER = 4

cdef struct Condition:
    const char *call  # the name of the caller's function, for reports
    int mode
    View view  # of integers on this PE
    bint is_signed
    int outcomes
    # What the elements are compared with, as 64-bit integers of their sign.
    uint64_t value
    uint64_t *values  # one for each element, unless this is NULL
    char *skipped  # a nonzero byte leaves its element out; may be NULL
    # The answer. For ANY and SOME, `count` indices are in `found`, which needs room for 1 or all.
    int64_t *found
    Py_ssize_t count
    uint64_t seen  # the element that was read last

cdef int test(Condition *condition) noexcept nogil
cdef int wait(Condition *condition, double timeout) noexcept nogil
cdef object describe(void *condition)
