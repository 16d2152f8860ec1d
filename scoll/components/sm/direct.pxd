from scoll.call cimport Call
from scoll.components.sm.ring cimport Ring

# What a member says before a large call. The first member's choice of store holds for all.
cdef struct SurveyAnswer:
    Py_ssize_t target
    Py_ssize_t source
    bint streaming[2]

cdef struct Direct:
    Ring *ring
    char *base  # of the segment that holds the heaps of the node
    Py_ssize_t limit  # its size
    Py_ssize_t uncached_size
    Py_ssize_t tile  # bytes that stay in the first cache while they go to each member
    char *memory  # holds the next three
    char *scratch
    Py_ssize_t *targets  # each member's, as offsets from `base`
    Py_ssize_t *sources
    bint reachable  # what the latest survey found
    bint pulling  # members read each other's sources

ctypedef int (*DirectAlgorithm)(Direct *direct, Call *call) noexcept nogil

cdef int survey(Direct *direct, Call *call, bint if_staged, bint if_direct) noexcept nogil
cdef int run_direct(Direct *direct, Call *call) noexcept nogil
