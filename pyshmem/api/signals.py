# cython: language_level=3
"""Signals: symmetric 64-bit words that tell a PE that data has arrived."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cython.cimports.pyshmem.arguments import transfers
from cython.cimports.pyshmem.transport.atomic import ADD, SET

if TYPE_CHECKING:
    from pyshmem.api.context import Ctx
    from pyshmem.api.types import Array, Buffer, Index
    from pyshmem.constants import SIGNAL

__all__ = ["put_signal", "put_signal_nbi", "signal_add", "signal_fetch", "signal_set"]


def put_signal(
    target: Buffer,
    source: Buffer,
    pe: Index,
    signal: Array,
    value: Index,
    sigop: SIGNAL | str,
    size: Index | None = None,
    ctx: Ctx | None = None,
) -> None:
    """Do a ``put``, then set or add to ``signal`` on the same PE.

    A PE that sees the new value of the signal also sees the data.
    """
    transfers.put_signal(ctx, target, source, pe, signal, value, sigop, size, True)


def put_signal_nbi(
    target: Buffer,
    source: Buffer,
    pe: Index,
    signal: Array,
    value: Index,
    sigop: SIGNAL | str,
    size: Index | None = None,
    ctx: Ctx | None = None,
) -> None:
    """Start a ``put_signal``. The source must not change until ``quiet``."""
    transfers.put_signal(ctx, target, source, pe, signal, value, sigop, size, False)


def signal_set(signal: Array, value: Index, pe: Index, ctx: Ctx | None = None) -> None:
    """Set ``signal`` on PE ``pe`` to ``value``."""
    transfers.signal(ctx, signal, SET, value, pe)


def signal_add(signal: Array, value: Index, pe: Index, ctx: Ctx | None = None) -> None:
    """Add ``value`` to ``signal`` on PE ``pe``, atomically."""
    transfers.signal(ctx, signal, ADD, value, pe)


def signal_fetch(signal: Array) -> int:
    """Return the value of ``signal`` on this PE."""
    return transfers.signal_fetch(signal)
