from scoll.call cimport Call, Part
from scoll.core.module cimport ModuleState

# The members of one node, or the leaders of all.
cdef struct Level:
    ModuleState *module  # NULL for a member that takes no part, or would be alone
    int rank
    int size
    int phase  # the first that has not ended
    bint running  # `call` has begun, and not ended
    Call call

cdef struct Hierarchy:
    Level inside
    Level between
    int node
    int nodes
    int deepest  # the most members on a node
    bint in_runs  # the members of each node have consecutive ranks
    int *ranks  # of all members, node by node
    int *firsts  # where each node begins in `ranks`, and where the last ends
    int *node_of  # each rank's
    Part *parts  # room for one for each node, or for each member of this one
    char *scratch  # for two chunks of a scan
    Py_ssize_t chunk_size
    Py_ssize_t combine_size

cdef void restart(Hierarchy *hier) noexcept nogil
cdef bint due(Level *level, int phase, Call *call, int operation, char *target, char *source, Py_ssize_t nbytes) noexcept nogil
cdef int run(Level *level) noexcept nogil
cdef int spread(Hierarchy *hier, int phase, Call *call, char *data, Py_ssize_t nbytes) noexcept nogil
