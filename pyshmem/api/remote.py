# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Another PE's copy of an array: as a pointer where memory is shared, and by indexing anywhere."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, cast, size_t
from cython.cimports import numpy as cnp
from cython.cimports.pyshmem.api import rma
from cython.cimports.pyshmem.arguments import checks
from cython.cimports.pyshmem.heap.block import Block, shifted
from cython.cimports.pyshmem.job import TeamCore, job

from pyshmem import errors
from pyshmem.api import batched

if TYPE_CHECKING:
    from pyshmem.api.context import Ctx
    from pyshmem.api.team import Team
    from pyshmem.api.types import Array, Buffer, Index

__all__ = ["Remote", "addr_accessible", "pe_accessible", "ptr", "remote", "team_ptr"]

cnp.import_array()

_UNREAD = "a remote array has no value until it is indexed, as in remote(a, pe)[...]"


def ptr(target: Buffer, pe: Index) -> Array | None:
    """Return PE ``pe``'s copy of a symmetric array for direct use, or None across nodes."""
    return team_ptr(None, target, pe)


def team_ptr(team: Team | None, target: Buffer, pe: Index) -> Array | None:
    """Do as ``ptr`` with a PE number of ``team``."""
    core: TeamCore = job.team(team)
    return _pointer(checks.readable(target, "target"), core.pes[checks.member(core, pe)], "target")


def pe_accessible(pe: Index) -> bool:
    """Tell whether ``pe`` is the number of a PE."""
    return 0 <= checks.whole(pe, "pe") < job.team(None).size


def addr_accessible(addr: Buffer, pe: Index) -> bool:
    """Tell whether ``addr`` is a symmetric array and ``pe`` the number of a PE."""
    accessible = pe_accessible(pe)
    try:
        checks.symmetric(checks.readable(addr, "addr"), "addr")
    except errors.NotSymmetricError:
        return False
    return accessible


def remote(a: Buffer, pe: Index, ctx: Ctx | None = None, team: Team | None = None) -> Remote:
    """Return PE ``pe``'s copy of the symmetric ``a``, to be indexed by NumPy's rules.

    Reading is a ``get`` and gives a copy. Assigning is a ``put``, complete after ``quiet``.
    ``pe`` is a number in ``team``, or in the team of ``ctx``.
    """
    core: TeamCore = job.numbering(ctx, team)
    result: Remote = Remote.__new__(Remote)
    result.array, result.pe = checks.readable(a, "a"), core.pes[checks.member(core, pe)]
    checks.symmetric(result.array, "a")
    return result


@cython.final
@cython.cclass
class Remote:
    """What ``remote`` returns."""

    array: cnp.ndarray
    pe: cython.int

    def __init__(self) -> None:
        raise TypeError("call pyshmem.remote(a, pe) to get a Remote")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array."""
        return cast(object, self.array).shape

    @property
    def dtype(self) -> Any:
        """The dtype of the array."""
        return self.array.descr

    def __len__(self) -> int:
        return len(self.array)

    def __bool__(self) -> bool:
        raise errors.ArgumentTypeError(_UNREAD)

    def __eq__(self, other: object) -> bool:
        raise errors.ArgumentTypeError(_UNREAD)

    def __repr__(self) -> str:
        return f"<Remote: {self.dtype} of shape {self.shape} on PE {self.pe} of the job>"

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if copy is False:
            raise ValueError("a remote array can only be read as a copy")
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Any:
        there = self.direct()
        if there is not None:
            return _detached(there[key])
        part, scalar = self.part(key)
        if part is None:
            return batched.get_offsets(self.array, self.offsets(key), self.pe)
        result = np.empty(part.shape, part.dtype)
        rma.transfer(False, result, part, self.pe, None, True)
        return result[()] if scalar else result

    def __setitem__(self, key: Any, value: Any) -> None:
        checks.writable(self.array, "a")
        there = self.direct()
        if there is not None:
            there[key] = value
            return
        part, scalar = self.part(key)
        if part is None:
            offsets = self.offsets(key)
            # An index of the same kind on a stand-in gives NumPy's own rules for the value.
            values = np.empty(offsets.shape, self.array.descr)
            masked = cnp.PyArray_Check(key) and key.dtype == bool and key.ndim == self.array.ndim
            rows = np.atleast_1d(values)
            rows[np.ones(len(rows), bool) if masked else np.arange(len(rows))] = value
            batched.put_offsets(self.array, offsets, values, self.pe)
            return
        values = value
        if not (
            cnp.PyArray_CheckExact(value) and (value.shape, value.dtype) == (part.shape, part.dtype)
        ):
            values = np.empty(part.shape, part.dtype)
            values[() if scalar else ...] = value
        rma.transfer(True, part, values, self.pe, None, True)

    @cython.cfunc
    def direct(self) -> object:
        """Return the array on the PE, if NumPy can do the work and nobody has to count it."""
        job.check()
        there = _pointer(self.array, self.pe, "a")
        return None if job.counting else there

    @cython.cfunc
    def part(self, key: Any) -> tuple[Any, bool]:
        """Return the view that a key selects, if any, and whether NumPy would give a scalar."""
        found = self.array[key]
        if cnp.PyArray_Check(found):
            is_view = np.may_share_memory(found, self.array) or found.dtype != self.array.descr
            return found if is_view else None, False
        keys = key if isinstance(key, tuple) else (key,)
        return self.array[(*[int(index) for index in keys], ...)], True

    @cython.cfunc
    def offsets(self, key: Any) -> object:
        """Return the distance from the array's first element of each that a key selects."""
        array = cast(object, self.array)
        if array.ndim == 1 and cnp.PyArray_Check(key) and key.dtype.kind in "iu":
            return key.astype(np.int64) % len(array) * array.strides[0]
        total = np.broadcast_to(np.int64(0), array.shape)[key]
        for axis, stride in zip(np.indices(array.shape, sparse=True), array.strides, strict=True):
            total = total + np.broadcast_to(axis * stride, array.shape)[key]
        return total


@cython.cfunc
def _pointer(array: cnp.ndarray, pe: cython.int, name: str) -> object:
    block: Block = checks.symmetric(array, name)
    base: size_t = job.transport.bases[pe]
    return shifted(array, cast(Py_ssize_t, base - job.base), block) if base else None


@cython.cfunc
def _detached(value: object) -> object:
    """Return a copy of what indexing gave, if that was a view."""
    if cnp.PyArray_Check(value):
        array: cnp.ndarray = cast(cnp.ndarray, value)
        owns: cython.bint = cnp.PyArray_CHKFLAGS(array, cnp.NPY_ARRAY_OWNDATA)
        return array if owns else cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
    return value.copy() if isinstance(value, np.void) else value
