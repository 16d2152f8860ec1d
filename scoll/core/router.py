# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Taking each call of a group to the module that serves it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare
from cython.cimports.libc.stdint import int64_t
from cython.cimports.scoll.core.call import BROADCAST, SCAN, SYNC
from cython.cimports.scoll.platform.progress import now

from scoll.core.call import SLOTS
from scoll.errors import ConfigError, ExhaustedError, MismatchError, StateError

if TYPE_CHECKING:
    from cython.cimports.scoll.core.router import Call, Counters, DType, Kind, Module

_counters = declare(Counters, None)


def count_in(counters: Counters | None) -> None:
    """Record every call from now on, or stop with None."""
    global _counters
    _counters = counters


class Offer:
    """A module, with the name and number of its component."""

    def __init__(self, component: str, index: int, module: Module) -> None:
        self.component = component
        self.index = index
        self.module = module
        self.enabled = False


class Router:
    """The slots of one group. A caller fills the ``Call`` from ``open``, then calls ``run``."""

    def __init__(self, group: Any, offers: list[Offer]) -> None:
        self.group = group
        self.call_log = group.call_log
        self.rank, self.size, self.members = group.rank, group.size, group.members
        filled = [(offer, offer.module.slots()) for offer in offers]
        self.chains = [[offer for offer, slots in filled if slot in slots] for slot in SLOTS]
        self.enabled: list[Offer] = []
        self.call = Call(group)
        self.busy = False
        self.failure: BaseException | None = None

    def components(self) -> dict[str, str | None]:
        """Name the component that is asked first, for each slot."""
        pairs = zip(SLOTS, self.chains, strict=True)
        return {slot: chain[0].component if chain else None for slot, chain in pairs}

    def open(
        self, kind: Kind, dtype: DType | None, count: int64_t, first: int64_t, second: int64_t
    ) -> Call:
        """Start a call whose arguments are known to be good. The members must agree on these."""
        if self.busy:
            if self.failure is None:
                raise StateError(
                    f"{kind.name} was called while another collective is running on the same team; "
                    "give each thread a team of its own"
                )
            error = MismatchError if isinstance(self.failure, MismatchError) else StateError
            raise error(f"the team is unusable since a collective failed with {self.failure!r}")
        self.call_log.enter(kind, dtype, count, first, second)
        self.busy = True
        self.kind = kind
        self.call.dtype = dtype
        return self.call

    def run(self, target: object, source: object) -> cython.int:
        """Make the open call. If it fails, the arrays stay alive for those who still use them."""
        began: cython.double = now() if _counters is not None else 0
        # A call that may return unconfirmed notes its line, at a moment when nobody waits for that.
        unconfirmed: cython.bint = self.call.slot == BROADCAST or self.call.slot == SCAN
        early: cython.bint = self.call.slot == BROADCAST and self.call.root != self.rank
        if early:
            self.call_log.mark()
        try:
            offer: Offer = self.dispatch()
        except BaseException as error:
            self.fail(error, (target, source))
            raise
        if unconfirmed and not early:
            self.call_log.mark()
        if began:
            self.component, self.seconds = offer.index, now() - began
            if self.kind.counted:
                self.recount(self.kind, self.call.nbytes)
        self.busy = False
        return 0

    def recount(self, kind: Kind, nbytes: cython.Py_ssize_t) -> cython.void:
        """Put the latest call in the counters, as one of ``kind`` with blocks of ``nbytes``."""
        if _counters is not None:
            self.call.nbytes = nbytes
            pes: cython.p_int = address(self.members[0])
            _counters.record(kind.index, self.component, self.seconds, self.call, pes)

    def fail(self, error: BaseException, buffers: object) -> None:
        """Deal with an exception from the middle of a call."""
        if isinstance(error, ConfigError | ExhaustedError):  # all members have it, and stay in step
            self.busy = False
        else:
            self.failure = error
            self.group.world.doom(error, buffers)

    def dispatch(self) -> Offer:
        confirmed: cython.bint = False
        for each in cast(list, self.chains[self.call.slot]):
            offer: Offer = cast(Offer, each)
            if not offer.enabled:
                self.enable(offer)
            elif not (offer.module.checks_calls or confirmed):
                self.group.roll_call()
                confirmed = True
            if offer.module.run(self.call):
                return offer
        raise ConfigError(
            f"no component serves this {SLOTS[self.call.slot]} on {self.size} PEs over "
            f"{len(set(self.group.nodes))} nodes; allow more in SCOLL, such as mpi or basic"
        )

    def enable(self, offer: Offer) -> cython.int:
        self.group.roll_call()
        offer.module.enable()
        offer.enabled = True
        self.enabled.append(offer)
        return 0

    def sync(
        self, kind: Kind, count: int64_t = 0, first: int64_t = 0, second: int64_t = 0
    ) -> cython.int:
        """Wait for all members, who must give the same arguments."""
        self.open(kind, None, count, first, second).aim(SYNC, NULL, NULL, 0)
        return self.run(None, None)

    def used(self) -> bool:
        """Tell whether any module has been enabled."""
        return len(self.enabled) > 0

    def confirm(self, kind: Kind, count: int = 0, first: int = 0, second: int = 0) -> None:
        """Do as ``sync``, but without enabling a module just for that."""
        if self.chains[SYNC] and cast(Offer, self.chains[SYNC][0]).enabled:
            self.sync(kind, count, first, second)
            return
        self.open(kind, None, count, first, second)
        try:
            self.group.roll_call()
        except BaseException as error:
            self.fail(error, None)
            raise
        self.busy = False

    def close(self) -> None:
        """Disable the modules, the last enabled first, and free the group."""
        while self.enabled:
            self.enabled.pop().module.disable()
        self.group.free()
