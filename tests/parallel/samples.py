"""Arrays to test with: seeded values of every dtype, in every layout, between guard bytes."""

import functools
import math

import ml_dtypes
import numpy as np

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "longlong", "ulonglong"]
INEXACT = ["f2", "f4", "f8", "longdouble", "c8", "c16", "clongdouble"]
NUMBERS = ["bool", *INTEGERS, *INEXACT]
DTYPES = [*NUMBERS, ">i4", "S3", "U5", "M8[ns]", "m8[s]", "V100", "i2,f8,S1"]
RECORD = np.dtype([("x", "f8"), ("id", "i4"), ("y", "f4"), ("w", "u1", 3)])
# Those with gaps or fields out of order, as views of some fields have, and those of other packages.
ODD_DTYPES = [
    RECORD[["x", "y"]],
    RECORD[["w", "id"]],
    np.dtype("u1,f8,i2", align=True),
    np.dtype([("pair", RECORD[["y", "x"]], 2), (("title", "weight"), ml_dtypes.bfloat16)]),
    np.dtype(ml_dtypes.bfloat16),
    np.dtype(ml_dtypes.float8_e5m2),
    np.dtype(ml_dtypes.int4),
]
ATOMIC_INTEGERS = ["i4", "u4", "i8", "u8"]
ATOMIC_NUMBERS = [*ATOMIC_INTEGERS, "f4", "f8"]

UFUNCS = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "max": np.maximum,
    "min": np.minimum,
    "sum": np.add,
    "prod": np.multiply,
}
REDUCTIONS = [
    (op, dtype)
    for op in UFUNCS
    for dtype in NUMBERS
    if dtype not in INEXACT or op not in ("and", "or", "xor")
]

LAYOUTS = ["contiguous", "misaligned", "strided", "reversed", "transposed", "rows"]
GUARD = 64
_PERIOD = 8191  # a prime, so that no chunk that lands in the wrong place looks right


@functools.cache
def _pool(dtype, op):
    rng, dtype, count = np.random.default_rng(1), np.dtype(dtype), 2 * _PERIOD
    if dtype.kind == "b":
        return rng.random(count) < (0.8 if op in ("and", "min", "prod") else 0.3)
    if op is None or dtype.kind in "iu":
        pool = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
        return pool | 1 if op == "prod" else pool
    # Sums and products of these are exact in any order, even in float16.
    choices = [-2, -1, 1, 2] if op == "prod" else np.arange(-60, 60) / 2
    pool = rng.choice(choices, count).astype(dtype)
    if dtype.kind == "c":
        pool.imag = rng.choice(choices, count)
    pool[rng.random(count) < 0.01] = np.nan
    return pool


def values(dtype, count, key, op=None):
    """Return the elements that go with the integer ``key``: any bits, or operands of ``op``."""
    start = key * 2654435761 % _PERIOD
    period = _pool(dtype, op)[start : start + _PERIOD]
    return period[:count] if count <= _PERIOD else np.tile(period, count // _PERIOD + 1)[:count]


def fold(op, operands):
    """Reduce a list of arrays as NumPy does, keeping the dtype."""
    with np.errstate(all="ignore"):
        return functools.reduce(UFUNCS[op], operands)


def assert_equal(got, expected):
    """Compare shape, dtype and values; any NaN equals any other."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if got.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(got, expected)


class Placed:
    """An array of ``count`` elements in one of ``LAYOUTS``, ``skip`` elements into some bytes."""

    def __init__(self, layout, dtype, count, skip=0):
        self.dtype = np.dtype(dtype)
        item = self.dtype.itemsize
        rows = next((d for d in (7, 5, 3, 2) if count % d == 0), 1)
        columns = count // rows
        self.shape, steps = {
            "contiguous": ((count,), (1,)),
            "misaligned": ((count,), (1,)),
            "strided": ((count,), (2,)),
            "reversed": ((count,), (-1,)),
            "transposed": ((rows, columns), (1, rows)),
            "rows": ((rows, columns), (columns + 3, 1)),
        }[layout]
        self.strides = tuple(step * item for step in steps)
        span = sum(n * abs(step) for n, step in zip(self.shape, self.strides, strict=True))
        self.offset = GUARD + skip * item + (layout == "misaligned")
        self.nbytes = GUARD * math.ceil((self.offset + span) / GUARD + 1)
        if layout == "reversed" and count:
            self.offset += (count - 1) * item

    def view(self, memory, dtype=None):
        dtype = self.dtype if dtype is None else dtype
        return np.ndarray(self.shape, dtype, memory, self.offset, self.strides)

    def write(self, memory, elements, stride=1):
        """Store ``elements`` bit for bit at every ``stride``-th place, in logical C order."""
        raw = f"V{self.dtype.itemsize}"
        view = self.view(memory, raw)
        flat = view.reshape(-1)
        flat[::stride][: len(elements)] = elements.view(raw)
        if view.ndim > 1:
            view[...] = flat.reshape(self.shape)


def assert_same_bytes(memory, model, what):
    if not np.array_equal(memory, model):
        wrong = np.flatnonzero(memory != model)
        raise AssertionError(
            f"{what}: {len(wrong)} of {len(memory)} bytes are wrong, from {wrong[0]} to "
            f"{wrong[-1]} (the first {GUARD} are a guard): got {memory[wrong[:8]]}, "
            f"expected {model[wrong[:8]]}"
        )


class Subclass(np.ndarray):
    """One whose own methods would give wrong answers."""

    def _refuse(self, *arguments, **keywords):
        raise AssertionError("a method of the subclass was used")

    __getitem__ = __setitem__ = reshape = ravel = astype = copy = _refuse


class ByDLPack:
    """An array of another library, on the given type of device."""

    def __init__(self, array, device=1):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = lambda: (device, 0)


class ByArrayMethod:
    """An array of another library, which NumPy gets by ``__array__``."""

    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self._array, dtype, copy=copy)


def disguises(array):
    """List functions that each offer the memory of ``array`` as another type of object."""
    found = [np.asarray, ByArrayMethod, lambda a: a.view(Subclass)]
    if array.dtype.names is None:
        found.append(lambda a: np.ma.array(a, mask=False))
    if array.ndim == 2 and 1 not in array.shape:
        found.append(lambda a: a.view(np.matrix))
    if array.dtype in (np.int32, np.uint8, np.float64, np.complex64) and array.flags.aligned:
        found += [memoryview, ByDLPack]
    return found
