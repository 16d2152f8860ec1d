from scoll.call cimport Call
from scoll.components.sm.ring cimport Ring

ctypedef int (*StagedAlgorithm)(Ring *ring, Call *call) noexcept nogil

cdef int sync(Ring *ring, Call *call) noexcept nogil
cdef int broadcast(Ring *ring, Call *call) noexcept nogil
cdef int fold(Ring *ring, Call *call) noexcept nogil
cdef int exchange_slices(Ring *ring, char *source, Py_ssize_t nbytes) noexcept nogil
cdef int reduce_by_slices(Ring *ring, Call *call) noexcept nogil
cdef int collect(Ring *ring, Call *call) noexcept nogil
cdef int alltoall(Ring *ring, Call *call) noexcept nogil
