from libc.stdint cimport uint64_t

from pyshmem.core.boxes cimport Box
from scoll.algorithms.channel cimport Channel
from scoll.algorithms.mpi_channel cimport MpiLink
from scoll.call cimport Part
from scoll.components.sm.store_tuner cimport StoreTuner
from scoll.core.request cimport Request

# One copy of an exchange. The addresses are those for its even and its odd turns.
cdef struct Move:
    char *targets[2]
    char *sources[2]
    Box box

cdef struct Moves:
    Move *first
    int count

# What one PE tells a neighbour on its node. That may read it one turn late.
cdef struct Flag:
    uint64_t turn
    uint64_t hashes[2]  # of the call, for even and odd turns

# A neighbour that is reached through shared memory. The `entered` flags are NULL where not needed.
cdef struct Near:
    int pe
    Flag *i_entered
    Flag *it_entered
    Flag *i_sent
    Flag *it_sent
    Moves direct  # into its array, once it has entered
    bint sent  # in this turn

# A neighbour that is reached by a message each way.
cdef struct Far:
    int member
    char *outgoing
    char *incoming
    Py_ssize_t nbytes
    MpiLink link
    Channel channel

cdef struct Exchange:
    Moves packs_near
    Moves packs_far
    Moves wraps  # where this PE is its own neighbour
    Moves unpacks
    Near *near
    int near_count
    Far *far
    int far_count
    Py_ssize_t nbytes  # of all ghost cells that are filled
    bint tuned  # enough goes through shared memory for streaming stores to be tried
    StoreTuner tuner
    double seconds  # that this turn has spent on writing for other cores
    uint64_t turn
    # For the counters.
    int component
    Part *outgoing

cdef int step(Request *request) noexcept nogil
