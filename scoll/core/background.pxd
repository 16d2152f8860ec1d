from scoll.core.request cimport Request
from scoll.core.request_queue cimport BackgroundRequest

cdef int submit(BackgroundRequest started, Request *request) except -1
cdef bint test(BackgroundRequest started) except -1
cdef bint wait(BackgroundRequest started, double timeout) except -1
