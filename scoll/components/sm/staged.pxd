from scoll.core.call cimport Block, Call
from scoll.components.sm.ring cimport Ring

cdef int broadcast(Ring ring, Call call) except -1
cdef int fold(Ring ring, Call call) except -1
cdef Block scatter(Ring ring, char *source, Py_ssize_t nbytes) except *
cdef int reduce_by_slices(Ring ring, Call call) except -1
cdef int collect(Ring ring, Call call) except -1
cdef int alltoall(Ring ring, Call call) except -1
