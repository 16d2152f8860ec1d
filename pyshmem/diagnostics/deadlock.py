"""What a PE does a few times a second while it waits: find out whether the wait can ever end.

While PE 0 waits it polls all PEs in rounds, along a tree. A PE answers only from inside a wait,
for itself and for those below it, with a digest of the waits' serial numbers. If a few rounds in a
row find every PE in the same wait, then all were waiting at once, and each has looked at its
condition since the last of them wrote anything. Across nodes nothing may be on its way either: the
PEs must have applied as many packets as they have sent. Only the last of those rounds asks what
the waits are. While rounds find the job alive, they grow rarer.
"""

import os
import signal
import sys
import threading
from typing import Any, NamedTuple

from pyshmem.diagnostics import helper_threads, parallel_loops
from pyshmem.diagnostics.survey import Plight, Survey, TeamId
from pyshmem.errors import DeadlockError
from pyshmem.transport.completion import NetworkWait
from pyshmem.transport.network import Network
from scoll.checking.call_log import CallLog
from scoll.checking.call_site import current_line
from scoll.core.world import FAILURES, World
from scoll.platform.progress import THREAD_NAME

CHILDREN = 32  # of a PE in the tree; each level adds up to two ticks to a round
_STILL_ROUNDS = 4
# In ticks, of which a waiting PE has four a second.
_SHORTEST_ROUND, _LONGEST_PAUSE = 2, 20
_FIRST_REPEAT, _RAREST_REPEAT = 8, 256  # of a poll that has no answer yet


class Answer(NamedTuple):
    """What a PE and those below it say in a round."""

    digest: int  # changes when any of them moves
    hopeless: bool  # none has work on a packet, or anything in its process that could wake it
    packets: int  # sent, less those applied
    survey: Survey | None  # if the poll asks for it


class DeadlockDetector:
    """``patience`` is the seconds after which a wait that cannot be judged is reported."""

    def __init__(self, world: World, patience: float) -> None:
        self.finalizing = False
        self.network: Network | None = None
        self._world = world
        self._patience = patience
        self._thread = threading.local()  # has ``wait`` during a tick
        self._reported: set[str] = set()
        first_child = world.rank * CHILDREN + 1
        self._children = range(first_child, min(world.size, first_child + CHILDREN))
        self._round, self._surveying, self._open = 0, False, False
        self._answers: dict[int, Answer] = {}  # of the children, in this round
        # The rest is PE 0's.
        self._ticks = self._still_rounds = self._pause = 0
        self._repeat = _FIRST_REPEAT
        self._digest: int | None = None  # of the last round
        self._acquitted: int | None = None  # the digest of waits that proved to be only slow
        world.control_messages.handlers.update(poll=self._on_poll, answer=self._on_answer)

    def tick(self, subject: Any, peer: int, serial: int, seconds: float) -> None:
        """Do the rounds for a wait on ``peer``. ``subject`` is a call log or describes itself."""
        parallel_loops.check()
        world = self._world
        self._thread.wait = (subject, peer, serial)
        try:
            if isinstance(subject, CallLog):
                world.mismatch_finder.ask(subject, peer)  # which also serves the control messages
            else:
                world.control_messages.serve()
            if world.rank == 0:
                self._lead()
        finally:
            self._thread.wait = None  # or it would keep the subject's array from being reused
        unjudged = seconds > self._patience and not _hopeless(subject)
        if unjudged and not self.finalizing and current_line() not in self._reported:
            self._reported.add(current_line())
            table = Survey(world.rank, self._plight(subject), peer, {}).table()
            world.log(f"still waiting after {seconds:.0f} s\n{table}")

    def _lead(self) -> None:
        """Begin a round, or repeat its poll, if that is due."""
        self._ticks += 1
        if not self._open and (self._ticks >= _SHORTEST_ROUND + self._pause or not self._round):
            self._ticks, self._repeat = 0, _FIRST_REPEAT
            self._on_poll(0, self._round + 1, self._still_rounds == _STILL_ROUNDS - 1)
        elif self._open and self._ticks >= self._repeat:
            self._repeat += min(self._repeat, _RAREST_REPEAT)
            self._on_poll(0, self._round, self._surveying)

    def _on_poll(self, _parent: int, number: int, surveying: bool) -> None:
        if number != self._round:
            self._round, self._surveying, self._answers = number, surveying, {}
        self._open = True
        for child in self._children:
            if child not in self._answers:
                self._world.control_messages.send(child, "poll", number, surveying)
        self._answer_if_complete()

    def _on_answer(self, child: int, number: int, answer: Answer) -> None:
        if number == self._round and self._open:
            self._answers[child] = answer
            self._answer_if_complete()

    def _answer_if_complete(self) -> None:
        wait = getattr(self._thread, "wait", None)
        if wait is None or len(self._answers) < len(self._children):
            return
        digest, hopeless, packets, survey = self._own_answer(*wait)
        for theirs in self._answers.values():
            digest, hopeless = digest ^ theirs.digest, hopeless and theirs.hopeless
            packets += theirs.packets
            if survey and theirs.survey:
                survey.add(theirs.survey)
        self._open = False
        answer = Answer(digest, hopeless, packets, survey)
        if self._world.rank == 0:
            self._conclude(answer)
        else:
            parent = (self._world.rank - 1) // CHILDREN
            self._world.control_messages.send(parent, "answer", self._round, answer)

    def _own_answer(self, subject: Any, peer: int, serial: int) -> Answer:
        world = self._world
        # A PE that has dropped out of a collective will not do its part in it.
        call_logs = [] if FAILURES else list(world.call_logs.values())
        progress = {_team(call_log): call_log.calls for call_log in call_logs if call_log.owner}
        balance = self.network.balance() if self.network else (0, 0)
        sent, applied = balance or (0, 0)
        digest = hash((world.rank, serial, peer, sent, applied, *progress.items()))
        hopeless = balance is not None and _hopeless(subject)
        survey = None
        if self._surveying:
            survey = Survey(world.rank, self._plight(subject), peer, progress)
        return Answer(digest, hopeless, sent - applied, survey)

    def _plight(self, subject: Any) -> Plight:
        if not isinstance(subject, CallLog):
            awaited = None if isinstance(subject, NetworkWait) else str(subject)
            return Plight(subject.call, awaited, current_line(), self.finalizing, None)
        history, size = subject.history(), subject.owner.size
        call = history[max(history)][1] if history else "init()"
        call += "" if size == self._world.size else f" on a team of {size}"
        collective = _team(subject), size, subject.calls
        return Plight(call, None, current_line(), self.finalizing, collective)

    def _conclude(self, answer: Answer) -> None:
        """End a round that all PEs have answered."""
        last, self._digest = self._digest, answer.digest
        still = answer.digest == last != self._acquitted and answer.hopeless and not answer.packets
        self._still_rounds = self._still_rounds + 1 if still and not answer.survey else 0
        self._pause = 0 if still or last is None else min(self._pause + 1, _LONGEST_PAUSE)
        if still and answer.survey:
            if answer.survey.is_deadlock(self._world.spans_nodes):
                error = DeadlockError(answer.survey.verdict())
                self._world.doom(error)
                raise error
            self._acquitted = answer.digest


def _hopeless(subject: Any) -> bool:
    """Tell whether only another PE's program could end this thread's wait."""
    return _alone() and not isinstance(subject, NetworkWait)


def _team(call_log: CallLog) -> TeamId:
    return call_log.key, call_log.owner.pes[0]


def _alone() -> bool:
    """Tell whether this process has no other thread, no timer and no child that could wake it."""
    if parallel_loops.RUNNING:
        return False
    ours = sum(thread.name == THREAD_NAME for thread in threading.enumerate())
    ours += len(helper_threads.IDENTS)
    if len(sys._current_frames()) > 1 + ours or signal.getitimer(signal.ITIMER_REAL)[0]:
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return False
