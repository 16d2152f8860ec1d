from numpy cimport ndarray, npy_intp

# The first `count` elements of an array in C order, or of its blocks of `block` every `stride`.
cdef struct View:
    char *data
    Py_ssize_t itemsize
    Py_ssize_t count
    Py_ssize_t step
    Py_ssize_t stride
    Py_ssize_t block
    int ndim
    npy_intp *shape
    npy_intp *strides

# Elements that are `step` bytes apart.
cdef struct Run:
    Py_ssize_t offset
    Py_ssize_t count
    Py_ssize_t step

cdef void view_of(View *view, ndarray array, Py_ssize_t count) noexcept
cdef View packed(char *data, View *like) noexcept nogil
cdef void select(View *view, Py_ssize_t stride, Py_ssize_t block) noexcept nogil
cdef bint is_dense(View *view) noexcept nogil
cdef Run run_at(View *view, Py_ssize_t index) noexcept nogil
cdef Run span(View *view) noexcept nogil
cdef bint overlap(View *one, View *other) noexcept nogil
cdef void move(View *target, View *source) noexcept nogil
cdef void move_run(
    char *target, Py_ssize_t target_step, char *source, Py_ssize_t source_step,
    Py_ssize_t count, Py_ssize_t size,
) noexcept nogil
cdef ndarray pack(View *view)
