"""Symmetric arrays and raw blocks.

Allocating and freeing are collective over all PEs, who must ask for the same. An array is ready on
every PE when its constructor returns. ``align`` is a power of two up to 2 MiB; every block is
aligned to at least 64 bytes. ``hints`` are accepted, and change nothing.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyshmem import call_kinds, errors
from pyshmem.api.types import Array, Buffer
from pyshmem.arguments import checks, contexts
from pyshmem.arguments.allocation import agree, settle
from pyshmem.arguments.symmetric import block_of
from pyshmem.constants import MALLOC
from pyshmem.heap import LINE, MOST_ALIGNED
from pyshmem.heap.block import Block
from pyshmem.job import JOB
from scoll.checking.call_log import mix

__all__ = [
    "alloc",
    "array",
    "del_array",
    "del_signal",
    "empty",
    "empty_like",
    "free",
    "fromalloc",
    "full",
    "full_like",
    "new_array",
    "new_signal",
    "ones",
    "ones_like",
    "realloc",
    "zeros",
    "zeros_like",
]

Shape = SupportsIndex | Sequence[SupportsIndex]
Memory = TypeVar("Memory", Array, memoryview)

_KEEP = object()  # in place of contents: leave the block as it comes
_ALL_HINTS = int(MALLOC.ATOMICS_REMOTE | MALLOC.SIGNAL_REMOTE)


def new_array(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
    clear: bool = True,
) -> Array:
    """Allocate a symmetric array, which is zero if ``clear``."""
    return _make(shape, dtype, order, align, hints, clear)


def empty(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Allocate a symmetric array with any contents."""
    return _make(shape, dtype, order, align, hints)


def zeros(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Allocate a symmetric array of zeros."""
    return _make(shape, dtype, order, align, hints, clear=True)


def ones(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Allocate a symmetric array of ones."""
    return _make(shape, dtype, order, align, hints, contents=1)


def full(
    shape: Shape,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Allocate a symmetric array of ``fill_value``, which may differ between PEs."""
    dtype = np.asarray(fill_value).dtype if dtype is None else dtype
    return _make(shape, dtype, order, align, hints, contents=fill_value)


def array(
    obj: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    order: str = "K",
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Allocate a symmetric copy of ``obj``, whose values may differ between PEs."""
    values = np.asarray(obj, dtype)
    return _like(values, None, order, None, align, hints, contents=values)


def empty_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Do as ``empty`` with the shape, dtype and order of ``a``."""
    return _like(a, dtype, order, shape, align, hints)


def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Do as ``zeros`` with the shape, dtype and order of ``a``."""
    return _like(a, dtype, order, shape, align, hints, clear=True)


def ones_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Do as ``ones`` with the shape, dtype and order of ``a``."""
    return _like(a, dtype, order, shape, align, hints, contents=1)


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    align: int | None = None,
    hints: int | None = None,
) -> Array:
    """Do as ``full`` with the shape, dtype and order of ``a``."""
    return _like(a, dtype, order, shape, align, hints, contents=fill_value)


def new_signal() -> Array:
    """Allocate a signal: a symmetric array of one uint64, which starts at 0."""
    return zeros(1, np.uint64)


def alloc(
    count: int,
    size: int = 1,
    align: int | None = None,
    hints: int | None = None,
    clear: bool = True,
) -> memoryview:
    """Allocate a symmetric block of ``count`` times ``size`` bytes, which are zero if ``clear``."""
    nbytes = checks.at_least(0, count, "count") * checks.at_least(0, size, "size")
    return _make(nbytes, np.uint8, "C", align, hints, clear).data


def fromalloc(
    mem: Buffer, shape: Shape | None = None, dtype: DTypeLike | None = None, order: str = "C"
) -> Array:
    """View a block from ``alloc`` as an array, by default a flat one of float64."""
    JOB.check()
    raw = checks.readable(mem, "mem")
    block, kind = block_of(raw, "mem"), _dtype(dtype)
    lengths = _lengths(raw.nbytes // max(kind.itemsize, 1) if shape is None else shape)
    if math.prod(lengths) * kind.itemsize > raw.nbytes or not raw.flags.forc:
        raise errors.SizeError(f"mem has no {math.prod(lengths)} contiguous elements of {kind}")
    strides = _strides(lengths, kind, _axes(order, len(lengths)))
    result: Array = block.array(raw.ctypes.data, lengths, strides, kind)
    return result


def realloc(mem: Memory, shape: Shape) -> Memory:
    """Free ``mem`` and return an array, or a raw block, of another size.

    It starts with as many of the old elements, in C order, as fit. The rest is zero.
    """
    JOB.check()
    old = checks.readable(mem, "mem")
    _whole_block(old)
    new = zeros(shape, old.dtype)
    kept = min(old.size, new.size)
    new.reshape(-1)[:kept] = old.reshape(-1)[:kept]
    free(old)
    return new.data if isinstance(mem, memoryview) else new


def free(mem: Buffer) -> None:
    """Free an array or a block, after completing all puts and atomics.

    Arrays that are dropped on all PEs are reclaimed without this. Either way, the memory is reused
    only once no PE has a view of it.
    """
    JOB.check()
    extent = _whole_block(checks.readable(mem, "mem")).extent
    contexts.release()
    JOB.world.router.sync(call_kinds.FREE, extent.size, extent.offset)
    JOB.heap.mark_freed(extent)


def del_array(a: Array) -> None:
    """Do as ``free``."""
    free(a)


def del_signal(signal: Array) -> None:
    """Do as ``free``."""
    free(signal)


def _whole_block(array: Array) -> Block:
    block: Block = block_of(array, "mem")
    if not block.is_all(array, JOB.heap.base):
        raise errors.ArgumentError("mem is a part of an allocation; pass the whole array")
    return block


def _like(
    model: ArrayLike,
    dtype: DTypeLike | None,
    order: str,
    shape: Shape | None,
    *rest: Any,
    **filling: Any,
) -> Array:
    model = np.asarray(model)
    lengths = model.shape if shape is None else _lengths(shape)
    axes: str | list[int] = order.upper() if isinstance(order, str) else order
    if axes == "K" and not model.flags.forc and len(lengths) == model.ndim:
        axes = sorted(range(model.ndim), key=lambda axis: -abs(model.strides[axis]))
    elif axes in ("K", "A"):
        axes = "F" if model.flags.fnc else "C"
    return _make(lengths, model.dtype if dtype is None else dtype, axes, *rest, **filling)


def _make(
    shape: Shape,
    dtype: DTypeLike,
    order: str | list[int],
    align: int | None,
    hints: int | None,
    clear: bool = False,
    contents: Any = _KEEP,
) -> Array:
    JOB.check()
    kind = _dtype(dtype)
    lengths = _lengths(shape)
    axes = order if isinstance(order, list) else _axes(order, len(lengths))
    if kind.subdtype:  # as in NumPy, the dtype's own axes come last
        kind, inner = kind.subdtype
        lengths, axes = lengths + inner, [*axes, *range(len(lengths), len(lengths + inner))]
    strides = _strides(lengths, kind, axes)
    align = _alignment(align, hints)
    nbytes = math.prod(lengths) * kind.itemsize
    if math.prod(filter(None, lengths)) * kind.itemsize >= 2**62:
        raise errors.HeapError(f"no machine has room for an array of shape {lengths}")
    if contents is not _KEEP:  # whatever NumPy refuses, it refuses before the others wait
        contents = np.asarray(contents, kind) if np.isscalar(contents) else np.asarray(contents)
        if contents.dtype != kind:
            contents = contents.astype(kind)
        if contents.ndim and contents.shape != lengths:
            contents = np.broadcast_to(contents, lengths)
    layout = 0
    if len(lengths) > 1:
        for length, stride in zip(lengths, strides, strict=True):
            layout = mix(mix(layout + 1, length), stride if length > 1 else 0) >> 9 << 8 | len(
                lengths
            )
    terms = (kind, nbytes, align, layout)

    contexts.release()  # no put may still be on its way to a block that is reused
    block = JOB.heap.allocate(
        nbytes, align, clear, lambda bits, length: agree(bits, length, *terms)
    )
    result: Array = block.array(JOB.heap.base + block.extent.offset, lengths, strides, kind)
    if contents is not _KEEP:
        result[...] = contents
    settle(*terms)
    return result


def _dtype(dtype: DTypeLike | None) -> np.dtype[Any]:
    try:
        kind = np.dtype(dtype)
    except TypeError as error:
        raise errors.DTypeError(f"dtype: {error}") from None
    checks.movable(kind)
    return np.empty(0, kind).dtype if kind.itemsize == 0 else kind


def _lengths(shape: Any) -> tuple[int, ...]:
    try:
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise errors.ArgumentTypeError(
            f"shape must be an integer or integers, not {shape!r}"
        ) from None
    if min(lengths, default=0) < 0 or len(lengths) > 32:
        raise errors.SizeError(f"shape must have at most 32 lengths, none negative, not {lengths}")
    return lengths


def _axes(order: str, ndim: int) -> list[int]:
    """List the axes, from the one that varies slowest."""
    if order not in ("C", "F", "c", "f"):
        raise errors.ArgumentError(f"order must be 'C' or 'F', not {order!r}")
    return list(range(ndim))[:: 1 if order in "Cc" else -1]


def _strides(lengths: Sequence[int], dtype: np.dtype[Any], axes: list[int]) -> list[int]:
    strides, step = [0] * len(lengths), dtype.itemsize
    for axis in reversed(axes):
        strides[axis] = step
        step *= lengths[axis] or 1
    return strides


def _alignment(align: int | None, hints: int | None) -> int:
    if hints is not None and checks.whole(hints, "hints") & ~_ALL_HINTS:
        raise errors.ArgumentError(f"hints must be made of the MALLOC flags, not {hints}")
    if align is None:
        return LINE
    align = checks.whole(align, "align")
    if not 0 < align <= MOST_ALIGNED or align & (align - 1):
        raise errors.AlignmentError(
            f"align must be a power of two up to {MOST_ALIGNED}, not {align}"
        )
    return max(align, LINE)
