# cython: language_level=3
"""The first call of an allreduce of one number, and of a bcast. As a rule it is the only one.

The members of an allreduce need not give numbers of one dtype. So each number is reduced beside
two words that come out telling whether all had the same. For a sum they are the type number and
its square, and otherwise the type number and its complement. If the dtypes differ, or the number
does not fit a word, arguments/allreduce.py goes on from there.

A bcast sends a header of two words. The first describes the value, and the second is the value
itself if that is a short scalar. Otherwise arguments/bcast.py goes on from there.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core.operators import OP_AND, OP_OR, OP_PROD, OP_SUM, OP_XOR, loop_for
from cython.cimports.pyshmem.core.staging import plan
from cython.cimports.scoll.call import BROADCAST, REDUCE, Call, aim
from cython.cimports.scoll.checking.codes import dtype_code
from cython.cimports.scoll.core.request import Request, count_as, dispatch
from cython.cimports.scoll.platform.status import OK, RAISED

from pyshmem import call_kinds

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.scalars import Collective, Number

_ALLREDUCE = declare(cython.int, call_kinds.ALLREDUCE.index)
_NUMBERS = declare(cython.int, call_kinds.ALLREDUCE_NUMBERS.index)
_BCAST = declare(cython.int, call_kinds.BCAST.index)
_HEADER = declare(cython.int, call_kinds.BCAST_HEADER.index)
_BYTE = declare(uint64_t, dtype_code(np.dtype(np.uint8)))
_INT64 = declare(uint64_t, dtype_code(np.dtype(np.int64)))
_FLOAT64 = declare(uint64_t, dtype_code(np.dtype(np.float64)))
_EXACT = declare(int64_t, 2**53)  # float64 holds every integer up to this
_OVERSIZED = declare(int64_t, 255)  # in place of a type number: an integer too large to ride along


def plan_words(
    collective: pointer[Collective], operation: cython.int, nbytes: Py_ssize_t
) -> cython.void:
    """Plan a call whose source and target are the collective's own ``words``.

    It runs in the team's words, since MPI may write there after an interrupt, when the collective
    is gone.
    """
    words: p_char = cast(p_char, collective.team.words)
    aim(address(collective.request.call), operation, words, words, nbytes)
    collective.request.step = _step_words


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _step_words(request: pointer[Request]) -> cython.int:
    collective: pointer[Collective] = cast(pointer[Collective], request)
    if collective.phase == 0:
        memcpy(collective.team.words, collective.words, cython.sizeof(collective.words))
        collective.phase = 1
    status: cython.int = dispatch(request)
    if status == OK:
        memcpy(collective.words, collective.team.words, cython.sizeof(collective.words))
    return status


def rides_along(op: cython.int) -> cython.bint:
    """Tell whether an operation has words that show the dtypes to be the same."""
    return op != OP_XOR and op != OP_PROD


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _code(number: pointer[Number], op: cython.int, members: cython.int) -> int64_t:
    """Return what a member tells of its number: the type, or that it is too large."""
    if number.kind in b"fc":
        return number.type_number
    limit: int64_t = _EXACT // members if op == OP_SUM else _EXACT
    fits: cython.bint = op in (OP_AND, OP_OR) or -limit <= number.whole <= limit
    return number.type_number if fits and not number.oversized else _OVERSIZED


def plan_number(
    collective: pointer[Collective], number: pointer[Number], op: cython.int
) -> cython.int:
    """Plan the reduction of a number by an operation that ``rides_along``."""
    code: int64_t = _code(number, op, collective.team.roster.size)
    bitwise: cython.bint = op in (OP_AND, OP_OR)
    if bitwise:
        words: pointer[int64_t] = cast(pointer[int64_t], collective.words)
        words[0], words[1], words[2] = number.whole, code, ~code
    else:
        reals = declare(cython.double[3])
        reals[0] = number.real if number.kind in b"fc" else number.whole
        reals[1], reals[2] = code, code * code if op == OP_SUM else -code
        memcpy(collective.words, reals, 24)
    collective.element.code = 0
    plan(collective, _NUMBERS, 1, op, 0)
    plan_words(collective, REDUCE, 24)
    call: pointer[Call] = address(collective.request.call)
    call.dtype = _INT64 if bitwise else _FLOAT64
    call.loop = loop_for(op, cnp.NPY_INT64 if bitwise else cnp.NPY_FLOAT64, call.dtype)
    return OK if call.loop else RAISED


def numbers_alike(
    collective: pointer[Collective], number: pointer[Number], op: cython.int
) -> cython.bint:
    """After that reduction, tell whether all gave one dtype, and none an oversized number."""
    members: cython.int = collective.team.roster.size
    code: int64_t = _code(number, op, members)
    if code == _OVERSIZED:
        return False
    if op in (OP_AND, OP_OR):
        return collective.words[1] == ~collective.words[2]
    reals = declare(cython.double[3])
    memcpy(reals, collective.words, 24)
    if op == OP_SUM:
        return reals[1] == members * code and reals[2] == members * code * code
    return reals[1] == -reals[2]


def take_number(
    collective: pointer[Collective], number: pointer[Number], op: cython.int
) -> cython.bint:
    """After that reduction, put its result in ``number`` if it is the answer. Tell if it is."""
    bitwise: cython.bint = op in (OP_AND, OP_OR)
    if number.kind in b"fc" and (bitwise or number.kind == ord("c") or number.itemsize > 8):
        return False
    if not numbers_alike(collective, number, op):
        return False
    if bitwise:
        number.whole = collective.words[0]
    else:
        memcpy(address(number.real), collective.words, 8)
        if number.kind != ord("f"):
            number.whole = cast(int64_t, number.real)
    count_as(address(collective.request), _ALLREDUCE, number.itemsize)
    return True


def header_word(
    as_text: cython.bint, form: cython.int, type_number: cython.int, ndim: cython.int
) -> int64_t:
    """Return the first word of a bcast's header, which has a byte for each argument."""
    return as_text << 24 | form << 16 | type_number << 8 | ndim


def plan_header(collective: pointer[Collective], root: cython.int) -> cython.void:
    """Plan the broadcast of a header, which the root has put in the collective's words."""
    collective.element.code = _BYTE
    plan(collective, _HEADER, 16, root, 0)
    plan_words(collective, BROADCAST, 16)
    collective.request.call.root = root


def count_scalar_bcast(collective: pointer[Collective], itemsize: Py_ssize_t) -> cython.void:
    """Count a header that has turned out to be a whole bcast."""
    count_as(address(collective.request), _BCAST, itemsize)
