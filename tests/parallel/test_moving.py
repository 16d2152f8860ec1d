"""Every call that moves data, on random arrays of any dtype, layout and type of object.

Each PE has a source and a target between guard bytes, all random. A call says which elements it
should have moved. The model copies the bytes of their fields, and no other byte may differ.
"""

import functools

import numpy as np
import pytest
from harness import LEFT, ME, NPES, RIGHT, case, scaled, seeded
from samples import DTYPES, LAYOUTS, ODD_DTYPES, ByDLPack, Placed, assert_same_bytes, disguises

import pyshmem

ROOT = NPES - 1
EVERYONE = range(NPES)
ROOM = 4 << 20
CALLS = {}


def moves(symmetric=""):
    """Register a call, of which the ``symmetric`` argument has to be.

    It takes the target, the source, their number of elements and a generator that all PEs share.
    It returns triples: places in this PE's target, the PE whose source they came from, and where.
    """

    def register(function):
        CALLS[function.__name__] = function, symmetric
        return function

    return register


def first(count, pe):
    return [(np.arange(count), pe, np.arange(count))]


def blocks(count, stride, size):
    return (np.arange(count)[:, np.newaxis] * stride + np.arange(size)).ravel()


@moves("target")
def put(target, source, n, rng):
    size = rng.choice([n, rng.randint(0, n)])
    signal = pyshmem.new_signal() if rng.random() < 0.3 else None
    if signal is None:
        rng.choice([pyshmem.put, pyshmem.put_nbi])(target, source, RIGHT, size)
    else:
        call = rng.choice([pyshmem.put_signal, pyshmem.put_signal_nbi])
        call(target, source, RIGHT, signal, 1, pyshmem.SIGNAL_ADD, size)
        pyshmem.signal_wait_until(signal, "==", 1)
    return first(size, LEFT)


@moves("source")
def get(target, source, n, rng):
    size = rng.choice([n, rng.randint(0, n)])
    rng.choice([pyshmem.get, pyshmem.get_nbi])(target, source, RIGHT, size)
    return first(size, RIGHT)


def strided(single, blocked, pe, target, source, n, rng):
    size = rng.randint(1, min(3, n))
    tst, sst = size + rng.randrange(3), size + rng.randrange(3)
    count = (n - size) // max(tst, sst) + 1
    if size == 1:
        single(target, source, RIGHT, tst, sst, count)
    else:
        blocked(target, source, RIGHT, tst, sst, size, count)
    return [(blocks(count, tst, size), pe, blocks(count, sst, size))]


@moves("target")
def iput(*arguments):
    return strided(pyshmem.iput, pyshmem.ibput, LEFT, *arguments)


@moves("source")
def iget(*arguments):
    return strided(pyshmem.iget, pyshmem.ibget, RIGHT, *arguments)


@moves("target")
def p(target, source, n, rng):
    to, fro = rng.randrange(n), rng.randrange(n)
    pyshmem.p(plain(target)[place(target, to)], plain(source)[place(source, fro)], RIGHT)
    return [([to], LEFT, [fro])]


@moves("target")
def put_at(target, source, n, rng):
    index = np.array(rng.sample(range(n), n))
    shape = plain(source).shape
    pyshmem.put_at(
        target, rng.choice(disguises(index.reshape(shape)))(index.reshape(shape)), source, RIGHT
    )
    return [(index, LEFT, np.arange(n))]


@moves("source")
def get_at(target, source, n, rng):
    index, pes = np.array(rng.choices(range(n), k=n)), np.array(rng.choices(EVERYONE, k=n))
    store(target, pyshmem.get_at(source, index, pes))
    return [(np.flatnonzero(pes == pe), pe, index[pes == pe]) for pe in EVERYONE]


def random_key(shape, rng):
    rows = rng.sample(range(shape[0]), rng.randint(1, shape[0]))
    return rng.choice([..., np.s_[::-2], np.s_[..., 1:], rows, np.arange(shape[0]) % 2 == 0])


@moves("target")
def assign_remote(target, source, n, rng):
    shape = plain(target).shape
    key = random_key(shape, rng)
    places = np.arange(n).reshape(shape)[key].ravel()
    pyshmem.remote(target, RIGHT)[key] = plain(source).reshape(shape)[key]
    return [(places, LEFT, places)]


@moves("source")
def index_remote(target, source, n, rng):
    shape = plain(source).shape
    key = random_key(shape, rng)
    places = np.arange(n).reshape(shape)[key].ravel()
    store(target, pyshmem.remote(source, RIGHT)[key])
    return [(np.arange(len(places)), RIGHT, places)]


@moves()
def broadcast(target, source, n, rng):
    pyshmem.broadcast(target, source, ROOT)
    return first(n, ROOT)


def joined(sizes, starts):
    ends = np.cumsum(sizes)
    parts = zip(EVERYONE, sizes, starts, ends, strict=True)
    return [
        (np.arange(end - size, end), pe, start + np.arange(size)) for pe, size, start, end in parts
    ]


@moves()
def collect(target, source, n, rng):
    sizes = [rng.randint(0, n // NPES) for _ in EVERYONE]
    pyshmem.collect(target, source, sizes[ME])
    return joined(sizes, [0] * NPES)


@moves()
def fcollect(target, source, n, rng):
    pyshmem.fcollect(target, source, n // NPES)
    return joined([n // NPES] * NPES, [0] * NPES)


@moves()
def alltoall(target, source, n, rng):
    tst, sst = rng.choice([(1, 1), (1, 2), (3, 1)])
    size = n // NPES // max(tst, sst)
    if tst == sst:
        pyshmem.alltoall(target, source, size)
    else:
        pyshmem.alltoalls(target, source, tst, sst, size)
    return [(to * tst, pe, fro * sst) for to, pe, fro in joined([size] * NPES, [ME * size] * NPES)]


@moves()
def bcast(target, source, n, rng):
    store(target, pyshmem.bcast(source, ROOT))
    return first(n, ROOT)


@moves()
def allgather(target, source, n, rng):
    pe = rng.choice(EVERYONE)
    store(target, pyshmem.allgather(source).reshape(NPES, n)[pe])
    return first(n, pe)


@moves()
def alltoallv(target, source, n, rng):
    counts = [len(plain(source)) * (pe == RIGHT) for pe in EVERYONE]
    store(target, pyshmem.alltoallv(source, counts)[0])
    return first(n, LEFT)


@moves()
def array(target, source, n, rng):
    store(target, pyshmem.array(source))
    return first(n, ME)


def plain(given):
    """Undo a disguise."""
    return np.from_dlpack(given) if isinstance(given, ByDLPack) else np.asarray(given)


def place(given, index):
    return (*np.unravel_index(index, plain(given).shape), ...)


def leaves(array):
    """Yield each field that has no fields itself, as opaque bytes."""
    if array.dtype.names is None:
        yield array.view(f"V{array.itemsize}")
    for name in array.dtype.names or ():
        yield from leaves(array[name])


def store(target, result):
    """Copy what a call returned to the start of the target."""
    target = plain(target)
    assert (type(result), result.dtype) == (np.ndarray, target.dtype)
    places = np.unravel_index(np.arange(result.size), target.shape)
    for to, fro in zip(leaves(target), leaves(result.reshape(-1)), strict=True):
        to[places] = fro


@functools.cache
def noise(pe, role):
    return np.random.default_rng([pe, role]).integers(256, size=ROOM, dtype="u1")


@pytest.mark.parametrize("name", CALLS)
def test_only_the_fields_of_the_named_elements_change(name):
    call, symmetric = CALLS[name]
    heap = pyshmem.empty((2, ROOM), "u1")
    for turn in range(scaled(40)):
        rng = seeded("moving", name, turn)
        dtype = np.dtype(rng.choice(rng.choice([DTYPES[1:], ODD_DTYPES])))
        n = rng.choice([1, 2, 6, 35, 35, 210, 210, 1500, 750_000 // max(dtype.itemsize, 24)])
        placed = [Placed(rng.choice(LAYOUTS), dtype, n, rng.randrange(3)) for _ in range(2)]
        memories, arguments = [], []
        for role, word in enumerate(["target", "source"]):
            memory = noise(ME, role)[: placed[role].nbytes].copy()
            if rng.random() < 0.5 or word == symmetric:
                heap[role, : len(memory)] = memory
                memory = heap[role, : len(memory)]
            view = placed[role].view(memory)
            memories.append(memory)
            arguments.append(rng.choice(disguises(view))(view))
        with case(
            name,
            turn,
            dtype,
            [(each.shape, each.strides) for each in placed],
            [*map(type, arguments)],
        ):
            pyshmem.barrier_all()
            moved = call(*arguments, n, rng)
            pyshmem.barrier_all()
            model = noise(ME, 0)[: placed[0].nbytes].copy()
            for to, pe, fro in moved:
                target, source = placed[0].view(model), placed[1].view(noise(pe, 1))
                for written, read in zip(leaves(target), leaves(source), strict=True):
                    written[np.unravel_index(to, target.shape)] = read[
                        np.unravel_index(fro, source.shape)
                    ]
            assert_same_bytes(memories[0], model, "the target")
            assert_same_bytes(memories[1], noise(ME, 1)[: placed[1].nbytes], "the source")
            pyshmem.sync_all()
