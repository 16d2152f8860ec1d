from pyshmem.transport.view cimport View

cdef object describe(View *view, Py_ssize_t first, Py_ssize_t count)
cdef int relayed(object window, int pe, View *there, View *here, Py_ssize_t origin, bint putting) except -1
cdef bint in_words(View *view) noexcept
