"""Batches of swaps, bitwise operations, complex sums and whole rows, against NumPy."""

import numpy as np
import pytest
from harness import LEFT, ME, NPES, RIGHT, case, seeded_numpy
from samples import assert_equal

import pyshmem
from pyshmem import errors

UFUNCS = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
# Rows of a table and accesses: many for each row, and few.
SIZES = [(5, 300), (700, 40)]
LAYOUTS = {
    "plain": lambda a: a,
    "every other row": lambda a: a[::-2],
    "strided rows": lambda a: a[:, ::-1],
}


@pytest.mark.parametrize("op", UFUNCS)
@pytest.mark.parametrize("dtype", ["i4", "u8"])
def test_bitwise_updates(op, dtype):
    for length, count in SIZES:
        start = -1 if op == "and" else 0
        model = np.full((NPES, length), start).astype(dtype)
        table = pyshmem.array(model[ME])
        for origin in range(NPES):
            rng = seeded_numpy(op, length, origin)
            index, pe = rng.integers(length, size=count), rng.integers(NPES, size=count)
            value = ((1 << rng.integers(32, size=count)) ^ start).astype(dtype)
            UFUNCS[op].at(model, (pe, index), value)
            if origin == ME:
                getattr(pyshmem, f"atomic_{op}_at")(table, index, value, pe)
        pyshmem.sync_all()
        assert_equal(table, model[ME])


@pytest.mark.parametrize("dtype", ["i4", "i8", "f8"])
def test_swaps_lose_no_value(dtype):
    table, rng = pyshmem.zeros(7, dtype), seeded_numpy("swap", ME)
    given = (1 + 500 * ME + np.arange(500)).astype(dtype)
    old = pyshmem.atomic_swap_at(
        table, rng.integers(7, size=500), given, rng.integers(NPES, size=500)
    )
    pyshmem.sync_all()
    everything = pyshmem.allgather(np.concatenate([old, table]))
    assert sorted(everything[everything != 0]) == list(range(1, 500 * NPES + 1))


@pytest.mark.parametrize("dtype", ["u4", "i8"])
def test_compare_swap_has_one_winner_and_goes_in_order(dtype):
    table = pyshmem.zeros(50, dtype)
    pe, index = np.divmod(np.arange(50 * NPES), 50)
    won = pyshmem.atomic_compare_swap_at(table, index, 0, ME + 1, pe) == 0
    assert_equal(pyshmem.allreduce(won * (ME + 1)).reshape(NPES, 50)[ME], table.astype(int))
    chain = pyshmem.zeros(1, dtype)
    old = pyshmem.atomic_compare_swap_at(chain, 0, [0, 9, 3, 4], [3, 1, 4, 5], RIGHT)
    pyshmem.sync_all()
    assert (old.tolist(), chain[0]) == ([0, 3, 3, 4], 5)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "dtype, row", [("i4", (2,)), ("c16", (3, 2)), ("c8", (1,)), ("f8", (1100,))]
)
def test_rows_are_added_and_got(layout, dtype, row):
    view = LAYOUTS[layout]
    for length, count in SIZES if row != (1100,) else [(6, 9)]:
        memory, model = pyshmem.zeros((length, *row), dtype), np.zeros((NPES, length, *row), dtype)
        rows = len(view(memory))
        for origin in range(NPES):
            rng = seeded_numpy("rows", length, origin)
            index, pe = rng.integers(-rows, rows, count), rng.integers(NPES, size=count)
            value = rng.integers(9, size=(count, *row)) * (1 + 2j if dtype[0] == "c" else 1)
            for target in range(NPES):
                np.add.at(view(model[target]), index[pe == target], value[pe == target])
            if origin == ME:
                pyshmem.atomic_add_at(view(memory), index, value, pe, axis=0)
        pyshmem.sync_all()
        with case(length, count):
            assert_equal(memory, model[ME])
            expected = np.stack([view(each) for each in model])[pe, index]
            assert_equal(pyshmem.get_at(view(memory), index, pe, axis=0), expected)
        pyshmem.sync_all()


def test_the_value_of_a_row_broadcasts():
    table = pyshmem.zeros((4, 3), "i2")
    pyshmem.put_at(table, [0, 1], [1, 2, 3], RIGHT, axis=0)
    pyshmem.put_at(table, [2, -1], [[7], [ME]], RIGHT, axis=0)
    pyshmem.sync_all()
    assert table.tolist() == [[1, 2, 3], [1, 2, 3], [7, 7, 7], [LEFT] * 3]
    assert pyshmem.get_at(table, 2, RIGHT, axis=0).tolist() == [7, 7, 7]


def test_complex_elements_are_added():
    table = pyshmem.zeros(3, "c16")
    old = pyshmem.atomic_fetch_add_at(table, [1, 1, 2], [1j, 2, 3 + 4j], RIGHT)
    pyshmem.sync_all()
    assert (old.tolist(), table.tolist()) == ([0, 1j, 0], [0, 2 + 1j, 3 + 4j])


def test_bad_batches_write_nothing():
    table = pyshmem.zeros((4, 3), "i8")
    for error, call in [
        (errors.IndexRangeError, lambda: pyshmem.put_at(table, [0, 4], 1, RIGHT, axis=0)),
        (errors.IndexRangeError, lambda: pyshmem.put_at(table.T, [0, 3], 1, RIGHT, axis=0)),
        (errors.SizeError, lambda: pyshmem.put_at(table, [0, 1], [1, 2], RIGHT, axis=0)),
        (errors.ArgumentError, lambda: pyshmem.put_at(table, 0, 1, RIGHT, axis=1)),
        (errors.DTypeError, lambda: pyshmem.atomic_or_at(table.view("f8"), 0, 1, RIGHT)),
        (errors.PEError, lambda: pyshmem.atomic_swap_at(table, [0, 1], 1, [RIGHT, NPES])),
        (errors.ValueRangeError, lambda: pyshmem.atomic_compare_swap_at(table, 0, 0.5, 1, RIGHT)),
    ]:
        with pytest.raises(error):
            call()
    pyshmem.sync_all()
    assert not table.any()
