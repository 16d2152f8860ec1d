from scoll.call cimport Call
from scoll.components.hier.levels cimport Hierarchy

cdef int pipeline(Hierarchy *hier, Call *call) noexcept nogil
