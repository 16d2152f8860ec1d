"""The types in public signatures."""

from collections.abc import Callable
from typing import Any, Protocol, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshmem.constants import OP


class SupportsArray(Protocol):
    """An array of another library, which NumPy can ask for its elements."""

    def __array__(self) -> NDArray[Any]: ...


class SupportsDLPack(Protocol):
    """An array of another library, which offers its memory by DLPack."""

    def __dlpack_device__(self) -> Any: ...


type Array = NDArray[Any]
type Buffer = NDArray[Any] | memoryview | bytearray | bytes | SupportsArray | SupportsDLPack
type Values = ArrayLike | SupportsDLPack
type Index = SupportsIndex
type Op = OP | str | np.ufunc | Callable[[Any, Any], object]
type Pair = tuple[Array, Array]

# These carry the type of a collective's value over to its result.
Element = TypeVar("Element", bound=np.generic)
Scalar = TypeVar("Scalar", bound=np.generic | complex)
Sendable = TypeVar("Sendable", bound=Array | np.generic | complex | str | bytes)
# Bools are left out of these, since their sum is of another type.
type _NotBool = np.number[Any] | np.datetime64 | np.timedelta64 | np.flexible
Summand = TypeVar("Summand", bound=_NotBool)
Operand = TypeVar("Operand", bound=NDArray[_NotBool] | _NotBool | complex | str | bytes)
