"""The symmetric heap: constructors, raw blocks, freeing, reuse and direct pointers."""

import gc
import itertools
import mmap

import numpy as np
import pytest
from harness import LEFT, ME, NEIGHBOURS, NPES, RIGHT, case, scaled, seeded
from samples import DTYPES, assert_equal, values

import pyshmem
from pyshmem import errors


def address(a):
    return np.asarray(a).ctypes.data


def assert_symmetric(a):
    """Check that ``a`` names the same elements on the next PE. This overwrites it."""
    pyshmem.barrier_all()
    pyshmem.put(a, values(a.dtype, a.size, ME), RIGHT)
    pyshmem.barrier_all()
    assert a.tobytes() == values(a.dtype, a.size, LEFT).tobytes()


def assert_like(got, expected):
    assert type(got) is np.ndarray
    assert got.flags.writeable
    assert_equal(got, expected)
    assert got.flags.c_contiguous == expected.flags.c_contiguous
    assert got.flags.f_contiguous == expected.flags.f_contiguous
    assert address(got) % 64 == 0 or got.size == 0


def test_constructors_match_numpy():
    shapes = [0, 1, 7, (), (3, 5), [2, 0, 3], (2, 3, 4), np.int64(4)]
    cases = list(itertools.product(shapes, ["f8", "i2", "c8", bool], "CF"))
    for shape, dtype, order in seeded("constructors").sample(cases, min(64, scaled(64))):
        with case(shape, dtype, order):
            for name, more in [("zeros", ()), ("ones", ()), ("full", (3,))]:
                a = getattr(pyshmem, name)(shape, *more, dtype, order)
                assert_like(a, getattr(np, name)(shape, *more, dtype, order))
                pyshmem.free(a)
            a = pyshmem.empty(shape, dtype, order)
            a[...] = 1
            assert_like(a, np.ones(shape, dtype, order))
            assert_symmetric(a)
            pyshmem.del_array(a)


def test_default_dtypes():
    for make in (pyshmem.empty, pyshmem.zeros, pyshmem.ones, pyshmem.new_array):
        assert make(2).dtype == float
    for fill in (1, 1.5, 2j, True, np.float32(2), [1, 2]):
        assert_like(pyshmem.full(2, fill), np.full(2, fill))


def test_every_fixed_size_dtype():
    for dtype in DTYPES[:: 1 if scaled(8) > 2 else 5]:
        with case(dtype):
            a = pyshmem.new_array(5, dtype)
            assert a.dtype == np.dtype(dtype)
            assert not any(a.tobytes())
            assert_symmetric(a)


def test_array_and_like_forms_follow_numpy_on_order():
    c = np.arange(24.0).reshape(2, 3, 4)
    models = [c, np.asfortranarray(c), c.transpose(1, 0, 2), c[:, ::2, ::-1], c[0, 0, 0, ...]]
    cases = list(itertools.product(models, "KACF"))
    for model, order in seeded("like").sample(cases, min(20, scaled(20))):
        with case(model.strides, order):
            copy = pyshmem.array(model, order=order)
            assert_like(copy, np.array(model, order=order))
            assert copy.strides == np.array(model, order=order).strides
            assert not np.shares_memory(copy, model)
            assert_like(pyshmem.zeros_like(model, order=order), np.zeros_like(model, order=order))
            assert_like(pyshmem.ones_like(model, "i2", order), np.ones_like(model, "i2", order))
            assert_like(pyshmem.full_like(model, 7), np.full_like(model, 7))
            assert pyshmem.empty_like(model).strides == np.empty_like(model).strides
    assert_like(pyshmem.array([[1, 2], [3, ME]], "f4"), np.array([[1, 2], [3, ME]], "f4"))
    assert_like(pyshmem.array(5), np.array(5))


def test_an_array_is_ready_on_every_pe_when_its_constructor_returns():
    for turn in range(scaled(40)):
        a = pyshmem.full(20000, turn + ME)
        assert pyshmem.g(a[-1:], RIGHT) == turn + RIGHT
        b = pyshmem.zeros(20000, int)
        pyshmem.p(b[-1:], 9, RIGHT)
        pyshmem.barrier_all()
        assert b[-1] == 9
        pyshmem.free(a)
        pyshmem.free(b)


def test_views_are_symmetric():
    a = pyshmem.zeros((4, 6), "i4")
    for view in (a[1], a[2:, 1:4], a[3, 2, ...], a.T, a[::-1, ::2], a.view("u1")[0, 1:6]):
        with case(view.shape, view.strides):
            assert pyshmem.addr_accessible(view, RIGHT)
            assert_symmetric(view)


def test_raw_blocks():
    first, second = pyshmem.alloc(100, 8), pyshmem.alloc(100, 8)
    assert type(first) is memoryview
    assert (first.nbytes, first.readonly, bytes(first)) == (800, False, bytes(800))
    assert not np.shares_memory(np.asarray(first), np.asarray(second))
    assert pyshmem.fromalloc(first).shape == (100,)
    a = pyshmem.fromalloc(second, (20, 10), "i4", "F")
    assert (a.shape, a.strides, address(a)) == ((20, 10), (4, 80), address(second))
    assert_symmetric(a)
    pyshmem.free(first)
    pyshmem.free(a)
    with pytest.raises(KeyError):
        pyshmem.free(second)


def test_alignment_and_hints():
    both = pyshmem.MALLOC_ATOMICS_REMOTE | pyshmem.MALLOC_SIGNAL_REMOTE
    for align, hints in [(8, None), (256, 0), (4096, pyshmem.MALLOC_ATOMICS_REMOTE), (2**23, both)]:
        with case(align, hints):
            odd, block = pyshmem.alloc(3), pyshmem.alloc(5, 3, align, hints, clear=False)
            a = pyshmem.ones(3, "i8", align=align, hints=hints)
            assert address(block) % align == address(a) % align == address(odd) % 64 == 0
            assert_symmetric(a)


def test_empty_arrays_are_allocated_and_freed_one_by_one():
    blocks = [pyshmem.empty(0), pyshmem.zeros((3, 0)), pyshmem.alloc(0)]
    after = pyshmem.zeros(4)
    for block in blocks:
        pyshmem.free(block)
        with pytest.raises(KeyError):
            pyshmem.free(block)
    assert_symmetric(after)


def test_a_second_free_is_a_key_error():
    a = pyshmem.ones(10)
    pyshmem.free(a)
    successor = pyshmem.ones(10)
    with pytest.raises(errors.FreedError) as caught:
        pyshmem.free(a)
    assert isinstance(caught.value, KeyError)
    assert_symmetric(successor)


@pytest.mark.parametrize("count", [100, 1 << 19])
def test_reused_memory_is_cleared(count):
    for _ in range(3):
        a = pyshmem.zeros(count)
        assert not a.any()
        a[:] = 7
        pyshmem.free(a)
        del a


@pytest.mark.parametrize("explicit", [True, False])
@pytest.mark.parametrize("count", [100, 1 << 18])
def test_a_stale_view_on_one_pe_cannot_corrupt_a_new_array(count, explicit):
    a = pyshmem.zeros(count)
    stale = a[10:] if ME == NPES - 1 else np.empty(1)
    if explicit:
        pyshmem.free(a)
    del a
    newer = []
    for _ in range(3):
        stale[:] = -1
        newer.append(pyshmem.zeros(count))
        stale[:] = -1
    assert not np.any(newer)
    assert_symmetric(newer[-1])


def test_an_array_that_one_pe_dropped_is_still_there_for_the_others():
    a = pyshmem.full(1 << 18, ME)
    if ME == 0:
        del a
    for _ in range(3):
        pyshmem.full(1 << 18, -1)
    if ME != 0:
        assert pyshmem.g(a[-1:], 0) == 0
    pyshmem.barrier_all()


@pytest.mark.parametrize("explicit", [True, False])
def test_a_loop_that_drops_its_arrays_does_not_grow(explicit):
    seen = set()
    for _ in range(max(24, scaled(200))):
        a = pyshmem.empty(12345)
        seen.add(address(a))
        if explicit:
            pyshmem.free(a)
    assert len(seen) <= 8


def test_garbage_collection_at_different_times_keeps_the_heap_symmetric():
    shared, own, kept = seeded("sizes"), seeded("drops", ME), []
    for turn in range(scaled(100)):
        cycle = [pyshmem.full(shared.choice([1, 50, 3000]), turn)]
        cycle.append(cycle)
        assert pyshmem.g(cycle[0][-1:], RIGHT) == turn
        if own.random() < 0.3:
            kept.append((turn, cycle[0]))
        if own.random() < 0.3:
            gc.collect(0)
    assert all((a == turn).all() for turn, a in kept)


def test_thousands_of_live_arrays():
    arrays = [pyshmem.full(1 + i % 13, i) for i in range(scaled(5000 if NPES <= 2 else 500))]
    assert all((a == i).all() for i, a in enumerate(arrays))
    assert_symmetric(arrays[-1])
    for a in arrays[::7]:
        pyshmem.free(a)


def test_large_blocks_take_pages_on_first_touch_and_return_them():
    def resident():
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * mmap.PAGESIZE

    size, before = 16 << 20, resident()
    a = pyshmem.empty(size, "u1")
    assert resident() - before < size / 4
    a[:] = 1
    touched = resident()
    pyshmem.free(a)
    del a
    pyshmem.empty(1)  # the PEs agree at a later allocation that nobody holds a view
    assert touched - resident() > size / 2


def test_realloc_keeps_the_leading_elements():
    a = pyshmem.array(np.arange(10, dtype="i4") + ME)
    grown = pyshmem.realloc(a, (50, 100))
    assert (grown.shape, grown.dtype) == ((50, 100), "i4")
    assert pyshmem.g(grown[0, 9:10], RIGHT) == 9 + RIGHT
    with pytest.raises(KeyError):
        pyshmem.free(a)
    shrunk = pyshmem.realloc(grown, 4)
    assert_equal(shrunk, np.arange(4, dtype="i4") + ME)
    assert_symmetric(shrunk)

    block = pyshmem.alloc(3)
    block[:] = b"abc"
    block = pyshmem.realloc(block, 1000)
    assert (type(block), block.nbytes, bytes(block[:3])) == (memoryview, 1000, b"abc")


def test_ptr_keeps_shape_and_strides_and_reaches_the_peer():
    a = pyshmem.array(np.arange(24).reshape(4, 6) + 100 * ME, order="F")
    for index in (np.s_[...], np.s_[1:, ::-2], np.s_[2, 3, ...]):
        for pe in range(NPES):
            there = pyshmem.ptr(a[index], pe)
            if pe not in NEIGHBOURS:
                assert there is None
                continue
            assert there.strides == a[index].strides
            assert_equal(there, a[index] + 100 * (pe - ME))
    assert address(pyshmem.ptr(a, ME)) == address(a)
    pyshmem.barrier_all()
    place = NEIGHBOURS.index(ME)
    pyshmem.ptr(a, NEIGHBOURS[place - 1])[0, 0] = -ME
    pyshmem.barrier_all()
    assert a[0, 0] == -NEIGHBOURS[(place + 1) % len(NEIGHBOURS)]


def test_team_ptr_takes_the_teams_numbers():
    a = pyshmem.full(2, ME)
    with pyshmem.TEAM_WORLD.split_strided(NPES - 1, -1, NPES) as backwards:
        for rank, pe in enumerate(reversed(range(NPES))):
            there = pyshmem.team_ptr(backwards, a, rank)
            assert there.tolist() == [pe, pe] if pe in NEIGHBOURS else there is None


def test_a_pointer_keeps_its_block_from_reuse():
    a = pyshmem.zeros(100)
    there = pyshmem.ptr(a, NEIGHBOURS[NEIGHBOURS.index(ME) - 1])
    pyshmem.free(a)
    del a
    newer = [pyshmem.zeros(100) for _ in range(3)]
    there[:] = -1
    pyshmem.barrier_all()
    assert not np.any(newer)


def test_accessibility():
    a = pyshmem.zeros(2)
    for pe in range(-1, NPES + 1):
        assert pyshmem.pe_accessible(pe) is (0 <= pe < NPES)
        assert pyshmem.addr_accessible(a, pe) is (0 <= pe < NPES)
        assert pyshmem.addr_accessible(np.zeros(2), pe) is False
