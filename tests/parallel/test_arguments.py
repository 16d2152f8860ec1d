"""What an array or a value means: masks, arrays of other libraries, and values that do not fit."""

import datetime

import ml_dtypes
import numpy as np
import pytest
from harness import LEFT, ME, NPES, RIGHT, case
from samples import ByArrayMethod, ByDLPack, assert_equal

import pyshmem
from pyshmem import errors

# Each takes a symmetric array and another array, both of NPES integers, and only reads the second.
READERS = {
    "put": lambda a, x: pyshmem.put(a, x, RIGHT),
    "iput": lambda a, x: pyshmem.iput(a, x, RIGHT),
    "put_at value": lambda a, x: pyshmem.put_at(a, np.arange(NPES), x, RIGHT),
    "put_at index": lambda a, x: pyshmem.put_at(a, x, 1, RIGHT),
    "get_at pe": lambda a, x: pyshmem.get_at(a, 0, x),
    "atomic_add_at": lambda a, x: pyshmem.atomic_add_at(a, np.arange(NPES), x, RIGHT),
    "remote value": lambda a, x: pyshmem.remote(a, RIGHT).__setitem__(..., x),
    "remote index": lambda a, x: pyshmem.remote(a, RIGHT)[x],
    "test_all status": lambda a, x: pyshmem.test_all(a, ">=", 0, x),
    "test_all_vector": lambda a, x: pyshmem.test_all_vector(a, ">=", x),
    "sum_reduce": lambda a, x: pyshmem.sum_reduce(a, x),
    "broadcast": lambda a, x: pyshmem.broadcast(a, x, 0),
    "allreduce": lambda a, x: pyshmem.allreduce(x),
    "bcast": lambda a, x: pyshmem.bcast(x, ME),
    "allgather": lambda a, x: pyshmem.allgather(x),
    "alltoallv counts": lambda a, x: pyshmem.alltoallv([], x),
    "array": lambda a, x: pyshmem.array(x),
    "full": lambda a, x: pyshmem.full(NPES, x, int),
}
WRITERS = {
    "get": lambda x, a: pyshmem.get(x, a, RIGHT),
    "sum_reduce": lambda x, a: pyshmem.sum_reduce(x, a),
    "broadcast": lambda x, a: pyshmem.broadcast(x, a, 0),
}


class Copying:
    """An array of another library that always converts its elements, and says so if asked."""

    def __array__(self, dtype=None, copy=None):
        if copy is False:
            raise ValueError("a copy is needed")
        return np.zeros(NPES, int)


class QuietlyCopying:
    """The same from before NumPy 2, which cannot be asked."""

    def __array__(self, dtype=None):
        return np.zeros(NPES, int)


class OnCuda:
    __cuda_array_interface__ = property(lambda self: {"version": 3})

    def __array__(self, dtype=None, copy=None):
        return np.zeros(NPES, int)


@pytest.mark.parametrize("name", READERS)
def test_a_mask_that_hides_something_and_a_gpu_are_refused(name):
    a = pyshmem.full(NPES, 7)
    with pytest.raises(errors.ArgumentError, match="mask"):
        READERS[name](a, np.ma.array(np.zeros(NPES, int), mask=np.arange(NPES) == 0))
    for elsewhere in (ByDLPack(np.zeros(NPES, int), device=2), OnCuda()):
        with pytest.raises(errors.ArgumentTypeError, match="GPU"):
            READERS[name](a, elsewhere)
    pyshmem.barrier_all()
    assert (a == 7).all()


def test_a_mask_is_found_in_a_list_a_record_and_a_scalar():
    a, hidden = pyshmem.zeros(1), np.ma.array([1, 999], mask=[0, 1])
    for call in [
        lambda: pyshmem.allreduce([hidden, hidden]),
        lambda: pyshmem.allgather(np.ma.array([(1, 2)], "i4,i4", mask=[(0, 1)])),
        lambda: pyshmem.allreduce(hidden[1]),
        lambda: pyshmem.p(a, hidden[1], RIGHT),
        lambda: pyshmem.atomic_add(a, hidden[1], RIGHT),
        lambda: pyshmem.get(hidden, a.view(int), RIGHT),
    ]:
        with pytest.raises(errors.ArgumentError, match="mask"):
            call()


@pytest.mark.parametrize("name", [name for name in READERS if name != "bcast"])
def test_an_array_of_another_library_means_what_numpys_does(name):
    x = np.zeros(NPES, int) if "counts" in name else np.arange(NPES)
    outcomes = []
    for given in (x, ByDLPack(x), ByArrayMethod(x)):
        a = pyshmem.full(NPES, 7)
        result = READERS[name](a, given)
        pyshmem.barrier_all()
        outcomes.append(repr((result, a)))
    assert len(set(outcomes)) == 1


@pytest.mark.parametrize("name", WRITERS)
def test_a_target_that_is_only_a_copy_is_refused(name):
    a = pyshmem.ones(NPES, int)
    for target in (Copying(), QuietlyCopying(), pyshmem.remote(a, RIGHT)):
        with pytest.raises(errors.ArgumentTypeError, match="only a copy"):
            WRITERS[name](target, a)
    assert pyshmem.allreduce(Copying()).tolist() == [0] * NPES


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_of_indices_is_its_elements():
    table = pyshmem.zeros(4, int)
    pyshmem.atomic_add_at(table, np.matrix([[0, 1, 2, 3]]), np.matrix([[1, 2, 3, 4]]), RIGHT)
    pyshmem.barrier_all()
    assert table.tolist() == [1, 2, 3, 4]


YEAR_3000 = np.datetime64("3000-01-01")
TOO_MUCH = [
    ("u1", -1),
    ("u1", np.int64(256)),
    ("i8", 2.0**63),
    ("i4", np.nan),
    ("f2", 100000),
    ("f2", 1e5),
    ("f4", 10**39),
    ("f8", 10**400),
    ("c8", complex(np.inf, 1e39)),
    ("M8[ns]", YEAR_3000),
    ("M8[ns]", "3000-01-01T00:00:00.000000001"),
    ("M8[ns]", datetime.datetime(3000, 1, 1)),
    ("m8[ns]", np.timedelta64(10**6, "D")),
    ("S2", b"abc"),
    ("u1,f2", (1, 1e5)),
    ("u1,f2", np.array((300, 1.0), "i8,f8")),
    (ml_dtypes.bfloat16, 1e39),
    (ml_dtypes.float8_e4m3fn, 1000),
    (ml_dtypes.float4_e2m1fn, 100),
    (ml_dtypes.int4, 8),
]
JUST_RIGHT = [
    ("u8", 2**64 - 1),
    ("f2", 65504),
    ("f2", 0.1),
    ("f2", -np.inf),
    ("f4", 10**38),
    ("f4", ml_dtypes.bfloat16(1.5)),
    ("M8[s]", YEAR_3000),
    ("M8[ns]", "2026-01-02"),
    ("M8[ns]", np.datetime64("NaT", "s")),
    ("m8[ms]", datetime.timedelta(days=1)),
    ("m8[s]", 5),
    ("S3", b"ab"),
    ("u1,f2", (1, 0.1)),
    ([("id", "i2"), ("xy", "f4", 2)], (1, [2, 3])),
    (ml_dtypes.bfloat16, 0.1),
    (ml_dtypes.int4, -8),
]


def writers(a, value):
    return [
        lambda: pyshmem.p(a, value, RIGHT),
        lambda: pyshmem.put_at(a, [0], value if isinstance(value, np.ndarray) else [value], RIGHT),
        lambda: pyshmem.remote(a, RIGHT).__setitem__(0, value),
        lambda: pyshmem.put(a, pyshmem.full(1, value, a.dtype), RIGHT),
        lambda: pyshmem.put(a, pyshmem.full_like(a, value), RIGHT),
        lambda: pyshmem.put(a, pyshmem.array(value, a.dtype), RIGHT),
    ]


def test_a_value_that_does_not_fit_is_refused():
    for dtype, value in TOO_MUCH:
        a = pyshmem.zeros(1, dtype)
        for index, write in enumerate(writers(a, value)):
            with case(dtype, value, index), pytest.raises(errors.ValueRangeError):
                write()
        pyshmem.barrier_all()
        assert not any(a.tobytes())


def test_a_value_that_fits_is_stored_as_numpy_stores_it():
    for dtype, value in JUST_RIGHT:
        a, expected = pyshmem.zeros(1, dtype), np.zeros(1, dtype)
        expected[0] = value
        for index, write in enumerate(writers(a, value)):
            with case(dtype, value, index):
                write()
                pyshmem.barrier_all()
                assert a.tobytes() == expected.tobytes()
                a.view("u1")[:] = 0
                pyshmem.barrier_all()


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        ([1.9, -1.9], int),
        ([2, 0], bool),
        (["12", "3"], "i2"),
        (["1.5"], "f4"),
        (["abc", "d"], "U"),
        (["2026-01-02T03"], "M8"),
        (["2026-01-02T03"], "M8[D]"),
        ([1, 2], "f4,i2"),
        ([1, 2], "2f4"),
    ],
)
def test_array_converts_as_numpy_does(value, dtype):
    assert_equal(pyshmem.array(value, dtype), np.array(value, dtype))


def test_a_put_of_some_fields_leaves_the_others():
    a = pyshmem.full(3, (0, ME, 0), [("x", "f8"), ("id", "i8"), ("y", "f8")])
    b = np.array([(ME, -1, 2)] * 3, a.dtype)
    pyshmem.put(a[["x", "y"]], b[["x", "y"]], RIGHT)
    pyshmem.barrier_all()
    assert a.tolist() == [(LEFT, ME, 2)] * 3
