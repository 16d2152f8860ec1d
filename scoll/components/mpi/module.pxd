cimport cython

from scoll.algorithms.mpi_channel cimport MpiLink
from scoll.components.channel_module cimport ChannelModule, ChannelRunner

cdef struct MpiState:
    ChannelRunner *runner
    MpiLink link
    Py_ssize_t native_size

@cython.final
cdef class MpiModule(ChannelModule):
    cdef MpiState mpi
