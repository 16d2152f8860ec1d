# cython: language_level=3
"""Making, viewing, resizing and freeing symmetric arrays.

Every argument is checked before the first collective, so a refused call leaves no PE half way.
"""

from __future__ import annotations

import functools
import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshmem import call_kinds, errors
from pyshmem.arguments import checks, collectives, contexts, conversion, integers, layout
from pyshmem.arguments.symmetric import block_of
from pyshmem.constants import MALLOC
from pyshmem.heap.block import Block
from pyshmem.heap.spec import LINE, ExtentSpec, Holders
from pyshmem.job import JOB

Array = NDArray[Any]

ANYTHING, ZEROS, ONES = object(), object(), object()  # contents that need no value
_ALL_HINTS = int(MALLOC.ATOMICS_REMOTE | MALLOC.SIGNAL_REMOTE)

_holders: weakref.WeakValueDictionary[Any, Holders] = weakref.WeakValueDictionary()


class HeapOptions(NamedTuple):
    """The arguments of a constructor that say where the array goes."""

    align: Any = None
    hints: Any = None
    team: Any = None
    uneven: Any = False
    shared: bool = False


def new(shape: Any, dtype: Any, order: Any, options: HeapOptions, contents: Any) -> Array:
    """Allocate an array, and fill it with ``contents``."""
    team = JOB.team(options.team)
    if options.uneven and order not in ("C", "c"):
        raise errors.ArgumentError(f"order must be 'C' for an uneven array, not {order!r}")
    return _allocate(team, layout.of(shape, dtype, order), options, contents)


def like(a: Any, dtype: Any, order: Any, shape: Any, options: HeapOptions, contents: Any) -> Array:
    """Do as ``new``, and take what is not given from ``a``."""
    JOB.check()
    model = np.asarray(a) if isinstance(a, np.ndarray) else checks.values(a, "a")
    lengths = model.shape if shape is None else layout.lengths_of(shape)
    if options.uneven and order in ("K", "A", "k", "a"):
        order = "C"
    axes = layout.order_like(model, order, len(lengths))
    return new(lengths, model.dtype if dtype is None else dtype, axes, options, contents)


def copy(given: Any, dtype: Any, order: Any, options: HeapOptions) -> Array:
    """Allocate an array with the given values."""
    JOB.check()
    if dtype is None:
        values = checks.values(given, "obj")
    else:
        values = conversion.converted(given, layout.dtype_of(dtype, complete=False), "obj")
    return like(values, None, order, None, options, values)


def view(mem: Any, shape: Any, dtype: Any, order: Any) -> Array:
    """Make an array on symmetric bytes."""
    JOB.check()
    raw = checks.readable(mem, "mem")
    block: Block = block_of(raw, "mem")
    if shape is None:
        shape = raw.nbytes // max(layout.dtype_of(dtype).itemsize, 1)
    laid = layout.of(shape, dtype, order)
    if laid.nbytes > raw.nbytes or not raw.flags.forc:
        count = math.prod(laid.shape)
        raise errors.SizeError(f"mem has no {count} contiguous elements of {laid.dtype}")
    array: Array = block.array(raw.ctypes.data, laid.shape, laid.strides, laid.dtype)
    return array


def resize(mem: Any, shape: Any) -> Array:
    """Move the leading elements to a new array of the same kind, and free the old one."""
    old, extent = _whole(mem)
    options = HeapOptions(uneven=extent.sizes is not None, shared=extent.homes is not None)
    array = _allocate(extent.holders.team, layout.of(shape, old.dtype, "C"), options, ZEROS)
    if extent.charge:  # of a shared array, one PE of each node has it
        kept = min(old.size, array.size)
        array.reshape(-1)[:kept] = old.reshape(-1)[:kept]
    free(old)
    return array


def free(mem: Any) -> None:
    """Complete this PE's puts, wait for all holders, and refuse further access."""
    _, extent = _whole(mem)
    contexts.release()
    extent.holders.team.sync(call_kinds.FREE, extent.size, extent.offset)
    JOB.heap.free(extent)


def _whole(mem: Any) -> tuple[Array, Any]:
    """Return an array that is all of an allocation of a live team, and that allocation."""
    JOB.check()
    array = checks.readable(mem, "mem")
    block: Block = block_of(array, "mem")
    if not block.is_all(array):
        raise errors.ArgumentError("mem is a part of an allocation; pass the whole array")
    if block.extent.holders.team.router is None:
        raise errors.InvalidHandleError(
            "the team that allocated mem was destroyed; drop the array, and it is reclaimed"
        )
    return array, block.extent


def _allocate(team: Any, laid: layout.Layout, options: HeapOptions, contents: Any) -> Array:
    align = _alignment(options)
    values = _values(contents, laid)
    if options.uneven:
        row = _row_bytes(laid)
        terms = (call_kinds.ALLOCATE_UNEVEN, laid.dtype, row, align, laid.code(1))
    else:
        kind = call_kinds.ALLOCATE_SHARED if options.shared else call_kinds.ALLOCATE
        terms = (kind, laid.dtype, laid.nbytes, align, laid.code(0))
    maximum = functools.partial(collectives.maximum, team, *terms)
    spec = ExtentSpec(_holders_of(team), laid.nbytes, align)
    if options.uneven:
        spec.make_uneven(row, spec.holders.gather(laid.nbytes, maximum))
    elif options.shared:
        JOB.heap.share(spec, maximum)

    def fill(block: Block) -> Array:
        array: Array = block.array(block.extent.address, laid.shape, laid.strides, laid.dtype)
        if values is not None:
            array[...] = values
        return array

    array: Array = JOB.heap.allocate(spec, contents is ZEROS, fill, maximum, contexts.release)
    return array


def _holders_of(team: Any) -> Holders:
    holders = _holders.get(team.router)  # the predefined teams get a new one at each init
    if holders is None:
        pes = None if team is JOB.world else team.members
        holders = _holders[team.router] = Holders(
            team, team.router.call_log.key, pes, JOB.world.size
        )
    return holders


def _values(contents: Any, laid: layout.Layout) -> Array | None:
    """Return what a new array has to be assigned, if anything."""
    if contents is ANYTHING or contents is ZEROS:
        return None
    if contents is ONES:
        return np.ones((), laid.dtype)
    values = conversion.converted(contents, laid.dtype, "fill_value")
    try:
        return np.broadcast_to(values, laid.shape) if values.ndim else values
    except ValueError:
        raise errors.SizeError(
            f"fill_value has shape {values.shape}, which does not broadcast to {laid.shape}"
        ) from None


def _row_bytes(laid: layout.Layout) -> int:
    """Return the size of a row of an uneven array."""
    if not laid.shape:
        raise errors.SizeError("an uneven array needs an axis, whose length may then differ")
    return math.prod(laid.shape[1:]) * laid.dtype.itemsize


def _alignment(options: HeapOptions) -> int:
    if options.hints is not None and integers.whole(options.hints, "hints") & ~_ALL_HINTS:
        raise errors.ArgumentError(f"hints must be made of the MALLOC flags, not {options.hints}")
    if options.align is None:
        return LINE
    align: int = integers.whole(options.align, "align")
    if not 0 < align <= JOB.heap.alignment or align & (align - 1):
        raise errors.AlignmentError(
            f"align must be a power of two up to {JOB.heap.alignment} in this heap, not {align}"
        )
    return max(align, LINE)
