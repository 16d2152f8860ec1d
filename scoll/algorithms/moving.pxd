from scoll.core.call cimport Call
from scoll.algorithms.channel cimport Channel

cdef int dissemination_barrier(Channel channel, Call call) except -1
cdef int tournament_barrier(Channel channel, Call call) except -1
cdef int binomial_broadcast(Channel channel, Call call) except -1
cdef int doubling_collect(Channel channel, Call call) except -1
cdef int ring_collect(Channel channel, Call call) except -1
cdef int pairwise_alltoall(Channel channel, Call call) except -1
