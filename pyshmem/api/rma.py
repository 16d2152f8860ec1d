# cython: language_level=3
"""Remote memory access, and its ordering."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.arguments import checks, numbers
from cython.cimports.pyshmem.job import GETS, PUTS, job
from cython.cimports.pyshmem.transport.view import View, packed, select, view_of

from pyshmem.errors import ArgumentTypeError

if TYPE_CHECKING:
    from cython.cimports.pyshmem.api.rma import ndarray

    from pyshmem.api.context import Ctx
    from pyshmem.api.types import Buffer, Index

__all__ = [
    "fence",
    "g",
    "get",
    "get_nbi",
    "ibget",
    "ibput",
    "iget",
    "iput",
    "p",
    "pe_quiet",
    "put",
    "put_nbi",
    "quiet",
]

cnp.import_array()


def put(
    target: Buffer, source: Buffer, pe: Index, size: Index | None = None, ctx: Ctx | None = None
) -> None:
    """Copy ``source`` to the symmetric ``target`` on PE ``pe``.

    ``size`` elements go, in C order; by default all of ``source``. The source may be reused on
    return. The data is sure to have arrived after ``quiet`` or ``barrier_all``.
    """
    transfer(True, target, source, checks.job_pe(pe, ctx), size, True)


def get(
    target: Buffer, source: Buffer, pe: Index, size: Index | None = None, ctx: Ctx | None = None
) -> None:
    """Copy the symmetric ``source`` on PE ``pe`` to ``target``.

    ``size`` elements come, in C order; by default all of ``source``. They are there on return.
    """
    transfer(False, target, source, checks.job_pe(pe, ctx), size, True)


def put_nbi(
    target: Buffer, source: Buffer, pe: Index, size: Index | None = None, ctx: Ctx | None = None
) -> None:
    """Start a ``put``. The source is kept alive, and must not change, until ``quiet``."""
    transfer(True, target, source, checks.job_pe(pe, ctx), size, False)


def get_nbi(
    target: Buffer, source: Buffer, pe: Index, size: Index | None = None, ctx: Ctx | None = None
) -> None:
    """Start a ``get``. The target is kept alive until ``quiet``, and has the data after it."""
    transfer(False, target, source, checks.job_pe(pe, ctx), size, False)


def iput(
    target: Buffer,
    source: Buffer,
    pe: Index,
    tst: Index = 1,
    sst: Index = 1,
    size: Index | None = None,
    ctx: Ctx | None = None,
) -> None:
    """Put every ``sst``-th element of ``source`` in every ``tst``-th place of ``target``.

    ``size`` elements go; by default as many as both arrays have room for.
    """
    _strided(True, target, source, checks.job_pe(pe, ctx), tst, sst, 1, size)


def iget(
    target: Buffer,
    source: Buffer,
    pe: Index,
    tst: Index = 1,
    sst: Index = 1,
    size: Index | None = None,
    ctx: Ctx | None = None,
) -> None:
    """Get every ``sst``-th element of ``source`` into every ``tst``-th place of ``target``.

    ``size`` elements come; by default as many as both arrays have room for.
    """
    _strided(False, target, source, checks.job_pe(pe, ctx), tst, sst, 1, size)


def ibput(
    target: Buffer,
    source: Buffer,
    pe: Index,
    tst: Index = 1,
    sst: Index = 1,
    bsize: Index = 1,
    nblocks: Index | None = None,
    ctx: Ctx | None = None,
) -> None:
    """Do as ``iput`` with ``nblocks`` blocks of ``bsize`` elements. Strides count elements."""
    _strided(True, target, source, checks.job_pe(pe, ctx), tst, sst, bsize, nblocks)


def ibget(
    target: Buffer,
    source: Buffer,
    pe: Index,
    tst: Index = 1,
    sst: Index = 1,
    bsize: Index = 1,
    nblocks: Index | None = None,
    ctx: Ctx | None = None,
) -> None:
    """Do as ``iget`` with ``nblocks`` blocks of ``bsize`` elements. Strides count elements."""
    _strided(False, target, source, checks.job_pe(pe, ctx), tst, sst, bsize, nblocks)


def p(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Put one value in the one-element symmetric ``target`` on PE ``pe``."""
    peer: cython.int = checks.job_pe(pe, ctx)
    array: ndarray = _element(checks.writable(target, "target"), "target")
    type: cython.int = numbers.plain_type(array.descr)
    if type < 0:
        element = numbers.exactly(value, array.descr, "value")
        transfer(True, array, checks.single(element, "value"), peer, None, True)
        return
    bits: uint64_t = numbers.to_bits(value, type, "value")
    there = declare(View)
    view_of(address(there), array, 1)
    here: View = packed(cast(p_char, address(bits)), address(there))
    _move(True, address(there), address(here), peer, None)


def g(source: Buffer, pe: Index, ctx: Ctx | None = None) -> Any:
    """Return the value of the one-element symmetric ``source`` on PE ``pe``.

    32- and 64-bit numbers come as Python's, and the rest as NumPy scalars.
    """
    peer: cython.int = checks.job_pe(pe, ctx)
    array: ndarray = _element(checks.readable(source, "source"), "source")
    type: cython.int = numbers.plain_type(array.descr)
    if type < 0:
        element = np.empty((), array.descr)
        transfer(False, element, array, peer, None, True)
        return element[()]
    bits: uint64_t = 0
    there = declare(View)
    view_of(address(there), array, 1)
    here: View = packed(cast(p_char, address(bits)), address(there))
    _move(False, address(here), address(there), peer, None)
    return numbers.from_bits(bits, type)


def fence(ctx: Ctx | None = None) -> None:
    """Have earlier puts and atomics reach each PE before later ones to the same PE."""
    job.context(ctx)
    job.transport.fence()


def quiet(ctx: Ctx | None = None) -> None:
    """Complete all earlier puts, atomics and non-blocking gets."""
    job.context(ctx)
    job.transport.quiet()


def pe_quiet(pes: Iterable[Index], ctx: Ctx | None = None) -> None:
    """Do as ``quiet`` for the operations on the PEs in ``pes``."""
    job.context(ctx)
    if not np.iterable(pes):
        raise ArgumentTypeError(f"pes must be PE numbers, such as [1, 2], not {pes!r}")
    for peer in [checks.job_pe(pe, ctx) for pe in pes]:
        job.transport.quiet_pe(peer)


def transfer(
    putting: cython.bint,
    target: object,
    source: object,
    pe: cython.int,
    size: object,
    blocking: cython.bint,
) -> cython.int:
    """Check the arrays of a put or get, and make it."""
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    _check_pair(putting, written, read)
    count: Py_ssize_t = checks.amount(size, checks.size_of(read), "source")
    checks.holds(checks.size_of(written), count, "target")
    to = declare(View)
    view_of(address(to), written, count)
    fro = declare(View)
    view_of(address(fro), read, count)
    return _move(
        putting, address(to), address(fro), pe, None if blocking else read if putting else written
    )


@cython.cfunc
@cython.exceptval(-1)
def _strided(
    putting: cython.bint,
    target: object,
    source: object,
    pe: cython.int,
    tst: object,
    sst: object,
    bsize: object,
    size: object,
) -> cython.int:
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    _check_pair(putting, written, read)
    block: Py_ssize_t = checks.at_least(1, bsize, "bsize")
    target_stride: Py_ssize_t = checks.at_least(block, tst, "tst")
    source_stride: Py_ssize_t = checks.at_least(block, sst, "sst")
    fitting: Py_ssize_t = min(
        checks.blocks_in(written, target_stride, block),
        checks.blocks_in(read, source_stride, block),
    )
    count: Py_ssize_t = block * checks.amount(size, fitting, "the room in both arrays")
    to = declare(View)
    view_of(address(to), written, count)
    fro = declare(View)
    view_of(address(fro), read, count)
    select(address(to), target_stride, block)
    select(address(fro), source_stride, block)
    return _move(putting, address(to), address(fro), pe, None)


@cython.cfunc
@cython.exceptval(-1)
def _check_pair(putting: cython.bint, target: ndarray, source: ndarray) -> cython.int:
    if putting:
        checks.symmetric(target, "target")
    else:
        checks.symmetric(source, "source")
    return checks.same_dtype(target, source)


@cython.cfunc
@cython.exceptval(-1)
def _move(
    putting: cython.bint, target: pointer[View], source: pointer[View], pe: cython.int, keep: object
) -> cython.int:
    if job.counting:
        job.count(PUTS if putting else GETS, pe, source.count * source.itemsize)
    if putting:
        return job.transport.put(pe, target, source, keep)
    return job.transport.get(pe, target, source, keep)


@cython.cfunc
def _element(array: ndarray, name: str) -> ndarray:
    checks.symmetric(array, name)
    return checks.single(array, name)
