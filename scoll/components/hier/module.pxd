from scoll.call cimport Call, Part
from scoll.core.module cimport Module, ModuleState

# The members of one node, or the leaders of all.
cdef struct Level:
    ModuleState *module  # NULL for a member that takes no part, or would be alone
    int rank
    int size

cdef struct Hierarchy:
    Level inside
    Level between
    Call inner  # the call on one of the levels
    bint inner_running
    int node
    int nodes
    int deepest  # the most members on a node
    bint in_runs  # the members of each node have consecutive ranks
    int *ranks  # for each node, `deepest` of them, padded with -1
    int *node_of
    int *local_rank_of
    Part *parts
    char *scratch

ctypedef int (*Steps)(Hierarchy *hierarchy, Call *call) noexcept nogil

cdef class HierModule(Module):
    cdef Hierarchy hierarchy
    cdef list arrays

    cdef void *keep(self, object array) except NULL
