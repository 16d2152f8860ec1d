"""Locks: exclusion, fairness, completion and time-outs."""

import time

import numpy as np
import pytest
from harness import ME, NPES, ONE_NODE, PATIENCE, needs_peer, scaled

import pyshmem
from pyshmem import errors


def test_test_lock_is_false_when_it_took_the_lock():
    lock, other = pyshmem.new_lock(), pyshmem.new_lock()
    for holder in range(NPES):
        if holder == ME:
            assert pyshmem.test_lock(lock) is False
        pyshmem.barrier_all()
        if holder != ME:
            assert pyshmem.test_lock(lock) is True
            pyshmem.set_lock(other, timeout=PATIENCE)
            pyshmem.clear_lock(other)
        pyshmem.barrier_all()
        if holder == ME:
            pyshmem.clear_lock(lock)
        pyshmem.barrier_all()
    pyshmem.del_lock(lock)
    pyshmem.del_lock(other)


def test_the_lock_class():
    lock, total = pyshmem.Lock(), pyshmem.zeros(1, "i8")
    if ME == 0:
        assert lock.acquire(blocking=False) is True
    pyshmem.barrier_all()
    if ME != 0:
        assert lock.acquire(blocking=False) is False
    pyshmem.barrier_all()
    if ME != 0:
        assert lock.acquire() is True
    lock.release()
    with pytest.raises(ZeroDivisionError), lock:
        pyshmem.p(total, pyshmem.g(total, 0) + 1, 0)
        raise ZeroDivisionError
    pyshmem.barrier_all()
    assert pyshmem.g(total, 0) == NPES
    lock.destroy()
    lock.destroy()
    with pytest.raises(errors.ShmemError):
        lock.acquire()


def test_500_locked_increments_each():
    lock, total, rounds = pyshmem.new_lock(), pyshmem.zeros(1, "i8"), 500 if ONE_NODE else 50
    for _ in range(rounds):
        pyshmem.set_lock(lock)
        pyshmem.p(total, pyshmem.g(total, 0) + 1, 0)
        pyshmem.clear_lock(lock)
    pyshmem.barrier_all()
    assert pyshmem.g(total, 0) == rounds * NPES


def test_releasing_completes_earlier_puts():
    lock, data, seen = pyshmem.new_lock(), pyshmem.zeros(30_000, "i8"), np.empty(30_000, "i8")
    rounds = scaled(30)
    for _ in range(rounds):
        while pyshmem.test_lock(lock):
            time.sleep(0)
        pyshmem.get(seen, data, NPES - 1)
        assert (seen == seen[0]).all()
        pyshmem.put_nbi(data, seen + 1, NPES - 1)
        pyshmem.clear_lock(lock)
    pyshmem.sync_all()
    assert pyshmem.g(data[-1:], NPES - 1) == rounds * NPES


@needs_peer
def test_first_come_first_served():
    lock, coming, served = pyshmem.new_lock(), pyshmem.zeros(1, "i8"), pyshmem.zeros(1, "i8")
    arrivals = [*range(NPES - 1, 0, -1)][:3]
    # Nothing shows that a PE has joined the queue, so a busy machine gets longer gaps.
    for turn, gap in enumerate([0.02, 0.2, 1], 1):
        place = expected = 0
        if ME == 0:
            pyshmem.set_lock(lock)
            served[0] = 0
            for pe in arrivals:
                pyshmem.atomic_set(coming, turn, pe)
                pyshmem.quiet()
                time.sleep(gap)
            pyshmem.clear_lock(lock)  # and at once ask again, which must not jump the queue
        elif ME in arrivals:
            pyshmem.wait_until(coming, "eq", turn, timeout=PATIENCE)
        if ME in (*arrivals, 0):
            pyshmem.set_lock(lock, timeout=PATIENCE)
            place, expected = pyshmem.atomic_fetch_inc(served, 0), [*arrivals, 0].index(ME)
            pyshmem.clear_lock(lock)
        if fair := pyshmem.allreduce(bool(place == expected), "and"):
            break
    assert fair


@needs_peer
def test_pes_that_gave_up_waiting_hold_nobody_up():
    lock, total = pyshmem.new_lock(), pyshmem.zeros(1, "i8")
    if ME == 0:
        pyshmem.set_lock(lock)
    pyshmem.barrier_all()
    for _ in range(2 * (ME != 0)):
        with pytest.raises(TimeoutError):
            pyshmem.set_lock(lock, timeout=0.003)
    pyshmem.barrier_all()
    if ME == 0:
        pyshmem.clear_lock(lock)
    for asking in ([0], range(NPES)):
        if ME in asking:
            pyshmem.set_lock(lock, timeout=PATIENCE)
            pyshmem.p(total, pyshmem.g(total, 0) + 1, 0)
            pyshmem.clear_lock(lock)
        pyshmem.barrier_all()
    assert pyshmem.g(total, 0) == NPES + 1


def test_taking_twice_and_releasing_what_another_holds():
    lock = pyshmem.new_lock()
    with pytest.raises(errors.LockError):
        pyshmem.clear_lock(lock)
    if ME == 0:
        pyshmem.set_lock(lock)
    pyshmem.barrier_all()
    with pytest.raises(errors.LockError):
        pyshmem.set_lock(lock, timeout=PATIENCE) if ME == 0 else pyshmem.clear_lock(lock)
    if ME != 0:
        assert pyshmem.test_lock(lock) is True
    pyshmem.barrier_all()
    if ME == 0:
        pyshmem.clear_lock(lock)
    pyshmem.del_lock(lock)
    with pytest.raises(errors.FreedError):
        pyshmem.set_lock(lock)
