from libc.stdint cimport int64_t, uint64_t

from scoll.call cimport Call, Stall
from scoll.checking.call_log cimport Signature
from scoll.core.router cimport RouterState, Routing

cdef struct Request

ctypedef int (*Step)(Request *request) noexcept nogil

cdef struct Request:
    Step step
    void *context  # for the step
    void *owner  # a borrowed object that keeps the arrays alive; only from a caller with the GIL
    RouterState *router
    Signature signature
    Call call
    Routing routing
    Stall stall
    bint lengthy  # a step has returned LENGTHY
    bint survivable  # the step's error is one that all members have, so they stay in step
    bint site_due  # the call log has yet to note where the script made this call
    bint site_noted
    double began  # 0 unless calls are being counted
    double seconds

cdef void prepare(Request *request, RouterState *router, int kind, uint64_t dtype, int64_t count, int64_t first, int64_t second) noexcept nogil
cdef int dispatch(Request *request) noexcept nogil
cdef int dispatch_or_call_roll(Request *request) noexcept nogil
cdef int announce_work(Request *request, Py_ssize_t nbytes) noexcept nogil
cdef int claim(Request *request) noexcept nogil
cdef void release(RouterState *router) noexcept nogil
cdef void begin(Request *request, int site) noexcept nogil
cdef void end(Request *request) noexcept nogil
cdef void count_as(Request *request, int kind, Py_ssize_t nbytes) noexcept nogil
cdef bint fail(Request *request, object error, bint in_step) noexcept
cdef int run(Request *request) noexcept nogil
