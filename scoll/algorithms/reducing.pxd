from scoll.algorithms.channel cimport Channel
from scoll.call cimport Call

# An algorithm for one chunk of the target and the source.
ctypedef int (*ChunkAlgorithm)(Channel *, Call *, char *, char *, Py_ssize_t) noexcept nogil

cdef int doubling_reduce(Channel *channel, Call *call) noexcept nogil
cdef int ring_reduce(Channel *channel, Call *call) noexcept nogil
cdef int doubling_scan(Channel *channel, Call *call) noexcept nogil
