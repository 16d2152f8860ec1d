"""Put and get in all their forms, seen from the other PE."""

import gc
import itertools
import time

import numpy as np
import pytest
from harness import LEFT, ME, NPES, ONE_NODE, PATIENCE, RIGHT, case, eventually, scaled, seeded
from samples import DTYPES, LAYOUTS, NUMBERS, Placed, assert_equal, assert_same_bytes, values

import pyshmem

BATCH = 24  # transfers between two barriers


def transfers(name):
    """Draw cases of (remote array, local array, whether that is symmetric, count, distance)."""
    rng = seeded("transfers", name)
    layouts = itertools.cycle(rng.sample(list(itertools.product(LAYOUTS, LAYOUTS)), 36))
    dtypes = itertools.cycle(rng.sample(DTYPES, len(DTYPES)))
    for number in range(BATCH * scaled(12)):
        dtype, (there, here) = next(dtypes), next(layouts)
        count = rng.choice([0, 1, 2, 6, 35, 105, 2310])
        if number % BATCH == 0:
            count = rng.choice([70_000, 1_100_000]) // np.dtype(dtype).itemsize
        spare = rng.choice([0, 0, 4])
        remote = Placed(there, dtype, count + spare, rng.randrange(3))
        local = Placed(here, dtype, count + spare, rng.randrange(3))
        size = count if spare else None
        yield remote, local, rng.random() < 0.3, count, size, rng.randrange(NPES), dtype


@pytest.mark.parametrize("name", ["put", "put_nbi", "get", "get_nbi"])
def test_every_dtype_size_and_layout(library, name):
    cases, putting = list(transfers(name)), name.startswith("put")
    for first in range(0, len(cases), BATCH):
        calls, checks, free = [], [], library.arena
        for key, (remote, local, symmetric, count, size, distance, dtype) in enumerate(
            cases[first : first + BATCH]
        ):
            there, here, free = np.split(free, [remote.nbytes, remote.nbytes + local.nbytes])
            here = here if symmetric else np.empty_like(here)
            there[:], here[:] = 255, 255
            ends = [(remote, there), (local, here)]
            (target, target_bytes), (source, source_bytes) = ends if putting else ends[::-1]
            source.write(source_bytes, values(dtype, count, 100 * key + ME))
            origin = (ME - distance if putting else ME + distance) % NPES
            model = target_bytes.copy()
            target.write(model, values(dtype, count, 100 * key + origin))
            label = f"{dtype} {count=} {size=} {distance=} {vars(target)} from {vars(source)}"
            pe = (ME + distance) % NPES
            calls.append((label, target.view(target_bytes), source.view(source_bytes), pe, size))
            checks += [(target_bytes, model, label), (source_bytes, source_bytes.copy(), label)]
        pyshmem.barrier_all()
        for number, (label, *arguments) in enumerate(calls):
            with case(label):
                assert getattr(pyshmem, name)(*arguments) is None
            if name == "get":
                assert_same_bytes(*checks[2 * number])
        pyshmem.barrier_all()
        for check in checks:
            assert_same_bytes(*check)


@pytest.mark.parametrize("shift", [0, 1, 16, 63, 64])
def test_a_target_just_past_its_sources_place_in_a_page(shift):
    """Such a copy goes in short pieces."""
    data = np.random.default_rng(0).integers(256, size=70_001, dtype="u1")
    far, room = pyshmem.array(data), np.zeros(80_000, "u1")
    start = (far.ctypes.data + shift - room.ctypes.data) % 4096
    pyshmem.get(room[start:], far, RIGHT)
    assert_equal(room, np.pad(data, (start, len(room) - len(data) - start)))
    pyshmem.barrier_all()


def test_a_short_source_fills_the_start_of_its_target():
    a, got = pyshmem.full(5, -1), np.full(5, -1)
    pyshmem.put(a, np.array([ME, ME]), RIGHT)
    pyshmem.barrier_all()
    pyshmem.get(got, a[1:3], RIGHT)
    assert a.tolist() == [LEFT, LEFT, -1, -1, -1]
    assert got.tolist() == [ME, -1, -1, -1, -1]


@pytest.mark.parametrize("count", [8, 1_000_000])
def test_the_source_of_a_put_may_be_reused_on_return(count):
    a, source = pyshmem.zeros(count, "u1"), np.full(count, ME + 1, "u1")
    pyshmem.put(a, source, RIGHT)
    source[:] = 0
    pyshmem.barrier_all()
    assert (a == LEFT + 1).all()


def test_overlapping_transfers_to_oneself():
    a = pyshmem.empty(100_000, "i4")
    pairs = [np.s_[1:, :-1], np.s_[:-1, 1:], np.s_[:, ::-1], np.s_[::2, :50_000], np.s_[:, :]]
    for move, (target, source) in itertools.product([pyshmem.put, pyshmem.get], pairs):
        model = np.arange(100_000, dtype="i4")
        a[:] = model
        move(a[target], a[source], ME)
        pyshmem.quiet()
        model[target] = model[source].copy()
        with case(move.__name__, target, source):
            assert_equal(a, model)


def test_non_blocking_calls_keep_their_buffers_alive():
    count = 100_000
    a, b = pyshmem.zeros((4, count), int), pyshmem.full(count, ME)
    for row in range(4):
        pyshmem.put_nbi(a[row], np.full(count, 10 * row + ME), RIGHT)
        pyshmem.get_nbi(np.empty(count, int), b, RIGHT)
    gc.collect(0)
    successors = [np.full(count, -1) for _ in range(8)]  # these take any memory that was freed
    pyshmem.barrier_all()
    assert (10 * np.arange(4) + LEFT == a.T).all()
    assert all((successor == -1).all() for successor in successors)


def test_single_elements():
    a = pyshmem.zeros((len(NUMBERS), 32), "u1")
    cells = [row.view(dtype)[:1] for row, dtype in zip(a, NUMBERS, strict=True)]

    def value(cell, pe):
        if cell.dtype.kind in "iu":
            return int(np.iinfo(cell.dtype).max) - pe
        return {"b": True, "f": pe - 0.5, "c": pe + 2j}[cell.dtype.kind]

    for cell in cells:
        pyshmem.p(cell, value(cell, ME), RIGHT)
    pyshmem.barrier_all()
    for cell in cells:
        with case(cell.dtype):
            assert cell[0] == value(cell, LEFT)
            assert pyshmem.g(cell, RIGHT) == value(cell, ME)
            assert pyshmem.g(cell[0, ...], RIGHT) == value(cell, ME)


def blocks(stride, bsize, nblocks):
    return (stride * np.arange(nblocks)[:, None] + np.arange(bsize)).ravel()


@pytest.mark.parametrize("name", ["iput", "iget", "ibput", "ibget"])
def test_strided_forms(name):
    rng, length, rows = seeded("strided", name), 61, scaled(100)
    memory = pyshmem.empty((rows, 16 * length), "u1")
    calls, expected = [], []
    for key, row in enumerate(memory):
        dtype = rng.choice(["u1", "i2", "f4", "i8", "c16", "S3"])
        bsize = rng.randint(1, 4) if name.startswith("ib") else 1
        tst, sst = rng.randint(bsize, 6), rng.randint(bsize, 6)
        fitting = min((length - bsize) // stride + 1 for stride in (tst, sst))
        count = rng.choice([None, 0, 1, fitting, rng.randint(0, fitting)])
        there = row[: length * np.dtype(dtype).itemsize].view(dtype)
        here = np.empty(2 * length, dtype)[:: rng.choice([1, 2])][:length]
        target, source, origin = (there, here, LEFT) if "put" in name else (here, there, RIGHT)
        source[:], target[:] = values(dtype, length, 100 * key + ME), values(dtype, length, -1)
        model, moved = target.copy(), fitting if count is None else count
        arriving = values(dtype, length, 100 * key + origin)
        model[blocks(tst, bsize, moved)] = arriving[blocks(sst, bsize, moved)]
        sizes = (bsize, count) if name.startswith("ib") else (count,)
        calls.append((target, source, RIGHT, tst, sst, *sizes))
        expected.append(model)
    pyshmem.barrier_all()
    for arguments in calls:
        with case(arguments[0].dtype, arguments[3:]):
            getattr(pyshmem, name)(*arguments)
    pyshmem.barrier_all()
    for (target, _, _, *rest), model in zip(calls, expected, strict=True):
        assert target.tobytes() == model.tobytes(), (target.dtype, rest)


def test_iput_and_iget_move_what_fits_both():
    a, got = pyshmem.full(5, -1), np.full(2, -1)
    pyshmem.iput(a, np.arange(100), RIGHT, tst=2, sst=3)
    pyshmem.barrier_all()
    pyshmem.iget(got, a, RIGHT, sst=2)
    assert (a.tolist(), got.tolist()) == ([0, -1, 3, -1, 6], [0, 3])


@pytest.mark.parametrize("order", ["fence", "quiet", "pe_quiet", "ctx.fence", "ctx.quiet"])
def test_data_arrives_before_the_flag_that_follows_it(order):
    data, flags = pyshmem.zeros(20_000, "i8"), pyshmem.zeros(2, "i8")
    ready, taken = flags[:1], flags[1:]
    with pyshmem.Ctx.create() as own:
        ctx = own if order.startswith("ctx") else None
        separate = {
            "fence": pyshmem.fence,
            "quiet": pyshmem.quiet,
            "pe_quiet": lambda: pyshmem.pe_quiet([RIGHT]),
            "ctx.fence": own.fence,
            "ctx.quiet": own.quiet,
        }[order]
        for turn in range(1, scaled(60) + 1):
            pyshmem.put_nbi(data, np.full(20_000, turn), RIGHT, ctx=ctx)
            separate()
            (pyshmem.atomic_set if turn % 2 else pyshmem.p)(ready, turn, RIGHT, ctx)
            pyshmem.wait_until(ready, "eq", turn, timeout=PATIENCE)
            assert (data == turn).all()
            pyshmem.atomic_set(taken, turn, LEFT)
            pyshmem.wait_until(taken, "eq", turn, timeout=PATIENCE)


def test_quiet_completes_puts_for_a_third_pe_and_non_blocking_gets():
    a = pyshmem.zeros(50_000, "i8")
    pyshmem.put_nbi(a, np.full(50_000, ME + 1), RIGHT)
    pyshmem.quiet()
    pyshmem.sync_all()
    for complete in (pyshmem.quiet, lambda: pyshmem.pe_quiet(range(NPES))):
        got = np.zeros((NPES, 50_000), "i8")
        for pe in range(NPES):
            pyshmem.get_nbi(got[pe], a, pe)
        complete()
        assert (np.roll(np.arange(NPES), 1) + 1 == got.T).all()


def test_puts_to_one_place_land_in_order():
    a = pyshmem.zeros(1, "i8")
    for turn in range(scaled(1000)):
        pyshmem.put(a, np.array([turn]), RIGHT)
        if not ONE_NODE:
            pyshmem.fence()
    pyshmem.barrier_all()
    assert a[0] == turn


@pytest.mark.parametrize("doing", ["sleeping", "computing"])
def test_operations_complete_while_their_target_makes_no_call(doing):
    data, counter = pyshmem.zeros((NPES, 30_000), "i8"), pyshmem.zeros(2, "i8")
    signal, lock, idle = (
        pyshmem.new_signal(),
        pyshmem.new_lock(),
        0 if doing == "sleeping" else NPES - 1,
    )
    if idle != ME:
        time.sleep(0.02)  # until the target has surely left the library
        got = np.zeros(30_000, "i8")
        pyshmem.put(data[ME], np.full(30_000, ME + 1), idle)
        pyshmem.quiet()
        pyshmem.get(got, data[ME], idle)
        assert (got == ME + 1).all()
        pyshmem.set_lock(lock)
        pyshmem.atomic_fetch_inc(counter[:1], idle)
        pyshmem.clear_lock(lock)
        pyshmem.atomic_add_at(counter, [1, 1], 1, idle)
        pyshmem.put_signal(data[ME], got[:1], idle, signal, 1, pyshmem.SIGNAL_ADD)
        pyshmem.quiet()
    elif doing == "sleeping":
        eventually(lambda: signal[0] == NPES - 1)
    else:
        deadline = time.monotonic() + PATIENCE
        while signal[0] != NPES - 1:
            assert time.monotonic() < deadline
    if idle == ME:
        assert counter.tolist() == [NPES - 1, 2 * (NPES - 1)]
    pyshmem.barrier_all()


def test_ordering_an_invalid_context_and_moving_nothing_do_nothing():
    for ctx in (pyshmem.CTX_INVALID, pyshmem.Ctx()):
        assert pyshmem.quiet(ctx) is pyshmem.fence(ctx) is ctx.quiet() is ctx.fence() is None
        assert pyshmem.pe_quiet([RIGHT], ctx) is None
    nothing, signal = np.empty(0), pyshmem.new_signal()
    for call in (pyshmem.put, pyshmem.get, pyshmem.put_nbi, pyshmem.iput):
        assert call(nothing, nothing, RIGHT) is None
    pyshmem.put_signal(nothing, nothing, RIGHT, signal, 3, "set")
    assert pyshmem.signal_wait_until(signal, "ne", 0, timeout=PATIENCE) == 3
