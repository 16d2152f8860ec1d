"""Symmetric arrays and raw blocks.

Allocating and freeing are collective over ``team``, by default all PEs, who must ask for the same.
An array is ready on all of them when its constructor returns. A team's array exists only on its
members, and an access to another PE raises ``PEError``. PEs keep the numbers that the call's own
``ctx`` or ``team`` gives them.

With ``uneven=True`` the first axis may differ between the PEs, and each is charged its own length.
``remote``, ``ptr`` and the ``_at`` calls go by the owner's length, if they are given the array or a
view with all its rows. In other calls the elements must exist both here and there.

Every block is aligned to at least 64 bytes. ``align`` is a power of two up to 8 MiB, or in a large
heap, up to a 32nd of it or 1 GiB. ``hints`` are accepted, and change nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from pyshmem.api.team import Team
from pyshmem.api.types import Array, Buffer, Values
from pyshmem.arguments import checks, constructors, integers
from pyshmem.arguments.constructors import ANYTHING, ONES, ZEROS, HeapOptions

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
    "shared",
    "zeros",
    "zeros_like",
]

Shape = SupportsIndex | Sequence[SupportsIndex]


def new_array(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
    clear: bool = True,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Allocate a symmetric array, which is zero if ``clear``."""
    return constructors.new(
        shape, dtype, order, HeapOptions(align, hints, team, uneven), ZEROS if clear else ANYTHING
    )


def empty(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Allocate a symmetric array with any contents."""
    return constructors.new(shape, dtype, order, HeapOptions(align, hints, team, uneven), ANYTHING)


def zeros(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Allocate a symmetric array of zeros."""
    return constructors.new(shape, dtype, order, HeapOptions(align, hints, team, uneven), ZEROS)


def ones(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Allocate a symmetric array of ones."""
    return constructors.new(shape, dtype, order, HeapOptions(align, hints, team, uneven), ONES)


def full(
    shape: Shape,
    fill_value: Values,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Allocate a symmetric array of ``fill_value``, which may differ between PEs."""
    dtype = checks.values(fill_value, "fill_value").dtype if dtype is None else dtype
    return constructors.new(
        shape, dtype, order, HeapOptions(align, hints, team, uneven), fill_value
    )


def array(
    obj: Values,
    dtype: DTypeLike | None = None,
    *,
    order: str = "K",
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Allocate a symmetric copy of ``obj``, whose values may differ between PEs."""
    return constructors.copy(obj, dtype, order, HeapOptions(align, hints, team, uneven))


def empty_like(
    a: Values,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Do as ``empty`` with the shape, dtype and order of ``a``."""
    return constructors.like(
        a, dtype, order, shape, HeapOptions(align, hints, team, uneven), ANYTHING
    )


def zeros_like(
    a: Values,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Do as ``zeros`` with the shape, dtype and order of ``a``."""
    return constructors.like(a, dtype, order, shape, HeapOptions(align, hints, team, uneven), ZEROS)


def ones_like(
    a: Values,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Do as ``ones`` with the shape, dtype and order of ``a``."""
    return constructors.like(a, dtype, order, shape, HeapOptions(align, hints, team, uneven), ONES)


def full_like(
    a: Values,
    fill_value: Values,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Shape | None = None,
    align: int | None = None,
    hints: int | None = None,
    team: Team | None = None,
    uneven: bool = False,
) -> Array:
    """Do as ``full`` with the shape, dtype and order of ``a``."""
    return constructors.like(
        a, dtype, order, shape, HeapOptions(align, hints, team, uneven), fill_value
    )


def shared(
    shape: Shape,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    align: int | None = None,
    team: Team | None = None,
) -> Array:
    """Allocate one array of zeros for each node, which all its PEs see as the same memory.

    It is counted once. As the remote side of a call it means the array of that PE's node. Between
    one PE's writing and another's reading, synchronize them, as by ``sync(TEAM_SHARED)``.
    """
    return constructors.new(shape, dtype, order, HeapOptions(align, team=team, shared=True), ZEROS)


def new_signal(*, team: Team | None = None) -> Array:
    """Allocate a signal: a symmetric array of one uint64, which starts at 0."""
    return zeros(1, np.uint64, team=team)


def alloc(
    count: int,
    size: int = 1,
    align: int | None = None,
    hints: int | None = None,
    clear: bool = True,
    *,
    team: Team | None = None,
    uneven: bool = False,
) -> memoryview:
    """Allocate a symmetric block of ``count`` times ``size`` bytes, which are zero if ``clear``."""
    nbytes = integers.at_least(0, count, "count") * integers.at_least(0, size, "size")
    options = HeapOptions(align, hints, team, uneven)
    return constructors.new(nbytes, np.uint8, "C", options, ZEROS if clear else ANYTHING).data


def fromalloc(
    mem: Buffer, shape: Shape | None = None, dtype: DTypeLike | None = None, order: str = "C"
) -> Array:
    """View a block from ``alloc`` as an array, by default a flat one of float64."""
    return constructors.view(mem, shape, dtype, order)


def realloc[Memory: (Array, memoryview)](mem: Memory, shape: Shape) -> Memory:
    """Free ``mem`` and return an array, or a raw block, of the same kind and another size.

    It starts with as many of the old elements, in C order, as fit. The rest is zero.
    """
    new = constructors.resize(mem, shape)
    return new.data if isinstance(mem, memoryview) else new


def free(mem: Buffer) -> None:
    """Free an array or a block, after completing all puts and atomics.

    Arrays that are dropped on all PEs are reclaimed without this. Either way, the memory is reused
    only once no PE has a view of it. A team's array outlives the team, and can then only be
    dropped.
    """
    constructors.free(mem)


def del_array(a: Array) -> None:
    """Do as ``free``."""
    free(a)


def del_signal(signal: Array) -> None:
    """Do as ``free``."""
    free(signal)
