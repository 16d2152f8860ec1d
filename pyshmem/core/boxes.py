# cython: language_level=3
"""Copying an N-dimensional box of elements between two layouts, in the order that suits memory.

Unlike ``transport.view.move``, this needs the same shape on both sides. In return it is free to
reorder and merge the axes, and does no arithmetic on indices between two rows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, size_t
from cython.cimports.libc.string import memcpy
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.copy import SHORT_COPY, deliver, deliver_and_fetch
from cython.cimports.scoll.platform.intrinsics import prefetch

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.boxes import (
        GATHERED_BYTES,
        MOST_AXES,
        Axis,
        Box,
        ElementType,
        Gathered,
        npy_intp,
    )

_TILE = declare(Py_ssize_t, 16)  # rows of the source that a transposing copy reads side by side
_AHEAD = declare(Py_ssize_t, 24)  # runs by which a scattered copy prefetches
_STREAMED_RUN = declare(Py_ssize_t, 256)  # bytes; shorter runs have too few whole cache lines
_GATHERED_RUN = declare(Py_ssize_t, 1024)  # runs up to this long are streamed several at a time


def plan_box(
    box: pointer[Box],
    element: pointer[ElementType],
    itemsize: Py_ssize_t,
    ndim: cython.int,
    shape: pointer[npy_intp],
    target_strides: pointer[npy_intp],
    source_strides: pointer[npy_intp],
) -> cython.void:
    """Sort the axes by the target's strides, and merge those that continue each other."""
    axes: pointer[Axis] = box.axes
    box.element, box.run = element, itemsize
    box.tiled = box.scattered = False
    box.twin = Axis(count=1, target_step=0, source_step=0)
    given: cython.int
    at: cython.int
    count: cython.int = 0
    for given in range(ndim - 1, -1, -1):
        if shape[given] == 0:
            box.run = 0
            return
        if shape[given] > 1:
            at, count = count, count + 1
            while at and _distance(axes[at - 1].target_step) > _distance(target_strides[given]):
                axes[at] = axes[at - 1]
                at -= 1
            axes[at] = Axis(shape[given], target_strides[given], source_strides[given])
    box.ndim = 0
    for at in range(count):
        axis: Axis = axes[at]
        if box.ndim and _continues(axis, axes[box.ndim - 1]):
            axes[box.ndim - 1].count *= axis.count
        elif not box.ndim and not element.fields and _continues(axis, Axis(1, box.run, box.run)):
            box.run *= axis.count
        else:
            axes[box.ndim] = axis
            box.ndim += 1
    for at in range(1, box.ndim if box.run < 64 else 0):
        if _distance(axes[at].source_step) < min(64, _distance(axes[0].source_step)):
            axes[1], axes[at] = axes[at], axes[1]
            box.tiled = True
            break
    while box.ndim < 2:
        axes[box.ndim] = Axis(count=1, target_step=0, source_step=0)
        box.ndim += 1
    apart: Py_ssize_t = max(_distance(axes[0].source_step), _distance(axes[0].target_step))
    many: cython.bint = axes[0].count * axes[1].count >= caches.second // 128
    box.scattered = many and box.run < 64 and apart >= 128 and not box.tiled


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _distance(step: Py_ssize_t) -> Py_ssize_t:
    return max(step, -step)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _continues(outer: Axis, inner: Axis) -> cython.bint:
    """Tell whether a step of one axis is, on both sides, the whole of another."""
    return (
        outer.target_step == inner.count * inner.target_step
        and outer.source_step == inner.count * inner.source_step
    )


def copy_box(
    box: pointer[Box], target: p_char, source: p_char, streaming: cython.bint
) -> cython.void:
    """Copy a box to where it does not overlap. After ``streaming`` a ``stream_fence`` is due."""
    if box.run == 0:
        return
    if not box.element.fields:
        _copy_runs(box, target, source, box.run, streaming)
        return
    index: cython.int
    for index in range(box.element.field_count):  # the gaps of a record may be other fields
        start: Py_ssize_t = box.element.fields[index].start
        _copy_runs(box, target + start, source + start, box.element.fields[index].nbytes, False)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_runs(
    box: pointer[Box], target: p_char, source: p_char, run: Py_ssize_t, streaming: cython.bint
) -> cython.void:
    """Copy plane after plane. With a constant size, a run is one load and one store."""
    places = declare(Py_ssize_t[MOST_AXES])
    at: cython.int
    for at in range(2, box.ndim):
        places[at] = 0
    gathered = declare(Gathered)
    gathered.target, gathered.filled = NULL, 0
    joined: cython.bint = box.axes[0].target_step == run and run * box.axes[0].count >= 64
    whole_lines: cython.bint = run >= _STREAMED_RUN and (cast(size_t, target) | run) & 63 == 0
    gathering: cython.bint = (
        streaming and joined and run <= _GATHERED_RUN and not (box.tiled or whole_lines)
    )
    while True:
        if gathering and run == 8:
            _gather_plane(box, address(gathered), target, source, 8)
        elif gathering:
            _gather_plane(box, address(gathered), target, source, run)
        elif run == 8:
            _copy_plane(box, target, source, 8, False)
        elif run == 16:
            _copy_plane(box, target, source, 16, False)
        elif run == 4:
            _copy_plane(box, target, source, 4, False)
        else:
            _copy_plane(box, target, source, run, streaming and run >= _STREAMED_RUN)
        at = 2
        while at < box.ndim and places[at] == box.axes[at].count - 1:
            target -= places[at] * box.axes[at].target_step
            source -= places[at] * box.axes[at].source_step
            places[at] = 0
            at += 1
        if at == box.ndim:
            _flush(box, address(gathered))
            return
        places[at] += 1
        target, source = target + box.axes[at].target_step, source + box.axes[at].source_step


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy_plane(
    box: pointer[Box], target: p_char, source: p_char, run: Py_ssize_t, streaming: cython.bint
) -> cython.void:
    inner: Axis = box.axes[0]
    outer: Axis = box.axes[1]
    twin: Axis = box.twin
    scattered: cython.bint = box.scattered
    first: Py_ssize_t = 0
    row: Py_ssize_t
    column: Py_ssize_t
    while first < inner.count:
        end: Py_ssize_t = min(inner.count, first + _TILE) if box.tiled else inner.count
        for row in range(outer.count):
            for column in range(first, end):
                to: p_char = target + row * outer.target_step + column * inner.target_step
                fro: p_char = source + row * outer.source_step + column * inner.source_step
                if scattered:
                    prefetch(to + _AHEAD * inner.target_step)
                    prefetch(fro + _AHEAD * inner.source_step)
                if streaming:  # the next run arrives while this one drains
                    soon: p_char = fro + inner.source_step if run <= 4096 else NULL
                    deliver_and_fetch(to, fro, run, True, soon)
                else:
                    _copy_run(to, fro, run)
                if twin.count == 2:
                    _copy_run(to + twin.target_step, fro + twin.source_step, run)
        first = end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _gather_plane(
    box: pointer[Box], gathered: pointer[Gathered], target: p_char, source: p_char, run: Py_ssize_t
) -> cython.void:
    """Collect runs that lie end to end in the target, so that they stream as whole cache lines."""
    inner: Axis = box.axes[0]
    twin: Axis = box.twin
    row: Py_ssize_t
    column: Py_ssize_t
    for row in range(box.axes[1].count):
        to: p_char = target + row * box.axes[1].target_step
        fro: p_char = source + row * box.axes[1].source_step
        left: Py_ssize_t = inner.count
        while left:
            if to != gathered.target + gathered.filled or gathered.filled + run > GATHERED_BYTES:
                _flush(box, gathered)
                gathered.target = to
            count: Py_ssize_t = min(left, (GATHERED_BYTES - gathered.filled) // run)
            data: p_char = gathered.data + gathered.filled
            for column in range(count):
                prefetch(fro + _AHEAD * inner.source_step)
                memcpy(data + column * run, fro, run)
                if twin.count == 2:
                    memcpy(data + GATHERED_BYTES + column * run, fro + twin.source_step, run)
                fro += inner.source_step
            gathered.filled += count * run
            to, left = to + count * run, left - count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _flush(box: pointer[Box], gathered: pointer[Gathered]) -> cython.void:
    index: Py_ssize_t
    for index in range(box.twin.count if gathered.filled else 0):
        target: p_char = gathered.target + index * box.twin.target_step
        deliver(target, gathered.data + index * GATHERED_BYTES, gathered.filled, True)
    gathered.filled = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy_run(target: p_char, source: p_char, run: Py_ssize_t) -> cython.void:
    if run > SHORT_COPY:
        deliver(target, source, run, False)
    else:
        memcpy(target, source, run)
