# cython: language_level=3
"""One operation as modules and algorithms see it: flat, checked buffers and ranks in a group.

``nbytes`` is the same on all members: the size of one member's block, or of the largest block
where ``incoming`` and ``outgoing`` list blocks of different sizes. Target and source are apart,
except that they may be the same in an operation that neither gathers nor scatters, and that the
source of a collect or gather may be its own block of the target. The root of a broadcast does not
write a target that is its source.

Nothing that works on a call waits. It saves its phase in the call, says in the call's ``Stall``
what it lacks, and returns ``IN_PROGRESS``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, p_char, p_void, pointer
from cython.cimports.scoll.platform import waiting

if TYPE_CHECKING:
    from cython.cimports.scoll.call import Call, Part, Roster, Stall, Wait, traits

# A new operation takes a row here, its name in call.pxd, and its algorithms. A module that has
# none for it is passed over. call.pxd explains the traits.
_TABLE = {
    "sync": "",
    "broadcast": "has_data rooted one_way",
    "reduce": "has_data reduces",
    "scan": "has_data reduces prefix one_way",
    "collect": "has_data gathers varying",
    "fcollect": "has_data gathers",
    "alltoall": "has_data gathers scatters",
    "alltoalls": "has_data gathers scatters",
    "alltoallv": "has_data gathers scatters varying",
    "reduce_scatter": "has_data reduces scatters varying",
    "reduce_to": "has_data to_root reduces one_way",
    "gather": "has_data to_root gathers varying one_way",
    "scatter": "has_data rooted scatters varying one_way",
}
OPERATIONS = tuple(_TABLE)


def _fill_traits() -> None:
    for operation, row in enumerate(_TABLE.values()):
        traits[operation] = dict.fromkeys(traits[operation], False) | dict.fromkeys(row.split(), 1)


_fill_traits()


def pe_of(roster: pointer[Roster], rank: cython.int) -> cython.int:
    """Return a member's PE number in the job."""
    return roster.table[rank] if roster.table else roster.start + rank * roster.stride


def aim(
    call: pointer[Call], operation: cython.int, target: p_char, source: p_char, nbytes: Py_ssize_t
) -> cython.void:
    """Begin a call with equal blocks. Its root, loop and so on are the caller's to set."""
    call.operation, call.target, call.source, call.nbytes = operation, target, source, nbytes
    call.incoming = call.outgoing = NULL
    call.gapped = False
    call.module_phase = 0
    rewind(call)


def rewind(call: pointer[Call]) -> cython.void:
    """Make a call ready for another algorithm."""
    call.phase = call.round = 0
    call.done = 0
    call.ending = False


def arriving(call: pointer[Call], member: cython.int) -> Part:
    """Locate in the target what comes from ``member`` in an operation that gathers."""
    if call.incoming:
        return call.incoming[member]
    return Part(start=member * call.nbytes, nbytes=call.nbytes)


def leaving(call: pointer[Call], member: cython.int) -> Part:
    """Locate in the source what goes to ``member`` in an operation that scatters."""
    if call.outgoing:
        return call.outgoing[member]
    return Part(start=member * call.nbytes, nbytes=call.nbytes)


def end_of(call: pointer[Call], members: cython.int) -> Py_ssize_t:
    """Return where in the target the blocks of the first ``members`` members end."""
    last: Part = arriving(call, members - 1)
    return last.start + last.nbytes


def chunk_of(block: Part, done: Py_ssize_t, most: Py_ssize_t) -> Part:
    """Return up to ``most`` bytes of a block, after the first ``done``."""
    return Part(start=block.start + done, nbytes=max(0, min(most, block.nbytes - done)))


def slice_of(nbytes: Py_ssize_t, index: cython.int, count: cython.int) -> Part:
    """Cut ``nbytes`` into ``count`` slices at multiples of 64, which no reducible element spans."""
    length: Py_ssize_t = (nbytes + 64 * count - 1) // (64 * count) * 64
    start: Py_ssize_t = min(nbytes, index * length)
    return Part(start=start, nbytes=min(length, nbytes - start))


def pause_on(stall: pointer[Stall], wait: pointer[Wait], subject: p_void) -> cython.int:
    """Wait until a stalled call is worth advancing again. ``subject`` is its group's call log."""
    if stall.moved:
        wait[0] = waiting.begin(subject, stall.peer)
        stall.moved = False
    wait.peer, wait.driving = stall.peer, stall.driving
    if not stall.word:
        return waiting.pause(wait)
    status: cython.int = waiting.await_word(wait, stall.word, stall.value, stall.futex)
    stall.word, stall.futex = NULL, NULL
    return status
