from scoll.algorithms.channel cimport Channel
from scoll.call cimport Call

cdef int pairwise_reduce_scatter(Channel *channel, Call *call) noexcept nogil
