"""Calls that differ must differ in their hash."""

import itertools

import numpy as np

from scoll.checking.call_log import MOST_KINDS
from scoll.checking.codes import dtype_code, dtype_of, hash_of_call

RECORD = np.dtype([("x", "f4"), ("id", "i4"), ("y", "f4")])
NAMES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g c8 c16 >i4 >f8 S4 S8 U1 U2 >U1 V4 M8[s] M8[ns] m8[s]"
DTYPES = [np.dtype(name) for name in NAMES.split()]
DTYPES += [RECORD, RECORD[["x", "y"]], RECORD[["y", "x"]], np.dtype([("x", "f4", 3)])]


def test_a_dtype_has_one_code_that_leads_back_to_it():
    assert [dtype_of(dtype_code(dtype)) for dtype in DTYPES] == DTYPES
    assert dtype_code(np.dtype("l")) == dtype_code(np.dtype("q"))


def test_no_two_calls_of_a_grid_collide():
    """The counts are those in which fields that were combined by exclusive OR would cancel."""
    codes = [0, *map(dtype_code, DTYPES)]
    counts = sorted({*range(6), *(3 << n for n in range(1, 20)), *(1 << n for n in range(40))})
    grid = [
        *itertools.product(range(MOST_KINDS), codes, counts, [0], [0]),
        *itertools.product([2, 3], codes, counts, range(1, 8), range(8)),
    ]
    assert len({hash_of_call(1, *call) for call in grid}) == len(grid)
