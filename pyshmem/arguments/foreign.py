"""Seeing NumPy's subclasses, and the arrays of other libraries, as plain ndarrays.

Another library offers its memory by the buffer protocol, DLPack or ``__array__``, which are tried
in that order. ``name`` is always the parameter's, for the message.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshmem import errors

# DLPack's device types that are main memory: plain, and pinned by CUDA or by ROCm.
_MAIN_MEMORY = (1, 3, 11)
_NUMPY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


def is_array(given: Any) -> bool:
    """Tell whether an object offers itself as an array. NumPy finds a mere buffer by itself."""
    offers = (*_NUMPY_PROTOCOLS, "__dlpack__", "__cuda_array_interface__")
    return any(_offers(given, protocol) for protocol in offers)


def as_ndarray(given: Any, name: str, written: bool) -> NDArray[Any]:
    """Return the elements of an array. If they will be ``written``, a copy is refused."""
    if isinstance(given, np.ndarray):
        _refuse_mask(given, name)
        return np.asarray(given)
    if isinstance(given, np.generic):
        raise _no_array(
            given, name, ". a[i] is a copy of an element; a[i:i+1] is the element itself"
        )
    if isinstance(given, int | float | complex):
        raise _no_array(given, name, ". For a single number use p, g, allreduce or bcast")
    try:
        return np.asarray(memoryview(given))
    except TypeError, ValueError, BufferError, NotImplementedError:
        pass  # it has no buffer, or none of a format that NumPy knows
    _refuse_device(given, name)
    ways = [_by_dlpack] if _offers(given, "__dlpack__") else []
    if any(_offers(given, protocol) for protocol in _NUMPY_PROTOCOLS):
        ways.append(_by_numpy)
    if not ways:
        raise _no_array(given, name, "")
    array = failure = None
    for way in ways:
        try:
            array = way(given, name, written)
        except errors.ShmemError:
            raise
        except Exception as error:  # each library has its own
            failure = error
            continue
        if array.flags.writeable or not written:  # DLPack before 1.0 cannot offer to be written
            break
    if array is None:
        raise errors.ArgumentTypeError(
            f"{name}, a {type(given).__name__}, does not give NumPy its elements: {failure}"
        ) from failure
    return array


def _by_dlpack(given: Any, name: str, written: bool) -> NDArray[Any]:
    # PyTorch exports a lazily negated tensor without its sign.
    if getattr(given, "is_neg", bool)():
        raise BufferError("it is a negated view; call resolve_neg()")
    array = np.from_dlpack(given)
    if written:
        _refuse_copy(array, np.from_dlpack(given), given, name)
    return array


def _by_numpy(given: Any, name: str, written: bool) -> NDArray[Any]:
    array = as_ndarray(np.asanyarray(given), name, written)
    if written and array.flags.writeable:
        try:
            again = given.__array__(copy=False)
        except TypeError, AttributeError:  # it is from before NumPy 2, or has only an interface
            again = np.asarray(given)
        except ValueError, RuntimeError:  # the protocol's way to say that it has to copy
            again = None
        _refuse_copy(array, again, given, name)
    return array


def _refuse_copy(array: Any, again: Any, given: Any, name: str) -> None:
    """Refuse an object that gave different memory each time that it was asked."""
    if again is None or (array.size and array.ctypes.data != again.ctypes.data):
        raise errors.ArgumentTypeError(
            f"{name}, a {type(given).__name__}, gives only a copy of its elements, so what is "
            "written would be lost; pass a NumPy array and assign from that"
        )


def _refuse_mask(array: Any, name: str) -> None:
    masks = sys.modules.get("numpy.ma")  # it is slow to import, and no mask exists without it
    if masks and isinstance(array, masks.MaskedArray) and 1 in masks.getmask(array).tobytes():
        raise errors.ArgumentError(
            f"{name} has masked elements, and no call honours a mask; "
            "pass its filled(value), compressed() or data"
        )


def _refuse_device(given: Any, name: str) -> None:
    try:
        elsewhere = given.__dlpack_device__()[0] not in _MAIN_MEMORY
    except Exception:  # it has no DLPack, or none for this array
        elsewhere = _offers(given, "__cuda_array_interface__") and hasattr(
            given, "__cuda_array_interface__"
        )
    if elsewhere:
        raise errors.ArgumentTypeError(
            f"{name}, a {type(given).__name__}, is on a GPU or another device; "
            "copy it to main memory first"
        )


def _offers(given: Any, protocol: str) -> bool:
    """Look for a protocol without running a property, which may compute the whole array."""
    return hasattr(type(given), protocol) or hasattr(given, protocol)


def _no_array(given: Any, name: str, hint: str) -> errors.ArgumentTypeError:
    return errors.ArgumentTypeError(f"{name} must be an array, not {type(given).__name__}{hint}")
