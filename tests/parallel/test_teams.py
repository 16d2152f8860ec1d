"""Teams and active sets: who belongs, in which order, and what their handles do."""

import itertools

import numpy as np
import pytest
from harness import ME, NEIGHBOURS, NPES, WORLD, case, my_shapes, needs_peer, scaled, seeded
from mpi4py import MPI

import pyshmem
from pyshmem import TEAM_INVALID, TEAM_SHARED, TEAM_WORLD, Team, errors

EVERYONE = list(range(NPES))


def assert_members(team, members):
    """Check a team's queries and a collective on it against the world PEs it should have."""
    if ME not in members:
        assert team == TEAM_INVALID
        assert not team
        return
    assert team
    assert (team.my_pe(), team.n_pes()) == (members.index(ME), len(members))
    assert team.translate_pe() == ME
    assert [team.translate_pe(rank) for rank in range(len(members))] == members
    ranks = [members.index(pe) if pe in members else -1 for pe in EVERYONE]
    assert [TEAM_WORLD.translate_pe(pe, team) for pe in EVERYONE] == ranks
    assert team._core.router.group.world_ranks == members  # which components are given
    gathered = np.full(len(members), -1)
    pyshmem.fcollect(gathered, np.array([ME]), team=team)
    assert gathered.tolist() == members


def triplets(n):
    return [
        (start, stride, size)
        for start, stride, size in itertools.product(range(n), range(-n, n + 1), range(1, n + 1))
        if 0 <= start + stride * (size - 1) < n and (stride or size == 1)
    ]


def test_predefined_teams():
    assert (pyshmem.my_pe(), pyshmem.n_pes()) == (ME, NPES)
    assert_members(TEAM_WORLD, EVERYONE)
    assert_members(TEAM_SHARED, NEIGHBOURS)


def test_split_strided():
    cases = triplets(NPES)
    for start, stride, size in seeded("strided").sample(cases, min(len(cases), scaled(120))):
        with case(start, stride, size), TEAM_WORLD.split_strided(start, stride, size) as team:
            assert_members(team, [start + stride * i for i in range(size)])


def test_split_strided_without_a_size_goes_to_the_end():
    for arguments, members in [
        ((), EVERYONE),
        ((NPES // 2,), EVERYONE[NPES // 2 :]),
        ((0, 2), EVERYONE[::2]),
        ((NPES - 1, -2), EVERYONE[::-2]),
    ]:
        with case(arguments), TEAM_WORLD.split_strided(*arguments) as team:
            assert_members(team, members)


def test_nested_splits_outlive_their_parents():
    for turn in range(scaled(16)):
        rng, team, members = seeded("nested", turn), TEAM_WORLD, EVERYONE
        for _ in range(3):
            large = [t for t in triplets(len(members)) if t[2] >= len(members) // 2]
            start, stride, size = rng.choice(large)
            parent, team = team, team.split_strided(start, stride, size)
            members = [members[start + stride * i] for i in range(size)]
            parent.destroy()
            assert_members(team, members)
            if not team:
                break
        team.destroy()


def test_split_2d():
    for xrange in sorted({1, 2, 3, NPES, NPES + 2}):
        row, column = TEAM_WORLD.split_2d(xrange, {"num_contexts": 1}, {"num_contexts": 2})
        with case(xrange), row, column:
            assert_members(row, [pe for pe in EVERYONE if pe // xrange == ME // xrange])
            assert_members(column, EVERYONE[ME % xrange :: xrange])
            assert [t.get_config()["num_contexts"] for t in (row, column)] == [1, 2]


def test_translation_between_two_teams():
    shapes = [(team, members) for team, members, _ in my_shapes() if team is not None]
    for (one, ours), (other, theirs) in itertools.product(shapes, shapes):
        expected = [theirs.index(pe) if pe in theirs else -1 for pe in ours]
        assert [one.translate_pe(rank, other) for rank in range(len(ours))] == expected


def test_config():
    assert TEAM_WORLD.get_config() == {"num_contexts": 0}
    with TEAM_WORLD.split_strided(config={"num_contexts": 2}) as team:
        assert team.get_config() == {"num_contexts": 2}
    with TEAM_WORLD.split_strided(config={"num_contexts": 2}, num_contexts=3) as team:
        assert team.get_config() == {"num_contexts": 3}


def test_comm_has_the_teams_order():
    for team, members, rank in my_shapes():
        if team is not None:
            with case(members):
                assert (team.comm.rank, team.comm.size) == (rank, len(members))
                assert team.comm.group.Translate_ranks(None, WORLD.group) == members
                assert team.comm == team.comm
    assert TEAM_WORLD.comm.allgather(ME) == EVERYONE


def test_library_traffic_stays_off_the_users_communicators(setup):
    comm = WORLD.Dup()
    with Team.from_comm(comm) as team:
        users = [WORLD, comm, team.comm]
        catchers = [c.Irecv(bytearray(1 << 16), MPI.ANY_SOURCE, MPI.ANY_TAG) for c in users]
        assert_members(team, EVERYONE)
        with team.split_strided(NPES - 1, -1) as backwards:
            assert_members(backwards, EVERYONE[::-1])
        assert not any(catcher.Test() for catcher in catchers)
        for catcher in catchers:
            catcher.Cancel()
            catcher.Wait()
    comm.Free()


def test_from_comm_needs_only_the_members():
    members = seeded("from_comm").sample(EVERYONE, max(1, NPES - 1))
    comm = WORLD.Split(0, members.index(ME)) if ME in members else WORLD.Split(MPI.UNDEFINED)
    if ME in members:
        with Team.from_comm(comm) as team:
            assert_members(team, members)
        assert comm.size == len(members)  # the team did not free it
        comm.Free()
    with Team.from_comm(MPI.COMM_SELF) as alone:
        assert_members(alone, [ME])


def test_teams_take_nothing_from_the_symmetric_heap():
    with TEAM_WORLD.split_strided(0, 2) as even:
        inner = even.split_strided() if even else TEAM_INVALID
        a = pyshmem.full(3, ME)
        assert_members(inner, EVERYONE[::2])
        assert [pyshmem.g(a[:1], pe) for pe in EVERYONE] == EVERYONE
        inner.destroy()


def test_the_invalid_team():
    for team in (Team(), TEAM_INVALID, Team(TEAM_INVALID)):
        assert not team
        assert team == TEAM_INVALID
        assert team != TEAM_WORLD
        for query in (team.my_pe, team.n_pes, team.get_config, team.translate_pe, team.sync):
            with pytest.raises(RuntimeError):
                query()
        with team as entered:
            assert entered is team
        team.destroy()


def test_aliases():
    team = TEAM_WORLD.split_strided()
    alias = Team(team)
    assert alias is not team
    assert alias == team
    assert team != TEAM_WORLD
    assert team != 0
    assert_members(alias, EVERYONE)
    team.destroy()
    assert not team
    for handle in (team, alias):
        with pytest.raises(errors.InvalidHandleError):
            handle.sync()
        handle.destroy()
    for other in (0, "world", WORLD, pyshmem.CTX_DEFAULT):
        with pytest.raises(TypeError):
            Team(other)


def test_predefined_teams_survive_destroy():
    for team, members in [(TEAM_WORLD, EVERYONE), (TEAM_SHARED, NEIGHBOURS)]:
        alias = Team(team)
        alias.destroy()
        assert not alias
        with team:
            team.destroy()
        assert_members(team, members)


def test_with_destroys_the_team():
    with TEAM_WORLD.split_strided() as team:
        assert team
    assert team == TEAM_INVALID


def test_more_than_64_live_teams():
    teams = [TEAM_WORLD.split_strided() for _ in range(max(70, scaled(300)))]
    for number, team in enumerate(teams):
        assert pyshmem.allreduce(number, team=team) == number * NPES
    for team in teams:
        team.destroy()


def test_cycles_of_creation_use_and_destruction(setup):
    for turn in range(setup.scaled(30)):
        with TEAM_WORLD.split_strided(turn % min(2, NPES)) as team:
            if team:
                assert pyshmem.allreduce(turn, team=team) == turn * team.n_pes()


@needs_peer
def test_teams_that_come_back_to_memory_which_only_some_members_have_kept():
    pair, tail, rng = [0, 1], EVERYONE[1:], seeded("spares")
    for members in [pair, pair[::-1], tail, EVERYONE, pair, tail, tail, EVERYONE[::-1]] * 2:
        stride, calls = 1 if members == sorted(members) else -1, rng.randrange(1, 20)
        with TEAM_WORLD.split_strided(members[0], stride, len(members)) as team, case(members):
            for turn in range(calls if team else 0):
                assert pyshmem.bcast(ME + turn, 0, team) == members[0] + turn
            assert_members(team, members)


def test_active_sets_are_made_by_their_members_alone():
    cases = [t for t in triplets(NPES) if t[1] in (1, 2, 4)]
    for start, stride, size in seeded("active").sample(cases, min(len(cases), scaled(60))):
        members = EVERYONE[start::stride][:size]
        if ME in members:
            with case(start, stride, size):
                team = pyshmem.active_set(start, stride.bit_length() - 1, size)
                assert_members(team, members)
                assert pyshmem.active_set(start, stride.bit_length() - 1, size) == team
    assert pyshmem.active_set(ME, 0, 1) == pyshmem.active_set(ME, 2, 1)


@needs_peer
def test_only_the_team_form_of_broadcast_writes_the_roots_target():
    for team, at_root in [(TEAM_WORLD, 11), (pyshmem.active_set(0, 0, NPES), -1)]:
        target = pyshmem.full(3, -1)
        pyshmem.broadcast(target, np.full(3, 10 + ME), 1, team=team)
        assert target.tolist() == [at_root if ME == 1 else 11] * 3
