"""The queries, and the few rare calls that compiled code makes through Python."""

from functools import partial
from typing import Any

from numba.core import cgutils, types
from numba.extending import overload, overload_method

import pyshmem
from pyshmem.numba import handles
from pyshmem.numba.call import JitCall
from pyshmem.numba.declaring import Types, declare
from pyshmem.numba.symbols import INT, WORD


def _ask(entry: str, call: JitCall) -> Any:
    return call.builder.sext(call.checked(entry, call.handle("team")), WORD)


def _pe_accessible(call: JitCall) -> Any:
    return call.builder.icmp_unsigned("<", call.integer("pe"), _ask("n_pes", call))


def _answers(call: JitCall) -> Any:
    return call.builder.icmp_signed(">", call.invoke("n_pes", call.handle("team")), INT(0))


def _through_python(function: Any, call: JitCall) -> Any:
    """Take the GIL, and call the function itself."""
    context, builder = call.context, call.builder
    python, environment = context.get_python_api(builder), context.get_env_manager(builder)
    result = call.stored(context.get_constant_null(call.result))
    gil = python.gil_ensure()
    objects = []
    for name, type in call.types.items():
        context.nrt.incref(builder, type, call.values[name])  # boxing takes a reference
        objects.append(python.from_native_value(type, call.values[name], environment))
    callee = python.unserialize(python.serialize_object(function))
    with builder.if_then(cgutils.is_null(builder, python.err_occurred())):
        returned = python.call_function_objargs(callee, objects)
        with builder.if_then(cgutils.is_not_null(builder, returned)):
            builder.store(python.to_native_value(call.result, returned).value, result)
            python.decref(returned)
    status = call.invoke("hold_current")
    for reference in [callee, *objects]:
        python.decref(reference)
    python.gil_release(gil)
    call.raise_for(status)
    return builder.load(result)


def _type_ptr(given: Types) -> Any:
    return types.Optional(given["target"])


# Stand-ins for the methods of Team, since only a function can be declared.
def _my_pe(team: Any) -> Any:
    return team.my_pe()


def _n_pes(team: Any) -> Any:
    return team.n_pes()


def _is_alive(team: Any) -> Any:
    return bool(team)


def _translate_pe(origin: Any, pe: Any = None, team: Any = None) -> Any:
    return origin.translate_pe(pe, team)


for _function in (pyshmem.my_pe, _my_pe):
    declare(_function, partial(_ask, "my_pe"), types.int64)
for _function in (pyshmem.n_pes, _n_pes):
    declare(_function, partial(_ask, "n_pes"), types.int64)
for _function in (pyshmem.query_initialized, _is_alive):
    declare(_function, _answers, types.boolean)
declare(pyshmem.pe_accessible, _pe_accessible, types.boolean)

_RARE: dict[Any, Any] = {
    pyshmem.addr_accessible: types.boolean,
    pyshmem.ptr: _type_ptr,
    pyshmem.team_ptr: _type_ptr,
    pyshmem.query_thread: types.IntEnumMember(pyshmem.THREAD, types.int64),
    pyshmem.info_get_version: types.UniTuple(types.int64, 2),
    pyshmem.info_get_name: types.unicode_type,
    pyshmem.global_exit: types.none,
    pyshmem.pcontrol: types.none,
    _translate_pe: types.int64,
}
for _rare, _returns in _RARE.items():
    declare(_rare, partial(_through_python, _rare), _returns, writes=False)


@overload_method(handles.TeamType, "my_pe", strict=False)
def _team_my_pe(team: Any) -> Any:
    return lambda team: _my_pe(team)


@overload_method(handles.TeamType, "n_pes", strict=False)
def _team_n_pes(team: Any) -> Any:
    return lambda team: _n_pes(team)


@overload_method(handles.TeamType, "translate_pe", strict=False)
def _team_translate_pe(origin: Any, pe: Any = None, team: Any = None) -> Any:
    return lambda origin, pe=None, team=None: _translate_pe(origin, pe, team)


@overload(bool, strict=False)
def _team_bool(team: Any) -> Any:
    return (lambda team: _is_alive(team)) if team == handles.TEAM else None
