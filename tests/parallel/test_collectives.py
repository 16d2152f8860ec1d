"""Every collective against NumPy, by component, dtype, size, team and kind of array.

Each test goes through the product of two or three of these and draws the others at random. No
barrier separates the cases, and PEs outside a case's team run ahead to the next.
"""

import itertools
import os
import time
from typing import NamedTuple

import numpy as np
import pytest
from harness import EFFORT, LIBRARY, ME, NPES, case, seeded
from samples import (
    DTYPES,
    LAYOUTS,
    NUMBERS,
    REDUCTIONS,
    Placed,
    assert_equal,
    assert_same_bytes,
    fold,
    values,
)

import pyshmem
from scoll import selection
from scoll.params import Settings, environment

MOVES = ["broadcast", "collect", "fcollect", "alltoall", "alltoalls"]
SCANS = ["sum_inscan", "sum_exscan"]
COLLECTIVES = [*MOVES, "reduce", *SCANS]

SMALL = [0, 1, 2, 3, 7, 30, 105, 1001]
KINDS = list(itertools.product(["symmetric", "ordinary"], LAYOUTS))
SYMMETRIC, ORDINARY = ("symmetric", "contiguous"), ("ordinary", "contiguous")
SHARING = ["in place", "own block", "target ahead", "source ahead", "crossed"]
# A pair is the kinds of target and source. Under "mixed" each PE draws its own arrangement.
PLAIN = [(SYMMETRIC, SYMMETRIC), (ORDINARY, ORDINARY)]
ARRANGEMENTS = [*itertools.product(KINDS, KINDS), *SHARING, "mixed"]
USUAL = [*PLAIN, *PLAIN, (SYMMETRIC, ORDINARY), (ORDINARY, SYMMETRIC), "in place", "mixed", "mixed"]

each_collective = pytest.mark.parametrize("collective", COLLECTIVES)


class Case(NamedTuple):
    collective: str
    op: str | None
    dtype: str
    count: int  # elements per PE
    team: str
    arrangement: object
    seed: int


def typed(collective):
    """List the (op, dtype) pairs that a collective takes."""
    if collective in MOVES:
        return [(None, dtype) for dtype in DTYPES]
    return REDUCTIONS if collective == "reduce" else [("sum", dtype) for dtype in NUMBERS]


def expectation(c, rank, n, root, sst, counts):
    """Return this member's source and what its target should get."""

    def source(member):
        length = counts[member] * (n * sst if c.collective.startswith("alltoall") else 1)
        return values(c.dtype, length, c.seed + member, c.op)

    members = range(n)
    match c.collective:
        case "broadcast":
            parts = [source(root)]
        case "collect" | "fcollect":
            parts = [source(m) for m in members]
        case "alltoall" | "alltoalls":
            parts = [source(m)[::sst][rank * c.count :][: c.count] for m in members]
        case "sum_exscan" if rank == 0:
            parts = [np.zeros(c.count, c.dtype)]
        case _:
            last = {"reduce": n, "sum_inscan": rank + 1, "sum_exscan": rank}[c.collective]
            parts = [fold(c.op, [source(m) for m in range(last)])]
    raw = f"V{np.dtype(c.dtype).itemsize}"
    return source(rank), np.concatenate([part.view(raw) for part in parts]).view(c.dtype)


def arrange(c, rank, target_count, source_count):
    """Return the target, its bytes, the source and its bytes, all filled with ones."""
    shared, own = seeded(c.seed), seeded(c.seed, rank)
    arrangement, arena = c.arrangement, LIBRARY.arena
    if arrangement == "mixed":
        arrangement = own.choice(own.choice([PLAIN, PLAIN, SHARING, ARRANGEMENTS[:-1]]))
        arena, shared = arena[64 * own.randrange(3) :], own

    def memory(place, start, nbytes):
        block = arena[start:][:nbytes] if place == "symmetric" else np.empty(nbytes, "u1")
        block.fill(255)
        return block

    if arrangement in SHARING:
        step = shared.choice([1, max(1, c.count // 2)])
        skips = {
            "target ahead": (step, 0),
            "source ahead": (0, step),
            "own block": (0, rank * c.count),
        }.get(arrangement, (0, 0))
        layout = shared.choice(["contiguous", "contiguous", "contiguous", "strided"])
        other = "reversed" if arrangement == "crossed" else layout
        target = Placed(layout, c.dtype, target_count, skips[0])
        source = Placed(other, c.dtype, source_count, skips[1])
        place = shared.choice(["symmetric", "symmetric", "ordinary"])
        both = memory(place, 0, max(target.nbytes, source.nbytes))
        return target, both, source, both
    (target_place, target_layout), (source_place, source_layout) = arrangement
    target = Placed(target_layout, c.dtype, target_count, shared.choice([0, 0, 1, 3]))
    source = Placed(source_layout, c.dtype, source_count, shared.choice([0, 0, 1, 3]))
    return (
        target,
        memory(target_place, 0, target.nbytes),
        source,
        memory(source_place, target.nbytes, source.nbytes),
    )


def check(c):
    shape = LIBRARY.shapes[c.team]
    if ME not in shape.members:
        return
    rank, n, rng = shape.members.index(ME), len(shape.members), seeded(c.seed, "call")
    root, late = rng.randrange(n), rng.randrange(n) if rng.random() < 0.05 else None
    tst, sst = (rng.randint(1, 3), rng.randint(1, 3)) if c.collective == "alltoalls" else (1, 1)
    counts = [c.count] * n
    if c.collective == "collect":
        counts = [rng.choice([0, c.count, c.count, rng.randint(0, c.count)]) for _ in counts]
    data, expected = expectation(c, rank, n, root, sst, counts)
    if c.collective == "broadcast" and shape.active_set and rank == root:
        written = expected[:0]
    else:
        written = expected

    spare = rng.choice([0, 0, 5])  # elements that `size` leaves out
    target, target_bytes, source, source_bytes = arrange(
        c, rank, len(expected) * tst + spare, len(data) + spare
    )
    source.write(source_bytes, data)
    model = target_bytes.copy()
    source_model = model if source_bytes is target_bytes else source_bytes.copy()

    name, arguments = c.collective, {"team": shape.team}
    if spare:
        arguments["size"] = counts[rank]
    if name == "broadcast":
        arguments["root"] = root
    elif name == "alltoalls":
        arguments |= {"tst": tst, "sst": sst}
    elif name == "reduce" and rng.random() < 0.5:
        arguments["op"] = c.op
    elif name == "reduce":
        name = f"{c.op}_reduce"
    target_array, source_array = target.view(target_bytes), source.view(source_bytes)
    source_array.flags.writeable = rng.random() < 0.8

    if rank == late:
        time.sleep(0.001)
        assert_same_bytes(target_bytes, model, "the target before this PE entered")
    assert getattr(pyshmem, name)(target_array, source_array, **arguments) is None

    result = target_bytes.copy()  # at once: the call has to be complete on return
    if c.op is not None:  # a NaN, a zero or the padding of a long double may have other bits
        written = target.view(result).reshape(-1)[: len(expected)]
        assert_equal(written, expected)
    target.write(model, written, tst)
    assert_same_bytes(result, model, f"the target after {name}({arguments})")
    assert_same_bytes(source_bytes, source_model, "the source")


def sweep(setup, collective, limit, **axes):
    """Check the product of ``axes``, or as much of it as ``limit`` allows, in a drawn order."""
    rng = seeded(setup.name, collective, *axes)
    defaults = {
        "typed": typed(collective),
        "count": SMALL,
        "team": list(LIBRARY.shapes),
        "arrangement": USUAL,
    }
    LIBRARY.arena  # noqa: B018  (collective, so not left to the members of the first team)
    points = list(itertools.product(*axes.values()))
    rng.shuffle(points)
    for point in points[: limit and setup.scaled(limit)]:
        drawn = {name: rng.choice(choices) for name, choices in defaults.items()}
        drawn.update(zip(axes, point, strict=True))
        op, dtype = drawn.pop("typed")
        if "nbytes" in drawn:
            nbytes, more = drawn.pop("nbytes")
            drawn["count"] = max(0, nbytes // np.dtype(dtype).itemsize + more)
        c = Case(collective, op, dtype, seed=rng.getrandbits(30), **drawn)
        with case(c):
            check(c)


def thresholds(setup, collective):
    """List the sizes in bytes at which the setup's component may change its algorithm."""
    settings = Settings(environment(os.environ | setup.settings))
    components = {"hier": ("HIER", "SM", "MPI")}.get(setup.component, (setup.component.upper(),))
    return sorted(
        {
            settings[param]
            for param in selection.parameters()
            if param.name.endswith("_SIZE") and param.name.split("_")[1] in components
        }
        - {0, None}
    )


@each_collective
def test_dtypes(setup, collective):
    sweep(
        setup,
        collective,
        250 if collective == "reduce" else 50,
        typed=typed(collective),
        count=[3, 1001],
    )


@each_collective
def test_teams(setup, collective):
    sweep(setup, collective, 40, team=list(LIBRARY.shapes), count=[0, 1, 7, 1001])


@each_collective
def test_kinds_of_array(setup, collective):
    sweep(setup, collective, 40, arrangement=ARRANGEMENTS, count=[1, 30, 2310])


@each_collective
def test_overlapping_and_mixed_arrays(setup, collective):
    sweep(
        setup,
        collective,
        24,
        arrangement=[*SHARING, "mixed"],
        nbytes=[(8, 1), (900, 0), (9000, 1), (90000, 1)],
    )


@each_collective
def test_sizes_around_cache_lines_and_pages(setup, collective):
    sizes = [(nbytes, more) for nbytes in (8, 32, 48, 56, 64, 128, 4096) for more in (-1, 0, 1)]
    sweep(setup, collective, 21, nbytes=sizes, team=["default"])


@each_collective
def test_each_side_of_every_threshold(setup, collective):
    # A threshold may apply to one PE's block or to all blocks together.
    limits = {limit // parts for limit in thresholds(setup, collective) for parts in (1, NPES)}
    if NPES > 2 and EFFORT <= 1:  # the largest are left to two PEs, which have a core each
        limits = {limit for limit in limits if limit * NPES <= 2 << 20}
    sizes = [(limit, more) for limit in sorted(limits) for more in (-1, 0, 1)]
    sweep(setup, collective, 30, nbytes=sizes, team=["default"])


@each_collective
def test_megabytes(setup, collective):
    nbytes = 3_000_000 // (1 if collective in ("broadcast", "reduce", *SCANS) else NPES)
    if NPES > 4 and EFFORT <= 1:
        nbytes //= 2
    arrangements = [*PLAIN, "in place", "mixed"]
    sweep(setup, collective, 2, nbytes=[(nbytes, 1)], arrangement=arrangements, team=["default"])


def test_blocks_that_alltoalls_cuts_into_pieces(setup):
    sizes, limit = [(128 << 10, 1), (300_000, 0)], 12 if NPES <= 2 else 4
    sweep(setup, "alltoalls", limit, nbytes=sizes, arrangement=[*ARRANGEMENTS, *SHARING * 10])
