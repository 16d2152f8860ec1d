from scoll.algorithms.channel cimport Channel
from scoll.call cimport Call

cdef int halving_reduce(Channel *channel, Call *call) noexcept nogil
cdef int halving_reduce_scatter(Channel *channel, Call *call) noexcept nogil
