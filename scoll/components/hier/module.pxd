from scoll.call cimport Call
from scoll.components.hier.levels cimport Hierarchy
from scoll.core.module cimport Module

ctypedef int (*Steps)(Hierarchy *hierarchy, Call *call) noexcept nogil

cdef class HierModule(Module):
    cdef Hierarchy hierarchy
    cdef list arrays

    cdef void *keep(self, object array) except NULL
