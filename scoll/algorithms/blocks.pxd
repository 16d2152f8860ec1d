from scoll.algorithms.channel cimport Channel
from scoll.call cimport Call, Part

# One round of doubling: a member has `count` blocks from `own` on, and lacks as many from `other` on.
cdef struct Swap:
    int own
    int other
    int count
    int before  # the member that lacks its own ones
    int after  # the member that has the other ones

cdef int doublings(int members) noexcept nogil
cdef int subtree(int members, int position) noexcept nogil
cdef Swap swap_at(int members, int rank, int distance) noexcept nogil
cdef Part run_of(Call *call, int first, int count, bint wrapped) noexcept nogil
cdef void post_blocks(Channel *channel, char *data, int first, int count, int peer, bint sending) noexcept nogil
cdef int double_blocks(Channel *channel, Call *call, char *data) noexcept nogil
