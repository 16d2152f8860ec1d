from libc.stdint cimport int64_t

# The statuses of refused calls, beside those of scoll/platform/status.pxd.
cpdef enum:
    NOT_RUNNING = -10
    BAD_CONTEXT = -11
    BAD_PE = -12
    NOT_SYMMETRIC = -13
    FREED = -14
    MISALIGNED = -15
    BAD_INDEX = -16
    BAD_SIZE = -17
    NO_ROOM = -18
    TOO_LOW = -19
    LOCK_HELD = -20
    LOCK_NOT_HELD = -21
    NO_MEMORY = -22
    BAD_TEAM = -40
    INDIVISIBLE = -41
    NOT_HOLDER = -23
    PAST_THE_END = -24

cdef extern from * nogil:
    """
    typedef struct { const char *name; int64_t number, limit; } pyshmem_Details;
    static __thread pyshmem_Details pyshmem_details __attribute__((unused));
    """
    ctypedef struct Details "pyshmem_Details":
        const char *name
        int64_t number
        int64_t limit
    # Of this thread's latest refusal. Each module has its own copy, so only failures.py uses it.
    Details details "pyshmem_details"

cdef extern from "Python.h":
    # A `size` argument that was left out.
    const Py_ssize_t ALL_ELEMENTS "PY_SSIZE_T_MIN"

cdef int refuse(int status, const char *name, int64_t number, int64_t limit) noexcept nogil
cdef int raise_for(int status) except -1
