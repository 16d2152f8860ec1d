from libc.stdint cimport int64_t
from numpy cimport npy_intp

from pyshmem.core.boxes cimport MOST_AXES
from pyshmem.core.staging cimport ElementType

cdef struct Layout:
    char *data
    npy_intp *strides

# How the members' sources are cut into a piece for each member, and how those are joined.
cdef struct Pieces:
    ElementType *element
    Py_ssize_t itemsize
    int members
    int ndim
    int split
    int join
    # By member: where its source starts along `join`, and its target along `split`, in the whole
    # array. Each has one more entry, for the end.
    Py_ssize_t *given
    Py_ssize_t *taken
    npy_intp largest[<int>MOST_AXES]  # on each axis, the greatest length of any piece
    # The chunk of every piece that is being moved.
    npy_intp chunk_start[<int>MOST_AXES]
    npy_intp chunk_shape[<int>MOST_AXES]

cdef Py_ssize_t length_along_split(Pieces *pieces, int sender, int receiver) noexcept nogil
cdef Py_ssize_t first_chunk(Pieces *pieces, Py_ssize_t most_bytes) noexcept nogil
cdef bint next_chunk(Pieces *pieces) noexcept nogil
cdef Py_ssize_t chunk_bytes(Pieces *pieces, int sender, int receiver) noexcept nogil
cdef void copy_chunk(
    Pieces *pieces, int sender, int receiver, Layout target, Layout source, bint streaming
) noexcept nogil
