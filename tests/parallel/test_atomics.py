"""Every atomic operation, in every spelling, on every dtype that it takes."""

import operator

import numpy as np
import pytest
from harness import LEFT, ME, RIGHT, case, scaled
from samples import ATOMIC_INTEGERS, ATOMIC_NUMBERS

import pyshmem

UPDATES = {
    "set": lambda old, value: value,
    "inc": lambda old, value: old + old.dtype.type(1),
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def spellings(op, fetching):
    """Yield names and functions of (cell, value, pe) that return the old value if they fetch."""
    name = {"set": "swap"}.get(op, f"fetch_{op}") if fetching else op
    generic = "atomic_fetch_op" if fetching else "atomic_op"
    member = getattr(pyshmem, f"AMO_{op.upper()}")
    forms = [
        (f"atomic_{name}", lambda value: () if op == "inc" else (value,)),
        (generic, lambda value: (None if op == "inc" else value, member)),
        (generic, lambda value: (None if op == "inc" else value, op)),
    ]
    for function, operands in forms:

        def blocking(cell, value, pe, function=function, operands=operands):
            return getattr(pyshmem, function)(cell, *operands(value), pe)

        def non_blocking(cell, value, pe, function=function, operands=operands):
            fetch = np.zeros(1, cell.dtype)
            getattr(pyshmem, f"{function}_nbi")(fetch, cell, *operands(value), pe)
            pyshmem.quiet()
            return fetch[0]

        yield function, blocking
        if fetching:
            yield f"{function}_nbi", non_blocking


def operands(dtype, pe):
    """Return an old value and an operand that need every bit, and whose integer sum wraps."""
    if np.dtype(dtype).kind == "f":
        return np.array([-1.5 - pe, 0.1], dtype)
    info = np.iinfo(dtype)
    return np.array([info.max - pe, info.min // 3 + 5 if pe % 2 else info.max // 3], dtype)


@pytest.mark.parametrize("dtype", ATOMIC_INTEGERS)
def test_small_amounts_keep_their_sign_and_wrap(dtype):
    """Between nodes those from -1024 to 1023 have a shorter record."""
    amounts = np.array([0, 1, -1, 1023, 1024, -1024, -1025]).astype(dtype)
    start = np.full(len(amounts) + 1, np.iinfo(dtype).max - 5, dtype)
    cells = pyshmem.array(start)
    for at, amount in enumerate(amounts):
        pyshmem.atomic_add(cells[at : at + 1], amount, RIGHT)
    pyshmem.barrier_all()
    assert cells.tolist() == [*(start[:-1] + amounts).tolist(), start[-1]]


@pytest.mark.parametrize("op", UPDATES)
def test_updates(op):
    dtypes = ATOMIC_NUMBERS if op in ("set", "add") else ATOMIC_INTEGERS
    forms = [(fetching, *form) for fetching in (False, True) for form in spellings(op, fetching)]
    memory = pyshmem.zeros((len(dtypes), len(forms), 3), "u8")
    cases = [
        (dtype, row.view(dtype)[:3], *form)
        for dtype, rows in zip(dtypes, memory, strict=True)
        for row, form in zip(rows, forms, strict=True)
    ]
    for dtype, cells, *_ in cases:
        cells[:] = 7, operands(dtype, ME)[0], 7
    pyshmem.barrier_all()
    for dtype, cells, fetching, name, call in cases:
        old, value = operands(dtype, RIGHT)
        with case(name, dtype):
            got = call(cells[1:2], value.item(), RIGHT)
            assert got == old if fetching else got is None
    pyshmem.barrier_all()
    for dtype, cells, _, name, _ in cases:
        with case(name, dtype), np.errstate(over="ignore"):
            assert cells.tolist() == [7, UPDATES[op](*operands(dtype, ME)), 7]


@pytest.mark.parametrize("dtype", ATOMIC_NUMBERS)
def test_fetch(dtype):
    a = pyshmem.array(operands(dtype, ME))
    expected, fetched = operands(dtype, RIGHT), np.zeros(1, dtype)
    assert pyshmem.atomic_fetch(a[:1], RIGHT) == expected[0]
    assert pyshmem.atomic_fetch(a[1, ...], RIGHT) == expected[1]
    pyshmem.atomic_fetch_nbi(fetched, a[:1], RIGHT)
    pyshmem.quiet()
    assert fetched[0] == expected[0]


@pytest.mark.parametrize("dtype", ATOMIC_INTEGERS)
def test_compare_swap(dtype):
    a = pyshmem.full(4, operands(dtype, ME)[0], dtype)
    (old, new), fetched = operands(dtype, RIGHT), np.zeros(2, dtype)
    assert pyshmem.atomic_compare_swap(a[0:1], old, new, RIGHT) == old
    assert pyshmem.atomic_compare_swap(a[1:2], old >> 1, new, RIGHT) == old
    pyshmem.atomic_compare_swap_nbi(fetched[:1], a[2:3], old, new, RIGHT)
    pyshmem.atomic_compare_swap_nbi(fetched[1:], a[3:4], old - 1, new, RIGHT)
    pyshmem.barrier_all()
    assert fetched.tolist() == [old, old]
    assert a.tolist() == operands(dtype, ME)[::-1].tolist() * 2


def test_fetch_or_and_fetch_xor_are_not_each_other():
    a = pyshmem.full(2, 12, "u4")
    assert pyshmem.atomic_fetch_or(a[:1], 3, RIGHT) == 12
    assert pyshmem.atomic_fetch_xor(a[1:], 5, RIGHT) == 12
    pyshmem.barrier_all()
    assert a.tolist() == [15, 9]


def test_a_fetch_sees_this_pes_earlier_atomics():
    a = pyshmem.zeros(1, "i8")
    for turn in range(scaled(200)):
        pyshmem.atomic_set(a, turn, RIGHT)
        pyshmem.atomic_add(a, ME, RIGHT)
        pyshmem.atomic_inc(a, RIGHT)
        assert pyshmem.atomic_fetch(a, RIGHT) == turn + ME + 1
    pyshmem.barrier_all()
    assert a[0] == turn + LEFT + 1


def test_many_outstanding_fetches_each_get_their_own_value():
    a, fetched = pyshmem.zeros(1, "i8"), np.full(scaled(500), -1)
    for turn in range(len(fetched)):
        pyshmem.atomic_fetch_add_nbi(fetched[turn : turn + 1], a, 2, RIGHT)
    pyshmem.quiet()
    assert sorted(fetched) == list(range(0, 2 * len(fetched), 2))
