"""Numba's types for teams, contexts and locks.

In compiled code each is the table's handle, and a reference to the Python objects behind it.
"""

from typing import Any

from numba.core import types
from numba.core.errors import TypingError
from numba.core.imputils import lower_constant
from numba.extending import NativeValue, box, models, register_model, typeof_impl, unbox

import pyshmem
from pyshmem.numba.emitter import NULL, Emitter, call_by_name
from pyshmem.numba.symbols import INT


class HandleType(types.Type):
    """What the three types share."""

    kind: str  # the word with which the table's entry for its handles begins


class TeamType(HandleType):
    kind = "team"


class CtxType(HandleType):
    kind = "ctx"


class LockType(HandleType):
    kind = "lock"


TEAM, CTX, LOCK = TeamType("pyshmem.Team"), CtxType("pyshmem.Ctx"), LockType("pyshmem.Lock")

_PREDEFINED = ("TEAM_WORLD", "TEAM_SHARED", "TEAM_INVALID", "CTX_DEFAULT", "CTX_INVALID")

typeof_impl.register(pyshmem.Team)(lambda value, _: TEAM)
typeof_impl.register(pyshmem.Ctx)(lambda value, _: CTX)
typeof_impl.register(pyshmem.Lock)(lambda value, _: LOCK)
typeof_impl.register(pyshmem.LockHandle)(lambda value, _: LOCK)


@register_model(TeamType)
@register_model(CtxType)
@register_model(LockType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, type: HandleType) -> None:
        members = [
            ("meminfo", types.MemInfoPointer(types.voidptr)),  # NULL for a predefined one
            ("handle", types.voidptr),
            ("object", types.voidptr),
        ]
        super().__init__(manager, type, members)


def handle_of(code: Emitter, type: HandleType, value: Any) -> Any:
    """Return the table's handle."""
    return code.context.make_helper(code.builder, type, value).handle


@unbox(HandleType)
def _unbox(type: HandleType, object: Any, unboxer: Any) -> NativeValue:
    builder, python = unboxer.builder, unboxer.pyapi
    native = unboxer.context.make_helper(builder, type)
    status = call_by_name(builder, f"{type.kind}_of", object, native._get_ptr_by_name("handle"))
    failed = builder.icmp_signed("<", status, INT(0))
    with builder.if_then(builder.not_(failed)):
        # The handle points into the core, which the object drops when it is destroyed.
        core = [] if type.kind == "lock" else [python.object_getattr_string(object, "_core")]
        owners = python.tuple_pack([object, *core])
        native.meminfo = python.nrt_meminfo_new_from_pyobject(NULL, owners)
        native.object = object
        for reference in [owners, *core]:
            python.decref(reference)
    return NativeValue(native._getvalue(), is_error=failed)


@box(HandleType)
def _box(type: HandleType, value: Any, boxer: Any) -> Any:
    object = boxer.context.make_helper(boxer.builder, type, value).object
    boxer.pyapi.incref(object)
    boxer.context.nrt.decref(boxer.builder, type, value)
    return object


@lower_constant(HandleType)
def _constant(context: Any, builder: Any, type: HandleType, value: Any) -> Any:
    """Look a predefined team or context up at its first use. It lasts as long as the process."""
    name = next((name for name in _PREDEFINED if getattr(pyshmem, name) is value), None)
    if name is None:
        raise TypingError(f"pass a {type} to compiled code as an argument, not as a global")
    native = context.make_helper(builder, type)
    code = Emitter(context, builder)

    def look_up() -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        module = python.import_module(code.text("pyshmem"))
        object = python.object_getattr_string(module, name)
        python.decref(module)
        python.gil_release(gil)
        return object

    def find_handle() -> Any:
        python = context.get_python_api(builder)
        gil, handle = python.gil_ensure(), code.stored(NULL)
        call_by_name(builder, f"{type.kind}_of", native.object, handle)
        python.gil_release(gil)
        return builder.load(handle)

    native.object = code.once(f"object.{name}", look_up)
    native.handle = code.once(f"handle.{name}", find_handle)
    return native._getvalue()
