"""The algorithms in one process: their results in whole groups, and their costs in huge ones."""

import ctypes
from collections import defaultdict, deque

import numpy as np
import pytest

from scoll.algorithms import ALGORITHMS
from scoll.algorithms.counting import Member, cost
from scoll.components.mpi import LARGE_SIZE

SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 11, 16, 19, 37]
LARGE = LARGE_SIZE.default


def each(family):
    return pytest.mark.parametrize(
        "chosen", [{family: name} for name in ALGORITHMS[family]], ids=list(ALGORITHMS[family])
    )


def play(members):
    """Deliver every message once both ends have posted it.

    Return the lengths of all messages, and the longest chain of them that wait for each other.
    """
    rounds = [member.rounds() for member in members]
    posted = defaultdict(deque)  # by sender, receiver and whether it is the sender's end
    waiting, depth, lengths = [0] * len(members), [0] * len(members), []
    ready = deque(range(len(members)))
    while ready:
        rank = ready.popleft()
        messages = next(rounds[rank], [])
        waiting[rank], began = len(messages), depth[rank]
        for message in messages:
            pair = (rank, message.peer) if message.sending else (message.peer, rank)
            if not posted[pair, not message.sending]:
                posted[pair, message.sending].append((message, began))
                continue
            ends = [posted[pair, not message.sending].popleft(), (message, began)]
            (received, _), (sent, sent_at) = ends if message.sending else ends[::-1]
            assert received.nbytes == sent.nbytes
            ctypes.memmove(received.address, sent.address, sent.nbytes)
            lengths.append(sent.nbytes)
            depth[pair[1]] = max(depth[pair[1]], sent_at + 1)
            for end in pair:
                waiting[end] -= 1
                if not waiting[end]:
                    ready.append(end)
    assert not any(waiting), "a deadlock"
    return lengths, max(depth)


def run(operation, chosen, targets, sources, nbytes, each_own=None, **shared):
    members = [Member(rank, len(targets), LARGE, chosen) for rank in range(len(targets))]
    for rank, member in enumerate(members):
        own = each_own[rank] if each_own else {}
        member.begin(operation, targets[rank], sources[rank], nbytes, **shared, **own)
    return play(members)


def numbers(*shape):
    return np.random.default_rng(shape).integers(-(2**40), 2**40, shape)


def parts(counts):
    return 8 * np.stack([np.cumsum(counts) - counts, counts], axis=1).astype(np.intp)


def cases(*long):
    return [(n, count) for n in SIZES for count in (0, 1, 13, 300)] + list(long)


@each("reduce")
@pytest.mark.parametrize("in_place", [False, True])
def test_reduce(chosen, in_place):
    for n, count in cases((2, 140_001), (3, 400_003), (6, 270_001)):  # longer than the scratch
        sources = numbers(n, count)
        targets = sources if in_place else np.zeros_like(sources)
        expected = sources.sum(axis=0)
        run("reduce", chosen, targets, sources, 8 * count)
        assert (targets == expected).all(), (n, count)
        assert in_place or (sources == numbers(n, count)).all()


@each("broadcast")
def test_broadcast(chosen):
    for n, count in cases():
        for root in {0, n // 2, n - 1}:
            sources, targets = numbers(n, count), np.zeros((n, count), int)
            lengths, _ = run("broadcast", chosen, targets, sources, 8 * count, root=root)
            assert (targets == sources[root]).all(), (n, count, root)
            assert sum(lengths) <= 8 * count * (n - 1) * 1.25


@each("broadcast")
def test_the_root_of_a_broadcast_receives_nothing(chosen):
    for n in SIZES:
        root, data = Member(n // 2, n, LARGE, chosen), numbers(300)
        root.begin("broadcast", data, data, data.nbytes, root=n // 2)
        assert all(message.sending for posted in root.rounds() for message in posted)


@each("collect")
def test_collect(chosen):
    for n in SIZES:
        counts = numbers(n) % 3 * 5 + (np.arange(n) == 0)
        sources = [numbers(rank + 1, count)[0] for rank, count in enumerate(counts)]
        targets = np.zeros((n, counts.sum()), int)
        most = 8 * counts.max()
        lengths, _ = run("collect", chosen, targets, sources, most, incoming=parts(counts))
        assert (targets == np.concatenate(sources)).all(), n
        assert sum(lengths) == 8 * counts.sum() * (n - 1) and 0 not in lengths


@each("alltoall")
def test_alltoall(chosen):
    for n, count in cases():
        sources, targets = numbers(n, n, count), np.zeros((n, n, count), int)
        run("alltoall", chosen, targets, sources, 8 * count)
        assert (targets == sources.swapaxes(0, 1)).all(), (n, count)


@each("alltoall")
def test_alltoallv(chosen):
    for n in SIZES:
        counts = numbers(n, n) % 4 // 2 * (numbers(n, n) % 7)
        sources = [numbers(rank + 1, counts[rank].sum())[0] for rank in range(n)]
        targets = [np.zeros(counts[:, rank].sum(), int) for rank in range(n)]
        own = [{"incoming": parts(counts[:, r]), "outgoing": parts(counts[r])} for r in range(n)]
        lengths, _ = run("alltoallv", chosen, targets, sources, 8 * counts.max(), own)
        blocks = [np.split(sources[rank], counts[rank].cumsum()) for rank in range(n)]
        for rank in range(n):
            assert (targets[rank] == np.concatenate([row[rank] for row in blocks])).all(), n
        if chosen["alltoall"] == "pairwise":  # no message for an empty block
            assert len(lengths) == np.count_nonzero(counts) - np.count_nonzero(counts.diagonal())


@each("gather")
def test_gather(chosen):
    for n in SIZES:
        counts, root = numbers(n) % 3 * 5, 2 * n // 3
        sources = [numbers(rank + 1, count)[0] for rank, count in enumerate(counts)]
        targets = np.zeros((n, counts.sum()), int)
        run("gather", chosen, targets, sources, 8 * counts.max(), root=root, incoming=parts(counts))
        assert (targets[root] == np.concatenate(sources)).all(), n
        assert not np.delete(targets, root, axis=0).any()


@each("scatter")
def test_scatter(chosen):
    for n in SIZES:
        counts, root = numbers(n) % 3 * 5, 2 * n // 3
        sources, targets = numbers(n, counts.sum()), [np.zeros(count, int) for count in counts]
        most = 8 * counts.max()
        run("scatter", chosen, targets, sources, most, root=root, outgoing=parts(counts))
        assert (np.concatenate(targets) == sources[root]).all(), n


@each("reduce_scatter")
def test_reduce_scatter(chosen):
    for n, unit in [(n, 5) for n in SIZES] + [(3, 70_001)]:
        counts = (numbers(n) % 3 + (np.arange(n) == 0)) * unit
        sources, targets = numbers(n, counts.sum()), [np.zeros(count, int) for count in counts]
        run("reduce_scatter", chosen, targets, sources, 8 * counts.max(), outgoing=parts(counts))
        assert (np.concatenate(targets) == sources.sum(axis=0)).all(), n


@pytest.mark.parametrize(
    "operation, family", [("reduce",) * 2, ("fcollect", "collect"), ("alltoall",) * 2]
)
def test_a_call_without_data_still_makes_members_wait_for_each_other(operation, family):
    empty = np.zeros((5, 0), int)
    for name in ALGORITHMS[family]:
        lengths, _ = run(operation, {family: name}, empty, empty, 0)
        assert len(lengths) >= 8


# For each call, the steps and the bytes that a member sends in the best known algorithms, given
# the members n, their logarithm and the bytes m of a block.
BOUNDS = [
    ("sync", 0, lambda n, log, m: (log, 0)),
    ("broadcast", 8, lambda n, log, m: (log, log * m)),
    ("broadcast", 1 << 20, lambda n, log, m: (2 * log, 2 * m)),
    ("reduce", 8, lambda n, log, m: (log, log * m)),
    ("reduce", 1 << 20, lambda n, log, m: (2 * log, 2 * m)),
    ("scan", 8, lambda n, log, m: (log, log * m)),
    ("fcollect", 8, lambda n, log, m: (log, (n - 1) * m)),
    ("fcollect", 1024, lambda n, log, m: (log, (n - 1) * m)),
    ("alltoall", 8, lambda n, log, m: (log, log * n // 2 * m)),
    ("alltoall", 1024, lambda n, log, m: (n - 1, (n - 1) * m)),
    ("reduce_scatter", 8, lambda n, log, m: (log, (n - 1) * m)),
    ("reduce_to", 8, lambda n, log, m: (log, m)),
    ("gather", 8, lambda n, log, m: (log, (n - 1) * m)),
    ("scatter", 8, lambda n, log, m: (log, (n - 1) * m)),
]


@pytest.mark.parametrize("operation, nbytes, bound", BOUNDS)
def test_costs_are_near_the_known_bounds(operation, nbytes, bound):
    for n in (1000, 4096, 4097, 100_000):
        ranks = [n - 1] if operation == "alltoall" else ()  # all do the same
        counted = cost(operation, n, nbytes, LARGE, ranks=ranks)
        steps, sent = bound(n, (n - 1).bit_length(), nbytes)
        assert 0 < counted.steps <= 2 * steps, (n, counted)
        assert counted.nbytes <= 1.25 * sent, (n, counted)


@pytest.mark.parametrize("operation, nbytes, _", BOUNDS)
def test_counted_steps_cover_the_longest_chain_in_the_whole_group(operation, nbytes, _):
    nbytes, n = min(nbytes, LARGE), 45
    targets, sources = np.zeros((2, n, n * nbytes // 8 if nbytes < LARGE else nbytes // 8), int)
    _, depth = run(operation, {}, targets, sources, nbytes)
    assert 0 < depth <= cost(operation, n, nbytes, LARGE).steps
