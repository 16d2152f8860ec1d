# cython: language_level=3
"""Private working memory, for code that runs without the GIL."""

from __future__ import annotations

import cython
from cython import NULL, Py_ssize_t, cast, declare, p_char, p_void, size_t
from cython.cimports.libc.stdlib import malloc
from cython.cimports.posix.mman import MADV_HUGEPAGE, madvise
from cython.cimports.scoll.platform.status import hold

_HUGE_PAGE = declare(size_t, 2 << 20)


def allocate(nbytes: Py_ssize_t) -> p_char:
    """Return memory that the caller must ``free``, or NULL with a ``MemoryError`` held."""
    data: p_char = cast(p_char, malloc(max(nbytes, 1)))
    if not data:
        _hold_shortage(nbytes)
        return NULL
    if cast(size_t, nbytes) >= 2 * _HUGE_PAGE:  # as NumPy does: far fewer page faults
        skipped: size_t = -cast(size_t, data) % _HUGE_PAGE
        madvise(cast(p_void, data + skipped), (nbytes - skipped) & -_HUGE_PAGE, MADV_HUGEPAGE)
    return data


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _hold_shortage(nbytes: Py_ssize_t) -> cython.int:
    return hold(MemoryError(f"a collective could not get {nbytes:,} bytes of working memory"))
