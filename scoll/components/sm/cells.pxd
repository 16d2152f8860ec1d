from scoll.call cimport Call
from scoll.core.module cimport ModuleState

# An alltoall whose blocks the caller writes and reads itself.
cdef struct Cells:
    # Both are called for each other member. `fill` is also called, with NULL, for this one.
    void (*fill)(void *context, int member, char *cell) noexcept nogil
    void (*drain)(void *context, int member, char *cell) noexcept nogil
    void *context
    Py_ssize_t nbytes  # of a cell; the same on all members

cdef Py_ssize_t largest_cell(ModuleState *module) noexcept nogil
cdef int exchange_cells(ModuleState *module, Call *call, Cells *cells) noexcept nogil
