"""Contexts: their handles, their PE numbers, their completion and their sessions."""

import numpy as np
import pytest
from harness import LEFT, ME, NPES, RIGHT, case, my_shapes, scaled

import pyshmem
from pyshmem import CTX_DEFAULT, CTX_INVALID, TEAM_WORLD, Ctx, errors

ONE = np.ones(1, "u8")

# Each turns a cell on the PE from 0 to 1.
WRITES = {
    "put": lambda a, pe, ctx: pyshmem.put(a, ONE, pe, ctx=ctx),
    "put_nbi": lambda a, pe, ctx: pyshmem.put_nbi(a, ONE, pe, ctx=ctx),
    "iput": lambda a, pe, ctx: pyshmem.iput(a, ONE, pe, ctx=ctx),
    "ibput": lambda a, pe, ctx: pyshmem.ibput(a, ONE, pe, ctx=ctx),
    "p": lambda a, pe, ctx: pyshmem.p(a, 1, pe, ctx),
    "atomic_set": lambda a, pe, ctx: pyshmem.atomic_set(a, 1, pe, ctx),
    "atomic_inc": lambda a, pe, ctx: pyshmem.atomic_inc(a, pe, ctx),
    "atomic_fetch_or": lambda a, pe, ctx: pyshmem.atomic_fetch_or(a, 1, pe, ctx),
    "atomic_compare_swap": lambda a, pe, ctx: pyshmem.atomic_compare_swap(a, 0, 1, pe, ctx),
    "atomic_swap_nbi": lambda a, pe, ctx: pyshmem.atomic_swap_nbi(ONE.copy(), a, 1, pe, ctx),
    "atomic_op": lambda a, pe, ctx: pyshmem.atomic_op(a, 1, "xor", pe, ctx),
    "signal_set": lambda a, pe, ctx: pyshmem.signal_set(a, 1, pe, ctx),
    "signal_add": lambda a, pe, ctx: pyshmem.signal_add(a, 1, pe, ctx),
    "put_signal": lambda a, pe, ctx: pyshmem.put_signal(
        a[:0], ONE[:0], pe, a, 1, pyshmem.SIGNAL_ADD, ctx=ctx
    ),
    "put_at": lambda a, pe, ctx: pyshmem.put_at(a, [0], 1, [pe], ctx),
    "atomic_add_at": lambda a, pe, ctx: pyshmem.atomic_add_at(a, [0], 1, pe, ctx),
    "remote": lambda a, pe, ctx: pyshmem.remote(a, pe, ctx).__setitem__(0, 1),
}


def reads(a, pe, ctx):
    """Read a cell of the PE in every way."""
    got = np.zeros((5, 1), a.dtype)
    for row, call in zip(got, ["get", "get_nbi", "iget", "ibget", "atomic_fetch_nbi"], strict=True):
        getattr(pyshmem, call)(row, a, pe, ctx=ctx)
    pyshmem.pe_quiet([pe], ctx)
    single = [pyshmem.g(a, pe, ctx), pyshmem.atomic_fetch(a, pe, ctx)]
    return [*got[:, 0], *single, *pyshmem.get_at(a, [0], pe, ctx), *pyshmem.remote(a, pe, ctx)[:]]


def test_a_context_uses_its_teams_pe_numbers():
    cells, name = pyshmem.zeros((len(WRITES), 1), "u8"), pyshmem.full(1, ME)
    for team, members, rank in my_shapes():
        if team is None:
            continue
        following = (rank + 1) % len(members)
        with case(members), team.create_ctx() as ctx:
            assert ctx.get_team() == team
            assert set(reads(name, following, ctx)) == {members[following]}
            if len(members) == NPES:  # else another team may be writing to the same PE
                for cell, write in zip(cells, WRITES.values(), strict=True):
                    write(cell, following, ctx)
                ctx.quiet()
                for cell, label in zip(cells, WRITES, strict=True):
                    assert pyshmem.atomic_swap(cell, 0, members[following]) == 1, label
                team.sync()
            with pytest.raises(errors.PEError):
                pyshmem.g(name, len(members), ctx)


def test_one_pe_makes_contexts_without_the_others():
    a = pyshmem.zeros(1, "i8")
    private, serialized, nostore = pyshmem.CTX_PRIVATE, pyshmem.CTX_SERIALIZED, pyshmem.CTX_NOSTORE
    options = [0, private, serialized, nostore, private | serialized | nostore] * scaled(40)
    if ME == NPES - 1:
        contexts = [Ctx.create(option) for option in options]
        for ctx in contexts:
            assert ctx.get_team() == TEAM_WORLD
            pyshmem.atomic_inc(a, 0, ctx)
        for ctx in contexts:
            ctx.destroy()
    pyshmem.sync_all()
    assert a[0] == (len(options) if ME == 0 else 0)


@pytest.mark.parametrize("how", ["method", "function", "destroy"])
def test_completion_of_a_context(how):
    a, b, got = pyshmem.zeros(40_000, "i8"), pyshmem.full(40_000, ME), np.full(40_000, -1)
    with Ctx.create(team=TEAM_WORLD) as ctx:
        pyshmem.put_nbi(a, np.full(40_000, ME + 1), RIGHT, ctx=ctx)
        pyshmem.get_nbi(got, b, RIGHT, ctx=ctx)
        pyshmem.fence(ctx)
        {"method": ctx.quiet, "function": lambda: pyshmem.quiet(ctx), "destroy": ctx.destroy}[how]()
        assert (got == RIGHT).all()
        pyshmem.sync_all()
        assert (a == LEFT + 1).all()


@pytest.mark.parametrize("default", [False, True])
def test_sessions_change_no_result(default):
    a, count = pyshmem.zeros(1, "i8"), scaled(50)
    starts = [
        lambda ctx: ctx.session_start(),
        lambda ctx: ctx.session_start(pyshmem.CTX_SESSION_BATCH),
        lambda ctx: ctx.session_start(pyshmem.CTX_SESSION_BATCH, {"total_ops": count}),
        lambda ctx: ctx.session_start(total_ops=1),
    ]
    with CTX_DEFAULT if default else Ctx.create() as ctx:
        ctx.session_stop()  # outside a session it does nothing
        for turn, start in enumerate(starts, 1):
            start(ctx)
            start(ctx)
            for _ in range(count):
                pyshmem.atomic_inc(a, RIGHT, ctx)
            ctx.session_stop()
            ctx.quiet()
            assert pyshmem.atomic_fetch(a, RIGHT) == turn * count


def test_the_invalid_context():
    for ctx in (Ctx(), CTX_INVALID, Ctx(CTX_INVALID)):
        assert not ctx
        assert ctx == CTX_INVALID
        assert ctx != CTX_DEFAULT
        with pytest.raises(RuntimeError):
            ctx.get_team()
        with ctx as entered:
            assert entered is ctx
        ctx.destroy()


def test_aliases():
    a, ctx = pyshmem.zeros(1, "u8"), Ctx.create()
    alias = Ctx(ctx)
    assert alias is not ctx
    assert alias == ctx
    assert ctx not in (CTX_DEFAULT, 0)
    with ctx:
        assert pyshmem.g(a, RIGHT, alias) == 0
    assert ctx == CTX_INVALID
    for handle in (ctx, alias):
        for label, write in WRITES.items():
            with case(label), pytest.raises(errors.InvalidHandleError):
                write(a, RIGHT, handle)
        handle.destroy()
    pyshmem.barrier_all()
    assert a[0] == 0
    for other in (0, "default", TEAM_WORLD):
        with pytest.raises(TypeError):
            Ctx(other)


def test_the_default_context_survives_destroy():
    a, alias = pyshmem.full(1, ME), Ctx(CTX_DEFAULT)
    alias.destroy()
    CTX_DEFAULT.destroy()
    assert not alias
    assert CTX_DEFAULT.get_team() == TEAM_WORLD
    assert pyshmem.g(a, RIGHT, CTX_DEFAULT) == RIGHT


def test_destroying_a_team_completes_and_destroys_its_contexts():
    a = pyshmem.zeros(1000, "i8")
    with TEAM_WORLD.split_strided() as team:
        ctx = team.create_ctx()
        pyshmem.put_nbi(a, np.full(1000, ME + 1), RIGHT, ctx=ctx)
    pyshmem.sync_all()
    assert (a == LEFT + 1).all()
    with pytest.raises(errors.InvalidHandleError):
        pyshmem.g(a[:1], 0, ctx)
    ctx.destroy()
