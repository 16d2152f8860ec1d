from scoll.algorithms.channel cimport Channel
from scoll.call cimport Call

cdef int linear_gather(Channel *channel, Call *call) noexcept nogil
cdef int linear_scatter(Channel *channel, Call *call) noexcept nogil
cdef int binomial_gather(Channel *channel, Call *call) noexcept nogil
cdef int binomial_scatter(Channel *channel, Call *call) noexcept nogil
cdef int binomial_reduce_to(Channel *channel, Call *call) noexcept nogil
