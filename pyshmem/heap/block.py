# cython: language_level=3
"""An allocation and the base of its arrays, by which the heap learns that the last one is gone."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, Py_ssize_t, cast, declare, p_void, size_t
from cython.cimports import numpy as cnp
from cython.cimports.cpython.ref import Py_INCREF
from cython.cimports.libc.stdint import int64_t
from cython.cimports.scoll.platform.intrinsics import SEQ_CST, fetch_add

if TYPE_CHECKING:
    from cython.cimports.pyshmem.heap.block import PyArray_NewFromDescr, ndarray

cnp.import_array()


class Extent:
    """An allocation, as one PE has it. It goes into ``dropped`` when its last array here dies.

    It takes ``size`` bytes from ``offset`` in the heap of each of its ``holders``, who all know it
    by ``name``. This PE's array is the ``nbytes`` at ``address``. ``slot`` is a small number
    that no other extent of this PE has. The rest is as in its ``ExtentSpec``.
    """

    def __init__(self, spec: Any, name: int, offset: int, address: int, slot: int) -> None:
        self.size, self.nbytes, self.charge = spec.size, spec.nbytes, spec.charge
        self.row = spec.row
        self.holders, self.sizes, self.homes = spec.holders, spec.sizes, spec.homes
        self.name, self.offset, self.address, self.slot = name, offset, address, slot
        self.freed = False
        self.block: Any = None
        self.dropped: Any = None

    def owner(self) -> Block | None:
        """Return the block, while any array has it."""
        return self.block()


class Block:
    """The base of all arrays on an extent. ``segment`` keeps their memory mapped."""

    def __init__(self, extent: Extent, segment: Any, dropped: list[Extent]) -> None:
        self.extent = extent
        self.segment = segment
        self.lengths: set[int] = set()  # in bytes, of the arrays that were made on it
        self.distances: dict[int, int] = {}  # to the copy of another PE, for each live PeerBase
        extent.block, extent.dropped = weakref.ref(self), dropped

    def __dealloc__(self) -> None:
        if self.extent is not None and self.extent.dropped is not None:
            self.extent.dropped.append(self.extent)

    def is_all(self, array: Any) -> bool:
        """Tell whether ``array`` is all of this block, and not a slice."""
        starts = cast(size_t, cnp.PyArray_DATA(array)) == self.extent.address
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


class PeerBase:
    """The base of a view of another PE's copy, by which ``finalize`` knows to keep those pages."""

    def __init__(self, block: Block, distance: Py_ssize_t) -> None:
        self.block = block
        block.distances[cast(size_t, cast(p_void, self))] = distance

    def __dealloc__(self) -> None:
        if self.block is not None:
            self.block.distances.pop(cast(size_t, cast(p_void, self)), None)


def shifted(array: ndarray, distance: Py_ssize_t, block: Block, lasting: cython.bint) -> ndarray:
    """Make an array like ``array`` in the copy of its block that lies ``distance`` further on.

    Only a ``lasting`` one may outlive the call that made it.
    """
    owner: object = cast(object, PeerBase(block, distance)) if distance and lasting else block
    return new_array(
        array.descr,
        cnp.PyArray_NDIM(array),
        cnp.PyArray_DIMS(array),
        cnp.PyArray_STRIDES(array),
        cnp.PyArray_BYTES(array) + distance,
        cnp.PyArray_FLAGS(array) & cnp.NPY_ARRAY_WRITEABLE,
        owner,
    )


def add_to_word(address: size_t, amount: int64_t) -> int:
    """Add to an int64 that other processes add to as well, and return the sum."""
    return (
        cast(int64_t, fetch_add(cast(cython.pointer[int64_t], address), amount, SEQ_CST)) + amount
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
