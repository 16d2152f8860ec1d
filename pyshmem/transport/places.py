"""Scattered elements of one PE's heap, as one MPI call with a datatype."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

FEW_RUNS = 32  # which cost less as messages of their own than the wait for a progress thread
PT2PT_MOST = 256  # elements


def access(
    window: Any, pe: int, offsets: Array, values: Array, op: str, fetch: bool = False
) -> Array | None:
    """Apply ``op`` to the elements at distinct, rising ``offsets``, and complete it.

    ``op`` is ``"put"``, ``"get"`` or the name of an MPI operation. A get takes only the dtype of
    ``values``. Return what the elements held, for a get or with ``fetch``.
    """
    starts = np.flatnonzero(np.diff(offsets, prepend=-1 - values.itemsize) != values.itemsize)
    runs = offsets[starts], np.diff(starts, append=len(offsets))
    if window.relay and pe != window.me and len(starts) > FEW_RUNS:
        return window.relay.ask(pe, runs, values, op, fetch)
    if window.quirks.pt2pt and len(starts) > 1 and len(offsets) > PT2PT_MOST:
        cuts = range(PT2PT_MOST, len(offsets), PT2PT_MOST)
        pieces = zip(np.split(offsets, cuts), np.split(values, cuts), strict=True)
        olds: list[Any] = [access(window, pe, *piece, op, fetch) for piece in pieces]
        return None if olds[0] is None else np.concatenate(olds)
    return call(window, pe, runs, values, op, fetch)


def call(
    window: Any, pe: int, runs: tuple[Array, Array], values: Array, op: str, fetch: bool
) -> Array | None:
    """Do as ``access`` on runs of adjacent elements, given by their offsets and their lengths."""
    from mpi4py import MPI

    if window.quirks.rdma and op in ("MIN", "MAX") and values.dtype.kind == "u":
        firsts = np.repeat(runs[0] - (runs[1].cumsum() - runs[1]) * values.itemsize, runs[1])
        window.one_by_one(pe, firsts + np.arange(len(values)) * values.itemsize, values, op)
        return None
    moving = op in ("put", "get")
    unit = MPI.BYTE if moving else getattr(MPI, _type_name(values.dtype, op))
    offsets, lengths = runs[0], runs[1] * (values.itemsize // unit.size)
    start = int(offsets.min())
    layout = unit.Create_hindexed(lengths.tolist(), (offsets - start).tolist()).Commit()
    place = (start, int(lengths[0]), unit) if len(offsets) == 1 else (start, 1, layout)
    old = np.empty(runs[1].sum(), values.dtype) if fetch or op == "get" else None
    buffers = [(array.view("u1"), unit) for array in (values, old) if array is not None]
    win = window.window
    if not moving:
        window.exclude(pe)
    try:
        if moving:
            (win.Put if op == "put" else win.Get)(buffers[-1], pe, place)
        else:
            (win.Get_accumulate if fetch else win.Accumulate)(*buffers, pe, place, getattr(MPI, op))
        win.Flush(pe)
    finally:
        if not moving:
            window.admit(pe)
    layout.Free()
    return old


def _type_name(dtype: np.dtype[Any], op: str) -> str:
    if dtype.kind == "f":
        return "DOUBLE" if dtype.itemsize == 8 else "FLOAT"
    unsigned = dtype.kind == "u" or op == "SUM"  # so that it wraps, and as single atomics name it
    return f"{'U' * unsigned}INT{8 * dtype.itemsize}_T"
