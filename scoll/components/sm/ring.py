# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""The flags and slots by which the members of a node pass data and keep in step.

All members count the same steps. In step s a member writes only its own slot s mod ``SLOTS``: data,
then the call log's hash, then the stamp (s, level). Whoever has seen the stamp may read the rest,
until it posts a later step itself.

A step ends in one of two ways. In ``meet`` everyone hears, level by level, from everyone. In
``follow`` everyone hears from one member, who does not wait. Having met at step m, a member knows
that all have finished reading the steps before m, so it may write up to step m + ``SLOTS`` - 1.
``follow`` turns into ``meet`` when that is reached. tests/model/ring.pml checks this protocol.

Where members share cores, those that wait sleep on one futex, and a turn on a core costs more than
reading many flags. So a meeting has a single level, unless its levels carry sums. The sleepers are
woken by whoever finds that all have posted a level, or by the member that they follow.

Nothing here waits, but for a microsecond of spinning. After ``IN_PROGRESS`` the same function is
called again, and goes on from where it was. ``ring.stepping`` tells an algorithm whether it has
begun the current step.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import Py_ssize_t, address, cast, p_char, p_void, pointer, size_t
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.scoll.call import pe_of
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.intrinsics import (
    ACQUIRE,
    RELEASE,
    SEQ_CST,
    load,
    prefetch_write,
    relax,
    store,
    stream_fence,
    thread_fence,
)
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, RAISED, hold
from cython.cimports.scoll.platform.waiting import wake_sleepers

from scoll.components.sm import ring_cache

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.ring import (
        SLOT_BYTES,
        SLOTS,
        GroupBase,
        Head,
        Ring,
        Stall,
    )

_HEAD = cython.declare(Py_ssize_t, 128)  # two cache lines, which processors fetch together
_BESIDE = cython.declare(Py_ssize_t, _HEAD - cython.sizeof(Head))


def butterfly(rank: int, size: int, radix: int) -> list[list[int]]:
    """List the members that ``rank`` hears from at each level, itself among them.

    Level k joins up to ``radix`` runs of ``radix ** k`` members, through one member of each.
    """
    levels, span = [], 1
    while span < size:
        first = rank - rank % (span * radix)
        starts = range(first, min(size, first + span * radix), span)
        levels.append([start + rank % span % min(span, size - start) for start in starts])
        span *= radix
    return levels


def open_ring(
    ring: pointer[Ring], group: GroupBase, radix: cython.int, stage_bytes: Py_ssize_t
) -> object:
    """Set a zeroed ring up, and return its segment for the caller to keep. This is collective."""
    ring.roster, ring.group = address(group.roster), cast(p_void, group)
    ring.rank, ring.size = group.roster.rank, group.roster.size
    ring.levels = count = 0
    for level in butterfly(ring.rank, ring.size, radix):
        for member in level:
            ring.partners[count] = member
            count += 1
        ring.levels += 1
        ring.bounds[ring.levels] = count
    ring.stage_bytes = max(stage_bytes // 64, ring.size) * 64
    heads: Py_ssize_t = SLOTS * _HEAD * ring.size
    bodies: Py_ssize_t = cast(Py_ssize_t, ring.size) * SLOTS * SLOT_BYTES
    segment, ring.step = ring_cache.take(group, heads + bodies + _HEAD)
    ring.heads = cast(p_char, cast(size_t, segment.address))
    ring.bodies = ring.heads + heads
    if _share_cores(group):
        ring.futex = cast(pointer[uint32_t], ring.bodies + bodies)
    ring.met = ring.step
    return segment


def _share_cores(group: Any) -> bool:
    """Tell whether any member is short of a core. This is collective."""
    own = group.world.crowded or group.world.rationed
    return bool(own if group.world.evenly_shared else group.gather_array(own).any())


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _head(ring: pointer[Ring], member: cython.int) -> pointer[Head]:
    return cast(pointer[Head], ring.row + member * _HEAD)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _body(ring: pointer[Ring], member: cython.int, step: uint64_t) -> p_char:
    return ring.bodies + (member * SLOTS + step % SLOTS) * SLOT_BYTES


def begin_step(ring: pointer[Ring], nbytes: Py_ssize_t) -> p_char:
    """Begin a step in which members post up to ``nbytes``, and return where this one's go."""
    ring.step += 1
    ring.stepping, ring.posted, ring.level, ring.heard = True, False, 0, 0
    ring.carried = nbytes
    ring.row = ring.heads + ring.step % SLOTS * _HEAD * ring.size
    return data_of(ring, ring.rank)


def data_of(ring: pointer[Ring], member: cython.int) -> p_char:
    """Return where a member's data is in this step: beside its stamp, if it is short."""
    if ring.carried <= _BESIDE:
        return cast(p_char, _head(ring, member) + 1)
    return _body(ring, member, ring.step)


def short_stage(ring: pointer[Ring], nbytes: Py_ssize_t) -> Py_ssize_t:
    """Return a stage for a block that goes one way, so short that reading overlaps writing."""
    return min(ring.stage_bytes, max(caches.first, nbytes // 16 & -64))


def post(ring: pointer[Ring]) -> cython.void:
    """Publish what this member has written for the current level."""
    head: pointer[Head] = _head(ring, ring.rank)
    if ring.level == 0:
        head.hash = ring.hash
    if ring.stores.far:
        stream_fence()
    store(address(head.stamp), ring.step << 4 | ring.level, RELEASE)
    ring.posted = True
    if ring.futex:
        _wake_if_last(ring)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _wake_if_last(ring: pointer[Ring]) -> cython.void:
    thread_fence(SEQ_CST)  # of members that post at once, at least one sees the stamps of all
    member: cython.int
    for member in range(ring.size):
        if load(address(_head(ring, member).stamp), ACQUIRE) < ring.step << 4 | ring.level:
            return
    wake_sleepers(ring.futex)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hear(ring: pointer[Ring], member: cython.int) -> cython.int:
    """Return ``OK`` if a member has posted the current level, in the same call."""
    head: pointer[Head] = _head(ring, member)
    stamp: uint64_t = ring.step << 4 | ring.level
    stall: pointer[Stall] = ring.stall
    spins: cython.int = ring.spins
    while load(address(head.stamp), ACQUIRE) < stamp:
        if spins == 0:
            stall.peer, stall.driving = pe_of(ring.roster, member), False
            stall.word, stall.value, stall.futex = address(head.stamp), stamp, ring.futex
            return IN_PROGRESS
        spins -= 1
        relax()
    stall.moved = True
    return OK if head.hash == ring.hash else _report_mismatch(ring, member)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _report_mismatch(ring: pointer[Ring], member: cython.int) -> cython.int:
    group = cast(object, ring.group)
    try:
        group.world.mismatch_finder.accuse(group.call_log, pe_of(ring.roster, member))
    except BaseException as error:
        hold(error)
    return RAISED


def hear_level(ring: pointer[Ring]) -> cython.int:
    """Return ``OK`` once all partners of the current level have posted it."""
    while ring.heard < ring.bounds[ring.level + 1]:
        if ring.partners[ring.heard] != ring.rank:
            status: cython.int = _hear(ring, ring.partners[ring.heard])
            if status != OK:
                return status
        ring.heard += 1
    return OK


def next_level(ring: pointer[Ring]) -> cython.bint:
    """Post the next level of a meeting, or after the last, end the step and return False."""
    ring.level += 1
    if ring.level < ring.levels:
        post(ring)
        return True
    ring.met, ring.stepping = ring.step, False
    return False


def meet(ring: pointer[Ring]) -> cython.int:
    """End a step, which this member has posted, with everyone."""
    if ring.futex:
        return _meet_in_one_level(ring)
    status: cython.int = hear_level(ring)
    while status == OK and next_level(ring):
        status = hear_level(ring)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _meet_in_one_level(ring: pointer[Ring]) -> cython.int:
    while ring.heard < ring.size:
        status: cython.int = OK if ring.heard == ring.rank else _hear(ring, ring.heard)
        if status != OK:
            return status
        ring.heard += 1
    ring.met, ring.stepping = ring.step, False
    return OK


def follow(ring: pointer[Ring], member: cython.int) -> cython.int:
    """End a step that only ``member`` has posted."""
    if ring.step - ring.met == SLOTS - 1:
        if not ring.posted:
            post(ring)
        return meet(ring)
    if member == ring.rank and ring.futex:
        wake_sleepers(ring.futex)
    status: cython.int = OK if member == ring.rank else _hear(ring, member)
    ring.stepping = status != OK
    return status


def barrier(ring: pointer[Ring]) -> cython.int:
    """Take a whole step without data."""
    if not ring.stepping:
        begin_step(ring, 0)
        post(ring)
    return meet(ring)


def reclaim_lines(ring: pointer[Ring]) -> cython.void:
    """Prefetch the lines that a next step like this one would write, while nobody waits."""
    at: Py_ssize_t
    if _BESIDE < ring.carried <= caches.first // 16:  # longer copies write lines without fetching
        for at in range(0, ring.carried, 64):
            prefetch_write(_body(ring, ring.rank, ring.step + 1) + at)
