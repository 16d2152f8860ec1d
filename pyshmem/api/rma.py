# cython: language_level=3
"""Remote memory access, and its ordering."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from cython.cimports.pyshmem.arguments import contexts, integers, transfers
from cython.cimports.pyshmem.arguments.contexts import context_of

if TYPE_CHECKING:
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


def put(
    target: Buffer, source: Buffer, pe: Index, size: Index | None = None, ctx: Ctx | None = None
) -> None:
    """Copy ``source`` to the symmetric ``target`` on PE ``pe``.

    ``size`` elements go, in C order; by default all of ``source``. The source may be reused on
    return. The data is sure to have arrived after ``quiet`` or ``barrier_all``.
    """
    transfers.transfer(context_of(ctx), True, target, source, integers.whole(pe, "pe"), size, True)


def get(
    target: Buffer, source: Buffer, pe: Index, size: Index | None = None, ctx: Ctx | None = None
) -> None:
    """Copy the symmetric ``source`` on PE ``pe`` to ``target``.

    ``size`` elements come, in C order; by default all of ``source``. They are there on return.
    """
    transfers.transfer(context_of(ctx), False, target, source, integers.whole(pe, "pe"), size, True)


def put_nbi(
    target: Buffer, source: Buffer, pe: Index, size: Index | None = None, ctx: Ctx | None = None
) -> None:
    """Start a ``put``. The source is kept alive, and must not change, until ``quiet``."""
    transfers.transfer(context_of(ctx), True, target, source, integers.whole(pe, "pe"), size, False)


def get_nbi(
    target: Buffer, source: Buffer, pe: Index, size: Index | None = None, ctx: Ctx | None = None
) -> None:
    """Start a ``get``. The target is kept alive until ``quiet``, and has the data after it."""
    transfers.transfer(
        context_of(ctx), False, target, source, integers.whole(pe, "pe"), size, False
    )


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
    transfers.transfer_blocks(ctx, True, target, source, pe, tst, sst, 1, size)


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
    transfers.transfer_blocks(ctx, False, target, source, pe, tst, sst, 1, size)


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
    transfers.transfer_blocks(ctx, True, target, source, pe, tst, sst, bsize, nblocks)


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
    transfers.transfer_blocks(ctx, False, target, source, pe, tst, sst, bsize, nblocks)


def p(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Put one value in the one-element symmetric ``target`` on PE ``pe``."""
    transfers.put_value(ctx, target, value, pe)


def g(source: Buffer, pe: Index, ctx: Ctx | None = None) -> Any:
    """Return the value of the one-element symmetric ``source`` on PE ``pe``.

    32- and 64-bit numbers come as Python's, and the rest as NumPy scalars.
    """
    return transfers.get_value(ctx, source, pe)


def fence(ctx: Ctx | None = None) -> None:
    """Have the context's earlier puts and atomics reach each PE before its later ones."""
    contexts.order(ctx)


def quiet(ctx: Ctx | None = None) -> None:
    """Complete the context's earlier puts, atomics and non-blocking gets."""
    contexts.complete(ctx)


def pe_quiet(pes: Iterable[Index], ctx: Ctx | None = None) -> None:
    """Do as ``quiet`` for the operations on the PEs in ``pes``."""
    contexts.pe_quiet(pes, ctx)
