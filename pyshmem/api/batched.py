# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Irregular access in batches: one call for many elements on many PEs.

``index`` counts the elements of a symmetric array in C order, from the end if negative. ``index``,
``value`` and ``pe`` are arrays or scalars that broadcast together. ``pe`` is a number in ``team``,
or in the team of ``ctx``. No other PE has to call, all arguments are checked before anything is
written, and the accesses are complete on return.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, size_t
from cython.cimports import numpy as cnp
from cython.cimports.pyshmem.arguments import checks, numbers
from cython.cimports.pyshmem.job import ATOMICS, GETS, PUTS, TeamCore, job
from cython.cimports.pyshmem.transport.atomic import ADD, MAX, MIN
from cython.cimports.pyshmem.transport.batch import GET, PUT, Batch
from cython.cimports.pyshmem.transport.view import View, view_of

from pyshmem import errors

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pyshmem.api.context import Ctx
    from pyshmem.api.team import Team
    from pyshmem.api.types import Array, Buffer

__all__ = [
    "atomic_add_at",
    "atomic_fetch_add_at",
    "atomic_max_at",
    "atomic_min_at",
    "get_at",
    "put_at",
]

cnp.import_array()

_INT64 = declare(cnp.dtype, np.dtype(np.int64))


def atomic_add_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
) -> None:
    """Add each ``value`` to element ``index`` of ``target`` on PE ``pe``, atomically.

    Repeated indices all count, as in ``np.add.at``.
    """
    _access(ADD, False, target, index, value, pe, job.numbering(ctx, team))


def atomic_fetch_add_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
) -> Any:
    """Do as ``atomic_add_at``, and return what each element held before each addition."""
    return _access(ADD, True, target, index, value, pe, job.numbering(ctx, team))


def atomic_min_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
) -> None:
    """Lower element ``index`` of ``target`` on PE ``pe`` to each ``value``, atomically."""
    _access(MIN, False, target, index, value, pe, job.numbering(ctx, team))


def atomic_max_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
) -> None:
    """Raise element ``index`` of ``target`` on PE ``pe`` to each ``value``, atomically."""
    _access(MAX, False, target, index, value, pe, job.numbering(ctx, team))


def put_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
) -> None:
    """Put each ``value`` in element ``index`` of ``target`` on PE ``pe``. The last one stays."""
    _access(PUT, False, target, index, value, pe, job.numbering(ctx, team))


def get_at(
    source: Buffer,
    index: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
) -> Any:
    """Return element ``index`` of ``source`` on PE ``pe``, in the shape they broadcast to."""
    return _access(GET, True, source, index, None, pe, job.numbering(ctx, team))


def get_offsets(array: Array, offsets: Array, pe: Any) -> Any:
    """Get the elements that are ``offsets`` bytes from the start of a checked array."""
    result = np.empty(offsets.shape, array.dtype)
    _run(GET, 0, array, 1, 0, offsets.ravel(), np.array([pe]), job.world, None, result.ravel())
    return result


def put_offsets(array: Array, offsets: Array, values: Array, pe: Any) -> None:
    """Put the elements that are ``offsets`` bytes from the start of a checked array."""
    _run(PUT, 0, array, 1, 0, offsets.ravel(), np.array([pe]), job.world, values.ravel(), None)


@cython.cfunc
def _access(
    op: cython.int,
    fetching: cython.bint,
    target: object,
    index: object,
    value: object,
    pe: object,
    team: TeamCore,
) -> object:
    name: str = "source" if op == GET else "target"
    array: cnp.ndarray = (
        checks.readable(target, name) if op == GET else checks.writable(target, name)
    )
    checks.symmetric(array, name)
    type: cython.int = 0
    if op < PUT:
        type = numbers.word_type(array.descr, True)
        checks.aligned(array, name)
    if isinstance(index, tuple) and len(index) == cnp.PyArray_NDIM(array) > 1:
        raise errors.ArgumentTypeError(
            "index is flat, so a tuple is not one index for each axis; "
            "convert with np.ravel_multi_index, or pass a list"
        )
    length: Py_ssize_t = checks.size_of(array)
    indices: cnp.ndarray = _integers(index, "index", length, team)
    pes: cnp.ndarray = _integers(pe, "pe", length, team)
    values: cnp.ndarray = None if op == GET else numbers.exactly(value, array.descr, "value")
    shape = _common_shape((indices, pes) if op == GET else (indices, pes, values))
    result: cnp.ndarray = np.empty(shape, array.descr) if fetching else None
    view = declare(View)
    view_of(address(view), array, length)
    if view.ndim or length == 0 or 0 in shape:  # otherwise the batch looks as it goes
        _check_range(indices, "index", length, team)
        _check_range(pes, "pe", length, team)
    if 0 not in shape:
        indices, pes = _flat(indices, shape), _flat(pes, shape)
        if view.ndim:  # no one step leads from each element to the next
            places = np.unravel_index(indices % length, cast(object, array).shape)
            indices = np.dot(cast(object, array).strides, places)
            view.step, length = 1, 0
        values = None if op == GET else _flat(values, shape)
        flat = cnp.PyArray_Ravel(result, cnp.NPY_CORDER) if fetching else None
        _run(op, type, array, view.step, length, indices, pes, team, values, flat)
    return result if result is None or shape else result[()]


@cython.cfunc
@cython.exceptval(-1)
def _run(
    op: cython.int,
    type: cython.int,
    array: cnp.ndarray,
    step: Py_ssize_t,
    length: Py_ssize_t,
    index: cnp.ndarray,
    pe: cnp.ndarray,
    team: TeamCore,
    value: cnp.ndarray | None,
    result: cnp.ndarray | None,
) -> cython.int:
    count: Py_ssize_t = max(checks.size_of(index), checks.size_of(pe))
    if value is not None:
        count = max(count, checks.size_of(value))
    if checks.size_of(index) == 0:
        return 0
    origin: Py_ssize_t = cast(size_t, cnp.PyArray_DATA(array)) - job.base
    place = (origin, step, length, array.descr.itemsize)
    batch: Batch = Batch(op, type, place, count, index, pe, team.members, value, result)
    if not job.transport.batch(batch):
        _check_range(index, "index", length, team)
        _check_range(pe, "pe", length, team)
    if job.counting:
        kind: cython.int = GETS if op == GET else PUTS if op == PUT else ATOMICS
        for peer, accesses in zip(team.members, batch.per_member(), strict=True):
            if accesses:
                job.count(kind, peer, accesses * array.descr.itemsize)
    return 0


@cython.cfunc
def _integers(given: object, name: str, length: Py_ssize_t, team: TeamCore) -> cnp.ndarray:
    """Return ``index`` or ``pe`` as an array of int64."""
    array: cnp.ndarray = cnp.PyArray_FROM_O(given)
    if array.descr is _INT64:
        return array
    kind: cython.char = array.descr.kind
    if checks.size_of(array) and kind not in b"iu" and type(given) is not int:
        raise errors.ArgumentTypeError(f"{name} must hold integers, not {array.dtype}")
    if kind != b"i" and array.descr.itemsize >= 8:  # which may not fit
        _check_range(array, name, length, team)
    return array.astype(_INT64)


@cython.cfunc
@cython.exceptval(-1)
def _check_range(array: Any, name: str, length: Py_ssize_t, team: TeamCore) -> cython.int:
    for entry in (int(np.min(array)), int(np.max(array))) if np.size(array) else ():
        if name == "pe":
            checks.member(team, entry)
        elif not -length <= entry < length:
            raise errors.IndexRangeError(
                f"index {entry} is out of range for an array of {length} elements"
            )
    return 0


@cython.cfunc
def _common_shape(arrays: tuple[Any, ...]) -> tuple[int, ...]:
    shape: tuple[int, ...] = ()
    for array in arrays:
        if not shape:
            shape = array.shape
        elif array.ndim and array.shape != shape:
            try:
                shape = np.broadcast_shapes(shape, array.shape)
            except ValueError:
                shapes = ", ".join([str(each.shape) for each in arrays])
                raise errors.SizeError(
                    f"index, pe and value must broadcast together, but have shapes {shapes}"
                ) from None
    return shape


@cython.cfunc
def _flat(array: cnp.ndarray, shape: tuple[int, ...]) -> cnp.ndarray:
    """Return one element or an element for each access, in memory that no access can change."""
    if checks.size_of(array) != 1 and cast(object, array).shape != shape:
        array = np.broadcast_to(array, shape)
    array = cnp.PyArray_Ravel(array, cnp.NPY_CORDER)
    offset: size_t = cast(size_t, cnp.PyArray_DATA(array)) - cast(size_t, job.segment.address)
    if offset < cast(size_t, job.segment.size) or not cnp.PyArray_ISALIGNED(array):
        return cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
    return array
