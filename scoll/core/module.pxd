from scoll.core.call cimport Call

cdef class Module:
    cdef public bint checks_calls

    cdef int run(self, Call call) except -1
