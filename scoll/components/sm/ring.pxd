from libc.stdint cimport uint32_t, uint64_t

from scoll.call cimport Roster, Stall
from scoll.core.group_base cimport GroupBase
from scoll.platform.copy cimport Stores

cpdef enum:
    SLOTS = 8
    SLOT_BYTES = 262144
    MOST_MEMBERS = 4096

cdef enum:
    MOST_LEVELS = 12
    MOST_PARTNERS = 192  # over all levels, for any radix up to 64

cdef struct Head:
    uint64_t stamp
    uint64_t hash

# One member's view of the slots of all.
cdef struct Ring:
    int rank
    int size
    int levels
    char *heads
    char *bodies
    uint32_t *futex  # on which members sleep; NULL if all have cores of their own
    Py_ssize_t stage_bytes
    Stores stores
    uint64_t hash  # of the call that is running
    Stall *stall  # likewise
    int spins  # how often to look at a flag before giving up for now
    uint64_t step
    uint64_t met  # the last step that ended in a meeting
    # The current step.
    bint stepping  # it has begun, and not ended
    bint posted
    int level
    int heard  # how many of `partners`, or in a meeting of one level, of the members
    char *row  # its heads
    Py_ssize_t carried
    Roster *roster
    void *group  # borrowed
    int bounds[<int>MOST_LEVELS + 1]  # where each level starts in `partners`
    int partners[<int>MOST_PARTNERS]

cdef object open_ring(Ring *ring, GroupBase group, int radix, Py_ssize_t stage_bytes)
cdef char *begin_step(Ring *ring, Py_ssize_t nbytes) noexcept nogil
cdef char *data_of(Ring *ring, int member) noexcept nogil
cdef Py_ssize_t short_stage(Ring *ring, Py_ssize_t nbytes) noexcept nogil
cdef void post(Ring *ring) noexcept nogil
cdef int hear_level(Ring *ring) noexcept nogil
cdef bint next_level(Ring *ring) noexcept nogil
cdef int meet(Ring *ring) noexcept nogil
cdef int follow(Ring *ring, int member) noexcept nogil
cdef int barrier(Ring *ring) noexcept nogil
cdef void reclaim_lines(Ring *ring) noexcept nogil
