"""Slips that would otherwise give a wrong answer in silence."""

import numpy as np
import pytest
from harness import ME, NPES, RIGHT, scaled

import pyshmem
from pyshmem import errors


def test_a_tuple_that_looks_like_one_index_for_each_axis_is_refused():
    table = pyshmem.zeros((2, 3), "i8")
    with pytest.raises(TypeError, match="ravel_multi_index"):
        pyshmem.atomic_add_at(table, (1, 2), 1, ME)
    assert not table.any()


def test_the_start_of_an_array_does_not_free_all_of_it():
    a = pyshmem.array(np.arange(8))
    for call in (pyshmem.free, lambda part: pyshmem.realloc(part, 8)):
        with pytest.raises(errors.ArgumentError, match="part of an allocation"):
            call(a[:2])
    assert pyshmem.g(a[7:], RIGHT) == 7
    pyshmem.free(a.reshape(2, 4))


def test_a_remote_array_has_no_value_until_it_is_indexed():
    flag = pyshmem.remote(pyshmem.zeros(1, "i8"), RIGHT)
    for use in (bool, lambda there: there == 0, lambda there: there != 0):
        with pytest.raises(TypeError, match="indexed"):
            use(flag)


def test_a_misspelt_variable_is_refused(stopped, monkeypatch):
    monkeypatch.setenv("PYSHMEM_MONITER", "traffic.json")
    with pytest.raises(errors.ConfigError, match="did you mean PYSHMEM_MONITOR"):
        pyshmem.init()


def test_a_batch_leaves_the_elements_between_its_own_alone():
    table, turns = pyshmem.zeros(4000, "i8"), scaled(40)
    for _ in range(turns):
        pyshmem.atomic_add_at(table, np.arange(0, 4000, 2), 1, RIGHT)
        for _ in range(20):
            table[1::2] += 1
    pyshmem.barrier_all()
    assert (table[::2] == turns).all()
    assert (table[1::2] == 20 * turns).all()


def test_compare_swap_is_atomic_with_batches_and_single_additions():
    table, turns = pyshmem.zeros(100, "i8"), scaled(200)
    for _ in range(turns):
        pyshmem.atomic_add_at(table, np.arange(100), 1, 0)
        pyshmem.atomic_inc(table[:1], 0)
        seen = 0
        while (held := pyshmem.atomic_compare_swap(table[:1], seen, seen + 1, 0)) != seen:
            seen = held
    pyshmem.barrier_all()
    assert pyshmem.g(table[:1], 0) == 3 * turns * NPES
