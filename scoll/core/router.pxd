cimport cython
from libc.stdint cimport uint32_t, uint64_t

from scoll.algorithms.channel cimport Channel
from scoll.call cimport Call, Roster
from scoll.checking.call_log cimport CallLog, LogState
from scoll.core.group_base cimport GroupBase
from scoll.core.module cimport ModuleState

cdef struct Offer:
    ModuleState *module
    uint64_t operations  # a bit for each that it serves
    int component
    bint enabled

# How far a call has come among the offers.
cdef struct Routing:
    int offer
    ModuleState *module  # that of the offer, once it may run
    bint calling_roll
    bint confirmed  # all members are known to be making this call
    int component  # the one that served the last call

cdef struct RouterState:
    uint32_t busy  # 1 while a thread is inside a call
    uint32_t failed  # 1 once the members are out of step
    uint32_t backlog  # 1 from the start of a background request until the next blocking one
    bint may_block  # the thread that is advancing a background request may block in it
    Roster *roster
    LogState *log
    Channel *channel  # the group's own, for roll calls
    Offer *offers
    int offered
    void *owner  # the Router, borrowed
    Call roll_call
    void *queue  # the group's Queue of background.py, borrowed, or NULL
    int (*drain)(void *queue) noexcept nogil  # waits until that is empty

@cython.final
cdef class Router:
    cdef RouterState state
    cdef readonly GroupBase group
    cdef readonly CallLog call_log
    cdef object candidates, settings
    cdef list modules, enabled
    cdef bytearray memory
    cdef public object failure, queue

    cdef bint query_next(self) except -1
    cdef int enable(self, int offer) except -1

cdef int route(RouterState *router, Routing *routing, Call *call) noexcept nogil
cdef int call_roll(RouterState *router, Routing *routing, Call *call) noexcept nogil
cdef bint is_enabled(RouterState *router, int operation) noexcept nogil
