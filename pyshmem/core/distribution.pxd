from libc.stdint cimport int32_t, int64_t

# An allocation that is not simply the same on every PE. Each table may be NULL.
cdef struct Distribution:
    char *start  # of this PE's array
    size_t size  # of the addresses that it takes
    size_t offset  # in the heap of each member
    int32_t *ranks  # of a team's: by PE of the job, its rank or -1
    int64_t *sizes  # of an uneven one: by rank, the bytes of that member's array
    int64_t *homes  # of a shared one: by rank, where in that member's node the heap with it starts

cdef struct Distributions:
    Distribution **by_slot
    Py_ssize_t count
    char *node  # the heaps of this node, one after the other
    size_t node_size

cdef Distributions distributions

cdef int rank_in(Distribution *distribution, int pe) noexcept nogil
cdef int check(Distribution *distribution, int pe, char *end, const char *name) noexcept nogil
