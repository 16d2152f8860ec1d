from libc.stdint cimport int64_t, uint32_t, uint64_t

from pyshmem.transport.outbox cimport Outbox

# A stream of one-sided calls, and how it numbers the PEs: by `table`, or else by start and stride.
cdef struct Context:
    size_t size  # 0 once it is destroyed, so that every PE number fails the one check
    int start
    int stride
    int *table
    Outbox *outbox  # NULL in a job of one node

# The kinds of one-sided traffic, in the order of TRAFFIC.
cpdef enum:
    PUTS
    GETS
    ATOMICS

# An entry of the allocation map is 0, or `slot << KIND_BITS | kind`.
cpdef enum:
    LIVE_BLOCK = 1
    FREED_BLOCK = 2
    DISTRIBUTED_BLOCK = 3  # live, and described in distribution.py
    KIND_BITS = 3
    LINE_BITS = 6
    GRANULE_BITS = 16
    BOUNDED_SLOTS = 16384  # the slots whose bounds are kept

cdef struct Bounds:
    size_t offset
    size_t size

cdef struct State:
    char *heap  # this PE's
    size_t heap_size
    uint32_t *granules
    uint32_t *lines
    char **heaps  # by PE; NULL for those of other nodes
    bint slow  # an access has more to do than itself: `traffic` is set, or the PE is `unattended`
    Context default
    bint running
    size_t epoch  # how often the core has stopped, which frees every outbox
    bint spans_nodes
    bint unattended  # no thread serves other nodes, so this PE's own calls must
    int me
    int pes
    int64_t *traffic  # messages and bytes by kind and PE, while the monitor counts
    uint64_t changes  # how often something has happened that may void a Grant
    Bounds bounds[BOUNDED_SLOTS]

cdef State state

cdef void void_grants() noexcept
cpdef void mark(size_t offset, size_t size, uint32_t entry) noexcept
