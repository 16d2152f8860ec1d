# cython: language_level=3
"""The arguments of puts, gets and signals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.arguments import checks, integers, numbers
from cython.cimports.pyshmem.arguments.contexts import context_of, settle
from cython.cimports.pyshmem.core import access, rma
from cython.cimports.pyshmem.core.failures import ALL_ELEMENTS, raise_for
from cython.cimports.pyshmem.transport.atomic import ADD, SET, UINT64
from cython.cimports.pyshmem.transport.view import View, view_of

from pyshmem import errors
from pyshmem.constants import SIGNAL

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.transfers import Context, Signal

cnp.import_array()

_SIGNAL_OPS = declare(dict, {SIGNAL.SET: SET, SIGNAL.ADD: ADD, "set": SET, "add": ADD})


def transfer(
    context: pointer[Context],
    putting: cython.bint,
    target: object,
    source: object,
    pe: int64_t,
    size: object,
    blocking: cython.bint,
) -> cython.int:
    """Make a put or get."""
    return _transfer(context, putting, target, source, pe, _count(size), blocking, NULL)


@cython.cfunc
@cython.exceptval(-1)
def _transfer(
    context: pointer[Context],
    putting: cython.bint,
    target: object,
    source: object,
    pe: int64_t,
    size: Py_ssize_t,
    blocking: cython.bint,
    then: pointer[Signal],
) -> cython.int:
    written: cnp.ndarray = checks.writable(target, "target")
    read: cnp.ndarray = checks.readable(source, "source")
    checks.same_dtype(written, read)
    if read.descr.type_num == cnp.NPY_VOID and (pairs := _field_pairs(written, read)):
        if then:
            raise_for(rma.check_signal(context, then.word, pe))
        for written, read in pairs:
            last: cython.bint = written is pairs[len(pairs) - 1][0]
            _transfer(context, putting, written, read, pe, size, blocking, then if last else NULL)
        return 0
    to = declare(View)
    view_of(address(to), written, checks.size_of(written))
    fro = declare(View)
    view_of(address(fro), read, checks.size_of(read))
    status: cython.int
    if then:
        status = rma.put_signal(
            context, address(to), address(fro), size, then.word, then.op, then.value, blocking, pe
        )
    else:
        status = rma.transfer(context, putting, address(to), address(fro), size, blocking, pe)
    return settle(status, context, pe, read if putting else written) if status else 0


def transfer_blocks(
    ctx: object,
    putting: cython.bint,
    target: object,
    source: object,
    pe: object,
    tst: object,
    sst: object,
    bsize: object,
    nblocks: object,
) -> cython.int:
    """Make a strided put or get."""
    context: pointer[Context] = context_of(ctx)
    written: cnp.ndarray = checks.writable(target, "target")
    read: cnp.ndarray = checks.readable(source, "source")
    checks.same_dtype(written, read)
    if read.descr.type_num == cnp.NPY_VOID and (pairs := _field_pairs(written, read)):
        for written, read in pairs:
            transfer_blocks(ctx, putting, written, read, pe, tst, sst, bsize, nblocks)
        return 0
    to = declare(View)
    view_of(address(to), written, checks.size_of(written))
    fro = declare(View)
    view_of(address(fro), read, checks.size_of(read))
    peer: int64_t = integers.whole(pe, "pe")
    status: cython.int = rma.transfer_blocks(
        context,
        putting,
        address(to),
        address(fro),
        integers.whole(tst, "tst"),
        integers.whole(sst, "sst"),
        integers.whole(bsize, "bsize"),
        _count(nblocks),
        peer,
    )
    return settle(status, context, peer, read if putting else written) if status else 0


@cython.cfunc
def _field_pairs(target: cnp.ndarray, source: cnp.ndarray) -> list[object]:
    """Pair up the runs of fields of records with gaps, which are moved one by one."""
    parts = checks.parts(target)
    return [] if parts is None else list(zip(parts, checks.parts(source), strict=True))


@cython.cfunc
@cython.inline
@cython.exceptval(-1, check=True)
def _count(size: object) -> Py_ssize_t:
    return ALL_ELEMENTS if size is None else max(integers.whole(size, "size"), ALL_ELEMENTS + 1)


def put_value(ctx: object, target: object, value: object, pe: object) -> cython.int:
    """Put one element."""
    context: pointer[Context] = context_of(ctx)
    peer: int64_t = integers.whole(pe, "pe")
    array: cnp.ndarray = checks.single(checks.writable(target, "target"), "target")
    type: cython.int = numbers.plain_type(array.descr)
    if type < 0:
        element = checks.single(numbers.exactly(value, array.descr, "value"), "value")
        return _transfer(context, True, array, element, peer, ALL_ELEMENTS, True, NULL)
    bits: uint64_t = numbers.to_bits(value, type, "value")
    data: p_char = cnp.PyArray_BYTES(array)
    return raise_for(access.put_word(context, data, bits, 8 if type & 1 else 4, peer))


def get_value(ctx: object, source: object, pe: object) -> object:
    """Get one element."""
    context: pointer[Context] = context_of(ctx)
    peer: int64_t = integers.whole(pe, "pe")
    array: cnp.ndarray = checks.single(checks.readable(source, "source"), "source")
    type: cython.int = numbers.plain_type(array.descr)
    if type < 0:
        element = np.zeros((), array.descr)
        _transfer(context, False, element, array, peer, ALL_ELEMENTS, True, NULL)
        return element[()]
    bits: uint64_t = 0
    data: p_char = cnp.PyArray_BYTES(array)
    raise_for(access.get_word(context, data, address(bits), 8 if type & 1 else 4, peer))
    return numbers.from_bits(bits, type)


def signal_word(signal: object) -> p_char:
    """Return the address of a ``signal`` argument."""
    array: cnp.ndarray = checks.writable(signal, "signal")
    if numbers.plain_type(array.descr) != UINT64:
        raise errors.DTypeError(f"signal must have dtype uint64, not {array.dtype}; use new_signal")
    return cnp.PyArray_BYTES(checks.single(array, "signal"))


def signal(ctx: object, signal: object, op: cython.int, value: object, pe: object) -> cython.int:
    """Set or add to a signal."""
    context: pointer[Context] = context_of(ctx)
    bits: uint64_t = numbers.to_bits(value, UINT64, "value")
    return raise_for(rma.signal(context, signal_word(signal), op, bits, integers.whole(pe, "pe")))


def put_signal(
    ctx: object,
    target: object,
    source: object,
    pe: object,
    signal: object,
    value: object,
    sigop: object,
    size: object,
    blocking: cython.bint,
) -> cython.int:
    """Make a put that a signal follows."""
    context: pointer[Context] = context_of(ctx)
    then: Signal = Signal(
        word=signal_word(signal),
        op=integers.named(_SIGNAL_OPS, sigop, "sigop"),
        value=numbers.to_bits(value, UINT64, "value"),
    )
    peer: int64_t = integers.whole(pe, "pe")
    return _transfer(context, True, target, source, peer, _count(size), blocking, address(then))


def signal_fetch(signal: object) -> object:
    """Read one of this PE's signals."""
    context_of(None)
    value: uint64_t = 0
    raise_for(rma.signal_fetch(signal_word(signal), address(value)))
    return value
