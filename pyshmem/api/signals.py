# cython: language_level=3
"""Signals: symmetric 64-bit words that tell a PE that data has arrived."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.api import rma
from cython.cimports.pyshmem.arguments import checks, numbers
from cython.cimports.pyshmem.job import ATOMICS, job
from cython.cimports.pyshmem.transport.atomic import ADD, SET, UINT64
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, load

from pyshmem import errors
from pyshmem.constants import SIGNAL

if TYPE_CHECKING:
    from pyshmem.api.context import Ctx
    from pyshmem.api.types import Array, Buffer, Index

__all__ = ["put_signal", "put_signal_nbi", "signal_add", "signal_fetch", "signal_set"]

cnp.import_array()

_OPS = declare(dict, {SIGNAL.SET: SET, SIGNAL.ADD: ADD, "set": SET, "add": ADD})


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
    _put_signal(target, source, checks.job_pe(pe, ctx), signal, value, sigop, size)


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
    _put_signal(target, source, checks.job_pe(pe, ctx), signal, value, sigop, size)


def signal_set(signal: Array, value: Index, pe: Index, ctx: Ctx | None = None) -> None:
    """Set ``signal`` on PE ``pe`` to ``value``."""
    peer: cython.int = checks.job_pe(pe, ctx)
    _signal(peer, signal_word(signal), SET, numbers.to_bits(value, UINT64, "value"))


def signal_add(signal: Array, value: Index, pe: Index, ctx: Ctx | None = None) -> None:
    """Add ``value`` to ``signal`` on PE ``pe``, atomically."""
    peer: cython.int = checks.job_pe(pe, ctx)
    _signal(peer, signal_word(signal), ADD, numbers.to_bits(value, UINT64, "value"))


def signal_fetch(signal: Array) -> int:
    """Return the value of ``signal`` on this PE."""
    job.check()
    word: p_char = signal_word(signal)
    job.transport.progress()
    return load(cast(pointer[uint64_t], word), ACQUIRE)


def signal_word(signal: object) -> p_char:
    """Return the address of a signal."""
    array: cnp.ndarray = checks.writable(signal, "signal")
    if numbers.plain_type(array.descr) != UINT64:
        raise errors.DTypeError(f"signal must have dtype uint64, not {array.dtype}; use new_signal")
    return checks.word(array, "signal")


@cython.cfunc
@cython.exceptval(-1)
def _put_signal(
    target: object,
    source: object,
    pe: cython.int,
    signal: object,
    value: object,
    sigop: object,
    size: object,
) -> cython.int:
    word: p_char = signal_word(signal)
    op: cython.int = checks.named(_OPS, sigop, "sigop")
    bits: uint64_t = numbers.to_bits(value, UINT64, "value")
    rma.transfer(True, target, source, pe, size, True)
    return _signal(pe, word, op, bits)


@cython.cfunc
@cython.exceptval(-1)
def _signal(pe: cython.int, word: p_char, op: cython.int, value: uint64_t) -> cython.int:
    if job.counting:
        job.count(ATOMICS, pe, 8)
    return job.transport.signal(pe, word, op, value)
