"""The types in public signatures."""

from typing import Any, SupportsIndex, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Buffer: TypeAlias = NDArray[Any] | memoryview | bytearray | bytes
Index: TypeAlias = SupportsIndex
