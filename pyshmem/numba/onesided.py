"""Puts, gets, atomics, signals and their ordering."""

from functools import partial
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.errors import TypingError
from numba.extending import overload_method
from numba.np.numpy_support import as_dtype

import pyshmem
from pyshmem.numba import direct, handles
from pyshmem.numba.call import ALL_ELEMENTS, JitCall
from pyshmem.numba.choices import CHOICES, INC
from pyshmem.numba.conversion import NUMBERS
from pyshmem.numba.declaring import Types, declare, dtype_name, require_number
from pyshmem.numba.emitter import NULL
from pyshmem.numba.sequences import flat_copy, require_sequence
from pyshmem.numba.symbols import INT, POINTER, WORD
from pyshmem.transport import atomic

_CODES: Any = atomic  # whose constants only its .pxd declares
_WORD_TYPES = {
    getattr(types, name): getattr(atomic, name.upper())
    for name in ("uint32", "uint64", "int32", "int64", "float32", "float64")
}


def _transfer(putting: bool, blocking: bool, call: JitCall) -> None:
    remote, local = ("target", "source") if putting else ("source", "target")

    def through_the_table() -> None:
        ctx, pe = call.handle("ctx"), call.integer("pe")
        status = call.invoke("transfer", ctx, putting, *call.arrays(), call.size(), blocking, pe)
        call.settle(status, local)

    size, builder = _word_size(call.types[remote].dtype), call.builder
    if not size or call.has("size"):
        through_the_table()
        return
    there, here = call.array(remote), call.array(local)
    single = builder.and_(call.is_equal(there.nitems, 1), call.is_equal(here.nitems, 1))
    with builder.if_else(single) as (one, several):
        with one:
            word, own = builder.bitcast(there.data, POINTER), here.data
            if putting:
                _put_word(call, word, direct.load_private(call, own, size), size)
            elif blocking:
                direct.store_private(call, own, _get_word(call, word, size), size)
            else:
                _get_word_nbi(call, own, word, size)
        with several:
            through_the_table()


def _put_word(call: JitCall, word: Any, bits: Any, size: int) -> None:
    with direct.near_or_else(call, word, size) as (copy, near, otherwise):
        with near:
            direct.store(call, copy, bits)
        with otherwise:
            call.checked("put_word", call.handle("ctx"), word, bits, size, call.integer("pe"))


def _get_word(call: JitCall, word: Any, size: int) -> Any:
    bits, got = (cgutils.alloca_once(call.builder, WORD) for _ in range(2))
    with direct.near_or_else(call, word, size) as (copy, near, otherwise):
        with near:
            call.builder.store(direct.load(call, copy), bits)
        with otherwise:  # a place of its own, so that ``bits`` can be a register
            call.checked("get_word", call.handle("ctx"), word, got, size, call.integer("pe"))
            call.builder.store(call.builder.load(got), bits)
    return call.builder.load(bits)


def _get_word_nbi(call: JitCall, own: Any, word: Any, size: int) -> None:
    with direct.near_or_else(call, word, size) as (copy, near, otherwise):
        with near:
            direct.store_private(call, own, direct.load(call, copy), size)
        with otherwise:
            ctx, pe = call.handle("ctx"), call.integer("pe")
            call.settle(call.invoke("get_word_nbi", ctx, own, word, size, pe), "target")


def _transfer_blocks(putting: bool, call: JitCall) -> None:
    strides = call.integer("tst"), call.integer("sst")
    blocks = (
        (call.integer("bsize"), call.size("nblocks")) if call.has("bsize") else (1, call.size())
    )
    ctx, pe = call.handle("ctx"), call.integer("pe")
    status = call.invoke("transfer_blocks", ctx, putting, *call.arrays(), *strides, *blocks, pe)
    call.settle(status, "source" if putting else "target")


def _word_size(type: Any) -> int:
    """Return the size of an element that ``put_word`` and ``get_word`` can move, or else 0."""
    size = as_dtype(type).itemsize
    return size if size in (1, 2, 4, 8) and as_dtype(type).kind in "biufcmM" else 0


def _move_element(call: JitCall, putting: bool, name: str, element: Any) -> None:
    """Put or get an element that is no word, from or to the address ``element``."""
    far, near = call.described(name), call.struct(element, WORD(0), NULL, NULL)
    arrays = (far, near) if putting else (near, far)
    ctx, dtype, pe = call.handle("ctx"), call.dtype(call.types[name].dtype), call.integer("pe")
    call.checked("transfer", ctx, putting, *arrays, dtype, ALL_ELEMENTS, True, pe)


def _type_p(given: Types) -> Any:
    element = given["target"].dtype
    if isinstance(element, NUMBERS):
        require_number(given, "value")
    elif given["value"] != element:
        raise TypingError(f"value must have dtype {dtype_name(element)}, not be {given['value']}")
    return types.none


def _p(call: JitCall) -> None:
    type, word = call.types["target"].dtype, call.single("target")
    if size := _word_size(type):
        _put_word(call, word, call.bits("value", type), size)
    else:
        data = call.context.get_value_as_data(call.builder, type, call.number("value", type))
        _move_element(call, True, "target", call.stored(data))


def _type_g(given: Types) -> Any:
    if isinstance(given["source"].dtype, types.Record):
        raise TypingError("compiled code has no records outside arrays, so use get in place of g")
    return given["source"].dtype


def _g(call: JitCall) -> Any:
    word = call.single("source")
    if size := _word_size(call.result):
        element = call.stored(_get_word(call, word, size))
    else:
        element = cgutils.alloca_once(call.builder, call.context.get_data_type(call.result))
        _move_element(call, False, "source", element)
    return call.element_at(call.result, element)


def _type_atomic(op: int | None, returns: bool, given: Types) -> Any:
    type = given["source" if "source" in given else "target"].dtype
    if op is None:
        op = CHOICES["amo"].get(given.get("op.literal", "").strip().lower())
    floats = op in (None, _CODES.FETCH, _CODES.SET, _CODES.ADD)
    if type not in _WORD_TYPES or (isinstance(type, types.Float) and not floats):
        kinds = "integers or floats" if floats else "integers"
        raise TypingError(f"this atomic takes 32- and 64-bit {kinds}, not {dtype_name(type)}")
    for name in given.keys() & {"value", "cond"}:
        if not (op == INC and given[name] == types.none):
            require_number(given, name)
    return type if returns else types.none


def _chosen_operation(call: JitCall, type: Any) -> tuple[Any, Any]:
    """Return the operation that an ``op`` names, and its value."""
    builder, op = call.builder, call.choice("op", "amo")
    increments = call.is_equal(op, INC)
    bits = call.bits("value", type) if call.has("value") else WORD(1)
    if isinstance(type, types.Float):
        takes_floats = builder.icmp_signed("<=", op, INT(_CODES.ADD))
        call.require(takes_floats, f"bitwise {type}", "op", types.int32, op)
    elif call.has("value"):
        valid = builder.or_(builder.not_(increments), call.is_equal(bits, 1))
        call.require(valid, "one", "value", call.types["value"], call.values["value"])
    return builder.select(increments, INT(_CODES.ADD), op), bits


def _atomic(op: Any, call: JitCall) -> Any:
    name = "source" if "source" in call.types else "target"
    type, word = call.types[name].dtype, call.single(name)
    if op is None:
        op, bits = _chosen_operation(call, type)
    elif op == INC:
        op, bits = _CODES.ADD, WORD(1)
    else:
        bits = call.bits("value", type) if call.has("value") else WORD(0)
    cond = call.bits("cond", type) if call.has("cond") else WORD(0)
    builder, returns, later = call.builder, call.result != types.none, call.has("fetch")
    result, got = (cgutils.alloca_once(builder, WORD) for _ in range(2))
    old = call.single("fetch") if later else got if returns else NULL

    def through_the_table() -> None:
        operands = op, _WORD_TYPES[type], bits, cond, old
        ctx, pe = call.handle("ctx"), call.integer("pe")
        status = call.invoke("atomic", ctx, word, *operands, not later, pe)
        if later:
            call.settle(status, "fetch")
        else:
            call.raise_for(status)
            builder.store(builder.load(got), result)

    if direct.has_instruction(op, isinstance(type, types.Float)):
        with direct.near_or_else(call, word, type.bitwidth // 8) as (copy, near, otherwise):
            with near:
                held = direct.update(call, copy, op, bits, cond)
                builder.store(held, result)
                if later:
                    direct.store_private(call, old, held, type.bitwidth // 8)
            with otherwise:
                through_the_table()
    else:
        through_the_table()
    return call.element_at(type, result) if returns else None


def _declare_atomic(name: str, op: int | None, returns: bool) -> None:
    declare(getattr(pyshmem, name), partial(_atomic, op), partial(_type_atomic, op, returns))


def _type_signal(given: Types) -> Any:
    require_number(given, "value")
    return types.none


def _put_signal(blocking: bool, call: JitCall) -> None:
    signal = call.single("signal"), call.choice("sigop", "sigop"), call.bits("value", types.uint64)
    ctx, pe = call.handle("ctx"), call.integer("pe")
    status = call.invoke("put_signal", ctx, *call.arrays(), call.size(), *signal, blocking, pe)
    call.settle(status, "source")


def _signal(op: int, call: JitCall) -> None:
    word, bits = call.single("signal"), call.bits("value", types.uint64)
    call.checked("signal", call.handle("ctx"), word, op, bits, call.integer("pe"))


def _signal_fetch(call: JitCall) -> Any:
    value = cgutils.alloca_once(call.builder, WORD)
    call.checked("signal_fetch", call.single("signal"), value)
    return call.builder.load(value)


def _type_pe_quiet(given: Types) -> Any:
    require_sequence(given, "pes", types.Integer)
    return types.none


def _pe_quiet(call: JitCall) -> None:
    with flat_copy(call, "pes", np.int64) as pes:
        status = call.invoke("pe_quiet", call.handle("ctx"), pes.data, pes.nitems)
    call.raise_for(status)
    call.checked("let_go")


for _name, _putting in (("put", True), ("get", False)):
    declare(getattr(pyshmem, _name), partial(_transfer, _putting, True))
    declare(getattr(pyshmem, f"{_name}_nbi"), partial(_transfer, _putting, False))
    declare(getattr(pyshmem, f"i{_name}"), partial(_transfer_blocks, _putting))
    declare(getattr(pyshmem, f"ib{_name}"), partial(_transfer_blocks, _putting))
declare(pyshmem.p, _p, _type_p)
declare(pyshmem.g, _g, _type_g)

_FETCHING = {"fetch": _CODES.FETCH, "swap": _CODES.SET, "compare_swap": _CODES.COMPARE_SWAP}
_UPDATES: dict[Any, int | None] = {**CHOICES["amo"], "op": None}
for _name, _op in _UPDATES.items():
    _declare_atomic(f"atomic_{_name}", _op, returns=False)
    if _name != "set":
        _FETCHING[f"fetch_{_name}"] = _op
for _name, _op in _FETCHING.items():
    _declare_atomic(f"atomic_{_name}", _op, returns=True)
    _declare_atomic(f"atomic_{_name}_nbi", _op, returns=False)

declare(pyshmem.put_signal, partial(_put_signal, True), _type_signal)
declare(pyshmem.put_signal_nbi, partial(_put_signal, False), _type_signal)
declare(pyshmem.signal_set, partial(_signal, _CODES.SET), _type_signal)
declare(pyshmem.signal_add, partial(_signal, _CODES.ADD), _type_signal)
declare(pyshmem.signal_fetch, _signal_fetch, types.uint64)

declare(pyshmem.fence, lambda call: call.checked("fence", call.handle("ctx")))
declare(pyshmem.quiet, lambda call: call.completing("quiet", call.handle("ctx")))
declare(pyshmem.pe_quiet, _pe_quiet, _type_pe_quiet)


@overload_method(handles.CtxType, "fence", strict=False)
def _ctx_fence(ctx: Any) -> Any:
    return lambda ctx: pyshmem.fence(ctx)


@overload_method(handles.CtxType, "quiet", strict=False)
def _ctx_quiet(ctx: Any) -> Any:
    return lambda ctx: pyshmem.quiet(ctx)
