"""A bad argument raises a named exception and writes nothing. This also runs under ``python -O``.

Each case is an expression over the names that ``arrays`` gives. Every PE makes the same mistake.
"""

import numpy as np
import pytest
from harness import NPES, RIGHT, WORLD, case

import pyshmem
from pyshmem import errors

HEAP = {
    "ArgumentError": """
        empty(-1); zeros((2, -3)); alloc(-1); alloc(1, -1); empty(3, order="X")
        empty(3, align=48); alloc(8, align=-64); empty(3, hints=1 << 20); realloc(whole, -1)
        fromalloc(block, 1000, "i8"); free(whole[:2]); free(whole[2:]); realloc(whole[:2], 8)""",
    "ArgumentTypeError": "empty(1.5); empty(None); alloc('3'); free(5); empty(3, align='8')",
    "DTypeError": "empty(3, object); array([None]); zeros(2, 'i4,O'); full(2, {})",
    "HeapError": "empty(1 << 50, 'u1'); alloc(1 << 40, 1 << 40); realloc(whole, 1 << 50)",
    "NotSymmetricError": "free(local); ptr(local, 0); realloc(local, 3); del_signal(local)",
    "FreedError": "free(freed); ptr(freed, 0); realloc(freed, 3)",
    "PEError": "ptr(a, N); ptr(a, -1); team_ptr(TEAM_WORLD, a, N)",
    "InvalidHandleError": "team_ptr(destroyed, a, 0)",
}
TEAMS = {
    "ArgumentError": """
        TEAM_WORLD.split_strided(N); TEAM_WORLD.split_strided(-1, 1, 1)
        TEAM_WORLD.split_strided(0, 1, N + 1); TEAM_WORLD.split_strided(0, -1, 2)
        TEAM_WORLD.split_strided(0, 0, 2); TEAM_WORLD.split_strided(0, 1, 0)
        TEAM_WORLD.split_strided(config={"contexts": 1}); TEAM_WORLD.split_strided(num_contexts=-1)
        TEAM_WORLD.split_2d(0); active_set(0, 0, N + 1); active_set(0, -1, 1); active_set(0, 0, 0)
        Ctx.create(1 << 20); CTX_DEFAULT.session_start(1 << 20)
        CTX_DEFAULT.session_start(ops=3); CTX_DEFAULT.session_start(total_ops=-1)
        init_thread(17)""",
    "ArgumentTypeError": """
        TEAM_WORLD.split_strided(0.5); TEAM_WORLD.split_2d("2"); Team.from_comm(TEAM_WORLD)
        TEAM_WORLD.translate_pe(0, WORLD); Ctx.create(0, WORLD); sync(WORLD); init("world")""",
    "InvalidHandleError": """
        destroyed.split_strided(); destroyed.split_2d(1); destroyed.create_ctx(); destroyed.comm
        destroyed.components(); Ctx.create(0, TEAM_INVALID); sync(destroyed)""",
}
RMA = {
    "NotSymmetricError": """
        put(local, a, PE); get(a, local, PE); put_nbi(local, a, PE); get_nbi(a, local, PE)
        iput(local, a, PE); iget(a, local, PE); ibput(local, a, PE); ibget(a, local, PE)
        p(local[:1], 1, PE); g(local[:1], PE); put(a.copy(), local, PE)
        put(beyond, np.zeros(2, int), PE)""",
    "FreedError": """
        put(freed, local, PE); get(local, freed, PE); put(freed[2:], local[2:], PE)
        iput(freed, local, PE); p(freed[:1], 1, PE); g(freed[:1], PE)""",
    "PEError": """
        put(a, local, N); put(a, local, -1); get(local, a, N); put_nbi(a, local, 1 << 32)
        iput(a, local, N); ibget(local, a, -1); p(cell, 1, N); g(cell, N); pe_quiet([0, N])
        put(a[:0], local[:0], N); put(a, local, 1 << 70)""",
    "SizeError": """
        put(a[:3], local, PE); get(local[:3], a, PE); put_nbi(a[:3], local, PE)
        put(a, local[:3], PE, 4); put(a[:3], local, PE, 4); get(local, a, PE, len(a) + 1)
        iput(a, local, PE, 2, 1, len(a)); iget(local, a, PE, 1, 2, len(a))
        ibput(a, local, PE, 4, 4, 2, len(a)); p(a, 1, PE); g(a[:0], PE)
        iput(a, local, PE, 1 << 62, 1, 5)""",
    "ArgumentError": """
        put(a, local, PE, -1); iput(a, local, PE, 0); iget(local, a, PE, 1, -1)
        ibput(a, local, PE, 1, 1, 2); ibget(local, a, PE, 2, 2, -1); get(frozen, a, PE)
        get_nbi(frozen, a, PE); iget(frozen, a, PE)""",
    "DTypeError": """
        put(a, floats, PE); get(floats, a, PE); put(a, local.astype("i4"), PE)
        put(a, local.astype("u8"), PE); put(a, swapped, PE); put(a, objects, PE)
        iput(a, floats, PE); ibget(swapped, a, PE)""",
    "ArgumentTypeError": """
        put(a, None, PE); put([1], local, PE); get([0] * len(a), a, PE); put(a, local, 0.0)
        put(a, local, None); put(a, local, PE, 1.5); put(a, local, PE, ctx=TEAM_WORLD)
        p(cell, None, PE); quiet(0); fence(TEAM_WORLD)""",
    "ValueRangeError": """
        p(cell, 1 << 63, PE); p(signal, -1, PE); p(a.view("i1")[:1], 128, PE); p(cell, 1.5, PE)""",
    "InvalidHandleError": "put(a, local, PE, ctx=CTX_INVALID); get(local, a, PE, ctx=Ctx())",
}
ATOMICS = {
    "NotSymmetricError": "atomic_inc(local[:1], PE); atomic_fetch(local[:1], PE)",
    "FreedError": "atomic_add(freed[:1], 1, PE); atomic_fetch_nbi(local[:1], freed[:1], PE)",
    "PEError": "atomic_set(cell, 1, N); atomic_fetch_inc(cell, -1)",
    "AlignmentError": """
        atomic_inc(crooked, PE); atomic_fetch(crooked, PE); atomic_compare_swap(crooked, 0, 1, PE)
        atomic_add(a.view("u1")[2:6].view("i4"), 1, PE)""",
    "SizeError": """
        atomic_inc(a, PE); atomic_inc(a[:0], PE); atomic_fetch_inc_nbi(local[:0], cell, PE)""",
    "DTypeError": """
        atomic_inc(a.view("i2")[:1], PE); atomic_xor(real, 1, PE); atomic_fetch_and(real, 1, PE)
        atomic_add(cell.view("c8"), 1, PE); atomic_add(cell.view(">i8"), 1, PE)
        atomic_fetch_inc_nbi(floats[:1], cell, PE); atomic_op(real, 1, "or", PE)""",
    "ValueRangeError": """
        atomic_set(cell, 1 << 63, PE); atomic_add(a.view("i4")[:1], 1 << 31, PE)
        atomic_swap(signal, -1, PE); atomic_compare_swap(cell, 1 << 64, 1, PE)
        atomic_compare_swap(cell, int(cell[0]), 1 << 64, PE); atomic_add(cell, 1.5, PE)
        atomic_add(real, 1j, PE)""",
    "ArgumentTypeError": """
        atomic_set(cell, "1", PE); atomic_add(cell, None, PE)
        atomic_inc(3, PE)""",
    "ArgumentError": """
        atomic_op(cell, 1, "mul", PE); atomic_fetch_op(cell, 1, "", PE)
        atomic_fetch_inc_nbi(frozen[:1], cell, PE)""",
}
SIGNALS = {
    "NotSymmetricError": """
        put_signal(a, local, PE, signal.copy(), 1, SIGNAL_SET); signal_add(signal.copy(), 1, PE)
        put_signal(local, a, PE, signal, 1, SIGNAL_SET); signal_fetch(signal.copy())""",
    "FreedError": "put_signal_nbi(a, local, PE, freed.view('u8')[:1], 1, SIGNAL_ADD)",
    "PEError": "put_signal(a, local, N, signal, 1, SIGNAL_SET); signal_set(signal, 1, -1)",
    "SizeError": """
        put_signal(a[:1], local, PE, signal, 1, SIGNAL_SET); signal_set(a.view("u8"), 1, PE)""",
    "DTypeError": """
        put_signal(a, local, PE, real, 1, SIGNAL_SET); signal_add(signal.view("u4")[:1], 1, PE)
        put_signal(a, floats, PE, signal, 1, SIGNAL_SET)""",
    "AlignmentError": "put_signal(a, local, PE, crooked.view('u8'), 1, SIGNAL_SET)",
    "ValueRangeError": """
        put_signal(a, local, PE, signal, -1, SIGNAL_SET); signal_set(signal, 1 << 64, PE)
        signal_wait_until(signal, "ne", -1)""",
    "ArgumentError": "put_signal(a, local, PE, signal, 1, 99); signal_wait_until(signal, '=>', 0)",
}
WAITS = {
    "NotSymmetricError": "wait_until(local[:1], 'ne', 0); test_all(local, 'eq', 0)",
    "FreedError": "test(freed[:1], 'eq', 0); wait_until_any(freed, 'ne', -1)",
    "AlignmentError": "test(crooked, 'eq', 0)",
    "SizeError": """
        test(a, "eq", 0); test_all(a, "eq", 0, [0]); test_any_vector(a, "eq", [1, 2])
        wait_until_some_vector(a, "ne", local, [0, 0])""",
    "DTypeError": "test(cell.view('c8'), 'eq', 0); test_some(a.view('>i8'), 'eq', 0)",
    "ValueRangeError": """
        test(cell, "eq", 1 << 63); test_all(a.view("u4"), "gt", -1)
        test_all_vector(signal, "eq", [-1]); test_all_vector(signal, "eq", np.array([-1]))
        test(cell, "eq", 1.5); test_any_vector(cell, "eq", [0.5])""",
    "ArgumentTypeError": """
        test(cell, "eq", None)
        wait_until(cell, "eq", 0, timeout="1"); set_lock(None)""",
    "ArgumentError": """
        test(cell, "about", 0); test(cell, 99, 0); wait_until(cell, "eq", 0, timeout=-1)
        wait_until(cell, "eq", 0, timeout=float("nan"))""",
}
COLLECTIVES = {
    "SizeError": """
        broadcast(a[:3], local, 0); sum_reduce(a[:3], local); sum_inscan(a[:3], local)
        sum_exscan(a, local[:3], 4); broadcast(a, local, 0, len(a) + 1)
        fcollect(a[: 2 * N - 1], local[:2]); collect(a[: 2 * N - 1], local[:2])
        alltoall(a[: 2 * N - 1], local[: 2 * N]); alltoall(a, local[: 2 * N - 1], 2)
        alltoalls(a, local, len(a), 1, 2); alltoalls(a, local, 1, len(a), 2)
        fcollect(a, local, 1 << 62)""",
    "PEError": "broadcast(a, local, N); broadcast(a, local, -1); bcast(1, N)",
    "DTypeError": """
        broadcast(a, floats, 0); sum_reduce(a, floats); sum_reduce(a, swapped)
        fcollect(a, floats[:1]); collect(a, floats[:1]); alltoall(a, floats[:N])
        sum_inscan(a, floats); xor_reduce(real, real); reduce(floats, floats, "and")
        broadcast(objects, objects, 0); sum_reduce(a.view("S8"), local.view("S8"))
        allreduce(1.5, "or"); allreduce(objects); allgather(objects)
        alltoallv(objects[:N], [1] * N)""",
    "ArgumentError": """
        reduce(a, local, "mean"); allreduce(1, "mean"); sum_reduce(a, local, -1)
        sum_reduce(frozen, local); broadcast(frozen, local, 0); alltoalls(a, local, 0, 1, 1)
        alltoallv(local[:N], [1] * (N + 1)); alltoallv(local[:N], [2] * N)
        alltoallv(local[:N], [1.5] * N)
        alltoallv(local[:0], [-1] + [0] * (N - 2) + [1] * (N > 1))""",
    "ArgumentTypeError": """
        sum_reduce([0], local[:1]); sum_reduce(a, None); broadcast(a, local, 0.0)
        sum_reduce(a, local, team=WORLD); sum_reduce(a, local, 1.5); allreduce(1, team=0)""",
    "InvalidHandleError": """
        sum_reduce(a, local, team=destroyed); broadcast(a, local, 0, team=TEAM_INVALID)
        allreduce(1, team=destroyed); allgather(1, destroyed)""",
}
INDEXING = {
    "NotSymmetricError": """
        remote(local, PE)[0]; put_at(local, 0, 1, PE); get_at(local, 0, PE)
        atomic_add_at(local, 0, 1, PE)""",
    "FreedError": "remote(freed, PE)[0]; stale[0]; stale.__setitem__(0, 1); put_at(freed, 0, 1, 0)",
    "PEError": """
        remote(a, N)[0]; put_at(a, [0, 1], 1, [0, N]); atomic_add_at(a, 0, 1, [0, -1])
        get_at(a, 0, N); atomic_max_at(a, 0, 999, [0, 1 << 32])""",
    "IndexRangeError": """
        put_at(a, [0, len(a)], 1, PE); get_at(a, [0, -len(a) - 1], PE)
        atomic_add_at(a, np.append(np.zeros(100_000, int), len(a)), 1, PE)
        atomic_fetch_add_at(a, [0, 1 << 61], 1, PE); atomic_min_at(a[:0], 0, 1, PE)
        put_at(a, np.array([0, 2**64 - 1], "u8"), 1, PE)""",
    "ArgumentError": "put_at(a, [0, 1], [1, 2, 3], PE); get_at(a, [0, 1], [0, 0, 0])",
    "ArgumentTypeError": """
        put_at(a, [0.5], 1, PE); put_at(a, 0, 1, [0.0])
        get_at(a, [True, False], PE); remote([1], PE); bool(remote(cell, PE)); remote(cell, PE) == 0
        atomic_add_at(a.reshape(4, 10), (1, 2), 1, PE)""",
    "DTypeError": "atomic_add_at(a.view('i2'), 0, 1, PE); atomic_min_at(a.view('c8'), 0, 1, PE)",
    "AlignmentError": "atomic_add_at(crooked, 0, 1, PE)",
    "ValueRangeError": """
        atomic_add_at(a.view("i4"), [0, 1], [1, 1 << 31], PE); put_at(signal, 0, -1, PE)
        atomic_add_at(a, [0, 1], [1, 0.5], PE)""",
    "InvalidHandleError": "put_at(a, 0, 1, 0, team=destroyed); remote(a, 0, CTX_INVALID)[0]",
}
CHAPTERS = {
    "heap": HEAP,
    "teams": TEAMS,
    "rma": RMA,
    "atomics": ATOMICS,
    "signals": SIGNALS,
    "waits": WAITS,
    "collectives": COLLECTIVES,
    "indexing": INDEXING,
}
BEFORE_INIT = """
    my_pe(); n_pes(); query_thread(); barrier_all(); sync_all(); sync(); empty(1); alloc(1)
    new_signal(); new_lock(); Lock(); quiet(); fence(); put(a, a, 0); get(a, a, 0); g(a, 0)
    atomic_inc(a, 0); test(a, "eq", 0); wait_until(a, "eq", 0); sum_reduce(a, a); ptr(a, 0)
    broadcast(a, a, 0); allreduce(1); allgather(1); remote(a, 0)[0]; get_at(a, 0, 0)
    TEAM_WORLD.my_pe(); TEAM_SHARED.split_strided(); Ctx.create(); active_set(0, 0, 1)
    CTX_DEFAULT.quiet(); pe_accessible(0); Team.from_comm(WORLD)"""
COMMON = {"np": np, "N": NPES, "PE": RIGHT, "WORLD": WORLD}


def arrays():
    """Return the names that the cases use, and the arrays that must not change."""
    memory, freed = pyshmem.array(np.arange(100, 142)), pyshmem.ones(40, int)
    local = np.arange(1, 41)
    names = {
        "whole": memory,
        "a": memory[:40],
        "cell": memory[:1],
        "signal": memory[40:41].view("u8"),
        "real": memory[41:].view("f8"),
        "crooked": memory.view("u1")[4:12].view("i8"),
        "beyond": np.lib.stride_tricks.as_strided(memory, (2,), (1 << 46,)),
        "block": pyshmem.alloc(16),
        "freed": freed,
        "stale": pyshmem.remote(freed, RIGHT),
        "local": local,
        "floats": local.astype(float),
        "swapped": local.astype(">i8"),
        "objects": local.astype(object),
        "frozen": np.broadcast_to(local.copy(), 40),
        "destroyed": pyshmem.TEAM_WORLD.split_strided(),
    }
    names["destroyed"].destroy()
    pyshmem.free(freed)
    return names, [memory, freed, local, names["floats"], names["swapped"], names["frozen"]]


def wrong_outcomes(error, text, names):
    """Evaluate each case, and describe those that did not raise ``error`` with a message."""
    names = vars(pyshmem) | COMMON | names
    for expression in map(str.strip, text.strip().replace("\n", ";").split(";")):
        try:
            eval(expression, names)
        except Exception as raised:
            if not isinstance(raised, error) or len(str(raised).split()) < 3:
                yield f"{expression} raised {raised!r}, not {error.__name__}"
        else:
            yield f"{expression} did not raise {error.__name__}"


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_bad_arguments(chapter):
    names, watched = arrays()
    before, wrong = [a.tobytes() for a in watched], []
    pyshmem.barrier_all()
    for error, text in CHAPTERS[chapter].items():
        wrong += wrong_outcomes(getattr(errors, error), text, names)
    assert not wrong, "\n".join(wrong)
    pyshmem.barrier_all()
    assert [a.tobytes() for a in watched] == before
    assert pyshmem.allreduce(pyshmem.g(pyshmem.ones(1, int), RIGHT)) == NPES


def test_calls_before_init(stopped):
    wrong = list(wrong_outcomes(errors.NotInitializedError, BEFORE_INIT, {"a": np.zeros(1, int)}))
    assert not wrong, "\n".join(wrong)


def test_a_collect_that_overflows_only_with_the_other_pes_parts(setup):
    target = np.full(NPES + 3, -1)
    with pytest.raises(errors.SizeError):
        pyshmem.collect(target, np.ones(5 if pyshmem.my_pe() == 0 else 1, int))
    assert (target == -1).all()
    assert pyshmem.allreduce(1) == NPES


def test_messages_name_what_is_wrong():
    a = pyshmem.zeros(3, "i4")
    for call, words in [
        (lambda: pyshmem.put(a, np.zeros(3, "f4"), 0), ["int32", "float32"]),
        (lambda: pyshmem.put(a, np.zeros(17, "i4"), 0), ["17", "3"]),
        (lambda: pyshmem.put(a, a, 99), ["99"]),
        (lambda: pyshmem.get(a, np.zeros(3, "i4"), 0), ["source", "symmetric"]),
        (lambda: pyshmem.reduce(a, a, "mean"), ["mean", "sum"]),
        (lambda: pyshmem.get_at(a, [0, 41], 0), ["41"]),
        (lambda: pyshmem.empty(1 << 50, "u1"), [f"{1 << 50:,} bytes"]),
    ]:
        with pytest.raises(errors.ShmemError) as caught:
            call()
        with case(caught.value):
            assert all(word in str(caught.value) for word in words)
