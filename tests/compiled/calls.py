"""Each call gives under Numba what it gives in Python. Few functions do much, to compile less."""

import weakref

import numba
import numpy as np
import pytest

import pyshmem as sh

jit = numba.njit(cache=True, nogil=True)
GAPPED = np.dtype({"names": ["a", "b"], "formats": ["i2", "f8"], "offsets": [0, 8], "itemsize": 24})


def both(function, make):
    """Run a function compiled and interpreted, each on new arguments, and compare everything."""
    outcomes = []
    for form in (function, function.py_func):
        arguments = make()
        sh.barrier_all()
        result = form(*arguments)
        sh.barrier_all()
        arrays = [a.copy() for a in arguments if isinstance(a, np.ndarray)]
        outcomes.append((result, arrays))
    np.testing.assert_equal(*outcomes)
    return outcomes[0][0]


@jit
def queries(a, team, left_out):
    me = sh.my_pe()
    mine = sh.ptr(a[1:], me)
    return (
        (me, sh.n_pes(), team.my_pe(), team.n_pes(), sh.TEAM_SHARED.n_pes(), team.translate_pe(0)),
        (sh.pe_accessible(me), sh.pe_accessible(-1), sh.pe_accessible(sh.n_pes())),
        (sh.addr_accessible(a, me), sh.addr_accessible(a.copy(), me), sh.query_initialized()),
        (bool(team), bool(left_out), sh.team_ptr(team, a, 0) is None, mine.sum()),
        (sh.info_get_version(), sh.info_get_name(), sh.query_thread()),
    )


def test_queries(me, n):
    with sh.TEAM_WORLD.split_strided(n - 1, -1) as backwards:
        found = both(queries, lambda: (sh.array(np.arange(4)), backwards, sh.TEAM_INVALID))
    assert found[0][:4] == (me, n, n - 1 - me, n)


@jit
def transfers(far, near, pe, ctx):
    sh.put(far[0], near[0], pe)
    sh.put(far[1, ::-1], near[1], pe, size=5)
    sh.put_nbi(far[2:4, 1:7:2], near[2:4, :3], pe, ctx=ctx)
    sh.iput(far[4], near[4], pe, tst=3, sst=2)
    sh.ibput(far[5], near[5], pe, 4, 3, 2, nblocks=2)
    sh.put(far[6, :0], near[6, :0], pe)
    ctx.fence()
    sh.fence()
    ctx.quiet()
    sh.barrier_all()
    sh.get(near[0], far[1], pe)
    sh.get_nbi(near[1:3].T, far[2:4], pe, ctx=sh.CTX_DEFAULT)
    sh.iget(near[3], far[4], pe, sst=3)
    sh.ibget(near[4], far[5], pe, tst=2, sst=4, bsize=2)
    sh.pe_quiet([pe])
    sh.quiet(sh.CTX_INVALID)


def test_puts_and_gets(me, right):
    with sh.Ctx.create() as ctx:
        near = np.arange(56.0).reshape(7, 8) + 100 * me
        both(transfers, lambda: (sh.zeros((7, 8)), near.copy(), right, ctx))


@jit
def records(far, near, signal, pe):
    sh.put(far[:2], near[:2], pe)
    sh.p(far[2:3], near[2], pe)
    sh.put_signal(far[3:], near[3:], pe, signal, 1, "add")
    sh.barrier_all()
    sh.broadcast(near[:2], far[2:], 0)


def test_the_gaps_of_records_stay(me, left, right):
    far = sh.full(4 * 24, 7, np.uint8).view(GAPPED)
    near = np.full(4 * 24, 9, np.uint8).view(GAPPED)
    near["a"], near["b"] = np.arange(4) + me, me
    records(far, near, sh.new_signal(), right)
    assert far.tolist() == [(at + left, left) for at in range(4)]
    assert near["a"][:2].tolist() == [at + sh.n_pes() - 1 for at in (2, 3)]
    for array, filler in ((far, 7), (near, 9)):
        raw = array.view(np.uint8).reshape(4, 24)
        assert (raw[:, 2:8] == filler).all() and (raw[:, 16:] == filler).all()


@jit
def elements(arrays, value, pe):
    flags, bytes_, floats, pairs, times = arrays
    sh.p(flags[1:2], 1, pe)
    sh.p(bytes_[1:2], -value, pe)
    sh.p(floats[1:2], value / 3, pe)
    sh.p(pairs[1:2], value + 2j, pe)
    sh.p(times[1:2], times[0], pe)
    sh.barrier_all()
    numbers = sh.g(flags[1:2], pe), sh.g(bytes_[1:2], pe), sh.g(floats[1:2], pe)
    return numbers, sh.g(pairs[1:2], pe), sh.g(times[1:2], pe), bytes_[2]


def test_single_elements(me, right):
    def make():
        arrays = [sh.zeros(3, dtype) for dtype in (bool, "i1", "f4", "c16", "M8[s]")]
        arrays[4][0] = me + 5
        return tuple(arrays), me + 1, right

    assert both(elements, make)[0][:2] == (True, -me - 1)


@jit
def atomics(a, old, op, pe):
    sh.atomic_set(a[0:1], 12, pe)
    sh.atomic_inc(a[0:1], pe)
    sh.atomic_add(a[0:1], -20, pe)
    sh.atomic_and(a[1:2], 6, pe)
    sh.atomic_or(a[2:3], 6, pe)
    sh.atomic_xor(a[3:4], 6, pe)
    sh.atomic_op(a[4:5], 3, op, pe)
    sh.atomic_op(a[4:5], None, sh.AMO_INC, pe)
    sh.quiet()
    found = [
        sh.atomic_fetch(a[0:1], pe),
        sh.atomic_swap(a[1:2], 9.0, pe),
        sh.atomic_compare_swap(a[1:2], 8, 1, pe),
        sh.atomic_compare_swap(a[1:2], cond=9, value=2, pe=pe),
        sh.atomic_fetch_inc(a[2:3], pe),
        sh.atomic_fetch_add(a[2:3], 2**31 - 1, pe),
        sh.atomic_fetch_and(a[3:4], 10, pe),
        sh.atomic_fetch_or(a[3:4], 10, pe),
        sh.atomic_fetch_xor(a[3:4], 3, pe),
        sh.atomic_fetch_op(a[4:5], 5, "set", pe),
    ]
    sh.atomic_fetch_nbi(old[0:1], a[5:6], pe)
    sh.atomic_swap_nbi(old[1:2], a[6:7], 1, pe)
    sh.atomic_compare_swap_nbi(old[2:3], a[7:8], 12, 1, pe)
    sh.atomic_fetch_inc_nbi(old[3:4], a[8:9], pe)
    sh.atomic_fetch_add_nbi(old[4:5], a[9:10], 6, pe)
    sh.atomic_fetch_and_nbi(old[5:6], a[10:11], 6, pe)
    sh.atomic_fetch_or_nbi(old[6:7], a[11:12], 6, pe)
    sh.atomic_fetch_xor_nbi(old[7:8], a[12:13], 6, pe)
    sh.atomic_fetch_op_nbi(old[8:9], a[13:14], 6, op, pe)
    sh.quiet()
    return found


@pytest.mark.parametrize("op", ["xor", " Add"])
def test_atomics(right, op):
    start = np.arange(5, 19, dtype=np.int32)
    assert both(atomics, lambda: (sh.array(start), np.zeros(9, np.int32), op, right))[0] == -7


@jit
def words_in_turn(arrays, old, amounts, pe):
    """Each call meets every array in turn, and so keeps leaving the allocation that it knows."""
    found = 0
    for amount in amounts:
        for a in arrays:
            sh.atomic_add(a[0:1], amount, pe)
            sh.put(a[1:2], old[0:1], pe)
            sh.p(a[2:3], amount, pe)
            sh.quiet()
            found += sh.g(a[0:1], pe)
            sh.get_nbi(old[0:1], a[2:3], pe)
            sh.quiet()
    return found


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_single_words_of_several_arrays(right, dtype):
    amounts = np.array([1, -1, 1023, 1024, -1024, -1025, 7])  # around the limits of a SMALL_ADD
    arrays, old = tuple(sh.zeros(3, dtype) for _ in range(3)), np.zeros(1, dtype)
    assert words_in_turn(arrays, old, amounts, right) == 3 * amounts.cumsum().sum()
    sh.barrier_all()
    assert [a.tolist() for a in arrays] == [[5, -1025, 7], [5, 7, 7], [5, 7, 7]]


@jit
def one_by_one(copy, got, started, table, index, pe):
    for i, j in enumerate(index):
        sh.get_nbi(started[i : i + 1], table[j : j + 1], pe)
        sh.put_nbi(copy[i : i + 1], table[j : j + 1], pe)
    for i, j in enumerate(index[: len(got)]):
        sh.get(got[i : i + 1], table[j : j + 1], pe)
    sh.barrier_all()


@pytest.mark.parametrize("dtype", ["u1", "i2", "c8"])
def test_more_single_elements_than_a_packet_holds(me, left, right, dtype):
    tables = np.random.default_rng(0).integers(100, size=(sh.n_pes(), 50)).astype(dtype)
    index = np.random.default_rng(1).integers(50, size=20_001)
    copy, got, started = (
        sh.zeros(len(index), dtype),
        np.zeros(9, dtype),
        np.zeros_like(index, dtype),
    )
    one_by_one(copy, got, started, sh.array(tables[me]), index, right)
    assert (started == tables[right, index]).all()
    assert (got == tables[right, index[:9]]).all()
    assert (copy == tables[left, index]).all()


@jit
def signals(data, signal, left, right):
    sh.put_signal(data[:2], np.full(2, left), right, signal, 5, sh.SIGNAL_SET)
    first = sh.signal_wait_until(signal, sh.CMP_EQ, 5)
    seen = data[0]
    sh.sync_all()
    sh.put_signal_nbi(data[2:], np.full(2, right), right, signal, 2, "add", size=1)
    sh.signal_add(signal, 2**63, right)
    sh.wait_until(signal, ">", 2**63 + 6, timeout=60)
    second = sh.signal_fetch(signal)
    sh.sync()
    sh.signal_set(signal, 1, right)
    return first, seen, second


def test_signals(me, n, left, right):
    found = both(signals, lambda: (sh.zeros(4, int), sh.new_signal(), left, right))
    assert found == (5, (me - 2) % n, 2**63 + 7)


@jit
def polls(a, cmp, values, status):
    sh.wait_until_all(a, "ge", -3)
    sh.wait_until_all_vector(a, "ne", values, status)
    return (
        (sh.test(a[:1], cmp, -3), sh.test_all(a, cmp, 9), sh.test_all_vector(a, cmp, values)),
        (sh.test_any(a, "eq", 4), sh.test_any(a, "eq", 5), sh.test_any_vector(a, "eq", values)),
        (sh.test_some(a[::-1], cmp, 0, status), sh.test_some_vector(a, cmp, values)),
        (sh.wait_until_any(a, "lt", 0), sh.wait_until_any_vector(a, "gt", values, status)),
        (sh.wait_until_some(a, "le", 2, status), sh.wait_until_some_vector(a, "lt", values)),
        sh.wait_until_any(a, "eq", 99, status=(1, 1, 1, 1)),
    )


@pytest.mark.parametrize("cmp", ["==", "LT", ">="])
def test_waits_and_tests(cmp):
    values, status = np.array([-4.0, 0, 3, 9]), np.array([False, True, False, False])
    found = both(polls, lambda: (sh.array([-3, 0, 2, 4], np.int16), cmp, values, status))
    assert found[1] == (3, None, 1)


@jit
def count_under(lock, guard, counter, rounds):
    for _ in range(rounds):
        sh.set_lock(lock)
        sh.p(counter[:1], sh.g(counter[:1], 0) + 1, 0)
        held = sh.test_lock(lock)
        sh.clear_lock(lock)
        guard.acquire(timeout=60)
        sh.p(counter[1:], sh.g(counter[1:], 0) + (not guard.acquire(False)), 0)
        guard.release()
    return held, lock


def test_locks_exclude(n):
    lock, counter = sh.new_lock(), sh.zeros(2, int)
    assert count_under(lock, sh.Lock(), counter, 20) == (True, lock)
    sh.barrier_all()
    assert sh.remote(counter, 0)[:].tolist() == [20 * n] * 2


@jit
def collectives(out, a, op, team):
    n = team.n_pes()
    sh.broadcast(out[0], a, n - 1, team=team)
    sh.reduce(out[1], a, op, 3, team)
    sh.reduce(out[2], a)
    sh.and_reduce(out[3], a)
    sh.or_reduce(out[4], a)
    sh.xor_reduce(out[5], a)
    sh.max_reduce(out[6, ::2], a)
    sh.min_reduce(out[7], a[::-1])
    sh.sum_reduce(out[8], a, size=2)
    sh.prod_reduce(out[9], a)
    sh.sum_inscan(out[10], a, team=team)
    sh.sum_exscan(out[11], a)
    sh.collect(out[12], a, team.my_pe(), team)
    sh.fcollect(out[13], a, 2)
    sh.alltoall(out[14], a[: 2 * n])
    sh.alltoalls(out[15], a, 3, 2, 1)
    team.sync()


def test_collectives(me, n):
    a = np.arange(8) * 3 + me
    with sh.TEAM_WORLD.split_strided(n - 1, -1) as team:
        both(collectives, lambda: (sh.zeros((16, 16), int), a, "max", team))
        out = np.zeros((16, 16), int)  # one PE interprets what the others have compiled
        (collectives if me else collectives.py_func)(out, a, "min", team)
    assert out[2, :8].tolist() == (np.arange(8) * 3 * n + sum(range(n))).tolist()


@jit
def on_numbers(me, root):
    return (
        (sh.allreduce(me + 0.5), sh.allreduce(me - 1, "min"), sh.allreduce(me + 2, sh.OP_PROD)),
        (sh.allreduce(me == 0), sh.allreduce(me == 0, sh.OP_AND), sh.allreduce(me + 1j)),
        (sh.allreduce(np.int8(-100)), sh.allreduce(np.float32(me / 3), op="max")),
        (sh.allreduce(np.uint64(2**63) + np.uint64(me), "max"), sh.allreduce(2**60 + me)),
        (sh.bcast(me, root), sh.bcast(me / 2, root), sh.bcast(me + 1j, root)),
        (sh.bcast(me > 0, root), sh.bcast(np.int16(-me), root, sh.TEAM_WORLD)),
    )


def test_collectives_on_numbers(me, n):
    expected = both(on_numbers, lambda: (me, n - 1))
    assert expected[0][0] == n * n / 2 and expected[3][1] == n * 2**60 + sum(range(n))
    assert (on_numbers if me else on_numbers.py_func)(me, n - 1) == expected


@jit
def start_put(far, near, pe):
    sh.put_nbi(far[0], near + 0, pe)
    sh.put_nbi(far[1], near, pe)  # last, since a later put may find it finished and let it go
    return np.full(near.size, -1.0).sum()  # which would get the temporary array's memory


@jit
def finish():
    sh.quiet()


def test_a_source_lives_until_quiet_and_no_longer(me, left, right):
    far, near = sh.zeros((2, 200_000)), np.full(200_000, float(me))
    start_put(far, near, right)
    alive = weakref.ref(near)
    del near
    if sh.ptr(far, right) is None:
        assert alive() is not None
    finish()
    assert alive() is None
    sh.barrier_all()
    assert (far == left).all()


@numba.njit(cache=True, parallel=True)
def histogram(table, index, owner):
    for i in numba.prange(len(index)):
        j = index[i]
        sh.atomic_add(table[j : j + 1], 1, owner[i])
    sh.barrier_all()


def test_threads_of_a_prange_lose_no_update(me, n):
    bins = [np.random.default_rng(pe).integers(10 * n, size=20_000) for pe in range(n)]
    table = sh.zeros(10, int)
    histogram(table, bins[me] % 10, bins[me] // 10)
    assert table.tolist() == np.bincount(np.concatenate(bins))[10 * me :][:10].tolist()


@pytest.mark.parametrize("at", [0, 999], ids=["first thread", "last thread"])
def test_an_exception_leaves_a_prange(n, at):
    owner = np.zeros(1000, int)
    owner[at] = n
    with pytest.raises(sh.errors.PEError, match=f"pe is {n}"):
        histogram(sh.zeros(1, int), np.zeros(1000, int), owner)


@numba.njit(cache=True, parallel=True)
def wait_for_each_other(flag, pe):
    for i in numba.prange(2):
        if i == pe % 2:
            sh.atomic_set(flag, 1, pe)
        else:
            sh.wait_until(flag, "eq", 1)


@pytest.mark.parametrize("pe", [-1, -2])
def test_a_failed_iteration_ends_the_waits_of_the_others(pe):
    if pe == -1 and numba.get_num_threads() < 2:
        pytest.skip("one thread would wait before it fails")
    with pytest.raises(sh.errors.PEError):
        wait_for_each_other(sh.zeros(1, int), pe)
