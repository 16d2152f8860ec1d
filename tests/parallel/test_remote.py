"""Remote indexing does to another PE's array what NumPy does to a local one."""

import math

import numpy as np
import pytest
from harness import LEFT, ME, NPES, RIGHT, case, scaled, seeded
from samples import assert_equal

import pyshmem

VIEWS = [
    lambda a: a,
    lambda a: a.reshape(6, 20),
    lambda a: a.reshape(4, 5, 6),
    lambda a: a.reshape(4, 5, 6).transpose(2, 0, 1),
    lambda a: a.reshape(10, 12)[::-2, 1::3],
    lambda a: a[7, ...],
    lambda a: a[:0].reshape(0, 3),
]
DTYPES = ["i8", "u1", "f4", "c16", ">i2"]
REFUSALS = (IndexError, ValueError, TypeError, OverflowError)


def draw_index(rng, shape):
    """Draw a basic, advanced or wrong index."""

    def position(n):
        return rng.randint(-n, n - 1) if n and rng.random() < 0.95 else rng.choice([n, -n - 1])

    def part(n):
        ends = [rng.choice([None, rng.randint(-n - 2, n + 2)]) for _ in range(2)]
        span = slice(*ends, rng.choice([None, None, 2, 3, -1, -2]))
        positions = [position(n) for _ in range(3)]
        mask = np.array([rng.random() < 0.5 for _ in range(n)], bool)
        usual = [span, span, span, slice(None), position(n), np.int32(position(n)), positions, mask]
        rare = [None, ..., True, [], np.array(positions)[:2, None], np.array(position(n))]
        wrong = [1.5, "x", [0.5], slice(0, 1, 0), np.ones(n + 1, bool)]
        return rng.choice(rng.choices([usual, rare, wrong], [30, 6, 1])[0])

    if rng.random() < 0.05:
        return np.array([rng.random() < 0.5 for _ in range(math.prod(shape))], bool).reshape(shape)
    parts = tuple(part(n) for n in (*shape, 2)[: rng.choice([0, 1, 2, *[len(shape)] * 4, 4])])
    return parts[0] if len(parts) == 1 and rng.random() < 0.5 else parts


def draw_value(rng, shape):
    """Draw something to assign, which mostly broadcasts to ``shape``."""
    narrowed = tuple(rng.choice([n, 1]) for n in shape)
    shape = rng.choice([shape, shape, shape[1:], narrowed, (1, *shape), (*shape, 2), (7,)])
    block = np.arange(math.prod(shape)).reshape(shape) % 100 + rng.randrange(20)
    return rng.choice([block, block, block + 0.5, block.tolist(), block.copy("F"), 7, 2.5, 300, -1])


def outcome(function, *arguments):
    """Return the call's result and None, or None and the built-in class of its refusal."""
    try:
        return function(*arguments), None
    except REFUSALS as error:
        return None, tuple(kind for kind in REFUSALS if isinstance(error, kind))


@pytest.mark.parametrize("dtype", DTYPES)
def test_reading(dtype):
    a, rng = pyshmem.array(np.arange(120) + ME, dtype), seeded("reading", dtype, ME)
    for _ in range(scaled(400)):
        view, pe = rng.choice(VIEWS), rng.randrange(NPES)
        model = view((np.arange(120) + pe).astype(dtype))
        index = draw_index(rng, model.shape)
        with case(model.shape, model.strides, repr(index), "on PE", pe):
            expected, refusal = outcome(model.__getitem__, index)
            if refusal:
                with pytest.raises(refusal):
                    pyshmem.remote(view(a), pe)[index]
            else:
                got = pyshmem.remote(view(a), pe)[index]
                assert type(got) is type(expected)
                assert_equal(got, expected)
    pyshmem.barrier_all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_writing(dtype):
    a, rng = pyshmem.zeros(120, dtype), seeded("writing", dtype, ME)
    model, got = np.zeros(120, dtype), np.empty(120, dtype)
    for _ in range(scaled(300)):
        view = rng.choice(VIEWS)
        index = draw_index(rng, view(model).shape)
        value = draw_value(rng, np.shape(outcome(view(model).__getitem__, index)[0]))
        with case(view(model).shape, view(model).strides, repr(index), repr(value)):
            changed = model.copy()
            if refusal := outcome(view(changed).__setitem__, index, value)[1]:
                # Where both the index and the value are wrong, either may be reported.
                wrong_index = outcome(view(model).__getitem__, index)[1] or ()
                with pytest.raises(refusal + wrong_index):
                    pyshmem.remote(view(a), RIGHT)[index] = value
            else:
                pyshmem.remote(view(a), RIGHT)[index], model = value, changed
            pyshmem.quiet()
            pyshmem.get(got, a, RIGHT)
            assert_equal(got, model)
    pyshmem.barrier_all()


def test_the_target_sees_a_write_and_a_read_is_a_copy():
    a = pyshmem.zeros((4, 3), "i8")
    there = pyshmem.remote(a, RIGHT)
    before = there[...]
    there[2:, -1] = [ME + 1, 9]
    there[0] += 5
    pyshmem.barrier_all()
    assert not before.any()
    before[...] = -1
    pyshmem.barrier_all()
    assert a.tolist() == [[5, 5, 5], [0, 0, 0], [0, 0, LEFT + 1], [0, 0, 9]]


def test_assigning_an_overlapping_part_of_ones_own_array():
    a = pyshmem.array(np.arange(5000))
    pyshmem.remote(a, ME)[::-1] = a
    pyshmem.quiet()
    assert_equal(a, np.arange(5000)[::-1])


def test_a_field_of_a_structured_array():
    a = pyshmem.zeros(3, [("id", "i2"), ("mass", "f8")])
    pyshmem.remote(a, RIGHT)["mass"] = [ME, 1, 2]
    pyshmem.remote(a, RIGHT)[2] = (7, 0.5)
    pyshmem.barrier_all()
    assert a.tolist() == [(0, LEFT), (0, 1), (7, 0.5)]
    assert pyshmem.remote(a, RIGHT)["id"].tolist() == [0, 0, 7]


def test_a_team_gives_the_pe_numbers():
    a = pyshmem.full(1, ME)
    with pyshmem.TEAM_WORLD.split_strided(NPES - 1, -1) as backwards:
        got = [pyshmem.remote(a, rank, team=backwards)[0] for rank in range(NPES)]
        assert got == list(reversed(range(NPES)))
