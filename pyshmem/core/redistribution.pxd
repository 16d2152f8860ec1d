from numpy cimport npy_intp

from pyshmem.core.boxes cimport MOST_AXES
from pyshmem.core.pieces cimport Layout, Pieces
from pyshmem.core.staging cimport Collective
from scoll.call cimport Part
from scoll.components.sm.cells cimport Cells
from scoll.components.sm.store_tuner cimport StoreTuner
from scoll.core.router cimport Offer

# The phases. All but the first two are also the ways in which pieces can travel.
cdef enum:
    BEGINNING
    SURVEYING
    PUSHING  # senders write into the targets
    PULLING  # receivers read from the sources
    THROUGH_CELLS  # packed into shared memory
    THROUGH_MODULE  # packed for an alltoallv

# What a member tells the others. Without shared memory it is only the first two words; with it,
# the strides of the target and of the source follow.
cdef struct Description:
    npy_intp given  # the source's length along `join`
    npy_intp taken  # the target's length along `split`
    npy_intp target  # an offset in the node's heaps, or -1
    npy_intp source
    npy_intp streaming  # a bit for each way; the first member's hold for all

cdef struct Redistribution:
    # The caller sets these, and the first six members of `pieces`.
    Offer *sm  # NULL unless sm serves the team's alltoallv
    char *heaps  # of this node
    size_t heaps_size
    npy_intp target_shape[<int>MOST_AXES]
    npy_intp source_shape[<int>MOST_AXES]
    Pieces pieces
    # The rest is the step's.
    int rank
    Layout target
    Layout source
    char *descriptions
    Py_ssize_t description_bytes
    Part *incoming
    Part *outgoing
    char *source_copy
    char *packed
    bint calling  # the request's call is under way
    bint streaming  # what other members will read
    bint streaming_own
    StoreTuner *tuner  # NULL unless this call is timed
    double began
    Cells cells

cdef Py_ssize_t room_for(int members, int ndim) noexcept nogil
cdef void plan_redistribution(
    Collective *collective, Redistribution *plan, Layout target, Layout source
) noexcept nogil
