"""Waits and tests on symmetric integers, and locks."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.errors import TypingError
from numba.cpython.listobj import ListInstance
from numba.extending import overload_method
from numba.np.numpy_support import as_dtype

import pyshmem
from pyshmem.core.conditions import ALL, ANY, SOME  # type: ignore[attr-defined]
from pyshmem.numba import conversion, handles
from pyshmem.numba.call import JitCall
from pyshmem.numba.conversion import NUMBERS
from pyshmem.numba.declaring import Types, declare, dtype_name, require_number
from pyshmem.numba.emitter import NULL
from pyshmem.numba.sequences import flat_copy, require_sequence, temporary
from pyshmem.numba.symbols import WORD

_INDICES = types.List(types.int64)
_COUNT, _SEEN = 7, 8  # fields of the table's Watch


def _watched(given: Types) -> str:
    return next(name for name in ("ivars", "ivar", "signal") if name in given)


def _type_poll(result: Any, given: Types) -> Any:
    name = _watched(given)
    if not isinstance(given[name].dtype, types.Integer | types.Boolean):
        raise TypingError(f"{name} must hold integers, not {dtype_name(given[name].dtype)}")
    if "values" in given:
        require_sequence(given, "values", NUMBERS)
    else:
        require_number(given, "value")
    if given.get("status", types.none) != types.none:
        require_sequence(given, "status", NUMBERS)
    return result


def _empty_words(count: int) -> Any:
    return np.empty(count, np.int64)


def _per_element(call: JitCall, stack: ExitStack, name: str, dtype: Any, count: Any) -> Any:
    """Return a copy of an argument that needs an entry for each of ``count`` elements."""
    copy = stack.enter_context(flat_copy(call, name, dtype))
    sizes = [call.cast(size, types.int64, types.float64) for size in (copy.nitems, count)]
    both = cgutils.make_anonymous_struct(call.builder, sizes)
    enough = call.builder.icmp_signed(">=", copy.nitems, count)
    call.require(enough, "entries", name, types.complex128, both)
    return copy


def _value_words(call: JitCall, stack: ExitStack, type: Any, count: Any) -> Any:
    """Return the address of the ``values`` as 64-bit words. Each has to fit ``type``."""
    builder, given = call.builder, types.unliteral(call.types["values"].dtype)
    values = _per_element(call, stack, "values", as_dtype(given), count)
    words = stack.enter_context(temporary(call, _empty_words, np.int64, types.int64, count))
    with cgutils.for_range(builder, count) as loop:
        value = call.element_at(given, builder.gep(values.data, [loop.index]))
        word = call.cast(conversion.exactly(call, "values", value, given, type), type)
        builder.store(word, builder.gep(words.data, [loop.index]))
    return words.data


def _poll(function: str, mode: int, call: JitCall) -> Any:
    builder, name = call.builder, _watched(call.types)
    type, count = call.types[name].dtype, call.array(name).nitems
    if name != "ivars":
        call.single(name)
    outcomes = builder.sext(call.choice("cmp", "cmp"), WORD)
    value = call.cast(call.number("value", type), type) if call.has("value") else WORD(0)
    timeout = [call.seconds()] if "timeout" in call.types else []
    dtype = call.dtype(type)
    with ExitStack() as stack:
        values = _value_words(call, stack, type, count) if call.has("values") else NULL
        skipped, found = NULL, cgutils.alloca_once(builder, WORD)
        if call.has("status"):
            skipped = _per_element(call, stack, "status", np.bool_, count).data
        if mode == SOME:
            room = temporary(call, _empty_words, np.int64, types.int64, count)
            found = stack.enter_context(room).data
        question = call.text(function), WORD(mode), outcomes, value, values, skipped
        watch = call.struct(*question, found, WORD(0), WORD(0))
        entry = "wait" if timeout else "test"
        status = call.invoke(entry, call.described(name), dtype, watch, *timeout)
        result = _answer(call, mode, status, builder.load(watch), found)
    call.raise_for(status)
    return result


def _answer(call: JitCall, mode: int, status: Any, watch: Any, found: Any) -> Any:
    context, builder = call.context, call.builder
    count = builder.extract_value(watch, _COUNT)
    if mode == SOME:
        indices = ListInstance.allocate(context, builder, _INDICES, count)
        indices.size = count
        with cgutils.for_range(builder, count) as loop:
            indices.inititem(loop.index, builder.load(builder.gep(found, [loop.index])))
        return indices.value
    if mode == ANY:
        index = context.make_optional_value(builder, types.int64, builder.load(found))
        nothing = context.make_optional_none(builder, types.int64)
        return builder.select(call.is_equal(count, 0), nothing, index)
    if call.result == types.boolean:
        return call.is_equal(status, 0)
    return builder.extract_value(watch, _SEEN)


def _declare_poll(name: str, mode: int, result: Any) -> None:
    emit, returns = partial(_poll, name, mode), partial(_type_poll, result)
    declare(getattr(pyshmem, name), emit, returns)


_declare_poll("signal_wait_until", ALL, types.uint64)
for _verb, _of_all in (("wait_until", types.none), ("test", types.boolean)):
    _declare_poll(_verb, ALL, _of_all)
    for _vector in ("", "_vector"):
        _declare_poll(f"{_verb}_all{_vector}", ALL, _of_all)
        _declare_poll(f"{_verb}_any{_vector}", ANY, types.Optional(types.int64))
        _declare_poll(f"{_verb}_some{_vector}", SOME, _INDICES)


def _test_lock(call: JitCall) -> Any:
    return call.is_equal(call.checked("test_lock", call.handle("lock")), 1)


declare(
    pyshmem.set_lock, lambda call: call.checked("set_lock", call.handle("lock"), call.seconds())
)
declare(pyshmem.test_lock, _test_lock, types.boolean)
declare(pyshmem.clear_lock, lambda call: call.completing("clear_lock", call.handle("lock")))


@overload_method(handles.LockType, "acquire", strict=False)
def _acquire(lock: Any, blocking: Any = True, timeout: Any = None) -> Any:
    def acquire(lock: Any, blocking: Any = True, timeout: Any = None) -> Any:
        if not blocking:
            return not pyshmem.test_lock(lock)
        pyshmem.set_lock(lock, timeout=timeout)
        return True

    return acquire


@overload_method(handles.LockType, "release", strict=False)
def _release(lock: Any) -> Any:
    return lambda lock: pyshmem.clear_lock(lock)
