"""Every wait and test, against NumPy's comparisons."""

import itertools
import operator
import time

import numpy as np
import pytest
from harness import LEFT, ME, NPES, PATIENCE, RIGHT, case, needs_peer, scaled, seeded

import pyshmem

COMPARISONS = {"eq": "==", "ne": "!=", "gt": ">", "le": "<=", "lt": "<", "ge": ">="}
DTYPES = ["i2", "u2", "i4", "u4", "i8", "u8", "longlong", "ulonglong"]
FORMS = [f"{how}{vector}" for how in ("all", "any", "some") for vector in ("", "_vector")]


def extremes(dtype):
    """List values whose order changes if sign or width is mistaken."""
    info = np.iinfo(dtype)
    return [info.min, info.min + 1, 0, 1, info.max // 2 + 1, info.max - 1, info.max]


def spellings(name):
    return [getattr(pyshmem, f"CMP_{name.upper()}"), name, COMPARISONS[name]]


def test_one_variable():
    memory, rng = pyshmem.zeros(3, "u8"), seeded("one variable")
    for dtype, name in itertools.product(DTYPES, COMPARISONS):
        memory[:] = 0x5555555555555555
        ivar = memory[1:].view(dtype)[:1]
        for ivar[0], value in itertools.product(extremes(dtype), repeat=2):
            cmp, holds = rng.choice(spellings(name)), getattr(operator, name)(int(ivar[0]), value)
            assert pyshmem.test(ivar, cmp, value) is holds, (dtype, ivar, cmp, value)
            if holds:
                assert pyshmem.wait_until(ivar[0, ...], cmp, value, timeout=PATIENCE) is None


@pytest.mark.parametrize("form", FORMS)
def test_many_variables(form):
    memory, rng = pyshmem.zeros(9, "u8"), seeded("many", form, ME)
    test, wait = getattr(pyshmem, f"test_{form}"), getattr(pyshmem, f"wait_until_{form}")
    for _ in range(scaled(300, through_mpi=False)):
        dtype, name, count = rng.choice(DTYPES), rng.choice(list(COMPARISONS)), rng.randrange(9)
        ivars = memory.view(dtype)[1:][:count]
        ivars[:] = np.array(rng.choices(extremes(dtype), k=count), dtype)
        value = rng.choice(extremes(dtype))
        if form.endswith("vector"):
            value = rng.choices(extremes(dtype), k=count)
            value = rng.choice([value, np.array(value, dtype)])
        flags = rng.choices([0, 0, 1, -3], k=count)
        status = rng.choice([None, flags, np.array(flags, "i"), np.array(flags, bool)])
        included = np.ones(count, bool) if status is None else np.equal(flags, 0)
        holds = getattr(operator, name)(ivars, np.array(value, dtype))
        satisfied = np.flatnonzero(holds & included).tolist()
        everything = len(satisfied) == included.sum()
        arguments = ivars, rng.choice(spellings(name)), value, status
        with case(*arguments):
            if form.startswith("all"):
                assert test(*arguments) is bool(everything)
                right, over = [None], everything
            else:
                right = [satisfied] if form.startswith("some") else satisfied or [None]
                assert test(*arguments) in right
                over = satisfied or not included.any()
            if over:
                assert wait(*arguments, timeout=PATIENCE) in right
            elif rng.random() < 0.1:
                with pytest.raises(TimeoutError):
                    wait(*arguments, timeout=0.0001)


@pytest.mark.parametrize("name", ["test_any", "wait_until_any"])
@pytest.mark.parametrize("vector", [False, True])
def test_the_any_calls_in_time_return_every_satisfied_index(name, vector):
    arrays = [pyshmem.array([1, 0, 1, 1, 0, 1]), pyshmem.array([1, 1])]
    call, seen = getattr(pyshmem, name + "_vector" * vector), [set(), set()]
    for _ in range(300):  # calls on one array must not starve an index of the other
        for ivars, indices in zip(arrays, seen, strict=True):
            indices.add(call(ivars, "eq", [1] * len(ivars) if vector else 1))
    assert seen == [{0, 2, 3, 5}, {0, 1}]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("verb", ["wait_until", "test"])
def test_flags_from_every_pe_are_seen_with_their_data(verb, form):
    flags, data = pyshmem.zeros(NPES, "i4"), pyshmem.zeros(NPES, "i8")
    vector = form.endswith("vector")
    time.sleep(0.001 * (ME % 3))
    for pe in range(NPES):
        pyshmem.p(data[ME : ME + 1], 100 + ME, pe)
        pyshmem.fence()
        pyshmem.atomic_set(flags[ME : ME + 1], ME + 1 if vector else 1, pe)
    call, status = getattr(pyshmem, f"{verb}_{form}"), np.zeros(NPES, "i")
    deadline = time.monotonic() + PATIENCE
    while not status.all():
        assert time.monotonic() < deadline
        got = call(flags, "eq", np.arange(1, NPES + 1, dtype="i4") if vector else 1, status)
        if form.startswith("all"):
            got = range(NPES) if got or verb == "wait_until" else []
        elif form.startswith("any"):
            got = [] if got is None else [got]
        assert got or verb == "test"
        for pe in got:
            assert (status[pe], data[pe]) == (0, 100 + pe)
            status[pe] = 1
        time.sleep(0)


@needs_peer
def test_a_wait_is_ended_by_every_kind_of_write():
    flag = pyshmem.zeros(1, "i8")
    writes = [
        lambda value: pyshmem.put(flag, np.array([value]), RIGHT),
        lambda value: pyshmem.p(flag, value, RIGHT),
        lambda value: pyshmem.iput(flag, np.array([value]), RIGHT),
        lambda value: pyshmem.atomic_inc(flag, RIGHT),
        lambda value: pyshmem.atomic_swap(flag, value, RIGHT),
        lambda value: pyshmem.atomic_add_at(flag, [0], 1, RIGHT),
        lambda value: pyshmem.put_at(flag, [0], value, RIGHT),
        lambda value: pyshmem.remote(flag, RIGHT).__setitem__(0, value),
    ]
    for value, write in enumerate(writes, 1):  # a token goes round, with no quiet to help it
        if ME == 0:
            time.sleep(0.003)  # until the others have stopped spinning
            write(value)
        pyshmem.wait_until(flag, "eq", value, timeout=PATIENCE)
        assert flag[0] == value, f"from PE {LEFT}"
        if ME != 0:
            write(value)


def test_a_wait_that_times_out_took_its_time_and_can_be_repeated():
    signal = pyshmem.new_signal()
    for wait in (pyshmem.wait_until, pyshmem.signal_wait_until):
        start = time.monotonic()
        with pytest.raises(TimeoutError):
            wait(signal, "eq", 1, timeout=0.01)
        assert time.monotonic() - start >= 0.009
    pyshmem.barrier_all()
    pyshmem.signal_set(signal, 1, RIGHT)
    assert pyshmem.signal_wait_until(signal, "eq", 1, timeout=PATIENCE) == 1
    assert pyshmem.signal_wait_until(signal, "eq", 1, timeout=0) == 1
