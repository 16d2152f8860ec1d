from numpy cimport dtype as DType, ndarray

cpdef ndarray readable(object array, str name)
cpdef ndarray writable(object array, str name)
cpdef ndarray values(object given, str name)
cdef object field_runs(DType dtype)
cpdef object parts(ndarray array)
cdef int same_dtype(ndarray target, ndarray source) except -1
cpdef int movable(object dtype) except -1
cdef Py_ssize_t size_of(ndarray array) noexcept
cdef ndarray single(ndarray array, str name)
