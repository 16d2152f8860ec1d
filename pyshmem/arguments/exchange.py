# cython: language_level=3
"""The collectives that move values and return them: bcast, allgather and alltoallv.

Each starts with a small exchange that tells the receivers what to make room for.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.arguments import checks, numbers, staging
from cython.cimports.pyshmem.arguments.staging import Plan, Share, shares_in
from cython.cimports.pyshmem.heap.block import new_array
from cython.cimports.scoll.checking.call_log import Kind, mix
from cython.cimports.scoll.core import call as slots
from cython.cimports.scoll.core.call import Call

from pyshmem import call_kinds, errors
from pyshmem.arguments import dtypes, literals

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.exchange import (
        ARRAY,
        BYTES,
        NUMPY_SCALAR,
        PYTHON_SCALAR,
        STRING,
        TeamCore,
        ndarray,
    )

cnp.import_array()

_BCAST = declare(Kind, call_kinds.BCAST)
_BCAST_HEADER = declare(Kind, call_kinds.BCAST_HEADER)
_ALLGATHER = declare(Kind, call_kinds.ALLGATHER)
_ALLGATHER_COUNTS = declare(Kind, call_kinds.ALLGATHER_COUNTS)
_ALLTOALLV = declare(Kind, call_kinds.ALLTOALLV)
_ALLTOALLV_COUNTS = declare(Kind, call_kinds.ALLTOALLV_COUNTS)
_INT64 = declare(cnp.dtype, np.dtype(np.int64))
_BYTE = declare(cnp.dtype, np.dtype(np.uint8))
_DESCRIBED = declare(cython.int, 255)  # in place of a type number: a text gives dtype and shape


def bcast(team: TeamCore, x: Any, root: cython.int) -> object:
    """Return the root's ``x``.

    A header of two words comes first. One has a byte each for whether the elements are the text
    of ``literals``, the form, the type number and the axes. The other is a scalar or a length.
    """
    room: bytes = PyBytes_FromStringAndSize(NULL, 16)
    header: pointer[uint64_t] = cast(pointer[uint64_t], cast(p_char, room))
    source: ndarray = None
    text = None
    form: cython.int
    as_text: cython.bint = False
    if team.rank == root:
        if isinstance(x, (bytes, str)) and not isinstance(x, cnp.generic):
            form = BYTES if isinstance(x, bytes) else STRING
            encoded = x if isinstance(x, bytes) else x.encode(errors="surrogatepass")
            source = np.frombuffer(encoded, _BYTE)
        else:
            source = array_of(x)
            form, as_text = form_of(x, source), source.descr.type_num == cnp.NPY_OBJECT
            if as_text:
                source = literals.to_text(source)
        type_number: cython.int = source.descr.type_num
        ndim: cython.int = cnp.PyArray_NDIM(source)
        header[1] = checks.size_of(source)
        if ndim > 1 or not _is_plain(source.descr):
            text = bytearray(dtypes.describe(source.descr, cast(object, source).shape))
            type_number, header[1] = _DESCRIBED, len(text)
        elif ndim == 0 and source.descr.itemsize <= 8:
            memcpy(address(header[1]), cnp.PyArray_DATA(source), source.descr.itemsize)
        header[0] = as_text << 24 | form << 16 | type_number << 8 | ndim
    _send_bytes(team, root, cast(p_char, header), 16, room)
    as_text, form = header[0] >> 24, header[0] >> 16 & 255
    type_number, ndim = header[0] >> 8 & 255, header[0] & 255
    target: ndarray
    if type_number == _DESCRIBED:
        text = text or bytearray(header[1])
        _send_bytes(team, root, text, len(text), text)
        target = np.empty(*dtypes.understand(bytes(text)))
    else:
        target = cnp.PyArray_EMPTY(ndim, cast(pointer[cnp.npy_intp], header + 1), type_number, 0)
        if ndim == 0 and target.descr.itemsize <= 8:
            memcpy(cnp.PyArray_DATA(target), address(header[1]), target.descr.itemsize)
            team.router.recount(_BCAST, target.descr.itemsize)
            return in_form(form, target)
    count: Py_ssize_t = checks.size_of(target)
    source = target if source is None else source
    plan = declare(Plan)
    staging.plan(address(plan), slots.BROADCAST, target, count, source, count, count)
    plan.first = root
    staging.run(team, _BCAST, address(plan), target.descr, None, target, source)
    return in_form(form, literals.from_text(target) if as_text else target)


def allgather(team: TeamCore, source: ndarray, inferred: cython.bint) -> ndarray:
    """Join the rows of all members. ``inferred`` says that the dtype came from the contents."""
    shares: ndarray = staging.share_with_all(
        team, _ALLGATHER_COUNTS, None, _rows_in(source), 0, _row_code(source)
    )
    if not _alike(shares, source):
        source = _made_alike(team, _ALLGATHER, source, inferred)
        if source.descr.type_num == cnp.NPY_OBJECT:
            text: ndarray = allgather(team, literals.to_text(source), False)
            return literals.narrowed(literals.from_text(text))
    target: ndarray = rows_like(source, staging.total_of(shares))
    staging.collect_rows(team, _ALLGATHER, target, source, shares, _width(source))
    return target


def alltoallv(
    team: TeamCore, source: ndarray, inferred: cython.bint, counts: object
) -> tuple[Any, Any]:
    """Send ``counts`` rows to each member. Return those that arrive, and how many from each."""
    leaving: ndarray = _shares(counts, team.size, source)
    arriving: ndarray = staging.tell(team, _ALLTOALLV_COUNTS, slots.ALLTOALL, leaving, None)
    if not _alike(arriving, source):
        source = _made_alike(team, _ALLTOALLV, source, inferred)
        if source.descr.type_num == cnp.NPY_OBJECT:
            text, lengths = alltoallv(team, literals.to_text(source), False, counts)
            return literals.from_text(text), lengths
    target: ndarray = rows_like(source, staging.total_of(arriving))
    plan = declare(Plan)
    staging.plan(
        address(plan),
        slots.ALLTOALLV,
        target,
        checks.size_of(target),
        source,
        checks.size_of(source),
        0,
    )
    row: Py_ssize_t = _width(source) * plan.source.itemsize
    tables = (
        staging.lay_out(address(plan), arriving, row, True),
        staging.lay_out(address(plan), leaving, row, False),
    )
    members: cnp.npy_intp = team.size
    received: ndarray = cnp.PyArray_EMPTY(1, address(members), cnp.NPY_INT64, 0)
    member: cython.int
    for member in range(team.size):
        cast(pointer[int64_t], cnp.PyArray_DATA(received))[member] = shares_in(arriving)[
            member
        ].rows
        plan.nbytes = max(plan.nbytes, row * shares_in(arriving)[member].most)
    staging.run(team, _ALLTOALLV, address(plan), source.descr, None, (target, tables), source)
    return target, received


def array_of(x: Any) -> ndarray:
    """Return the array for a value. It holds objects only as ``literals`` has them."""
    if type(x) is float:
        return cnp.PyArray_FROM_O(x)
    array: ndarray = checks.values(x, "x")
    if isinstance(x, (int, list, tuple, str, bytes)) and not isinstance(x, cnp.generic):
        first = x
        while isinstance(first, (list, tuple)) and len(first):
            first = first[0]
        # NumPy makes floats of integers such as [1, 2**63].
        if array.descr.kind in b"OSU" or (array.descr.kind == b"f" and isinstance(first, int)):
            return literals.unchanged(x, array)
    if array.descr.type_num >= cnp.NPY_OBJECT:
        checks.movable(array.descr)
    return array


def is_inferred(x: object) -> cython.bint:
    """Tell whether the dtype of a value comes from its contents."""
    return not cnp.PyArray_Check(x) and isinstance(
        x, (int, float, list, tuple, cnp.generic, complex, range, str, bytes)
    )


def form_of(x: object, array: ndarray) -> cython.int:
    """Tell what a value, of which ``array`` was made, comes back as."""
    if cnp.PyArray_NDIM(array) or not is_inferred(x):
        return ARRAY
    return NUMPY_SCALAR if isinstance(x, cnp.generic) else PYTHON_SCALAR


def in_form(form: cython.int, array: ndarray) -> object:
    """Return the value that an array holds."""
    if form == ARRAY:
        return array
    if form == PYTHON_SCALAR:
        return cnp.PyArray_GETITEM(array, cnp.PyArray_DATA(array))
    if form == NUMPY_SCALAR:
        return array[()]
    data: bytes = PyBytes_FromStringAndSize(cnp.PyArray_BYTES(array), checks.size_of(array))
    return data if form == BYTES else data.decode("utf-8", "surrogatepass")


def rows_like(like: ndarray, rows: Py_ssize_t) -> ndarray:
    """Make an array of ``rows`` rows like those of ``like``, or with -1, of its very shape."""
    shape = declare(cnp.npy_intp[64])
    ndim: cython.int = cnp.PyArray_NDIM(like)
    memcpy(shape, cnp.PyArray_DIMS(like), ndim * cython.sizeof(cnp.npy_intp))
    if rows >= 0:
        shape[0], ndim = rows, max(ndim, 1)
    return new_array(like.descr, ndim, shape, NULL, NULL, 0, None)


def shape_code(array: ndarray, first: cython.int) -> int64_t:
    """Hash the shape from axis ``first`` on. The low byte is the dimensions; no axes give 0."""
    code: uint64_t = 0
    axis: cython.int
    for axis in range(first, cnp.PyArray_NDIM(array)):
        code = mix(code + 1, cnp.PyArray_DIM(array, axis)) >> 9 << 8 | cnp.PyArray_NDIM(array)
    return code


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_plain(dtype: cnp.dtype) -> cython.bint:
    """Tell whether a dtype's type number says all about it."""
    return 0 <= dtype.type_num < cnp.NPY_OBJECT and dtype.byteorder in b"=|"


@cython.cfunc
def _row_code(array: ndarray) -> int64_t:
    """Hash the dtype and shape of a row."""
    dtype: cnp.dtype = array.descr
    code: uint64_t = dtype.type_num if _is_plain(dtype) else dtypes.fingerprint(dtype)
    return mix(mix(1, code), shape_code(array, 1))


@cython.cfunc
@cython.exceptval(check=False)
def _alike(shares: ndarray, source: ndarray) -> cython.bint:
    """Tell whether the rows of all members can be sent as they are."""
    member: Py_ssize_t
    for member in range(1, cnp.PyArray_DIM(shares, 0)):
        if shares_in(shares)[member].code != shares_in(shares)[0].code:
            return False
    return source.descr.type_num != cnp.NPY_OBJECT


@cython.cfunc
def _made_alike(team: TeamCore, kind: Kind, source: Any, inferred: cython.bint) -> ndarray:
    """Return the rows in the dtype that suits those of all members, or raise on all of them."""
    # What NumPy makes of [] says nothing about the rows that there might have been.
    blank: cython.bint = source.shape == (0,) and source.dtype == float
    own = b"" if blank else b"%d%s\n" % (inferred, dtypes.describe(source.dtype, source.shape[1:]))
    shapes = set()
    found: dict[bytes, set[Any]] = {b"0": set(), b"1": set()}
    for line in set(allgather(team, np.frombuffer(own, _BYTE), False).tobytes().splitlines()):
        shape, dtype = dtypes.understand(line[1:])
        shapes.add(shape)
        found[line[:1]].add(dtype)
    common = dtypes.joined(found[b"0"], found[b"1"])
    if common is None or len(shapes) > 1:
        # The members now differ in a hashed call, whose MismatchError shows what each one gave.
        team.router.open(kind, source.dtype, 0, 0, shape_code(source, 1)).aim(
            slots.SYNC, NULL, NULL, 0
        )
        team.router.run(None, None)
        raise errors.DTypeError(f"the rows of x, here of {source.dtype}, differ between the PEs")
    return np.empty((0, *shapes.pop()), common) if blank else source.astype(common, copy=False)


@cython.cfunc
def _shares(counts: object, members: cython.int, source: ndarray) -> ndarray:
    """Check the ``counts`` of an alltoallv, and return what this PE tells each member."""
    given: ndarray = cnp.PyArray_GETCONTIGUOUS(numbers.exactly(counts, _INT64, "counts"))
    if cnp.PyArray_NDIM(given) != 1 or checks.size_of(given) != members:
        raise errors.SizeError(f"counts must have one entry for each of the {members} PEs")
    each: pointer[int64_t] = cast(pointer[int64_t], cnp.PyArray_DATA(given))
    rows: Py_ssize_t = _rows_in(source)
    largest: int64_t = 0
    total: int64_t = 0
    member: cython.int
    for member in range(members):
        if each[member] < 0:
            raise errors.SizeError(f"counts must not be negative, but has {each[member]}")
        largest, total = max(largest, each[member]), total + min(each[member], rows + 1)
    if total != rows:
        raise errors.SizeError(f"counts add up to {sum(given.tolist())}, but x has {rows} rows")
    shares: ndarray = staging.new_shares(members)
    code: int64_t = _row_code(source)
    for member in range(members):
        shares_in(shares)[member] = Share(rows=each[member], most=largest, code=code)
    return shares


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _rows_in(array: ndarray) -> Py_ssize_t:
    """Count the rows. A scalar is one."""
    return cnp.PyArray_DIM(array, 0) if cnp.PyArray_NDIM(array) else 1


@cython.cfunc
@cython.exceptval(check=False)
def _width(array: ndarray) -> Py_ssize_t:
    """Count the elements of a row."""
    width: Py_ssize_t = 1
    axis: cython.int
    for axis in range(1, cnp.PyArray_NDIM(array)):
        width *= cnp.PyArray_DIM(array, axis)
    return width


@cython.cfunc
@cython.exceptval(-1)
def _send_bytes(
    team: TeamCore, root: cython.int, data: p_char, nbytes: Py_ssize_t, owner: object
) -> cython.int:
    call: Call = team.router.open(_BCAST_HEADER, _BYTE, nbytes, root, 0)
    call.aim(slots.BROADCAST, data, data, nbytes).root = root
    return team.router.run(owner, None)
