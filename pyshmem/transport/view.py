# cython: language_level=3
"""Walking the elements of any array in logical C order, bit for bit.

A ``View`` borrows from its array. ``ndim`` is 0 when all elements are ``step`` bytes apart.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.string import memcpy

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.view import Run, View, ndarray

cnp.import_array()


def view_of(view: pointer[View], array: ndarray, count: Py_ssize_t) -> cython.void:
    """Describe the first ``count`` elements. To return the struct would cost as much again."""
    view.data, view.count, view.ndim = cnp.PyArray_BYTES(array), count, 0
    view.itemsize = view.step = cnp.PyArray_ITEMSIZE(array)
    view.stride = view.block = 1
    view.shape, view.strides = cnp.PyArray_DIMS(array), cnp.PyArray_STRIDES(array)
    if cnp.PyArray_IS_C_CONTIGUOUS(array):
        return
    inner: Py_ssize_t = 1
    axis: cython.int
    for axis in range(cnp.PyArray_NDIM(array) - 1, -1, -1):
        if inner == 1:
            view.step = view.strides[axis]
        elif view.shape[axis] > 1 and view.strides[axis] != inner * view.step:
            view.ndim = cnp.PyArray_NDIM(array)
            break
        inner *= view.shape[axis]


def packed(data: p_char, like: pointer[View]) -> View:
    """Describe as many elements as ``like`` has, lying one after the other at ``data``."""
    return View(
        data=data,
        itemsize=like.itemsize,
        count=like.count,
        step=like.itemsize,
        stride=1,
        block=1,
        ndim=0,
        shape=NULL,
        strides=NULL,
    )


def select(view: pointer[View], stride: Py_ssize_t, block: Py_ssize_t) -> cython.void:
    """Keep only blocks of ``block`` elements that start ``stride`` apart. ``count`` stays."""
    if view.count <= block or stride == block:
        return
    if block == 1 and view.ndim == 0:
        view.step *= stride
    else:
        view.stride, view.block = stride, block


def is_dense(view: pointer[View]) -> cython.bint:
    """Tell whether the elements are one range of bytes, in order."""
    return view.count <= 1 or (view.ndim == 0 and view.stride == 1 and view.step == view.itemsize)


def run_at(view: pointer[View], index: Py_ssize_t) -> Run:
    """Return the evenly spaced elements that start with element ``index``."""
    run: Run = Run(offset=0, count=view.count - index, step=view.step)
    if view.stride != 1:
        run.count = min(run.count, view.block - index % view.block)
        index = index // view.block * view.stride + index % view.block
    if view.ndim == 0:
        run.offset = index * view.step
        return run
    inner: cython.bint = True
    axis: cython.int
    for axis in range(view.ndim - 1, -1, -1):
        place: Py_ssize_t = index % view.shape[axis]
        index //= view.shape[axis]
        run.offset += place * view.strides[axis]
        if inner and view.shape[axis] > 1:
            run.count, inner = min(run.count, view.shape[axis] - place), False
    return run


def span(view: pointer[View]) -> Run:
    """Return a range of bytes, from ``data``, that holds all the elements."""
    bounds: Run = Run(offset=0, count=view.itemsize if view.count else 0, step=1)
    axis: cython.int
    for axis in range(max(view.ndim, 1) if view.count > 1 else 0):
        reach: Py_ssize_t = (
            (view.shape[axis] - 1) * view.strides[axis]
            if view.ndim
            else run_at(view, view.count - 1).offset
        )
        bounds.offset += min(reach, 0)
        bounds.count += max(reach, -reach)
    return bounds


def overlap(one: pointer[View], other: pointer[View]) -> cython.bint:
    """Tell whether the spans of two views meet."""
    first: Run = span(one)
    second: Run = span(other)
    distance: Py_ssize_t = one.data + first.offset - (other.data + second.offset)
    return -first.count < distance < second.count


def move(target: pointer[View], source: pointer[View]) -> cython.void:
    """Copy all elements between views that do not overlap."""
    size: Py_ssize_t = source.itemsize
    to: Run = Run(offset=0, count=0, step=0)
    fro: Run = to
    done: Py_ssize_t = 0
    while done < source.count:
        if to.count == 0:
            to = run_at(target, done)
        if fro.count == 0:
            fro = run_at(source, done)
        count: Py_ssize_t = min(to.count, fro.count)
        move_run(target.data + to.offset, to.step, source.data + fro.offset, fro.step, count, size)
        to = Run(offset=to.offset + count * to.step, count=to.count - count, step=to.step)
        fro = Run(offset=fro.offset + count * fro.step, count=fro.count - count, step=fro.step)
        done += count


def move_run(
    target: p_char,
    target_step: Py_ssize_t,
    source: p_char,
    source_step: Py_ssize_t,
    count: Py_ssize_t,
    size: Py_ssize_t,
) -> cython.void:
    """Copy ``count`` evenly spaced elements of ``size`` bytes."""
    # With a constant size, the compiler turns each copy into one load and one store.
    if target_step == size and source_step == size:
        memcpy(target, source, count * size)
    elif size == 8:
        _stride(target, target_step, source, source_step, count, 8)
    elif size == 4:
        _stride(target, target_step, source, source_step, count, 4)
    elif size == 16:
        _stride(target, target_step, source, source_step, count, 16)
    elif size == 1:
        _stride(target, target_step, source, source_step, count, 1)
    else:
        _stride(target, target_step, source, source_step, count, size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _stride(
    target: p_char,
    target_step: Py_ssize_t,
    source: p_char,
    source_step: Py_ssize_t,
    count: Py_ssize_t,
    size: Py_ssize_t,
) -> cython.void:
    index: Py_ssize_t
    for index in range(count):
        memcpy(target + index * target_step, source + index * source_step, size)


def pack(view: pointer[View]) -> ndarray:
    """Return a copy of the elements, as an array of bytes."""
    nbytes: cnp.npy_intp = view.count * view.itemsize
    array: ndarray = cnp.PyArray_EMPTY(1, address(nbytes), cnp.NPY_UINT8, 0)
    dense: View = packed(cnp.PyArray_BYTES(array), view)
    move(address(dense), view)
    return array
