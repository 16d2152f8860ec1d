# cython: language_level=3
"""Choosing the way through shared memory for each call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cython
from cython import NULL, address, cast, declare, p_char, p_void, pointer, size_t, sizeof
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.scoll import call as operations
from cython.cimports.scoll.call import OPERATION_COUNT, PASSED, Call, Traits, rewind, traits
from cython.cimports.scoll.components.sm import cross_memory, halves, staged
from cython.cimports.scoll.components.sm.direct import run_direct, survey
from cython.cimports.scoll.components.sm.ring import open_ring, reclaim_lines
from cython.cimports.scoll.components.sm.store_tuner import choice, favour_streaming, learn
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.intrinsics import leading_zeros, stream_fence
from cython.cimports.scoll.platform.progress import now
from cython.cimports.scoll.platform.status import OK

from scoll.call import OPERATIONS
from scoll.components.sm import ring_cache

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.module import (
        PULLING_THROUGH_KERNEL,
        STAGING,
        SURVEYING,
        WRITING_DIRECTLY,
        GroupBase,
        Module,
        Ring,
        SmState,
        StoreTuner,
    )

# Reading another member's source has a cost that the call's time leaves out: its owner's next
# write has to take the lines back.
_PULL_COST = declare(cython.double, 1.9)

_staged = declare(staged.StagedAlgorithm[OPERATION_COUNT])
_staged[operations.SYNC] = staged.sync
_staged[operations.BROADCAST] = staged.broadcast
_staged[operations.REDUCE] = _staged[operations.SCAN] = staged.fold
_staged[operations.COLLECT] = _staged[operations.FCOLLECT] = staged.collect
_staged[operations.ALLTOALL] = _staged[operations.ALLTOALLS] = staged.alltoall
_staged[operations.ALLTOALLV] = staged.alltoall
_staged[operations.REDUCE_SCATTER] = halves.reduce_scatter
_staged[operations.REDUCE_TO] = halves.reduce_to
_staged[operations.GATHER] = halves.gather
_staged[operations.SCATTER] = halves.scatter
_SERVED = tuple([name for index, name in enumerate(OPERATIONS) if _staged[index] != NULL])


class SmModule(Module):
    """The sm component's module."""

    def __init__(
        self,
        group: GroupBase,
        radix: int,
        direct_size: int,
        stage_size: int,
        stream_size: int,
        uncached_size: int | None,
        kernel_size: int | None,
    ) -> None:
        self.group, self.radix, self.stage_size = group, radix, stage_size
        sm: pointer[SmState] = address(self.sm)
        sm.direct_size, sm.stream_size, sm.direct.ring = direct_size, stream_size, address(sm.ring)
        sm.kernel_size = caches.last * 3 // 4 if kernel_size is None else kernel_size
        sm.direct.uncached_size = caches.last // 2 if uncached_size is None else uncached_size
        self.state.advance, self.state.context, self.state.compiled = _advance, sm, True

    def __dealloc__(self) -> None:
        free(self.sm.tuners)
        free(self.sm.direct.memory)

    def operations(self) -> Sequence[str]:
        return _SERVED

    def enable(self) -> None:
        self.segment = open_ring(address(self.sm.ring), self.group, self.radix, self.stage_size)
        self.sm.spins = 0 if self.group.world.crowded else 32
        heaps = self.group.world.shared
        self.sm.direct.base = cast(p_char, cast(size_t, heaps.address))
        self.sm.direct.limit = heaps.size

    def disable(self) -> None:
        ring_cache.keep(self.group, self.segment, self.sm.ring.step)
        self.segment = None


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(context: p_void, call: pointer[Call]) -> cython.int:
    sm: pointer[SmState] = cast(pointer[SmState], context)
    ring: pointer[Ring] = address(sm.ring)
    ring.hash, ring.stall = call.hash, call.stall
    ring.spins = 0 if call.background else sm.spins
    if call.nbytes >= sm.direct_size:
        return _advance_large(sm, call)
    status: cython.int = _staged[call.operation](ring, call)
    if status == OK:
        reclaim_lines(ring)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance_large(sm: pointer[SmState], call: pointer[Call]) -> cython.int:
    ring: pointer[Ring] = address(sm.ring)
    trait: pointer[Traits] = address(traits[call.operation])
    pair: pointer[StoreTuner] = _tuners_for(sm, call)
    status: cython.int = OK
    if call.module_phase == SURVEYING:
        tuned: cython.bint = pair != NULL
        status = survey(
            address(sm.direct), call, tuned and choice(pair), tuned and choice(pair + 1)
        )
        if status != OK:
            return status
        ring.stores.own = _blocks(call) * call.nbytes // 4 >= sm.direct.uncached_size
        sm.began = now() if tuned else 0
        call.module_phase = STAGING
        if sm.direct.reachable:
            call.module_phase = WRITING_DIRECTLY
        elif trait.gathers and not trait.to_root and call.nbytes >= sm.kernel_size:
            call.module_phase, sm.began = PULLING_THROUGH_KERNEL, 0  # no kind of store is tried
    if call.module_phase == PULLING_THROUGH_KERNEL:
        status = cross_memory.pull(ring, call)
        if status == PASSED:
            sm.kernel_size = 0x4000000000000000  # it would be refused again
            call.module_phase = STAGING
            rewind(call)
    if call.module_phase == WRITING_DIRECTLY:
        status = run_direct(address(sm.direct), call)
    elif call.module_phase == STAGING:
        # While all sources about fit the first cache, each member may as well read them all.
        sliced: cython.bint = call.size > 2 and call.nbytes * call.size > caches.first * 3 // 2
        if sliced and call.operation == operations.REDUCE:
            status = staged.reduce_by_slices(ring, call)
        else:
            status = _staged[call.operation](ring, call)
    if ring.stores.own:  # another thread may go on from here
        stream_fence()
    if status != OK:
        return status
    ring.stores.far = ring.stores.own = False
    if sm.began:
        tuner: pointer[StoreTuner] = pair + sm.direct.reachable
        cost: cython.double = (now() - sm.began) / call.nbytes
        reads_sources: cython.bint = sm.direct.reachable and not (trait.gathers or trait.prefix)
        learn(tuner, cost * _PULL_COST if reads_sources and not choice(tuner) else cost)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _tuners_for(sm: pointer[SmState], call: pointer[Call]) -> pointer[StoreTuner]:
    """Return a call's tuners, for staging and for writing directly, or NULL if it has none."""
    if sm.ring.rank != 0 or call.nbytes < sm.stream_size:
        return NULL
    if not sm.tuners:
        sm.tuners = cast(pointer[StoreTuner], calloc(OPERATION_COUNT * 64 * 2, sizeof(StoreTuner)))
    if not sm.tuners:
        return NULL
    pair: pointer[StoreTuner] = sm.tuners + 2 * (64 * call.operation + leading_zeros(call.nbytes))
    if call.nbytes >= sm.direct.uncached_size:  # such calls are too few to start badly
        favour_streaming(pair)
        favour_streaming(pair + 1)
    return pair


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _blocks(call: pointer[Call]) -> cython.int:
    """Count the blocks of one member's source and target. Its own plain stores suit a broadcast."""
    trait: pointer[Traits] = address(traits[call.operation])
    if trait.rooted:
        return 0
    return (call.size if trait.gathers else 1) + (call.size if trait.scatters else 1)
