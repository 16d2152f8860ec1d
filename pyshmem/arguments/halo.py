# cython: language_level=3
"""A ``Halo``'s plan in the form that the core runs. halo_plan.py works it out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_void, pointer, size_t, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments.task import task_on
from cython.cimports.pyshmem.core.boxes import MOST_AXES, Axis, plan_box
from cython.cimports.pyshmem.core.halo import Far, Flag, Move, Near, step
from cython.cimports.pyshmem.core.state import state
from cython.cimports.pyshmem.job import job
from cython.cimports.scoll.algorithms.mpi_channel import open_mpi_channel
from cython.cimports.scoll.call import FCOLLECT, SYNC, Part

from pyshmem import call_kinds, errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.halo import DType, Kind, Moves, Task, TeamCore, ndarray

cnp.import_array()

_EXCHANGE = declare(Kind, call_kinds.HALO_EXCHANGE)


def gather(
    team: TeamCore,
    kind: Kind,
    dtype: DType,
    count: int64_t,
    first: int64_t,
    second: int64_t,
    numbers: list[int],
) -> Any:
    """Return a row of integers from each member. They must agree on the arguments between."""
    task: Task = task_on(team)
    task.result = np.empty((team.size, len(numbers)), np.int64)
    task.result[team.rank] = numbers
    rows: ndarray = task.result
    data: p_char = cnp.PyArray_BYTES(rows)
    nbytes: Py_ssize_t = 8 * len(numbers)
    task.plan_sync(kind, dtype, count, first, second)
    task.plan_bytes(FCOLLECT, data, data + team.rank * nbytes, nbytes, rows.descr)
    return task.run(NULL)


def in_heaps(data: size_t) -> int:
    """Return the offset of an address in this node's heaps, or -1 if it is outside them."""
    offset: size_t = data - job.shared_start
    return cast(Py_ssize_t, offset) if offset < job.shared_size else -1


def shares_node(team: TeamCore, member: cython.int) -> bool:
    """Tell whether a member is on this PE's node."""
    return state.heaps[team.pe_of(member)] != NULL


class HaloCore:
    """The plan of one array's exchange, and all the memory that it points into."""

    if TYPE_CHECKING:
        plan: Any

    def __init__(self, array: ndarray, handle: object) -> None:
        team: TeamCore = job.team(handle)
        self.array, self.handle, self.router = array, handle, team.router
        self.number = self.router.call_log.calls
        self.kept: list[Any] = []
        self.described = task_on(team)
        self.described.set_dtype(array.descr)
        index: cython.int
        for index in range(self.router.state.offered - 1, -1, -1):
            if self.router.state.offers[index].operations >> SYNC & 1:
                self.plan.component = self.router.state.offers[index].component

    def keep(self, buffer: object) -> None:
        """Keep a buffer alive for as long as the plan."""
        self.kept.append(buffer)

    def memory(self, nbytes: Py_ssize_t) -> p_void:
        """Return zeroed bytes that live as long as the plan."""
        buffer: ndarray = np.zeros(nbytes + 1, np.uint8)
        self.kept.append(buffer)
        return cnp.PyArray_DATA(buffer)

    def set_moves(self, moves: pointer[Moves], copies: list[Any]) -> cython.int:
        """Plan copies. Two narrow faces of one form go in one pass: they may share cache lines."""
        moves.first = cast(pointer[Move], self.memory(len(copies) * sizeof(Move)))
        shape = declare(cnp.npy_intp[MOST_AXES])
        target_strides = declare(cnp.npy_intp[MOST_AXES])
        source_strides = declare(cnp.npy_intp[MOST_AXES])
        ndim: cython.int = cnp.PyArray_NDIM(self.array)
        axis: cython.int
        move: pointer[Move]
        single: dict[Any, int] = {}  # by form, a move that may yet get a twin
        for target, source, target_flip, source_flip in copies:
            to: p_char = cast(p_char, cast(size_t, target.address))
            fro: p_char = cast(p_char, cast(size_t, source.address))
            form = (target[1:], source[1:], target_flip, source_flip)
            if form in single:
                move = moves.first + cast(Py_ssize_t, single.pop(form))
                move.box.twin = Axis(2, to - move.targets[0], fro - move.sources[0])
                continue
            move = moves.first + moves.count
            move.targets[0], move.targets[1] = to, to + cast(Py_ssize_t, target_flip)
            move.sources[0], move.sources[1] = fro, fro + cast(Py_ssize_t, source_flip)
            for axis in range(ndim):
                shape[axis], target_strides[axis] = target.shape[axis], target.strides[axis]
                source_strides[axis] = source.strides[axis]
            element = address(self.described.collective.element)
            itemsize: Py_ssize_t = cnp.PyArray_ITEMSIZE(self.array)
            plan_box(
                address(move.box), element, itemsize, ndim, shape, target_strides, source_strides
            )
            if move.box.run < 64:
                single[form] = moves.count
            moves.count += 1
        return 0

    def set_copies(
        self, packs_near: list[Any], packs_far: list[Any], wraps: list[Any], unpacks: list[Any]
    ) -> None:
        """Take the lists of ``Copy`` that belong to no one neighbour."""
        self.set_moves(address(self.plan.packs_near), packs_near)
        self.set_moves(address(self.plan.packs_far), packs_far)
        self.set_moves(address(self.plan.wraps), wraps)
        self.set_moves(address(self.plan.unpacks), unpacks)

    def set_neighbours(self, near_rows: list[Any], far_rows: list[Any]) -> None:
        """Take a row for each neighbour: the first members of a ``Near`` or ``Far``, in order."""
        self.plan.near_count, self.plan.far_count = len(near_rows), len(far_rows)
        self.plan.near = cast(pointer[Near], self.memory(self.plan.near_count * sizeof(Near)))
        self.plan.far = cast(pointer[Far], self.memory(self.plan.far_count * sizeof(Far)))
        near: pointer[Near] = self.plan.near
        for member, i_entered, it_entered, i_sent, it_sent, direct in near_rows:
            near.pe = self.described.team.pe_of(member)
            near.i_entered, near.it_entered = _flag(i_entered), _flag(it_entered)
            near.i_sent, near.it_sent = _flag(i_sent), _flag(it_sent)
            self.set_moves(address(near.direct), direct)
            near += 1
        far: pointer[Far] = self.plan.far
        world, roster = self.router.group.world, self.router.state.roster
        for member, outgoing, incoming, nbytes in far_rows:
            far.member, far.nbytes = member, nbytes
            far.outgoing = cast(p_char, cast(size_t, outgoing))
            far.incoming = cast(p_char, cast(size_t, incoming))
            open_mpi_channel(address(far.channel), address(far.link), roster, world, world.comm)
            far += 1

    def set_traffic(self, sent: dict[int, int], filled: int, tuned: bool) -> None:
        """Take the bytes that go to each neighbour, and those of the ghost cells that are set."""
        self.plan.nbytes, self.plan.tuned = filled, tuned
        members: Py_ssize_t = self.described.team.size
        self.plan.outgoing = cast(pointer[Part], self.memory(members * sizeof(Part)))
        for member, nbytes in sent.items():
            self.plan.outgoing[member].nbytes = nbytes

    def exchange(self, task: Task) -> object:
        """Run the plan in a task on its team."""
        if task.team.router is not self.router:
            raise errors.InvalidHandleError("this Halo was made before finalize; make a new one")
        task.plan_sync(_EXCHANGE, self.array.descr, self.number, 0, 0)
        task.collective.request.step, task.collective.request.context = step, address(self.plan)
        task.kept = self
        return task.run(NULL)


@cython.cfunc
@cython.exceptval(check=False)
def _flag(data: size_t) -> pointer[Flag]:
    return cast(pointer[Flag], data)
