cimport cython
from libc.stdint cimport int64_t, uint64_t

cpdef enum:
    DEPTH = 128
    MOST_KINDS = 96

cdef extern from "Python.h":
    void *PyEval_GetFrame()
    object PyFrame_GetCode "(PyObject *)PyFrame_GetCode"(void *frame)
    int PyFrame_GetLasti(void *frame)
    bint holds_gil "PyGILState_Check"() nogil

# What the members must agree on in a call. Its kind gives the last three their meaning.
cdef struct Signature:
    int kind
    uint64_t dtype
    int64_t count
    int64_t first
    int64_t second

cdef struct LogEntry:
    uint64_t hash
    Signature signature
    int site  # from `intern_site`, or 0

cdef struct LogState:
    uint64_t hash
    uint64_t calls
    void *owner  # the CallLog, borrowed
    uint64_t last_site_key  # what `intern_site` was last asked for,
    int last_site  # and its answer
    LogEntry entries[<int>DEPTH]

ctypedef bint (*FrameNoter)(LogState *log) noexcept nogil

@cython.final
cdef class Kind:
    cdef readonly str name
    cdef readonly object arguments
    cdef readonly int index

@cython.final
cdef class CallLog:
    cdef LogState state
    cdef readonly uint64_t key
    cdef public object owner
    cdef list codes
    cdef uint64_t noted[<int>DEPTH]
    cdef int instructions[<int>DEPTH]

    cdef int note(self, uint64_t number, object code, int instruction) except -1

cdef bint counted[<int>MOST_KINDS]

cdef uint64_t enter(LogState *log, Signature *signature, int site) noexcept nogil
cdef int intern_site(LogState *log) except -1
cdef bint note_site(LogState *log, bint held) noexcept nogil
