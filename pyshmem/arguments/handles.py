# cython: language_level=3
"""The entries of the exported table that make handles of contexts, teams, locks and dtypes.

A context, team or lock that cannot be used still has a handle, which the calls on it refuse.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_void, pointer, size_t
from cython.cimports import numpy as cnp
from cython.cimports.pyshmem.arguments import checks
from cython.cimports.pyshmem.arguments.contexts import CtxCore, CtxHandle
from cython.cimports.pyshmem.arguments.lock import words_of
from cython.cimports.pyshmem.core import entries
from cython.cimports.pyshmem.core.entries import Element
from cython.cimports.pyshmem.core.table import table
from cython.cimports.pyshmem.job import TeamCore, TeamHandle, job
from cython.cimports.scoll.call import Part
from cython.cimports.scoll.checking.codes import dtype_code

from pyshmem import errors

cnp.import_array()

_INVALID_TEAM = declare(TeamCore, TeamCore())
_elements = declare(dict, {})  # by dtype; their handles last as long as the process


@cython.cclass
class _ElementOwner:
    element: Element
    fields: object

    def __init__(self, dtype: cnp.dtype) -> None:
        checks.movable(dtype)
        self.element.size, self.element.kind = dtype.itemsize, dtype.kind
        type = address(self.element.type)
        type.code, type.number = dtype_code(dtype), dtype.type_num
        type.swapped = not cnp.PyArray_ISNBO(dtype.byteorder)
        if runs := checks.field_runs(dtype):
            self.fields = np.array(runs, np.intp)
            type.fields = cast(pointer[Part], cnp.PyArray_DATA(cast(cnp.ndarray, self.fields)))
            type.field_count = len(runs)


@cython.cfunc
@cython.exceptval(-1, check=False)
def _dtype_of(dtype: object, handle: pointer[p_void]) -> cython.int:
    given: Any = dtype
    key = np.dtype(given)
    owner: _ElementOwner = _elements.get(key) or _elements.setdefault(key, _ElementOwner(key))
    handle[0] = address(owner.element)
    return 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def _ctx_of(ctx: object, handle: pointer[p_void]) -> cython.int:
    handle[0] = NULL
    if ctx is None:
        return 0
    if not isinstance(ctx, CtxHandle):
        raise errors.ArgumentTypeError(f"ctx must be a Ctx or None, not {type(ctx).__name__}")
    core: CtxCore = cast(CtxHandle, ctx)._core
    if core is None:
        handle[0] = address(entries.invalid_context)
    else:
        handle[0] = core.context if core.alive() else address(entries.dead_context)
    return 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def _team_of(team: object, handle: pointer[p_void]) -> cython.int:
    core: TeamCore = (
        cast(TeamHandle, team)._core if isinstance(team, TeamHandle) else job.team(team)
    )
    handle[0] = address(_INVALID_TEAM.state) if core is None else address(core.state)
    return 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def _lock_of(lock: object, handle: pointer[p_void]) -> cython.int:
    handle[0] = words_of(getattr(lock, "_handle", lock))  # a Lock wraps what new_lock gives
    return 0


entries.world = address(job.world.state)
table.ctx_of, table.team_of, table.lock_of = _ctx_of, _team_of, _lock_of
table.dtype_of = _dtype_of


def table_address(version: object) -> int:
    """Return the address of the table, if it has all the entries of ``version``."""
    if not isinstance(version, int) or not 1 <= version <= table.version:
        raise errors.ArgumentError(
            f"this pyshmem has the function table up to version {table.version}, not {version!r}"
        )
    return cast(size_t, address(table))
