from libc.stdint cimport uint64_t

from pyshmem.transport.view cimport View

# What has to compare. VALUE is ONE, but gives the element.
cpdef enum:
    ONE
    VALUE
    ALL
    ANY
    SOME

# Elements and values are keys: unsigned words in the order of the numbers.
cdef struct Condition:
    View view
    bint is_signed
    int outcomes
    uint64_t key
    uint64_t *keys
    char *skipped

cdef object poll(str call, int mode, object ivars, object cmp, object value, bint vector, object status, object timeout)
cpdef double seconds(object timeout) except? -2
