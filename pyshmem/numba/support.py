# cython: language_level=3
"""What the code that Numba generates needs at run time beside the table.

These take the GIL themselves. They are compiled because a ctypes callback would swallow a Ctrl-C.
Those that can fail hold the exception for their thread and return ``RAISED``.
"""

from __future__ import annotations

import pickle
from typing import Any

import cython
import numpy as np
from cython import address, cast, declare, p_char, p_const_char, p_void, pointer, size_t
from cython.cimports.cpython.exc import PyErr_Occurred
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.arguments import checks, conditions, contexts, integers, numbers
from cython.cimports.pyshmem.core import access, ordering
from cython.cimports.pyshmem.core.failures import raise_for
from cython.cimports.pyshmem.core.state import Context, state
from cython.cimports.pyshmem.core.table import table
from cython.cimports.pyshmem.transport.link import link
from cython.cimports.scoll.checking.codes import mix
from cython.cimports.scoll.platform.intrinsics import RELAXED, fetch_add, load, store
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, RAISED, hold, raise_held
from numba.core.runtime.nrt import MemInfo

from pyshmem import errors
from pyshmem.diagnostics import parallel_loops
from pyshmem.numba.choices import CHOICES

_recently_kept = declare(uint64_t[256])  # hashes of calls of ``keep`` that need not be repeated
_owners = declare(uint64_t, 0)  # how many ``_Owner`` there are


def take_held() -> Any:
    """Return the exception that this thread holds."""
    try:
        raise_held()
    except BaseException as error:
        return error


def hold_status(status: cython.int) -> cython.int:
    """Hold the exception for a negative status."""
    if status == RAISED:
        return RAISED
    with cython.gil:
        return _hold_status(status)


@cython.cfunc
@cython.exceptval(check=False)
def _hold_status(status: cython.int) -> cython.int:
    try:
        return raise_for(status)
    except BaseException as error:
        return hold(error)


def hold_current() -> cython.int:
    """Hold the exception that is set in this thread, if there is one, and clear it."""
    with cython.gil:
        return _hold_current()


@cython.cfunc
@cython.exceptval(check=False)
def _hold_current() -> cython.int:
    try:
        return _propagate()
    except BaseException as error:
        return hold(error)


@cython.cfunc
@cython.exceptval(-1, check=False)
def _propagate() -> cython.int:
    return -1 if PyErr_Occurred() else OK


def check(
    rule: p_const_char, name: p_const_char, kind: p_const_char, data: p_char, nbytes: int64_t
) -> cython.int:
    """Have Python's own check judge a value that the generated code did not accept.

    ``kind`` is the value's dtype, or the encoding of a string. The result is that of a "choice".
    """
    with cython.gil:
        return _check(rule, name, kind, data, nbytes)


@cython.cfunc
@cython.exceptval(check=False)
def _check(
    rule: p_const_char, name: p_const_char, kind: p_const_char, data: p_char, nbytes: int64_t
) -> cython.int:
    try:
        raw: bytes = data[:nbytes]
        form = kind.decode("ascii")
        value = (
            raw.decode(form, "replace")
            if form.startswith(("latin", "utf"))
            else np.frombuffer(raw, form).item()
        )
        return _judge(name.decode("ascii"), value, *rule.decode("ascii").split())
    except BaseException as error:
        return hold(error)


def _judge(name: str, value: Any, rule: str, detail: str = "") -> int:
    if rule == "choice":
        return integers.named(CHOICES[detail], value, name)
    if rule == "single":
        checks.single(np.broadcast_to(0, value), name)
    elif rule == "seconds":
        conditions.seconds(value)
    elif rule == "fits":
        numbers.exactly(value, np.dtype(detail), name)
    elif rule == "bitwise":
        numbers.word_type(np.dtype(detail), False)
    elif rule == "entries":
        raise errors.SizeError(
            f"{name} has {int(value.real)} entries for {int(value.imag)} elements"
        )
    elif rule == "one":
        raise errors.ArgumentError(f"AMO_INC adds one, but value is {value!r}; use AMO_ADD")
    raise errors.ArgumentError(f"{name} cannot be {value!r}")


def find_dtype(pickled: p_const_char, nbytes: int64_t, handle: pointer[p_void]) -> cython.int:
    """Find the handle of a dtype. Cached code cannot contain it, since it is an address."""
    with cython.gil:
        return _find_dtype(pickled, nbytes, handle)


@cython.cfunc
@cython.exceptval(check=False)
def _find_dtype(pickled: p_const_char, nbytes: int64_t, handle: pointer[p_void]) -> cython.int:
    try:
        return table.dtype_of(pickle.loads(pickled[:nbytes]), handle)
    except BaseException as error:
        return hold(error)


@cython.cclass
class _Owner:
    """A reference to the memory of one of Numba's arrays."""

    memory: object

    def __init__(self, meminfo: int) -> None:
        fetch_add(address(_owners), 1, RELAXED)
        memory = MemInfo(meminfo)  # which gives up a reference when it is dropped
        memory.acquire()
        self.memory = memory

    def __dealloc__(self) -> None:
        fetch_add(address(_owners), -1, RELAXED)


def keep(ctx: p_void, pe: int64_t, meminfo: p_void) -> cython.int:
    """Keep an array's memory alive while the context's operations so far on ``pe`` may use it."""
    context: pointer[Context] = cast(pointer[Context], ctx) if ctx else address(state.default)
    if not meminfo or not context.outbox:
        return OK
    # It is kept until the newest packet is finished, which serves for all that join that packet.
    peer: cython.int = access.job_pe(context, pe)
    place: uint64_t = mix(mix(cast(size_t, meminfo), cast(size_t, context.outbox)), peer)
    call: uint64_t = mix(mix(place, state.epoch), load(address(context.outbox.packets), RELAXED))
    recent: pointer[uint64_t] = address(_recently_kept[place & 255])
    if load(recent, RELAXED) == call and not link.window:
        return OK
    with cython.gil:
        status: cython.int = _keep(context, pe, meminfo)
    if status == OK:
        store(recent, call, RELAXED)
    return status


@cython.cfunc
@cython.exceptval(check=False)
def _keep(context: pointer[Context], pe: int64_t, meminfo: p_void) -> cython.int:
    try:
        contexts.settle(IN_PROGRESS, context, pe, _Owner(cast(size_t, meminfo)))
    except BaseException as error:
        return hold(error)
    return OK


def let_go() -> cython.int:
    """After a call that completes operations, drop what was kept for those."""
    if not load(address(_owners), RELAXED):
        return OK
    with cython.gil:
        return _let_go()


@cython.cfunc
@cython.exceptval(check=False)
def _let_go() -> cython.int:
    try:
        return contexts.completed(OK)
    except BaseException as error:
        return hold(error)


def enter_loop() -> cython.int:
    """Note that this thread starts a ``prange`` loop."""
    with cython.gil:
        return _enter_loop()


@cython.cfunc
@cython.exceptval(check=False)
def _enter_loop() -> cython.int:
    try:
        parallel_loops.enter()
    except BaseException as error:
        return hold(error)
    return OK


def leave_loop() -> cython.int:
    """Fail if an iteration has. Complete the operations, whose arrays a loop's body cannot keep."""
    with cython.gil:
        status: cython.int = _leave_loop()
    if status == OK and state.running:
        status = ordering.release()
    return status


@cython.cfunc
@cython.exceptval(check=False)
def _leave_loop() -> cython.int:
    status: cython.int = _hold_current()  # of an iteration that this thread ran itself
    try:
        first = parallel_loops.leave()
    except BaseException as error:
        first = error
    return status if first is None else hold(first)


ADDRESSES = {
    "hold_status": cast(size_t, hold_status),
    "hold_current": cast(size_t, hold_current),
    "check": cast(size_t, check),
    "find_dtype": cast(size_t, find_dtype),
    "keep": cast(size_t, keep),
    "let_go": cast(size_t, let_go),
    "enter_loop": cast(size_t, enter_loop),
    "leave_loop": cast(size_t, leave_loop),
}
