cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from numpy cimport dtype as DType, ndarray

from pyshmem.core.scalars cimport Number
from pyshmem.core.staging cimport Collective
from pyshmem.job cimport TeamCore
from scoll.checking.call_log cimport Kind
from scoll.core.request_queue cimport BackgroundRequest
from scoll.core.request cimport Step

cdef extern from "Python.h":
    # 1 if the generator has yielded, and 0 if it has returned `result`.
    int PyIter_Send(object generator, object argument, PyObject **result) except -1

cdef extern from *:
    """
    static __thread PyObject *pyshmem_handover __attribute__((unused));
    """
    # From `start` to the call that it makes. Each module has its own copy, so only task.py uses it.
    PyObject *handover "pyshmem_handover"

cdef class Task

# What to do when a call has ended. It returns the result, or that of another `Task.run`.
ctypedef object (*Continuation)(Task task)

@cython.final
cdef class Task:
    cdef Collective collective
    cdef TeamCore team
    cdef bint background
    cdef bint planned  # a background task has a call that is yet to be made
    cdef Continuation then
    cdef object steps
    cdef object result
    # What the planned call's pointers point into.
    cdef object target, source, fields, kept
    # For continuations.
    cdef object value
    cdef int op, form
    cdef Number number
    # For the collectives on values.
    cdef Kind kind
    cdef int root  # or -1
    cdef int64_t agreed  # the op and the root, as the call log has them
    cdef object out, function, counts
    cdef Continuation reader  # see `read_in_turn` in values.py
    cdef Step step_after_reading

    cdef int set_dtype(self, DType dtype) except -1
    cdef int set_arrays(self, ndarray target, ndarray source) except -1
    cdef int plan_sync(self, Kind kind, DType dtype, int64_t count, int64_t first, int64_t second) except -1
    cdef int plan_arrays(self, Kind kind, int operation, ndarray target, ndarray source, int64_t count, int64_t first, int64_t second) except -1
    cdef int plan_bytes(self, int operation, char *target, char *source, Py_ssize_t nbytes, DType dtype) except -1
    cdef object run(self, Continuation then)
    cdef object follow(self, object steps)

cdef class StartedTask(BackgroundRequest):
    cdef Task task

cdef int describe_arrays(Collective *collective, ndarray target, ndarray source) except -1
cdef Task new_task(object team)
cdef Task task_on(TeamCore team)
cdef bint starting() noexcept
cdef int launch(StartedTask started, object function, tuple args, dict kwargs) except -1
