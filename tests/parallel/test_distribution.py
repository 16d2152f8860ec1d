"""Arrays that a node shares, that only a team has, and whose lengths differ between PEs."""

import numpy as np
import pytest
from harness import (
    HOSTS,
    LEFT,
    LIBRARY,
    ME,
    NEIGHBOURS,
    NPES,
    RIGHT,
    across_hosts,
    case,
    in_threads,
    initialized,
    needs_peer,
    needs_threads,
    needs_windows,
    scaled,
    seeded,
)
from samples import assert_equal

import pyshmem
from pyshmem import errors
from pyshmem.arguments import collectives

EVERYONE = np.arange(NPES)
FIRST_ON_NODE = [HOSTS.index(host) for host in HOSTS]


def test_a_shared_array_is_the_same_memory_on_its_node_only():
    table = pyshmem.shared((NPES, 2), "i4")
    assert_equal(table, np.zeros((NPES, 2), "i4"))
    pyshmem.sync_all()
    table[ME] = ME + 1
    pyshmem.sync_all()
    for pe in EVERYONE:
        expected = [[other + 1] * 2 if HOSTS[other] == HOSTS[pe] else [0, 0] for other in EVERYONE]
        assert pyshmem.remote(table, pe)[...].tolist() == expected
        assert pyshmem.remote(table, pe)[EVERYONE].tolist() == expected
        assert pyshmem.g(table[pe, 1:], pe) == pe + 1
        there = pyshmem.ptr(table, pe)
        assert there.ctypes.data == table.ctypes.data if pe in NEIGHBOURS else there is None
    assert table.tolist() == pyshmem.remote(table, ME)[...].tolist()
    pyshmem.free(table)
    with pytest.raises(errors.FreedError):
        pyshmem.g(table[0, :1], RIGHT)


def exercise_shared(length):
    counts, data = pyshmem.shared(3, int), pyshmem.shared((NPES, length))
    signal = pyshmem.new_signal()
    for pe in EVERYONE:
        pyshmem.atomic_add(counts[:1], 1, pe)
    pyshmem.atomic_add_at(counts, np.repeat([1, 2, 2], 20)[:, np.newaxis], 1, EVERYONE)
    pyshmem.put_signal(data[ME], np.full(length, ME + 1.0), RIGHT, signal, 1, pyshmem.SIGNAL_SET)
    pyshmem.signal_wait_until(signal, "==", 1)
    assert (data[LEFT] == LEFT + 1).all()
    pyshmem.barrier_all()
    assert counts.tolist() == [each * NPES * len(NEIGHBOURS) for each in (1, 20, 40)]
    back = np.empty(length)
    pyshmem.get(back, data[ME], RIGHT)
    assert (back == ME + 1).all()


@pytest.mark.parametrize("length", [3, 100_000])
def test_an_access_to_a_shared_array_reaches_that_of_the_pes_node(length):
    exercise_shared(length)


@across_hosts
@needs_windows
def test_shared_arrays_beside_a_window(stopped):
    with initialized(PYSHMEM_WINDOW="1"):
        exercise_shared(1000)


def test_a_shared_array_as_the_source_of_a_collective_and_after_realloc():
    table = pyshmem.shared(100_000, int)
    if NEIGHBOURS[0] == ME:
        table[:] = np.arange(100_000) + ME
    pyshmem.sync_all()
    total = pyshmem.empty_like(table)
    pyshmem.sum_reduce(total, table)
    assert_equal(total, NPES * np.arange(100_000) + sum(FIRST_ON_NODE))
    table = pyshmem.realloc(table, 5)
    assert_equal(table, np.arange(5) + NEIGHBOURS[0])
    assert pyshmem.ptr(table, NEIGHBOURS[-1]).ctypes.data == table.ctypes.data


@pytest.mark.parametrize("length", [5, 100_000])
def test_a_shared_array_as_the_target_of_a_collective(setup, length):
    table = pyshmem.shared(length, int)
    pyshmem.sum_reduce(table, np.arange(length) + ME)
    pyshmem.sync_all()
    assert_equal(table, NPES * np.arange(length) + EVERYONE.sum())
    pyshmem.sync_all()
    if ME == NPES - 1:
        table[:] = -np.arange(length)
    pyshmem.broadcast(table, table, NPES - 1)
    assert_equal(table, -np.arange(length))


def test_a_teams_array_is_symmetric_among_its_members_and_refused_elsewhere():
    for name, (team, members, _) in LIBRARY.shapes.items():
        if ME not in members:
            continue
        a = pyshmem.full(4, ME, team=team)
        table = pyshmem.shared(1, int, team=team)
        for pe in EVERYONE:
            with case(name, pe):
                assert pyshmem.addr_accessible(a, pe) is (pe in members)
                if pe in members:
                    assert pyshmem.g(a[:1], pe) == pyshmem.remote(a, pe)[-1] == pe
                    pyshmem.atomic_inc(table, pe)
                else:
                    assert_refused(a, pe, members[0])
                    assert_refused(table, pe, members[0])
        assert pyshmem.get_at(a, np.zeros((50, 1), int), members).tolist() == [members] * 50
        pyshmem.quiet()
        pyshmem.sync(team)
        assert a.tolist() == [ME] * 4
        assert table[0] == len(members) * len(set(members) & set(NEIGHBOURS))
        pyshmem.free(a)
        with pytest.raises(errors.FreedError):
            pyshmem.g(a[:1], ME)


def assert_refused(a, pe, member):
    local = np.ones(1, int)
    for call in [
        lambda: pyshmem.put(a, local, pe),
        lambda: pyshmem.iget(local, a, pe),
        lambda: pyshmem.p(a[:1], 1, pe),
        lambda: pyshmem.atomic_add(a[:1], 1, pe),
        lambda: pyshmem.signal_set(a[:1].view("u8"), 1, pe),
        lambda: pyshmem.atomic_add_at(a, 0, 1, [member] * 50 + [pe]),
        lambda: pyshmem.remote(a, pe),
        lambda: pyshmem.ptr(a, pe),
    ]:
        with pytest.raises(errors.PEError, match="allocated by a team"):
            call()


def test_allocations_of_overlapping_teams_never_overlap():
    rng, own, kept = seeded("teams"), seeded("drops", ME), []
    shapes = list(LIBRARY.shapes.values())
    for turn in range(scaled(200)):
        (team, members, _), length = rng.choice(shapes), rng.choice([1, 50, 3000, 40_000])
        uneven, lengths = rng.random() < 0.3, [rng.randint(1, length) for _ in EVERYONE]
        if ME in members:
            a = pyshmem.full(lengths[ME] if uneven else length, turn, team=team, uneven=uneven)
            assert [pyshmem.remote(a, pe)[-1] for pe in members] == [turn] * len(members)
            kept.append((turn, a, members))
            kept = [each for each in kept if own.random() < 0.9]
    for turn, a, members in kept:  # the others may have dropped it
        assert all((pyshmem.remote(a, pe)[...] == turn).all() for pe in members)
    pyshmem.barrier_all()


def test_every_kind_is_reclaimed_by_any_team_that_has_all_its_holders(stopped):
    most = 700_000  # of a heap with room for one
    with initialized(SHMEM_SYMMETRIC_SIZE="1M"):
        for _ in range(2):
            pyshmem.shared(most, "u1")
            pyshmem.zeros(most - ME, "u1", uneven=True)
            pyshmem.empty(0)  # a smaller team cannot reclaim what all PEs hold
            with pyshmem.TEAM_WORLD.split_strided(NPES - 1, -2) as team:
                if team:
                    pyshmem.zeros(most, "u1", team=team)
                    outliving = pyshmem.zeros(most, "u1", team=team)
                else:
                    outliving = None
            with pytest.raises(errors.HeapError):
                pyshmem.zeros(most, "u1")
            if outliving is not None:
                with pytest.raises(errors.InvalidHandleError):
                    pyshmem.free(outliving)
            del outliving
            with pyshmem.TEAM_WORLD.split_strided(NPES - 1, -2) as again:
                if again:
                    pyshmem.ones(most, "u1", team=again)
            assert not pyshmem.zeros(most, "u1").any()


@needs_threads
def test_teams_allocate_at_the_same_time():
    def allocate(team, mark):
        kept = [pyshmem.full(1 + turn, mark + ME, team=team) for turn in range(scaled(30))][::2]
        kept += [pyshmem.full(1 + turn, mark + ME, team=team) for turn in range(scaled(30))]
        assert all((pyshmem.remote(a, RIGHT)[...] == mark + RIGHT).all() for a in kept)

    with pyshmem.TEAM_WORLD.split_strided() as other:
        in_threads(lambda: allocate(None, 1000), lambda: allocate(other, 2000))


def test_what_an_allocation_exchanges_does_not_grow_with_the_live_arrays(stopped, monkeypatch):
    def words_of_one():
        lengths, maximum = [], collectives.maximum
        with monkeypatch.context() as patch:
            patch.setattr(
                collectives, "maximum", lambda *a: lengths.append(len(a[-1])) or maximum(*a)
            )
            pyshmem.empty(1)
        return lengths

    with initialized():
        before, live = words_of_one(), [pyshmem.empty(1) for _ in range(scaled(300) + 64)]
        assert words_of_one() == before != []
        del live


def rows_of(pe, turn):
    count = [0, 1, 5, 300][(pe + turn) % 4]
    return np.arange(3 * count).reshape(count, 3) + 1000 * pe


@pytest.mark.parametrize("turn", range(4))
def test_an_uneven_array_has_its_owners_length(turn):
    a = pyshmem.array(rows_of(ME, turn), uneven=True)
    assert_equal(a, rows_of(ME, turn))
    for pe in EVERYONE:
        theirs = rows_of(pe, turn)
        for key in (np.s_[...], np.s_[:, 2], np.s_[:, 1:]):
            with case(pe, key):
                view, expected = a[key], theirs[key]
                assert_equal(pyshmem.remote(view, pe)[...], expected)
                backwards = -1 - np.arange(len(expected))
                assert_equal(pyshmem.remote(view, pe)[backwards], expected[backwards])
                assert_equal(pyshmem.get_at(view, backwards, pe, axis=0), expected[backwards])
                assert_equal(pyshmem.get_at(view, np.arange(expected.size), pe), expected.ravel())
                if pe in NEIGHBOURS:
                    assert_equal(pyshmem.ptr(view, pe), expected)
                for beyond in (expected.size, -expected.size - 1):
                    with pytest.raises(errors.IndexRangeError):
                        pyshmem.put_at(view, beyond, -1, pe)
                with pytest.raises(IndexError):
                    pyshmem.remote(view, pe)[len(expected)] = -1
        if len(a) > len(theirs):
            for call in [
                lambda pe=pe: pyshmem.put(a, a, pe),
                lambda pe=pe: pyshmem.atomic_inc(a[-1, 2:], pe),
                lambda pe=pe: pyshmem.put_at(a.reshape(-1), -1, 0, pe),
                lambda pe=pe: pyshmem.remote(a.reshape(-1), pe),
            ]:
                with pytest.raises(errors.SizeError, match="uneven"):
                    call()
        common = np.empty(min(a.size, theirs.size), int)
        pyshmem.get(common, a, pe, common.size)
        assert_equal(common, theirs.ravel()[: common.size])
    pyshmem.barrier_all()
    owners = [pe for pe in EVERYONE if len(rows_of(pe, turn))]
    pyshmem.atomic_add_at(a, np.full((40, 1), -1), 1, np.array(owners, int))
    pyshmem.barrier_all()
    expected = rows_of(ME, turn)
    expected[-1:, -1] += 40 * NPES
    assert_equal(a, expected)
    grown = pyshmem.realloc(a, (len(a) + ME + 1, 3))
    assert_equal(grown[: len(expected)], expected)
    assert len(pyshmem.remote(grown, RIGHT)) == len(rows_of(RIGHT, turn)) + RIGHT + 1
    with pytest.raises(errors.FreedError):
        pyshmem.remote(a, RIGHT)


def test_uneven_needs_rows():
    with pytest.raises(errors.SizeError):
        pyshmem.zeros((), uneven=True)
    with pytest.raises(errors.ArgumentError, match="order"):
        pyshmem.zeros((2, 2), order="F", uneven=True)


def mapped_kibibytes():
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "memfd:pyshmem" in line]
    return sum(int(end, 16) - int(start, 16) for start, end in spans) >> 10


@needs_peer
def test_what_outlives_finalize_keeps_its_data_and_only_its_pages(stopped):
    before, neighbour = mapped_kibibytes(), NEIGHBOURS[NEIGHBOURS.index(ME) - 1]
    with initialized():
        own, dropped = pyshmem.full(1000, ME), pyshmem.full(100_000, ME + 1)
        view, table = pyshmem.ptr(dropped, neighbour), pyshmem.shared(100_000)
        table[:] = 3
        del dropped
        if NEIGHBOURS[0] == ME:
            table = table.copy()
    pyshmem.init()
    pyshmem.finalize()  # every PE is now past the first
    assert (own == ME).all() and (view == neighbour + 1).all() and (table == 3).all()
    assert mapped_kibibytes() - before < 3 * 800 + 100
    del own, view, table
    assert mapped_kibibytes() <= before
