"""Every named exception. Each is also the built-in exception that a caller would expect."""

from scoll.errors import (
    ArgumentTypeError,
    ConfigError,
    DTypeError,
    ExhaustedError,
    MismatchError,
    ResourceError,
    ShmemError,
    StateError,
)

__all__ = [
    "AlignmentError",
    "ArgumentError",
    "ArgumentTypeError",
    "ConfigError",
    "DTypeError",
    "DeadlockError",
    "ExhaustedError",
    "FreedError",
    "HeapError",
    "IndexRangeError",
    "InvalidHandleError",
    "LaunchError",
    "LockError",
    "MismatchError",
    "NotInitializedError",
    "NotSymmetricError",
    "PEError",
    "ResourceError",
    "ShmemError",
    "SizeError",
    "StateError",
    "ValueRangeError",
]


class NotInitializedError(StateError):
    """The call came before ``init`` or after the last ``finalize``."""


class InvalidHandleError(StateError):
    """A team or context is invalid or was destroyed."""


class LockError(StateError):
    """A lock was taken twice, or released by a PE that does not hold it."""


class DeadlockError(ShmemError, RuntimeError):
    """Every PE is waiting and nothing can wake any. The job cannot end with status 0."""


class LaunchError(ShmemError, RuntimeError):
    """The job was started in a way that cannot work."""


class HeapError(ShmemError, MemoryError):
    """The symmetric heap, or the memory behind it, cannot hold an allocation."""


class ArgumentError(ShmemError, ValueError):
    """An argument has a value that the call cannot take."""


class SizeError(ArgumentError):
    """An array is too small or too large for the call."""


class PEError(ArgumentError, IndexError):
    """A PE number is outside the team."""


class IndexRangeError(ArgumentError, IndexError):
    """An index of a batched call is outside the array."""


class ValueRangeError(ArgumentError, OverflowError):
    """A value does not fit the array's dtype."""


class AlignmentError(ArgumentError):
    """An address is not aligned as the operation needs."""


class NotSymmetricError(ArgumentError):
    """An array that has to be in the symmetric heap is not."""


class FreedError(NotSymmetricError, KeyError):
    """The array was freed."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would put the message in quotes
