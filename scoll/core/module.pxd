from scoll.call cimport Call

cdef struct ModuleState:
    # Take a call as far as it goes without waiting. Return OK, IN_PROGRESS, PASSED or an error.
    int (*advance)(void *context, Call *call) noexcept nogil
    void *context
    bint compiled  # `advance` never blocks, and what it sends carries the call's hash

cdef class Module:
    cdef ModuleState state

    cdef int run(self, Call *call) except -1
