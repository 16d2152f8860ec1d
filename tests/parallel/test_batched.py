"""Batched access against ``np.add.at`` and its like, on a model of all PEs' tables."""

import itertools

import numpy as np
import pytest
from harness import ME, NPES, RIGHT, case, scaled, seeded, seeded_numpy
from samples import ATOMIC_NUMBERS, DTYPES, assert_equal, values

import pyshmem

UFUNCS = {"add": np.add, "min": np.minimum, "max": np.maximum}
# Table and batch: many repeats, few repeats, and more than one chunk of either.
SIZES = [(1, 50), (7, 0), (7, 1), (13, 3000), (5000, 40), (1000, 70_001), (300_000, 70_001)]
# The shapes of index, value and pe, where n is the batch.
BROADCASTS = ["n n n", "n n n", "n - n", "n n -", "n - -", "- n n", "- - -", "n,1 2 2", "n - 2,1"]


def batch(key, pe, dtype, length, count, pattern):
    """Draw the index, value and pe arguments that PE ``pe`` passes."""
    rng = seeded_numpy(key, pe)
    shapes = [
        tuple(int(n) for n in word.replace("n", str(count)).split(",")) if word != "-" else ()
        for word in pattern.split()
    ]
    low, high = (0, 100) if np.dtype(dtype).kind == "u" else (-50, 50)
    return (
        rng.integers(-length, length, shapes[0]).astype(rng.choice(["i8", "i8", "i4"]))[()],
        rng.integers(low, high, shapes[1]).astype(dtype)[()],
        rng.integers(0, NPES, shapes[2]).astype(rng.choice(["i8", "i4", "u1"]))[()],
    )


def cases(name, dtypes):
    rng = seeded("batched", name)
    sizes = itertools.cycle(rng.sample(SIZES, len(SIZES)))
    for key in range(max(len(SIZES), scaled(28))):
        yield (name, key), rng.choice(dtypes), *next(sizes), rng.choice(BROADCASTS)


@pytest.mark.parametrize("op", UFUNCS)
def test_updates(op):
    for key, dtype, length, count, pattern in cases(op, ATOMIC_NUMBERS):
        table, model = pyshmem.full(length, 20, dtype), np.full((NPES, length), 20, dtype)
        for origin in range(NPES):
            arguments = batch(key, origin, dtype, length, count, pattern)
            index, value, pe = np.broadcast_arrays(*arguments)
            UFUNCS[op].at(model.reshape(-1), pe.astype(int) * length + index % length, value)
            if origin == ME:
                assert getattr(pyshmem, f"atomic_{op}_at")(table, *arguments) is None
        pyshmem.sync_all()  # the calls are complete on return
        with case(dtype, length, count, pattern):
            assert_equal(table, model[ME])


def test_fetch_add_gives_every_ticket_once():
    for key, dtype, length, count, pattern in cases("fetch_add", ATOMIC_NUMBERS):
        table = pyshmem.zeros(length, dtype)
        index, value, pe = batch(key, ME, dtype, length, count, pattern)
        got = pyshmem.atomic_fetch_add_at(table, index, np.full_like(value, 2), pe)
        index, _, pe = np.broadcast_arrays(index, value, pe)
        cells = pyshmem.allgather((pe.astype(int) * length + index % length).ravel())
        tickets = pyshmem.allgather(np.ravel(got))
        with case(dtype, length, count, pattern):
            assert (np.shape(got), tickets.dtype) == (index.shape, dtype)
            totals = np.bincount(cells, minlength=NPES * length)
            assert (table == 2 * totals.reshape(NPES, length)[ME]).all()
            order = np.lexsort((tickets, cells))
            firsts = (totals.cumsum() - totals)[cells[order]]
            assert (tickets[order] == 2 * (np.arange(len(cells)) - firsts)).all()


def test_get_at():
    for key, dtype, length, count, pattern in cases("get", DTYPES):
        if pattern == "- - -":  # a scalar need not keep any bits, such as a long double's padding
            dtype = "i4"
        model = np.stack([values(dtype, length, pe) for pe in range(NPES)], dtype=dtype)
        table = pyshmem.array(model[ME])
        index, _, pe = batch(key, ME, "i8", length, count, pattern)
        with case(dtype, length, count, pattern):
            got, expected = np.asarray(pyshmem.get_at(table, index, pe)), model[pe, index]
            assert got.shape == np.shape(expected)
            assert got.tobytes() == np.asarray(expected).tobytes()
        pyshmem.sync_all()


def test_put_at_leaves_the_last_value_of_a_repeated_index():
    for key, dtype, length, count, pattern in cases("put", ["u1", "i2", "f4", "i8", "c16"]):
        length = -(-length // NPES)  # each PE writes to a row of its own
        table, model = pyshmem.ones((NPES, length), dtype), np.ones((NPES, length), dtype)
        for origin in range(NPES):
            arguments = batch(key, origin, dtype, length, count, pattern)
            index, value, pe = (a.ravel() for a in np.broadcast_arrays(*arguments))
            model[origin, index[pe == ME]] = value[pe == ME]
            if origin == ME:
                pyshmem.put_at(table[ME], *arguments)
        pyshmem.sync_all()
        with case(dtype, length, count, pattern):
            assert_equal(table, model)


def test_the_index_is_flat_in_c_order_whatever_the_layout():
    memory, model = pyshmem.zeros((4, 6), "i8"), np.zeros((4, 6), "i8")
    for view in (np.asarray, np.transpose, lambda a: a[::-1, 1::2]):
        pyshmem.put_at(view(memory), [1, -2], [5, 6], RIGHT)
        pyshmem.atomic_add_at(view(memory), [1, 7, 7], 10, RIGHT)
        view(model).flat[[1, -2]] = 5, 6
        view(model).flat[[1, 7]] += [10, 20]
        assert_equal(pyshmem.get_at(view(memory), range(12), RIGHT), view(model).flat[:12])
    pyshmem.sync_all()
    assert_equal(memory, model)


def test_extreme_values_follow_numpy():
    for dtype, start, value in [
        ("u8", [2**63 + 1, 5], [7, 2**64 - 1]),
        ("i4", [2**31 - 1, -5], [3, -(2**31)]),
        ("f8", [np.nan, 1, -np.inf], [2, np.nan, 4]),
    ]:
        for op, ufunc in UFUNCS.items():
            table, operands = pyshmem.array(start, dtype), np.array(value, dtype)
            getattr(pyshmem, f"atomic_{op}_at")(table, np.arange(len(table)), operands, RIGHT)
            pyshmem.sync_all()
            with case(dtype, op):
                assert_equal(table, ufunc(np.array(start, dtype), operands))


def test_a_team_gives_the_pe_numbers():
    table, ranks = pyshmem.zeros(2, "i8"), np.arange(NPES)
    with pyshmem.TEAM_WORLD.split_strided(NPES - 1, -1) as backwards:
        pyshmem.atomic_add_at(table, 0, ranks, ranks, team=backwards)
        pyshmem.put_at(table, 1, ranks, ranks, team=backwards)
        backwards.sync()
        assert table.tolist() == [NPES * (NPES - 1 - ME), NPES - 1 - ME]
        assert_equal(pyshmem.get_at(table, 1, ranks, team=backwards), ranks)


def test_an_empty_list_is_an_empty_batch():
    table = pyshmem.ones(3)
    pyshmem.atomic_add_at(table, [], [], RIGHT)
    assert_equal(pyshmem.get_at(table, [], RIGHT), np.empty(0))
