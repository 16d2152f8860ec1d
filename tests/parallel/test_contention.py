"""All PEs work on the same words at once, and nothing is lost.

On one node each test makes a million operations. Across hosts, and where every step needs another
process to run, they are fewer unless ``SUITE_EFFORT`` says otherwise.
"""

import math

import numpy as np
import pytest
from harness import (
    EFFORT,
    LEFT,
    ME,
    NPES,
    ONE_NODE,
    PATIENCE,
    RIGHT,
    in_threads,
    needs_peer,
    needs_threads,
)

import pyshmem

pytestmark = needs_peer

EACH = math.ceil(EFFORT * (1_000_000 if ONE_NODE else 4000) / NPES)
IN_STEP = math.ceil(EACH / (1 if NPES == 2 and ONE_NODE else 50 if ONE_NODE else 4))


def test_fetch_and_increment_gives_every_ticket_once():
    counter = pyshmem.zeros(1, "i4")
    mine = np.array([pyshmem.atomic_fetch_inc(counter, 0) for _ in range(EACH)])
    assert (np.diff(mine) > 0).all()
    assert (np.bincount(pyshmem.allgather(mine)) == np.ones(EACH * NPES)).all()


def test_different_atomics_on_one_word():
    counter, pe = pyshmem.zeros(1, "u8"), NPES - 1
    for _ in range(EACH // 4):
        pyshmem.atomic_add(counter, 1 << 32, pe)
        pyshmem.atomic_xor(counter, 1 << 63, pe)
        pyshmem.atomic_xor(counter, 1 << 63, pe)
        old = pyshmem.atomic_fetch(counter, pe)
        while (seen := pyshmem.atomic_compare_swap(counter, old, old + 1, pe)) != old:
            old = seen
    pyshmem.barrier_all()
    assert pyshmem.atomic_fetch(counter, pe) == EACH // 4 * NPES * (2**32 + 1)


def test_float_additions_and_swaps():
    total, cell, held = pyshmem.zeros(1, "f8"), pyshmem.zeros(1, "i8"), ME + 1
    for _ in range(EACH // 2):
        pyshmem.atomic_add(total, 0.5, 0)
        held = pyshmem.atomic_swap(cell, held, 0)
    pyshmem.barrier_all()
    assert pyshmem.g(total, 0) == EACH // 2 * NPES / 2
    assert sorted([*pyshmem.allgather(np.array([held])), pyshmem.g(cell, 0)]) == [*range(NPES + 1)]


@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_batched_and_single_additions(dtype):
    table, index = pyshmem.zeros(4, dtype), np.arange(100) % 4
    rounds = max(10, EACH // 100)
    for _ in range(rounds):
        pyshmem.atomic_add_at(table, index, 1, 0)
        pyshmem.atomic_add(table[:1], 1, 0)
    pyshmem.barrier_all()
    assert pyshmem.remote(table, 0)[:].tolist() == [rounds * NPES * n for n in (26, 25, 25, 25)]


def test_signals():
    data, signal, source = pyshmem.zeros((NPES, 1), "i8"), pyshmem.new_signal(), np.zeros(1, "i8")
    mine = data[ME]
    for source[0] in range(1, EACH // 2 + 1):
        pyshmem.put_signal(mine, source, 0, signal, 1, pyshmem.SIGNAL_ADD)
        pyshmem.fence()
        pyshmem.signal_add(signal, 2, 0)
    if ME == 0:
        pyshmem.signal_wait_until(signal, "ge", EACH // 2 * NPES * 3, timeout=PATIENCE)
        assert (data == EACH // 2).all()
    pyshmem.barrier_all()
    assert pyshmem.atomic_fetch(signal, 0) == EACH // 2 * NPES * 3


def test_a_ring_of_signals_never_shows_old_data():
    slots, signal = pyshmem.zeros((NPES + 1, 1), "i8"), pyshmem.new_signal()
    slots, source = list(slots), np.zeros(1, "i8")  # no PE gets more than a lap ahead
    for turn in range(1, IN_STEP // 4 + 1):
        slot, source[0] = slots[turn % len(slots)], turn + ME
        pyshmem.put_signal(slot, source, RIGHT, signal, 1, pyshmem.SIGNAL_ADD)
        pyshmem.fence()
        pyshmem.signal_wait_until(signal, pyshmem.CMP_GE, turn)
        assert slot[0] == turn + LEFT


def test_locks():
    lock, total, rounds = pyshmem.new_lock(), pyshmem.zeros(1, "i8"), IN_STEP // 4
    for turn in range(rounds):
        if turn % 4 or pyshmem.test_lock(lock):
            pyshmem.set_lock(lock)
        pyshmem.p(total, pyshmem.g(total, 0) + 1, 0)
        pyshmem.clear_lock(lock)
    pyshmem.barrier_all()
    assert pyshmem.g(total, 0) == rounds * NPES


@needs_threads
def test_threads():
    counter = pyshmem.zeros(1, "i8")

    def work():
        for _ in range(EACH // 4):
            pyshmem.atomic_inc(counter, 0)
            pyshmem.atomic_fetch_add(counter, 2, 0)

    in_threads(work, work)
    pyshmem.barrier_all()
    assert pyshmem.g(counter, 0) == EACH // 4 * NPES * 6
