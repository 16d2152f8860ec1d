from libc.stdint cimport uint64_t

from pyshmem.arguments.task cimport Task

# One element of one member. The least candidate wins: by key, and then by tag.
cdef struct Candidate:
    uint64_t key  # orders as the values do, or for a maximum, the other way round
    uint64_t tag  # twice the member's rank, plus 1 for a negative zero

cdef object find(Task task, object x, object out)
