# cython: language_level=3
"""The shape, dtype and order that a constructor is given, checked and turned into strides."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshmem import errors
from pyshmem.arguments import checks
from scoll.checking.codes import mix


class Layout(NamedTuple):
    """Where the elements of a contiguous array lie."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    nbytes: int

    def code(self, first: int) -> int:
        """Hash the axes from ``first`` on. The low byte is the dimensions; one axis gives 0."""
        code = 0
        if len(self.shape) > 1:
            for length, stride in zip(self.shape[first:], self.strides[first:], strict=True):
                code = mix(mix(code + 1, length), stride if length > 1 else 0)
            code = code >> 9 << 8 | len(self.shape)
        return code


def of(shape: Any, dtype: Any, order: Any) -> Layout:
    """Lay an array out. ``order`` is C or F, or lists the axes from the one that varies slowest."""
    element, lengths = dtype_of(dtype), lengths_of(shape)
    if isinstance(order, list):
        axes = order
    elif order in ("C", "F", "c", "f"):
        axes = list(range(len(lengths)))[:: 1 if order in "Cc" else -1]
    else:
        raise errors.ArgumentError(f"order must be 'C' or 'F', not {order!r}")
    if element.subdtype:  # as in NumPy, the dtype's own axes come last
        element, inner = element.subdtype
        lengths, axes = lengths + inner, [*axes, *range(len(lengths), len(lengths + inner))]
    strides, step = [0] * len(lengths), element.itemsize
    for axis in reversed(axes):
        strides[axis] = step
        step *= lengths[axis] or 1
    if step >= 2**62:
        raise errors.HeapError(f"no machine has room for an array of shape {lengths}")
    return Layout(lengths, tuple(strides), element, math.prod(lengths) * element.itemsize)


def order_like(model: NDArray[Any], order: Any, ndim: int) -> Any:
    """Turn the orders K and A, which refer to a model, into one that ``of`` takes."""
    wanted = order.upper() if isinstance(order, str) else order
    if wanted == "K" and not model.flags.forc and ndim == model.ndim:
        return sorted(range(ndim), key=lambda axis: -abs(model.strides[axis]))
    if wanted in ("K", "A"):
        return "F" if model.flags.fnc else "C"
    return wanted


def dtype_of(given: Any, complete: bool = True) -> np.dtype[Any]:
    """Check a dtype. To ``complete`` it is to give a string without a length NumPy's default."""
    try:
        dtype: np.dtype[Any] = np.dtype(given)
    except TypeError as error:
        raise errors.DTypeError(f"dtype: {error}") from None
    checks.movable(dtype)
    return np.empty(0, dtype).dtype if complete and dtype.itemsize == 0 else dtype


def lengths_of(shape: Any) -> tuple[int, ...]:
    """Check a shape."""
    if type(shape) is int and shape >= 0:
        return (shape,)
    try:
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise errors.ArgumentTypeError(
            f"shape must be an integer or integers, not {shape!r}"
        ) from None
    if min(lengths, default=0) < 0 or len(lengths) > 32:
        raise errors.SizeError(f"shape must have at most 32 lengths, none negative, not {lengths}")
    return lengths
