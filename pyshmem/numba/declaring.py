"""Declaring a function to Numba: the checks of its arguments' types, and who writes its code.

A parameter's name says what it takes, in every call.
"""

import inspect
from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.errors import TypingError
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import models, register_model, typeof_impl
from numba.np.numpy_support import as_dtype

import pyshmem
from pyshmem.numba import handles
from pyshmem.numba.call import JitCall, plain_type
from pyshmem.numba.conversion import NUMBERS

Types = dict[str, Any]  # of the arguments, by name

DECLARED: set[Callable[..., Any]] = set()

_ARRAY = "an array", lambda type: isinstance(type, types.Buffer)
_INTEGER = "an integer", lambda type: isinstance(type, types.Integer | types.Boolean)
_CHOICE = "a name or a constant", lambda type: type == types.unicode_type or _INTEGER[1](type)
_TAKES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    **dict.fromkeys(["target", "source", "fetch", "signal", "ivar", "ivars", "addr"], _ARRAY),
    **dict.fromkeys(["pe", "root", "size", "nblocks", "tst", "sst", "bsize"], _INTEGER),
    **dict.fromkeys(["op", "sigop", "cmp"], _CHOICE),
    "timeout": ("seconds", lambda type: isinstance(type, types.Integer | types.Float)),
    "ctx": ("a Ctx", lambda type: type == handles.CTX),
    "team": ("a Team", lambda type: type == handles.TEAM),
    "lock": ("a lock", lambda type: type == handles.LOCK),
    "out": ("None in compiled code", lambda type: False),
}

# These are strings. As literals they can decide a result's type.
for _enumeration in (pyshmem.OP, pyshmem.AMO):
    typeof_impl.register(_enumeration)(lambda member, _: types.StringLiteral(member.value))


class _Function(types.Function):
    """A function with one template, which is asked once.

    Numba's own would ask again without the literals, and bury the message among its attempts.
    """

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        (template,) = self.templates
        return template(context).generic(args, keywords)

    def get_impl_key(self, typed: Any) -> Any:
        return self.typing_key


register_model(_Function)(models.OpaqueModel)


def dtype_name(type: Any) -> str:
    """Name a type of element as NumPy does."""
    return str(as_dtype(type))


def require_number(given: Types, name: str) -> None:
    """Refuse an argument that is not a number."""
    if not isinstance(given[name], NUMBERS):
        raise TypingError(f"{name} must be a number, not {given[name]}")


def _check(given: Types, parameters: Any, writes: bool) -> None:
    for name, type in given.items():
        wanted, takes = _TAKES.get(name, ("", None))
        may_be_none = parameters[name].default is None or name == "team"
        if takes and not takes(type) and not (type == types.none and may_be_none):
            raise TypingError(f"{name} must be {wanted}, not {type}")
        if writes and name in ("target", "fetch", "signal") and not type.mutable:
            raise TypingError(
                f"{name} is read-only; pass a writable array. Numba makes a read-only copy of a "
                "global array, so pass that as an argument"
            )
    arrays = [name for name in ("fetch", "target", "source") if name in given]
    if len({as_dtype(given[name].dtype) for name in arrays}) > 1:
        found = " but ".join(f"{name} has dtype {dtype_name(given[name].dtype)}" for name in arrays)
        raise TypingError(f"{found}; convert one with astype")
    if "signal" in given and given["signal"].dtype != types.uint64:
        found = dtype_name(given["signal"].dtype)
        raise TypingError(f"signal must have dtype uint64, not {found}; use new_signal")


def declare(
    function: Callable[..., Any],
    emit: Callable[[JitCall], Any],
    returns: Any = types.none,
    *,
    writes: bool = True,
) -> None:
    """Have ``emit`` write the code of a function's calls, and return the result's value.

    ``returns`` is a type, or a function of ``Types`` that gives it and makes any further checks.
    There a string literal is also entered as ``NAME.literal``.
    """
    public = inspect.signature(function)
    # Numba cannot fill in a keyword-only parameter.
    positional = public.replace(
        parameters=[p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in public.parameters.values()]
    )

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            try:
                bound = public.bind(*args, **keywords).arguments
            except TypeError as error:
                raise TypingError(f"{function.__name__}: {error}") from None
            actual = {
                name: bound.get(name) or types.Omitted(parameter.default)
                for name, parameter in public.parameters.items()
            }
            given = {name: plain_type(type) for name, type in actual.items()}
            _check(given, public.parameters, writes)
            for name, type in actual.items():
                if isinstance(type, types.StringLiteral):
                    given[f"{name}.literal"] = type.literal_value
            result = returns if isinstance(returns, types.Type) else returns(given)
            return signature(result, *actual.values()).replace(pysig=positional)

    def lower(context: Any, builder: Any, typed: Any, values: Any, loc: Any = None) -> Any:
        place = f"{loc.filename}:{loc.line}" if loc else ""
        arguments = dict(zip(public.parameters, zip(typed.args, values, strict=True), strict=True))
        result = emit(JitCall(context, builder, place, typed.return_type, arguments))
        return context.get_dummy_value() if typed.return_type == types.none else result

    infer_global(function, _Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(lower)
    DECLARED.add(function)


def refuse_the_rest() -> None:
    """Give the other public functions a message, in place of Numba's "unknown attribute"."""
    for name in pyshmem.__all__:  # type: ignore[attr-defined]
        function = getattr(pyshmem, name)
        if inspect.isroutine(function) and function not in DECLARED:
            _refuse(function)


def _refuse(function: Any) -> None:
    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            raise TypingError(
                f"pyshmem.{function.__name__} cannot be called from compiled code; "
                "call it in Python, and pass the result in"
            )

    infer_global(function, _Function(Template))
    DECLARED.add(function)
