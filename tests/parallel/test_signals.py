"""Signals, alone and behind a put."""

import time

import numpy as np
import pytest
from harness import LEFT, ME, NPES, PATIENCE, RIGHT, case, scaled
from samples import assert_equal, values

import pyshmem
from pyshmem import CMP_EQ, CMP_GE, CMP_NE, SIGNAL_ADD, SIGNAL_SET

PUTS = ["put_signal", "put_signal_nbi"]


def await_signal(signal, value):
    assert pyshmem.signal_wait_until(signal, CMP_EQ, value, timeout=PATIENCE) == value


def test_a_signal_starts_at_zero_and_is_indexed_like_an_array():
    signal = pyshmem.new_signal()
    assert (len(signal), signal[0], pyshmem.signal_fetch(signal)) == (1, 0, 0)
    signal[0] = 2**64 - 1
    assert pyshmem.signal_fetch(signal) == 2**64 - 1
    assert type(pyshmem.signal_fetch(signal)) is int
    pyshmem.del_signal(signal)
    with pytest.raises(KeyError):
        pyshmem.del_signal(signal)


def test_set_and_add_use_all_64_bits_and_wrap():
    signal = pyshmem.new_signal()
    pyshmem.signal_set(signal, 2**64 - 1 - ME, RIGHT)
    await_signal(signal, 2**64 - 1 - LEFT)
    pyshmem.barrier_all()
    pyshmem.signal_add(signal, ME + 5, RIGHT)
    await_signal(signal, 4)


def test_a_wait_returns_the_value_that_ended_it():
    signal = pyshmem.new_signal()
    time.sleep(0.002 * (ME % 2))
    pyshmem.signal_set(signal, 2**63 + ME, RIGHT)
    for cmp, value in [(CMP_NE, 0), (CMP_GE, 7), (">", 2**63 - 1), ("le", 2**64 - 1)]:
        assert pyshmem.signal_wait_until(signal, cmp, value, timeout=PATIENCE) == 2**63 + LEFT


@pytest.mark.parametrize("name", PUTS)
@pytest.mark.parametrize("sigop", [SIGNAL_SET, SIGNAL_ADD])
def test_the_data_is_there_when_the_signal_is(name, sigop):
    memory, ready, taken = pyshmem.zeros(1 << 18, "i8"), pyshmem.new_signal(), pyshmem.new_signal()
    counts = [1 << 17, 0, 1, 7, 1000, 9000]
    for turn in range(1, max(len(counts), scaled(120)) + 1):
        count = counts[turn % len(counts)]
        target = memory[:: 2 if turn % 5 == 0 else 1][:count]
        source = values("i8", count, 100 * turn + ME)
        value = turn if sigop == SIGNAL_SET else 1
        getattr(pyshmem, name)(target, source, RIGHT, ready, value, sigop)
        if name.endswith("nbi"):
            pyshmem.quiet()
        await_signal(ready, turn)
        with case(turn, count):
            assert_equal(target[::-1], values("i8", count, 100 * turn + LEFT)[::-1])
        pyshmem.signal_set(taken, turn, LEFT)
        await_signal(taken, turn)


@pytest.mark.parametrize("name", PUTS)
def test_size_and_a_signal_inside_an_array(name):
    data, signals = pyshmem.full(4, -1), pyshmem.zeros(NPES + 1, "u8")
    getattr(pyshmem, name)(data, np.full(9, ME), RIGHT, signals[ME : ME + 1], 3, SIGNAL_SET, size=2)
    pyshmem.quiet()
    await_signal(signals[LEFT : LEFT + 1], 3)
    assert data.tolist() == [LEFT, LEFT, -1, -1]
    assert signals.sum() == 3


def test_every_pe_adds_to_one_signal_behind_its_data():
    rows, signal = pyshmem.zeros((NPES, 500), "i4"), pyshmem.new_signal()
    for pe in range(NPES):
        pyshmem.put_signal(rows[ME], np.full(500, ME + 1, "i4"), pe, signal, 1 << ME, SIGNAL_ADD)
    await_signal(signal, 2**NPES - 1)
    assert (np.arange(NPES) + 1 == rows.T).all()


def test_the_source_may_be_reused_on_return():
    data, signal = pyshmem.zeros(100_000, "i4"), pyshmem.new_signal()
    source = np.full(100_000, ME + 1, "i4")
    pyshmem.put_signal(data, source, RIGHT, signal, 1, SIGNAL_SET)
    source[:] = 0
    await_signal(signal, 1)
    assert (data == LEFT + 1).all()
