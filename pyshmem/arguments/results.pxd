from numpy cimport ndarray

from pyshmem.arguments.task cimport Continuation, Task
from scoll.checking.call_log cimport Kind

cdef int set_up(Task task, Kind kind, int root, object out) except -1
cdef int read_in_turn(Task task, Continuation reader) except -1
cdef ndarray target_for(Task task, ndarray like, Py_ssize_t rows)
cdef int check_out(Task task, ndarray like) except -1
cdef object delivered(Task task, object result)
cdef object finish(Task task)
cdef object follow(Task task, object steps)
cdef void count_whole(Task task, Kind kind, int operation, Py_ssize_t nbytes) noexcept
