# cython: language_level=3
"""Carrying an exception out through functions that run without the GIL, and so cannot raise.

The code that met the exception holds it here and returns ``RAISED``. Its callers pass that status
up, until one that has the GIL raises the exception.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import declare
from cython.cimports.cpython.pythread import PyThread_get_thread_ident

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.status import RAISED

# By thread. A threading.local would lose the entry of a thread that Python did not start.
_held = declare(dict, {})


def hold(error: object) -> cython.int:
    """Keep an exception for this thread's next ``raise_held``, and return ``RAISED``."""
    _held[PyThread_get_thread_ident()] = error
    return RAISED


def raise_held() -> cython.int:
    """Raise the exception behind the ``RAISED`` that this thread has just been given."""
    raise _held.pop(PyThread_get_thread_ident())


def checked(status: cython.int) -> cython.int:
    """Raise for ``RAISED``, and return any other status."""
    return raise_held() if status == RAISED else status
