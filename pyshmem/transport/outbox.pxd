from libc.stdint cimport uint64_t

from scoll.platform.mpi_library cimport Handle

# Where a part of a reply goes: `count` elements of `size` bytes. With `data` NULL it is dropped.
cdef struct Fetch:
    char *data
    Py_ssize_t step
    int count
    int size

# After this struct come the packet's bytes, and then room for the reply. Records fill the packet
# from its start, and their Fetch entries, which are not sent, from its end.
cdef struct Packet:
    Packet *next
    uint64_t number  # rises within an outbox
    Py_ssize_t used
    int fetches
    Py_ssize_t reply  # the bytes that the records ask for
    char *bulk  # the caller's side of a bulk record
    Py_ssize_t bulk_size
    bint getting_bulk
    int requests  # how many of these are still open
    Handle handles[3]
    uint64_t confirms  # what its reply sets the stream's `confirmed` to; 0 if it asks for none

# The packets of one outbox for one PE. The three counts are of bytes of credit, and only grow.
cdef struct Stream:
    Stream *next
    int pe
    bint listed
    bint windowed  # the MPI window has unfinished operations on this PE
    Packet *open
    double opened
    Packet *oldest  # sent and unfinished, up to `newest`
    Packet *newest
    int unfinished
    uint64_t spent
    uint64_t asked  # `spent` at the latest packet that asked for a reply
    uint64_t confirmed

cdef struct Outbox:
    int locked
    int taken
    bint unlimited  # it never waits for credit, and copies all data
    int tag
    uint64_t packets
    Stream **streams  # by PE
    Stream *listed  # those with anything unconfirmed
    Packet *spare
    int spares
    Outbox *next

# The place of one record. Its outbox is locked from `reserve` to `commit`.
cdef struct Room:
    Stream *stream
    uint64_t *words
    uint64_t number  # of the packet

cdef Outbox *take(bint unlimited) noexcept nogil
cdef Outbox *first() noexcept nogil
cdef void give_back(Outbox *outbox) noexcept nogil
cdef void free_all() noexcept nogil
cdef void lock(Outbox *outbox) noexcept nogil
cdef void unlock(Outbox *outbox) noexcept nogil
cdef Stream *stream_to(Outbox *outbox, int pe) noexcept nogil
cdef bint try_reserve(Outbox *outbox, int pe, Py_ssize_t nbytes, Fetch *fetch, Room *room) noexcept nogil
cdef bint append(
    Outbox *outbox, int pe, uint64_t head, uint64_t word, Py_ssize_t nbytes, Fetch *fetch
) noexcept nogil
cdef void commit(Outbox *outbox, Room *room, bint urgent) noexcept nogil
cdef void commit_bulk(Outbox *outbox, Room *room, char *data, Py_ssize_t nbytes, bint getting) noexcept nogil
cdef void send(Outbox *outbox, Stream *stream, bint asking) noexcept nogil
cdef void flush_window(Stream *stream) noexcept nogil
cdef void abandon(Outbox *outbox, char *start, Py_ssize_t nbytes) noexcept nogil
cdef int poll(bint urgent) noexcept nogil
