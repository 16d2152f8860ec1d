from scoll.algorithms.channel cimport Channel
from scoll.call cimport Call

cdef int pairwise_alltoall(Channel *channel, Call *call) noexcept nogil
cdef int bruck_alltoall(Channel *channel, Call *call) noexcept nogil
