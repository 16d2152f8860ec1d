from scoll.call cimport Call
from scoll.components.hier.levels cimport Hierarchy

cdef int collect(Hierarchy *hier, Call *call) noexcept nogil
cdef int alltoall(Hierarchy *hier, Call *call) noexcept nogil
