"""Barriers, the collectives that fill a target, and ``allreduce`` and ``bcast`` of numbers."""

from functools import partial
from typing import Any

from numba.core import types
from numba.core.errors import TypingError
from numba.extending import overload_method

import pyshmem
from pyshmem.core.plans import BEFORE_OWN, OF_ALL, UP_TO_OWN  # type: ignore[attr-defined]
from pyshmem.numba import handles
from pyshmem.numba.call import JitCall
from pyshmem.numba.choices import CHOICES
from pyshmem.numba.conversion import NUMBERS
from pyshmem.numba.declaring import Types, declare, dtype_name
from scoll.platform.status import RAISED  # type: ignore[attr-defined]

_BITWISE = ("and", "or", "xor")


def _fill(entry: str, call: JitCall, *details: Any) -> None:
    status = call.invoke(entry, call.handle("team"), *call.arrays(), call.size(), *details)
    with call.unless(call.builder.not_(call.is_equal(status, RAISED))):
        for name in ("target", "source"):  # MPI may go on using them, so they are never freed
            call.context.nrt.incref(call.builder, call.types[name], call.values[name])
    call.raise_for(status)


def _named_op(given: Types) -> str:
    return given.get("op.literal", "").strip().lower()


def _check_reduction(op: str, type: Any) -> None:
    if op in _BITWISE and not isinstance(type, types.Integer | types.Boolean):
        raise TypingError(f"{op} takes integers and bools, not {dtype_name(type)}")
    if not isinstance(type, (*NUMBERS, types.NPDatetime, types.NPTimedelta)):
        raise TypingError(f"reductions take numbers, not {dtype_name(type)}")


def _type_reduce(op: str | None, given: Types) -> Any:
    _check_reduction(op or _named_op(given), given["source"].dtype)
    return types.none


def _reduce(scope: int, op: str | None, call: JitCall) -> None:
    _fill("reduce", call, scope, CHOICES["op"][op] if op else call.choice("op", "op"))


def _declare_reduce(name: str, scope: int, op: str | None) -> None:
    declare(getattr(pyshmem, name), partial(_reduce, scope, op), partial(_type_reduce, op))


def _type_number(instead: str, given: Types) -> Any:
    if not isinstance(given["x"], NUMBERS):
        raise TypingError(
            f"in compiled code x must be a number on every PE, not {given['x']}; "
            f"for arrays use {instead}"
        )
    return given["x"]


def _type_allreduce(given: Types) -> Any:
    type = _type_number("reduce", given)
    _check_reduction(_named_op(given), type)
    counts = type == types.boolean and _named_op(given) not in (*_BITWISE, "min", "max")
    return types.int64 if counts else type


def _on_number(entry: str, call: JitCall, detail: Any) -> Any:
    x = call.cast(call.values["x"], call.types["x"], call.result)
    number = call.stored(call.context.get_value_as_data(call.builder, call.result, x))
    call.checked(entry, call.handle("team"), number, call.dtype(call.result), detail)
    return call.element_at(call.result, number)


declare(pyshmem.barrier_all, lambda call: call.completing("barrier_all"))
for _sync in (pyshmem.sync, pyshmem.sync_all):
    declare(_sync, lambda call: call.checked("sync", call.handle("team")))

declare(pyshmem.broadcast, lambda call: _fill("broadcast", call, call.integer("root")))
for _name in ("collect", "fcollect", "alltoall"):
    declare(getattr(pyshmem, _name), partial(_fill, _name))
declare(
    pyshmem.alltoalls, lambda call: _fill("alltoalls", call, *map(call.integer, ["tst", "sst"]))
)

_declare_reduce("reduce", OF_ALL, None)
for _op in pyshmem.OP:
    _declare_reduce(f"{_op}_reduce", OF_ALL, _op.value)
_declare_reduce("sum_inscan", UP_TO_OWN, "sum")
_declare_reduce("sum_exscan", BEFORE_OWN, "sum")

declare(
    pyshmem.allreduce,
    lambda call: _on_number("allreduce", call, call.choice("op", "op")),
    _type_allreduce,
)
declare(
    pyshmem.bcast,
    lambda call: _on_number("bcast", call, call.integer("root")),
    partial(_type_number, "broadcast"),
)


@overload_method(handles.TeamType, "sync", strict=False)
def _team_sync(team: Any) -> Any:
    return lambda team: pyshmem.sync(team)
