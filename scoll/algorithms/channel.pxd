from scoll.call cimport Call, Roster
from scoll.platform.mpi_library cimport Handle

cpdef enum:
    MOST_PENDING = 32
    SCRATCH_BYTES = 1048576

cdef struct Transfer:
    char *data
    Py_ssize_t nbytes
    int member
    bint sending
    Handle handle  # for the carrier

cdef struct Channel

# What moves a channel's transfers. Both functions return a status, and neither waits.
cdef struct Carrier:
    # Begin one that has just been posted. This may be NULL.
    int (*start)(Channel *channel, Transfer *transfer) noexcept nogil
    # Return OK once all posted ones are complete. Between two members they match in their order.
    int (*test)(Channel *channel) noexcept nogil

cdef struct Channel:
    Carrier carrier
    void *context  # for the carrier
    Roster *roster
    Call *call  # the one that is being driven
    char *scratch  # SCRATCH_BYTES, from the first call that reduces
    char votes[2]  # see `agreement` in moving.py
    int failure  # the status of a transfer that could not be posted
    int pending
    Transfer transfers[<int>MOST_PENDING]

ctypedef int (*Algorithm)(Channel *channel, Call *call) noexcept nogil

cdef void open_channel(Channel *channel, Roster *roster, Carrier carrier, void *context) noexcept nogil
cdef void close_channel(Channel *channel) noexcept nogil
cdef int need_scratch(Channel *channel) noexcept nogil
cdef void post(Channel *channel, char *data, Py_ssize_t nbytes, int member, bint sending) noexcept nogil
cdef void send(Channel *channel, char *data, Py_ssize_t nbytes, int member) noexcept nogil
cdef void receive(Channel *channel, char *data, Py_ssize_t nbytes, int member) noexcept nogil
cdef int drive(Channel *channel, Call *call, Algorithm algorithm) noexcept nogil
