from libc.stdint cimport uint32_t, uint64_t

from scoll.platform.reduce cimport ReduceLoop
from scoll.platform.waiting cimport Wait

# The rows of the table of operations in call.py, in its order.
cpdef enum:
    SYNC
    BROADCAST
    REDUCE
    SCAN
    COLLECT
    FCOLLECT
    ALLTOALL
    ALLTOALLS
    ALLTOALLV
    REDUCE_SCATTER
    REDUCE_TO
    GATHER
    SCATTER
    OPERATION_COUNT

# Statuses besides those of platform/status.
cpdef enum:
    PASSED = 2  # the call is left to whatever comes next
    LENGTHY = 3  # what comes next is long: let go of the GIL, and call again
    WOULD_BLOCK = 4  # what comes next blocks: call again from a thread that may

cdef struct Traits:
    bint has_data
    bint rooted  # only the root's source is read
    bint to_root  # only the root's target is written
    bint reduces
    bint prefix  # a member's data goes only to the members after it
    bint gathers  # the target has a part from each member
    bint scatters  # the source has a part for each member
    bint varying  # the parts differ in size
    bint one_way  # a member may finish before it has heard from all the others

cdef Traits traits[<int>OPERATION_COUNT]

# The PEs of a group, and which of them this one is.
cdef struct Roster:
    int rank
    int size
    int start
    int stride
    int *table  # each member's PE, or NULL if they are start, start + stride and so on

# A range of bytes in a target or source.
cdef struct Part:
    Py_ssize_t start
    Py_ssize_t nbytes

# What a call that has returned IN_PROGRESS is waiting for.
cdef struct Stall:
    int peer  # a PE
    bint moved  # something has happened since the last pause, so this is a new wait
    bint driving  # advancing the call drives MPI
    uint64_t *word  # if not NULL, advancing is pointless until this word has reached `value`
    uint64_t value
    uint32_t *futex  # if not NULL, whoever raises `word` sees to it that sleepers here are woken

cdef struct Call:
    # These stay the same through all calls of a request.
    int rank
    int size
    uint64_t hash
    Stall *stall
    bint background  # no caller is blocked in it, so nothing in it may block
    # The arguments.
    int operation
    int root
    bint exclusive
    bint gapped  # the parts of `incoming` do not lie end to end
    char *target
    char *source
    Py_ssize_t nbytes
    Part *incoming
    Part *outgoing
    uint64_t dtype  # a code of checking/codes
    ReduceLoop *loop
    # How far the module has come, and how far its algorithm. All start at zero.
    int module_phase
    int phase
    int round
    bint ending  # the algorithm has posted its last transfers
    Py_ssize_t done
    char *partial

cdef int pe_of(Roster *roster, int rank) noexcept nogil
cdef void aim(Call *call, int operation, char *target, char *source, Py_ssize_t nbytes) noexcept nogil
cdef void rewind(Call *call) noexcept nogil
cdef Part arriving(Call *call, int member) noexcept nogil
cdef Part leaving(Call *call, int member) noexcept nogil
cdef Py_ssize_t end_of(Call *call, int members) noexcept nogil
cdef Part chunk_of(Part block, Py_ssize_t done, Py_ssize_t most) noexcept nogil
cdef Part slice_of(Py_ssize_t nbytes, int index, int count) noexcept nogil
cdef int pause_on(Stall *stall, Wait *wait, void *subject) noexcept nogil
