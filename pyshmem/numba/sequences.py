"""Arguments that may be an array, a list, a tuple or a range, and temporary arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba.core import types
from numba.core.errors import TypingError
from numba.np.numpy_support import from_dtype

from pyshmem.numba.call import JitCall
from pyshmem.numba.declaring import Types

_SEQUENCES = (types.Array, types.List, types.ListType, types.UniTuple, types.RangeType)


def require_sequence(given: Types, name: str, elements: Any) -> None:
    """Refuse an argument that is not a sequence of one of the classes of type ``elements``."""
    type = given[name]
    if not (isinstance(type, _SEQUENCES) and isinstance(types.unliteral(type.dtype), elements)):
        kind = "integers" if elements is types.Integer else "numbers"
        raise TypingError(f"{name} must be an array, list or tuple of {kind}, not {type}")


@contextmanager
def temporary(call: JitCall, make: Any, dtype: Any, type: Any, value: Any) -> Iterator[Any]:
    """Give the flat array that ``make(value)`` returns, and free it after the block."""
    flat = types.Array(from_dtype(np.dtype(dtype)), 1, "C")
    array = call.context.compile_internal(call.builder, make, flat(type), [value])
    yield call.context.make_array(flat)(call.context, call.builder, array)
    call.context.nrt.decref(call.builder, flat, array)


def flat_copy(call: JitCall, name: str, dtype: Any) -> Any:
    """Do as ``temporary`` with the elements of a sequence, converted without a check."""
    scalar = np.dtype(dtype).type

    def of_array(array: Any) -> Any:
        copy = np.empty(array.size, scalar)
        for at, element in enumerate(array.flat):
            copy[at] = element
        return copy

    def of_sequence(sequence: Any) -> Any:
        copy = np.empty(len(sequence), scalar)
        for at, element in enumerate(sequence):
            copy[at] = element
        return copy

    make = of_array if isinstance(call.types[name], types.Array) else of_sequence
    return temporary(call, make, dtype, call.types[name], call.values[name])
