from scoll.call cimport Call
from scoll.components.sm.ring cimport Ring

cdef int gather(Ring *ring, Call *call) noexcept nogil
cdef int scatter(Ring *ring, Call *call) noexcept nogil
cdef int reduce_scatter(Ring *ring, Call *call) noexcept nogil
cdef int reduce_to(Ring *ring, Call *call) noexcept nogil
