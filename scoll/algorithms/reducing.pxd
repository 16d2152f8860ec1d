from scoll.core.call cimport Block, Call
from scoll.algorithms.channel cimport Channel

ctypedef int (*Piece)(Channel, Call, char *, char *, Py_ssize_t) except? -1

cdef int doubling_reduce(Channel channel, Call call) except -1
cdef int ring_reduce(Channel channel, Call call) except -1
cdef int doubling_scan(Channel channel, Call call) except -1
cdef Block slice_of(Py_ssize_t nbytes, int index, int count) noexcept
