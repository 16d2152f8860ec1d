# cython: language_level=3
"""A view on another node that is not one range of bytes, in the terms of MPI or of a relay."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.transport.view import Run, pack, run_at, span

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.layouts import View

cnp.import_array()


def in_words(view: pointer[View]) -> cython.bint:
    """Tell whether a datatype counts 64-bit words, which MPICH packs faster than bytes."""
    return view.itemsize % 8 == 0


def describe(view: pointer[View], first: Py_ssize_t, count: Py_ssize_t) -> Any:
    """Return a datatype for some elements, which counts from the start of the view's span."""
    from mpi4py import MPI

    low: Py_ssize_t = span(view).offset
    run: Run = run_at(view, first)
    unit = MPI.UINT64_T if in_words(view) else MPI.BYTE
    units = view.itemsize // unit.size
    if run.offset == low and run.count >= count and run.step > 0:
        return unit.Create_hvector(count, units, run.step)
    offsets, lengths = _runs(view, first, count)
    return unit.Create_hindexed((lengths * units).tolist(), (offsets - low).tolist())


def relayed(
    window: Any,
    pe: cython.int,
    there: pointer[View],
    here: pointer[View],
    origin: Py_ssize_t,
    putting: cython.bint,
) -> cython.int:
    """Move data between ``there``, at ``origin`` in the heap of ``pe``, and the dense ``here``."""
    offsets, lengths = _runs(there, 0, there.count)
    values = (pack(here) if putting else np.empty(0, np.uint8)).view(f"V{here.itemsize}")
    got = window.relay.ask(
        pe, (offsets + origin, lengths), values, "put" if putting else "get", False
    )
    if not putting:
        memcpy(here.data, cnp.PyArray_DATA(got), here.count * here.itemsize)
    return 0


@cython.cfunc
def _runs(view: pointer[View], first: Py_ssize_t, count: Py_ssize_t) -> tuple[Any, Any]:
    """Return the offsets and the lengths of the runs of adjacent elements."""
    table = np.empty((count, 2), np.intp)
    rows: pointer[Py_ssize_t] = cast(pointer[Py_ssize_t], cnp.PyArray_DATA(table))
    found: Py_ssize_t = 0
    index: Py_ssize_t
    while count:
        run: Run = run_at(view, first)
        run.count = min(run.count, count)
        length: Py_ssize_t = run.count if run.step == view.itemsize else 1
        for index in range(run.count // length):
            rows[2 * found], rows[2 * found + 1] = run.offset + index * run.step, length
            found += 1
        first += run.count
        count -= run.count
    return table[:found, 0], table[:found, 1]
