from numpy cimport npy_intp

from pyshmem.core.staging cimport ElementType

cpdef enum:
    MOST_AXES = 64  # as in NumPy
    GATHERED_BYTES = 4096

cdef struct Axis:
    Py_ssize_t count
    Py_ssize_t target_step
    Py_ssize_t source_step

# The loops that copy a box of elements, wherever it starts.
cdef struct Box:
    ElementType *element
    Py_ssize_t run  # bytes that lie together on both sides; 0 if the box is empty
    bint tiled  # the source runs along axis 1, and the target along axis 0
    bint scattered  # many short runs lie too far apart for the processor to prefetch them
    Axis twin  # with a count of 2, a second box of the same form is copied in the same pass
    int ndim  # at least 2
    Axis axes[<int>MOST_AXES]  # the innermost first

# Bytes on their way to one range of the target, and as many for the twin.
cdef struct Gathered:
    char *target
    Py_ssize_t filled
    char data[2 * <int>GATHERED_BYTES]

cdef void plan_box(
    Box *box, ElementType *element, Py_ssize_t itemsize, int ndim, npy_intp *shape,
    npy_intp *target_strides, npy_intp *source_strides,
) noexcept nogil
cdef void copy_box(Box *box, char *target, char *source, bint streaming) noexcept nogil
