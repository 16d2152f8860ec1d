from scoll.algorithms.channel cimport Channel
from scoll.call cimport Call

cdef int dissemination_barrier(Channel *channel, Call *call) noexcept nogil
cdef int agreement(Channel *channel, Call *call) noexcept nogil
cdef int tournament_barrier(Channel *channel, Call *call) noexcept nogil
cdef int binomial_broadcast(Channel *channel, Call *call) noexcept nogil
cdef int scatter_allgather_broadcast(Channel *channel, Call *call) noexcept nogil
cdef int doubling_collect(Channel *channel, Call *call) noexcept nogil
cdef int ring_collect(Channel *channel, Call *call) noexcept nogil
