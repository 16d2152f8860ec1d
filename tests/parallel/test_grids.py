"""``redistribute`` and ``Halo``, against slices of the whole array."""

import gc
import time

import numpy as np
import pytest
from harness import (
    LIBRARY,
    ME,
    NPES,
    PATIENCE,
    WORLD,
    case,
    initialized,
    my_shapes,
    needs_peer,
    seeded_numpy,
)

import pyshmem
from pyshmem import errors
from pyshmem.arguments import halo_plan
from tests.model.grids import HaloCase, random_shape, redistributed

DTYPES = ["u1", "f4", "f8", "f8", "c16", "S3", ">i2"]
GUARD = 0xA5


def numbered(shape, dtype, first=1):
    """Make an array of bytes that hardly repeat, none of which is 0."""
    dtype = np.dtype(dtype)
    count = int(np.prod(shape)) * dtype.itemsize
    raw = np.resize(((np.arange(min(count, 65521)) + first) ** 2 % 65521 % 120 + 1), count)
    return raw.astype("u1").view(dtype).reshape(shape)


class Placed:
    """An array in any layout, with bytes between its elements that must stay as they are."""

    def __init__(self, random, like, symmetric, slot):
        order = random.permutation(like.ndim) if random.random() < 0.3 else np.arange(like.ndim)
        steps = np.ones(like.ndim, int)
        if random.random() < 0.3:
            steps[random.integers(like.ndim)] = random.choice([-1, 2])
        shape = (np.abs(steps) * like.shape + (random.random() < 0.3))[order]
        nbytes = int(shape.prod()) * like.itemsize
        start = (64 << 20) * slot + int(random.choice([0, 0, 1, 8]))
        self.raw = LIBRARY.arena[start : start + nbytes] if symmetric else np.empty(nbytes, "u1")
        self.raw[:] = GUARD
        wide = self.raw.view(like.dtype).reshape(shape).transpose(np.argsort(order))
        spaced = wide[tuple(slice(None, None, step) for step in steps)]
        self.array = spaced[tuple(map(slice, like.shape))]

    def check(self, expected):
        assert self.array.tobytes() == expected.tobytes()
        self.array[...] = np.full(expected.itemsize, GUARD, "u1").view(expected.dtype)[0]
        assert (self.raw == GUARD).all()


def test_redistribute_agrees_with_numpy(setup):
    assert LIBRARY.arena.size
    for team, members, rank in my_shapes():
        for turn in range(setup.scaled(14)):
            random = seeded_numpy(setup.name, members, turn)
            ndim, dtype = random.choice([1, 2, 3, 3, 4]), random.choice(DTYPES)
            shape = random_shape(random, ndim, random.choice([4, 300, 300, 60_000]))
            split, join = random.integers(-ndim, ndim, 2).tolist()
            whole = numbered(shape, dtype, turn)
            sources, targets = redistributed(random, whole, len(members), split, join)
            symmetric = random.random((len(members), 2)) < random.choice([0, 0.8, 1, 1], 2)
            random = seeded_numpy(members, turn, rank)
            source = Placed(random, sources[rank], symmetric[rank, 0], 0)
            target = Placed(random, targets[rank], symmetric[rank, 1], 1)
            source.array[...] = sources[rank]
            with case(members, turn, shape, dtype, split, join, symmetric.tolist()):
                if random.random() < 0.3:
                    arguments = (target.array, source.array, split, join, team)
                    pyshmem.start(pyshmem.redistribute, *arguments).wait(PATIENCE)
                else:
                    pyshmem.redistribute(target.array, source.array, split, join, team)
                target.check(targets[rank])
                source.check(sources[rank])


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(190, 701), (1901, 27), (9001, NPES)])
def test_redistribute_of_many_chunks_with_each_kind_of_store(symmetric, rows, columns):
    whole = np.arange(3 * rows * NPES * columns, dtype="i8").reshape(3, -1, columns)
    source, expected = (np.array_split(whole, NPES, axis)[ME] for axis in (1, 2))
    raw = LIBRARY.arena[: expected.nbytes] if symmetric else np.empty(expected.nbytes, "u1")
    target = raw.view("i8").reshape(expected.shape)
    for turn in range(8 if NPES == 2 else 1):
        pyshmem.redistribute(target, source + turn, 2, 1)
        assert np.array_equal(target, expected + turn)


def test_redistribute_of_elements_larger_than_a_slot():
    whole = numbered((NPES, NPES), "V300000")
    target = np.zeros((NPES, 1), whole.dtype)
    pyshmem.redistribute(target, whole[ME : ME + 1], 1, 0)
    assert target.tobytes() == whole[:, ME].tobytes()


@pytest.mark.parametrize("symmetric", [False, True])
def test_redistribute_in_place(symmetric):
    whole = np.arange(NPES * NPES * 600.0).reshape(NPES * 20, NPES * 30)
    memory = (pyshmem if symmetric else np).empty(NPES * 600)
    source, target = memory.reshape(20, -1), memory.reshape(-1, 30)
    source[:] = np.split(whole, NPES)[ME]
    pyshmem.redistribute(target, source, split=1, join=0)
    np.testing.assert_array_equal(target, np.split(whole, NPES, 1)[ME])


@pytest.mark.parametrize("symmetric", [False, True])
def test_other_fields_of_a_record_are_left_alone(symmetric):
    dtype = np.dtype([("x", "i4"), ("id", "i4"), ("y", "f8")])
    zeros = (pyshmem if symmetric else np).zeros
    source, target, line = zeros((1, NPES), dtype), zeros((NPES, 1), dtype), zeros(3, dtype)
    source[:], target[:], line[:] = (ME, 7, 0.5), (-1, 9, -1), (-1, 9, -1)
    line[1] = (ME, 7, 0.5)
    pyshmem.redistribute(target[["x", "y"]], source[["x", "y"]], 1, 0)
    assert target[:, 0].tolist() == [(pe, 9, 0.5) for pe in range(NPES)]
    pyshmem.Halo(line[["x", "y"]], NPES).exchange()
    assert line.tolist() == [((ME - 1) % NPES, 9, 0.5), (ME, 7, 0.5), ((ME + 1) % NPES, 9, 0.5)]


def test_lengths_that_do_not_add_up_raise_on_all_and_change_nothing():
    last = ME == NPES - 1
    target = np.zeros((2 * NPES, 3 + last))
    with pytest.raises(errors.SizeError, match=f"axis 1 .* targets add up to {3 * NPES + 1}, but"):
        pyshmem.redistribute(target, np.ones((2, 3 * NPES)), 1, 0)
    with pytest.raises(errors.SizeError, match=f"axis 0 .* sources add up to {2 * NPES + 1}, but"):
        pyshmem.start(
            pyshmem.redistribute, target[:, :3], np.ones((2 + last, 3 * NPES)), 1, 0
        ).wait()
    with pytest.raises(errors.SizeError, match=f"target of PE {NPES - 1} has {NPES + 1}"):
        pyshmem.redistribute(target.ravel()[: NPES + last], np.ones(NPES), 0, 0)
    assert not target.any()
    assert pyshmem.allreduce(1) == NPES


@pytest.mark.parametrize(
    ("target", "source", "axes", "error", "words"),
    [
        (np.zeros((2, 2)), np.zeros((2, 2)), (2, 0), errors.ArgumentError, "split is axis 2"),
        (np.zeros((2, 2)), np.zeros((2, 2)), (0, -3), errors.ArgumentError, "join is axis -3"),
        (np.zeros(()), np.zeros(()), (0, 0), errors.ArgumentError, "has 0 dimensions"),
        (np.zeros((2, 2)), np.zeros((2, 2)), (0, 1.0), errors.ArgumentTypeError, "join must be"),
        (np.zeros(4), np.zeros((2, 2)), (0, 1), errors.SizeError, "differ only along"),
        (np.zeros((2, 2, 3)), np.zeros((2, 2, 4)), (0, 1), errors.SizeError, "differ only along"),
        (np.zeros((2, 2), "f4"), np.zeros((2, 2)), (0, 1), errors.DTypeError, "float32"),
        (np.zeros((2, 2), "O"), np.zeros((2, 2), "O"), (0, 1), errors.DTypeError, "objects"),
        (np.broadcast_to(0.0, (2, 2)), np.zeros((2, 2)), (0, 1), errors.ArgumentError, "read-only"),
    ],
)
def test_redistribute_refuses(target, source, axes, error, words):
    with pytest.raises(error, match=words):
        pyshmem.redistribute(target, source, *axes)


def test_halo_agrees_with_numpy(setup, monkeypatch):
    assert LIBRARY.arena.size
    for team, members, rank in my_shapes():
        for turn in range(setup.scaled(6)):
            random = seeded_numpy(setup.name, members, turn)
            for name in (
                "_DIRECT_FACE",
                "_DIRECT_RUN",
            ):  # small faces then go the way of large ones
                monkeypatch.setattr(halo_plan, name, random.choice([0, 16, 1 << 10]))
            ndim, dtype = random.choice([1, 2, 3, 3, 4]), np.dtype(random.choice(DTYPES))
            given = HaloCase.draw(random, len(members), ndim, random.choice([1, 200, 20_000]))
            random, blank = seeded_numpy(members, turn, rank), np.zeros((), dtype)
            before, _ = given.blocks(numbered(given.shape, dtype), rank, blank)
            block = Placed(random, before, random.random() < 0.8, 0)
            with case(members, turn, given, dtype):
                halo = pyshmem.Halo(block.array, *given[:4], team=team)
                for step in range(3):  # with nothing between that would keep the PEs in step
                    whole = numbered(given.shape, dtype, step)
                    block.array[...], after = given.blocks(whole, rank, blank)
                    if random.random() < 0.3:
                        pyshmem.start(halo.exchange).wait(PATIENCE)
                    else:
                        halo.exchange()
                    block.check(after)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_large_faces_touch_no_pe_before_it_has_entered(axis):
    """The PEs take turns to be late, through both kinds of store."""
    grid, interior = np.roll([NPES, 1, 1], axis), (slice(1, -1),) * 3
    array = pyshmem.zeros(np.roll([4, 135, 135], axis))
    faces = np.moveaxis(array, axis, 0)[:, 1:-1, 1:-1]
    halo = pyshmem.Halo(array, grid, corners=True)
    for step in range(1, 13):
        array[...] = -1
        array[interior] = step * NPES + ME
        if step % NPES == ME:
            time.sleep(0.002)
        assert (faces[[0, -1]] == -1).all()
        halo.exchange()
        assert (faces[0] == step * NPES + (ME - 1) % NPES).all()
        assert (faces[-1] == step * NPES + (ME + 1) % NPES).all()
        assert array.min() >= step * NPES


@pytest.mark.mpi(min_size=3)
@pytest.mark.parametrize("columns", [1, 4000])
def test_an_exchange_waits_only_for_neighbours(columns):
    """The last PE of a line enters only when the first has left."""
    array = pyshmem.full((3, columns), ME, "f8")
    halo = pyshmem.Halo(array, (NPES, 1), width=(1, 0), periodic=False)
    if ME == NPES - 1:
        WORLD.recv(source=0)
    pyshmem.start(halo.exchange).wait(PATIENCE)
    if ME == 0:
        WORLD.send(None, NPES - 1)
    assert array[:, -1].tolist() == [max(ME - 1, 0), ME, min(ME + 1, NPES - 1)]


@needs_peer
def test_started_exchanges_mix_with_other_calls_and_outlive_their_halos():
    arrays = [np.full(5, 10.0 * ME + k) for k in range(3)]
    halos = [pyshmem.Halo(array, NPES) for array in arrays]
    requests = [pyshmem.start(halo.exchange) for halo in halos + halos]
    del halos
    gc.collect()
    assert pyshmem.allreduce(1) == NPES
    for request in reversed(requests):
        request.wait()
    assert [array[0] for array in arrays] == [10 * ((ME - 1) % NPES) + k for k in range(3)]


def test_blocks_that_do_not_fit_raise_on_all():
    last = ME == NPES - 1
    with pytest.raises(
        errors.SizeError, match=f"PE {NPES - 1} has length 5 along axis 0.* needs 6"
    ):
        pyshmem.Halo(np.zeros(6 - last), NPES, width=2)
    if NPES > 1:
        with pytest.raises(errors.SizeError, match=r"same place along axis 1.* lengths 4 and 5"):
            pyshmem.Halo(np.zeros((3, 4 + last)), (NPES, 1))
    assert pyshmem.allreduce(1) == NPES


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"grid": NPES}, errors.SizeError, "each of the array's 2 axes"),
        ({"grid": (NPES, 2)}, errors.SizeError, f"the team has {NPES}"),
        ({"grid": (-NPES, -1)}, errors.ArgumentError, "grid must be at least 1"),
        ({"grid": (NPES, 1.0)}, errors.ArgumentTypeError, "grid must be an integer"),
        ({"width": -1}, errors.ArgumentError, "width must be at least 0"),
        ({"width": (1, 1, 1)}, errors.SizeError, "width has 3 entries"),
        ({"periodic": "no"}, errors.ArgumentTypeError, "periodic must be True or False"),
        ({"corners": None}, errors.ArgumentTypeError, "corners must be True or False"),
        ({"array": np.zeros((3, 3), "O")}, errors.DTypeError, "objects"),
        ({"array": np.broadcast_to(0, (3, 3))}, errors.ArgumentError, "read-only"),
        ({"team": pyshmem.TEAM_INVALID}, errors.InvalidHandleError, "team"),
    ],
)
def test_halo_refuses(changes, error, words):
    with pytest.raises(error, match=words):
        pyshmem.Halo(**{"array": np.zeros((3, 3)), "grid": (NPES, 1)} | changes)


def test_a_halo_ends_with_its_team_and_with_the_library(stopped):
    with initialized():
        team = pyshmem.TEAM_WORLD.split_strided(0, 1, NPES)
        of_team, of_world = (pyshmem.Halo(np.zeros(3), NPES, team=each) for each in (team, None))
        team.destroy()
        with pytest.raises(errors.InvalidHandleError):
            of_team.exchange()
    with pytest.raises(errors.NotInitializedError):
        of_world.exchange()
    with initialized(), pytest.raises(errors.InvalidHandleError, match="before finalize"):
        of_world.exchange()


def test_dropped_halos_give_their_memory_back(stopped):
    with initialized(SHMEM_SYMMETRIC_SIZE="4m"):
        array = np.full((3, 30_000), float(ME))  # its inbox takes a quarter of the heap
        for _ in range(8):
            pyshmem.Halo(array, (NPES, 1), width=(1, 0)).exchange()
        assert (array[0] == (ME - 1) % NPES).all()
