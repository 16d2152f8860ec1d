from scoll.call cimport Call
from scoll.components.sm.ring cimport Ring

cdef int broadcast(Ring ring, Call call) except -1
cdef int fold(Ring ring, Call call) except -1
cdef int reduce_by_slices(Ring ring, Call call) except -1
cdef int collect(Ring ring, Call call) except -1
cdef int alltoall(Ring ring, Call call) except -1
