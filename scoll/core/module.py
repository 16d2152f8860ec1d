# cython: language_level=3
"""What a component provides for one group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cython
from cython import Py_ssize_t, cast, p_char, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.scoll.call import PASSED, Part, Traits, arriving, end_of, leaving, traits
from cython.cimports.scoll.checking.codes import dtype_of
from cython.cimports.scoll.platform.status import OK, hold

from scoll.call import OPERATIONS

if TYPE_CHECKING:
    from cython.cimports.scoll.core.module import Call

cnp.import_array()


class Module:
    """The collectives of one component for one group.

    A subclass serves an operation by defining its method:

    - ``sync()``
    - ``broadcast(target, source, root)``
    - ``reduce(target, source, ufunc)``
    - ``scan(target, source, ufunc, exclusive)``
    - ``collect(target, source, counts)``
    - ``fcollect(target, source)``, ``alltoall(target, source)``, ``alltoalls(target, source)``
    - ``alltoallv(target, source, target_counts, source_counts)``
    - ``reduce_scatter(target, source, ufunc, counts)``, ``reduce_to(target, source, root, ufunc)``
    - ``gather(target, source, root, counts)``, ``scatter(target, source, root, counts)``

    The arrays are flat, contiguous and exactly as long as needed, and are valid until the method
    returns. The target may be the source in a broadcast, reduction or scan, and a collect's source
    may be its own block of the target, as may a gather's. In the last three, an array that only the
    root has is empty on the others. The framework has already seen all members make this call.

    A method returns ``NotImplemented`` to pass the call to the next module: only before it
    communicates, and only on facts that all members share.
    """

    def __cinit__(self) -> None:
        # A compiled module replaces these.
        self.state.advance, self.state.context = _call_method, cast(p_void, self)

    def operations(self) -> Sequence[str]:
        """Name the operations that this module serves."""
        return [name for name in OPERATIONS if hasattr(self, name)]

    def enable(self) -> None:
        """Take resources. All members call this together, before the first call."""

    def disable(self) -> None:
        """Give back all that ``enable`` took. No member is in a call any more."""

    def run(self, call: pointer[Call]) -> cython.int:
        """Make a call through the method of its operation, and return ``OK`` or ``PASSED``."""
        outcome = getattr(self, OPERATIONS[call.operation])(*_arguments(call))
        return PASSED if outcome is NotImplemented else OK


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _call_method(module: p_void, call: pointer[Call]) -> cython.int:
    try:
        return cast(Module, module).run(call)
    except BaseException as error:
        return hold(error)


@cython.cfunc
def _arguments(call: pointer[Call]) -> list[Any]:
    trait: Traits = traits[call.operation]
    if not trait.has_data:
        return []
    dtype = dtype_of(call.dtype).newbyteorder("=") if trait.reduces else dtype_of(call.dtype)
    filled: Py_ssize_t = end_of(call, call.size) if trait.gathers else call.nbytes
    given: Py_ssize_t = arriving(call, call.rank).nbytes
    if trait.scatters:
        last: Part = leaving(call, call.size - 1)
        given = 0 if trait.rooted and call.rank != call.root else last.start + last.nbytes
        filled = filled if trait.gathers else leaving(call, call.rank).nbytes
    if trait.to_root and call.rank != call.root:
        filled = 0
    target = _array(call.target, filled, dtype)
    same: cython.bint = call.source == call.target and given == filled
    arguments = [target, target if same else _array(call.source, given, dtype)]
    if trait.rooted or trait.to_root:
        arguments.append(call.root)
    if trait.reduces:
        arguments.append(cast(object, call.loop.ufunc))
    if trait.prefix:
        arguments.append(call.exclusive)
    if trait.varying and trait.gathers:
        arguments.append(_counts(call.incoming, call.size, dtype.itemsize))
    if trait.varying and trait.scatters:
        arguments.append(_counts(call.outgoing, call.size, dtype.itemsize))
    return arguments


@cython.cfunc
def _array(data: p_char, nbytes: Py_ssize_t, dtype: object) -> object:
    length: cnp.npy_intp = nbytes
    raw = cnp.PyArray_SimpleNewFromData(1, cython.address(length), cnp.NPY_UINT8, data)
    return raw.view(dtype)


@cython.cfunc
def _counts(parts: pointer[Part], members: cython.int, itemsize: Py_ssize_t) -> list[int]:
    return [parts[member].nbytes // itemsize for member in range(members)]
