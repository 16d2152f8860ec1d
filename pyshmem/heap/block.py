# cython: language_level=3
"""The owner of an allocation's arrays, by which the heap learns that the last one is gone."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, Py_ssize_t, cast, declare, p_void, size_t
from cython.cimports import numpy as cnp
from cython.cimports.cpython.ref import Py_INCREF

if TYPE_CHECKING:
    from cython.cimports.pyshmem.heap.block import PyArray_NewFromDescr, ndarray

cnp.import_array()


class Extent:
    """The place of an allocation. Its ``slot`` goes into ``dropped`` when its last array dies."""

    def __init__(self, offset: int, size: int, slot: int, dropped: list[int]) -> None:
        self.offset, self.size, self.slot = offset, size, slot
        self.dropped = dropped
        self.freed = False
        self.block: Any = None

    def owner(self) -> Block | None:
        """Return the block, while any array has it."""
        return self.block()


class Block:
    """The base of all arrays on an extent. It keeps the memory mapped, also after ``finalize``."""

    def __init__(self, extent: Extent, segment: Any) -> None:
        self.extent = extent
        self.segment = segment
        self.lengths: set[int] = set()  # in bytes, of the arrays that were made on it
        extent.block = weakref.ref(self)

    def __dealloc__(self) -> None:
        if self.extent is not None and self.extent.dropped is not None:
            self.extent.dropped.append(self.extent.slot)

    def is_all(self, array: Any, base: size_t) -> bool:
        """Tell whether ``array`` is all of this block of the heap at ``base``, and not a slice."""
        starts = cast(size_t, cnp.PyArray_DATA(array)) == base + self.extent.offset
        return starts and array.nbytes in self.lengths

    def array(self, address: int, shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
        """Make an array at ``address``."""
        lengths = declare(cnp.npy_intp[64])
        steps = declare(cnp.npy_intp[64])
        axis: cython.int
        for axis in range(len(shape)):
            lengths[axis], steps[axis] = shape[axis], strides[axis]
        data: p_void = cast(p_void, cast(size_t, address))
        array: Any = new_array(
            dtype, len(shape), lengths, steps, data, cnp.NPY_ARRAY_WRITEABLE, self
        )
        self.lengths.add(array.nbytes)
        return array


def shifted(array: ndarray, distance: Py_ssize_t, owner: object) -> ndarray:
    """Make an array like ``array`` that lies ``distance`` bytes further on."""
    return new_array(
        array.descr,
        cnp.PyArray_NDIM(array),
        cnp.PyArray_DIMS(array),
        cnp.PyArray_STRIDES(array),
        cnp.PyArray_BYTES(array) + distance,
        cnp.PyArray_FLAGS(array) & cnp.NPY_ARRAY_WRITEABLE,
        owner,
    )


def new_array(
    dtype: cnp.dtype,
    ndim: cython.int,
    shape: cython.pointer[cnp.npy_intp],
    strides: cython.pointer[cnp.npy_intp],
    data: p_void,
    flags: cython.int,
    owner: object,
) -> ndarray:
    """Make an array on the ``data`` of ``owner``, or with NULL and None, one with its own."""
    Py_INCREF(dtype)  # the array takes over a reference
    array: ndarray = PyArray_NewFromDescr(
        cnp.ndarray, dtype, ndim, shape, strides, data, flags, NULL
    )
    if owner is not None:
        cnp.set_array_base(array, owner)
    return array
