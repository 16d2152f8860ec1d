"""The types in public signatures."""

from typing import Any, Protocol, SupportsIndex, TypeAlias

from numpy.typing import ArrayLike, NDArray


class SupportsArray(Protocol):
    """An array of another library, which NumPy can ask for its elements."""

    def __array__(self) -> NDArray[Any]: ...


class SupportsDLPack(Protocol):
    """An array of another library, which offers its memory by DLPack."""

    def __dlpack_device__(self) -> Any: ...


Array: TypeAlias = NDArray[Any]
Buffer: TypeAlias = NDArray[Any] | memoryview | bytearray | bytes | SupportsArray | SupportsDLPack
Values: TypeAlias = ArrayLike | SupportsDLPack
Index: TypeAlias = SupportsIndex
