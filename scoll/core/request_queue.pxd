cimport cython
from libc.stdint cimport uint32_t, uint64_t

from scoll.core.request cimport Request
from scoll.core.router cimport Router, RouterState

# How much a thread that advances a queue does.
cdef enum:
    STARTING  # no long work
    POLLING
    WAITING  # also spins briefly on a flag

cdef struct QueueState

# A request's place in its group's queue.
cdef struct Queued:
    Request *request
    # NULL, or what to call with the owner when the request has succeeded. It returns OK, RAISED,
    # or IN_PROGRESS if it has prepared the request anew, which then keeps its place.
    int (*resume)(void *owner) noexcept nogil
    void *owner  # the BackgroundRequest, to which the queue has a reference
    Queued *next
    int site
    bint begun
    uint32_t ended

cdef struct QueueState:
    RouterState *router
    void *owner  # the Queue, borrowed
    uint32_t advancing  # a lock, which holds a number for its thread
    Queued *first  # changed under the module's lock, like the next four
    Queued *last
    Queued *finished  # those whose owners the queue has yet to let go of
    bint listed
    QueueState *next
    int spins  # on a flag, for a caller that waits
    bint spare_core  # the progress thread takes no time from the caller
    bint threads  # MPI allows calls from several threads at once
    # What the first request was last seen waiting for.
    int peer
    uint32_t driving
    uint64_t moves

cdef class BackgroundRequest:
    cdef Queued queued
    cdef Queue queue
    cdef object error

@cython.final
cdef class Queue:
    cdef QueueState state
    cdef Router router
    cdef object unseen, stranded
    cdef double inquiry_due
    cdef uint64_t moves_seen

    cdef int clear(self) except -1

cdef void append(QueueState *queue, Queued *queued) noexcept nogil
cdef bint is_advancing(QueueState *queue) noexcept nogil
cdef void advance(QueueState *queue, int effort) noexcept nogil
