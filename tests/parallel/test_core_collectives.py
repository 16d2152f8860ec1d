"""The core's collectives, called without the GIL on some PEs while the others call Python's."""

import ctypes as c
import threading
import time

import numpy as np
import pytest
from harness import ME, NPES, case, one_node_only

import pyshmem
from pyshmem.constants import OP
from pyshmem.core import collectives, failures, plans, scalars
from scoll.checking.codes import dtype_code

COMPILED = ME % 2 == 0
SIZE = c.c_ssize_t
ALL = SIZE(-(2**63))


class View(c.Structure):
    _fields_ = [("data", c.c_void_p), ("itemsize", SIZE), ("count", SIZE), ("step", SIZE)]
    _fields_ += [("stride", SIZE), ("block", SIZE), ("ndim", c.c_int)]
    _fields_ += [("shape", c.c_void_p), ("strides", c.c_void_p)]


class ElementType(c.Structure):
    _fields_ = [("code", c.c_uint64), ("number", c.c_int), ("swapped", c.c_int)]
    _fields_ += [("fields", c.c_void_p), ("field_count", c.c_int)]


class Number(c.Structure):
    _fields_ = [("type_number", c.c_int), ("kind", c.c_char), ("itemsize", c.c_int)]
    _fields_ += [("oversized", c.c_int), ("whole", c.c_int64)]
    _fields_ += [("real", c.c_double), ("imag", c.c_double)]


def core(name, *arguments):
    """Call an entry point on the world. ctypes lets go of the GIL for that."""
    api, capsule = c.pythonapi, c.py_object(collectives.__pyx_capi__[name])
    signature = c.PYFUNCTYPE(c.c_char_p, c.py_object)(("PyCapsule_GetName", api))(capsule)
    get = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", api))
    team = c.c_void_p(pyshmem.TEAM_WORLD._core.address)
    return c.CFUNCTYPE(c.c_int)(get(capsule, signature))(team, *arguments)


def on_arrays(name, target, source, *arguments):
    views = [View(a.ctypes.data, a.itemsize, len(a), a.strides[0], 1, 1) for a in (target, source)]
    element = ElementType(dtype_code(source.dtype), source.dtype.num)
    return core(name, *map(c.byref, [*views, element]), *arguments)


def test_collectives_that_fill_a_target():
    every = np.arange(2.0 * NPES * NPES).reshape(NPES, -1)
    add = list(OP).index(OP.SUM)
    for name, arguments, function, extra, answer in [
        ("broadcast", [SIZE(NPES - 1)], pyshmem.broadcast, [NPES - 1], every[-1]),
        ("reduce", [plans.OF_ALL, add], pyshmem.sum_reduce, [], every.sum(0)),
        ("reduce", [plans.UP_TO_OWN, add], pyshmem.sum_inscan, [], every[: ME + 1].sum(0)),
        ("reduce", [plans.BEFORE_OWN, add], pyshmem.sum_exscan, [], every[:ME].sum(0)),
        ("collect", [], pyshmem.collect, [], every.ravel()),
        ("fcollect", [], pyshmem.fcollect, [], every.ravel()),
        ("alltoall", [], pyshmem.alltoall, [], every[:, 2 * ME :][:, :2].ravel()),
        ("alltoalls", [SIZE(1), SIZE(2)], pyshmem.alltoalls, [1, 2], every[:, 2 * ME]),
    ]:
        target = np.full(2 * len(answer), -1.0)[::2]
        if COMPILED:
            assert on_arrays(name, target, every[ME], *arguments, ALL) == 0
        else:
            function(target, every[ME], *extra)
        with case(function.__name__):
            assert np.array_equal(target, answer)
    for name in ("sync", "barrier_all"):
        assert not (core(name) if COMPILED else getattr(pyshmem, name)())


def test_sizes_and_roots_are_checked():
    one, two = np.zeros(1), np.zeros(2)
    assert on_arrays("broadcast", one, one, SIZE(NPES), ALL) == failures.BAD_PE
    assert on_arrays("broadcast", one, two, SIZE(0), ALL) == failures.NO_ROOM
    assert on_arrays("fcollect", two, one, SIZE(2)) == failures.BAD_SIZE


@pytest.mark.parametrize(
    ("x", "op"),
    [(1.5, "sum"), (3, "max"), (3, "prod"), (6, "xor"), (2**55, "sum"), (1 + 2j, "sum")],
)
def test_allreduce_of_a_number(x, op):
    answer = {"sum": x * NPES, "max": x, "prod": x**NPES, "xor": x * (NPES % 2)}[op]
    if not COMPILED:
        assert pyshmem.allreduce(x, op) == answer
        return
    dtype = np.asarray(x).dtype
    whole = x if dtype.kind == "i" else 0
    number = Number(dtype.num, dtype.kind.encode(), dtype.itemsize, False, whole, x.real, x.imag)
    index = list(OP).index(OP(op))
    assert core("allreduce_number", c.byref(number), scalars.PYTHON_SCALAR, index) == 0
    assert (number.whole if whole else complex(number.real, number.imag)) == answer


@pytest.mark.parametrize("kind", [np.float64, np.int32, np.complex128])
def test_bcast_of_a_number(kind):
    for root in range(min(2, NPES)):
        value = np.array(ME + 7, kind)
        if COMPILED:
            where, form = c.c_void_p(value.ctypes.data), scalars.NUMPY_SCALAR
            assert not core(
                "bcast_scalar", where, value.dtype.num, value.itemsize, form, SIZE(root)
            )
        else:
            value = pyshmem.bcast(value[()], root)
        assert value == root + 7 and value.dtype == kind


@one_node_only
@pytest.mark.skipif(NPES > 2, reason="the arrays are large")
def test_another_thread_runs_during_a_long_reduction():
    """The thread sees the target half written. A lone PE never waits, so only the work lets it."""
    source, target = np.ones(25_000_000), np.zeros(25_000_000)
    glimpses, over = [], threading.Event()

    def watch():
        while not over.is_set():
            glimpses.append(len(set(target[::100_000].tolist())) > 1)
            time.sleep(0)

    thread = threading.Thread(target=watch)
    thread.start()
    pyshmem.sum_reduce(target, source)
    over.set()
    thread.join()
    assert any(glimpses) and target.min() == NPES
