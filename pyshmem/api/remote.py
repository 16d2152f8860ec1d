# cython: language_level=3
"""Another PE's copy of an array: as a pointer where memory is shared, and by indexing anywhere."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cython.cimports.pyshmem.arguments import checks, indexing, integers, symmetric
from cython.cimports.pyshmem.job import job

from pyshmem.arguments.indexing import Remote

if TYPE_CHECKING:
    from pyshmem.api.context import Ctx
    from pyshmem.api.team import Team
    from pyshmem.api.types import Array, Buffer, Index

__all__ = ["Remote", "addr_accessible", "pe_accessible", "ptr", "remote", "team_ptr"]


def ptr(target: Buffer, pe: Index) -> Array | None:
    """Return PE ``pe``'s copy of a symmetric array for direct use, or None across nodes."""
    return team_ptr(None, target, pe)


def team_ptr(team: Team | None, target: Buffer, pe: Index) -> Array | None:
    """Do as ``ptr`` with a PE number of ``team``."""
    return indexing.pointer_to(target, indexing.peer_of(pe, None, team), "target")


def pe_accessible(pe: Index) -> bool:
    """Tell whether ``pe`` is the number of a PE."""
    return 0 <= integers.whole(pe, "pe") < job.team(None).size


def addr_accessible(addr: Buffer, pe: Index) -> bool:
    """Tell whether ``addr`` is a symmetric array and ``pe`` the number of a PE that has it."""
    array = checks.readable(addr, "addr")
    return pe_accessible(pe) and symmetric.is_on(array, integers.whole(pe, "pe"))


def remote(a: Buffer, pe: Index, ctx: Ctx | None = None, team: Team | None = None) -> Remote:
    """Return PE ``pe``'s copy of the symmetric ``a``, to be indexed by NumPy's rules.

    Reading is a ``get`` and gives a copy. Assigning is a ``put``, complete after ``quiet``.
    ``pe`` is a number in ``team``, or in the team of ``ctx``.
    """
    return indexing.remote_of(a, indexing.peer_of(pe, ctx, team), ctx)
