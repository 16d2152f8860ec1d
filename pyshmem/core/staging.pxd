from libc.stdint cimport int64_t, uint64_t

from pyshmem.core.team cimport TeamState
from pyshmem.transport.view cimport View
from scoll.call cimport Part
from scoll.core.request cimport Request

# The dtype of a collective's arrays.
cdef struct ElementType:
    uint64_t code  # from scoll.checking.codes.dtype_code
    int number  # NumPy's type number
    bint swapped  # not in the processor's byte order
    Part *fields  # NULL, or for records with gaps, the bytes of each that may be written
    int field_count

# What a member tells another ahead of a collective whose blocks differ in size.
cdef struct Share:
    int64_t rows  # that it sends
    int64_t most  # in a collect, the room in its target; in an alltoallv, its most rows for anyone
    int64_t code  # a hash of the dtype and shape of a row

# A request of scoll with the arrays that it is for.
cdef struct Collective:
    Request request  # first, so that a step can cast it
    TeamState *team
    View target
    View source
    ElementType element
    bint target_unused  # this member's target is left alone
    bint staging  # the call has been aimed at dense memory, and is running
    char *staged_target  # NULL, or a copy from `allocate`
    char *staged_source
    int phase  # for a step that makes several calls, as is the next
    void *memory
    uint64_t words[3]  # the data of a collective on scalars

cdef void plan(Collective *collective, int kind, int64_t count, int64_t first, int64_t second) noexcept nogil
cdef void plan_call(Collective *collective, int operation, Py_ssize_t filled, Py_ssize_t given, Py_ssize_t count) noexcept nogil
cdef int advance_staged(Collective *collective) noexcept nogil
cdef bint may_free(Collective *collective, int status) noexcept nogil
cdef void move_fields(View *target, View *source, ElementType *element) noexcept nogil
cdef Py_ssize_t lay_out(Part *parts, Share *shares, int members, Py_ssize_t row_bytes) noexcept nogil
cdef Py_ssize_t total_rows(Share *shares, int members) noexcept nogil
