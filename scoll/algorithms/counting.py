# cython: language_level=3
"""A channel that moves nothing, to count what the algorithms do in groups of any size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_void, pointer, size_t
from cython.cimports import numpy as cnp
from cython.cimports.scoll.algorithms.channel import (
    Carrier,
    Channel,
    close_channel,
    drive,
    need_scratch,
    open_channel,
)
from cython.cimports.scoll.algorithms.table import Tuning, choose, tune
from cython.cimports.scoll.call import Call, Part, Roster, aim, traits
from cython.cimports.scoll.platform.reduce import Reducer
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, checked

from scoll.algorithms.table import name_of
from scoll.call import OPERATIONS

cnp.import_array()


class Message(NamedTuple):
    """A transfer that an algorithm has posted."""

    peer: int
    sending: bool
    address: int
    nbytes: int


class Cost(NamedTuple):
    """The most that a member does in a call. In a step it sends to one peer and hears from one."""

    algorithm: str
    steps: int
    messages: int  # that it sends
    nbytes: int  # likewise


@cython.cclass
class Member:
    """One member's part in a call, with the algorithm that a module would choose.

    ``chosen`` names algorithms by family, and ``large_size`` tunes the choice of the others.
    """

    channel = declare(Channel)
    roster = declare(Roster)
    call = declare(Call)
    tuning = declare(Tuning)
    delivered = declare(cython.bint)
    kept = declare(list)

    def __init__(self, rank: int, size: int, large_size: int, chosen: Mapping[str, str]) -> None:
        self.roster = Roster(rank=rank, size=size, start=0, stride=1, table=NULL)
        self.call.rank, self.call.size = rank, size
        tune(address(self.tuning), large_size, chosen)
        carrier: Carrier = Carrier(start=NULL, test=_test)
        open_channel(address(self.channel), address(self.roster), carrier, address(self.delivered))

    def __dealloc__(self) -> None:
        close_channel(address(self.channel))

    def begin(
        self,
        operation: str,
        target: Any,
        source: Any,
        nbytes: int,
        root: int = 0,
        exclusive: bool = False,
        incoming: Any = None,
        outgoing: Any = None,
    ) -> str:
        """Aim the call, as call.py describes, and name its algorithm. Reductions are sums.

        The arrays are contiguous. Parts are rows of ``intp``, with a start and a length in bytes.
        """
        call: pointer[Call] = address(self.call)
        reducer: Reducer = Reducer(np.add, target.dtype)
        self.kept = [target, source, incoming, outgoing, reducer]
        number: cython.int = OPERATIONS.index(operation)
        aim(call, number, cnp.PyArray_BYTES(target), cnp.PyArray_BYTES(source), nbytes)
        call.root, call.exclusive, call.loop = root, exclusive, address(reducer.loop)
        if incoming is not None:
            call.incoming = cast(pointer[Part], cnp.PyArray_DATA(incoming))
        if outgoing is not None:
            call.outgoing = cast(pointer[Part], cnp.PyArray_DATA(outgoing))
        if traits[number].reduces:
            checked(need_scratch(address(self.channel)))
        return name_of(operation, cast(size_t, cast(p_void, choose(address(self.tuning), call))))

    def rounds(self) -> Iterator[list[Message]]:
        """Yield the messages of each round. They count as delivered when the next is asked for."""
        channel: pointer[Channel] = address(self.channel)
        call: pointer[Call] = address(self.call)
        while checked(drive(channel, call, choose(address(self.tuning), call))) == IN_PROGRESS:
            yield [
                Message(each.member, each.sending, cast(size_t, each.data), each.nbytes)
                for each in channel.transfers[: channel.pending]
            ]
            self.delivered = True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _test(channel: pointer[Channel]) -> cython.int:
    delivered: pointer[cython.bint] = cast(pointer[cython.bint], channel.context)
    if not delivered[0]:
        return IN_PROGRESS
    delivered[0] = False
    return OK


def cost(
    operation: str,
    size: int,
    nbytes: int,
    large_size: int,
    chosen: Mapping[str, str] | None = None,
    ranks: Iterable[int] = (),
) -> Cost:
    """Count a call with equal blocks of float64 and the root 0, on some of ``size`` members.

    Unless ``ranks`` says otherwise, those are the first two, the last, and the two children of
    the root that have most below them in a binomial tree.
    """
    trait = traits[cast(cython.int, OPERATIONS.index(operation))]
    target = np.zeros(nbytes // 8 * (size if trait.gathers else 1))  # mostly never touched
    source = np.zeros(nbytes // 8 * (size if trait.scatters else 1))
    counts = []
    farthest = 1 << (size - 1).bit_length() >> 1
    for rank in ranks or {0, 1 % size, farthest // 2, farthest, size - 1}:
        member = Member(rank, size, large_size, chosen or {})
        algorithm = member.begin(operation, target, source, nbytes)
        steps = messages = sent = 0
        for posted in member.rounds():
            leaving = [message for message in posted if message.sending]
            senders = {message.peer for message in posted if not message.sending}
            steps += max(len({message.peer for message in leaving}), len(senders))
            messages += len(leaving)
            sent += sum([message.nbytes for message in leaving])
        counts.append((steps, messages, sent))
    return Cost(algorithm, *map(max, zip(*counts, strict=True)))
