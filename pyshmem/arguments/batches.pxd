from numpy cimport ndarray

from pyshmem.core.state cimport Context

cdef object access(
    int op, bint fetching, object target, object index, object cond, object value, object pe,
    object ctx, object team, object axis,
)
cdef object at_offsets(
    Context *context, int op, int type, ndarray array, object offsets, object pes, object conds,
    object values, bint fetching,
)
