cimport cython
from numpy cimport dtype as DType, ndarray, npy_intp

cdef extern from "numpy/arrayobject.h":
    ndarray PyArray_NewFromDescr(type, DType, int, npy_intp *, npy_intp *, void *, int, void *)

@cython.final
cdef class Extent:
    cdef readonly Py_ssize_t offset, size, nbytes, row, charge, slot
    cdef readonly size_t address
    cdef readonly object name, holders, sizes, homes
    cdef public bint freed
    cdef object block
    cdef list dropped

@cython.final
@cython.no_gc
cdef class Block:
    cdef readonly Extent extent
    cdef public object segment
    cdef readonly dict distances
    cdef set lengths
    cdef object __weakref__

@cython.final
@cython.no_gc
cdef class PeerBase:
    cdef Block block

cdef ndarray shifted(ndarray array, Py_ssize_t distance, Block block, bint lasting)
cdef ndarray new_array(DType dtype, int ndim, npy_intp *shape, npy_intp *strides, void *data, int flags, object owner)
