# cython: language_level=3
"""Taking each call of a group to the module that serves it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, p_char, p_void, pointer, sizeof
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.scoll.algorithms.channel import drive
from cython.cimports.scoll.algorithms.moving import dissemination_barrier
from cython.cimports.scoll.call import OPERATION_COUNT, PASSED, WOULD_BLOCK, rewind
from cython.cimports.scoll.core.module import Module
from cython.cimports.scoll.platform.status import OK, hold

from scoll.call import OPERATIONS
from scoll.errors import ConfigError, ExhaustedError

if TYPE_CHECKING:
    from cython.cimports.scoll.core.router import Call, GroupBase, Offer, RouterState, Routing

_BITS = {name: 1 << operation for operation, name in enumerate(OPERATIONS)}


class Router:
    """The modules of one group, best first.

    ``candidates`` has the number, the object and the fewest members of each component, best first.
    They are queried until every operation has a module, and the rest when a call is passed down.
    """

    def __init__(
        self, group: GroupBase, candidates: Sequence[tuple[int, Any, int]], settings: Any
    ) -> None:
        self.group, self.call_log = group, group.call_log
        self.candidates, self.settings = iter(candidates), settings
        self.modules: list[tuple[str, Any]] = []
        self.enabled: list[Any] = []
        self.failure: BaseException | None = None
        self.memory = bytearray(len(candidates) * sizeof(Offer))
        state: pointer[RouterState] = address(self.state)
        state.roster, state.channel = address(group.roster), address(group.channel)
        state.log, state.owner = address(group.call_log.state), cast(p_void, self)
        state.offers = cast(pointer[Offer], cast(p_char, self.memory))
        unserved: uint64_t = (1 << OPERATION_COUNT) - 1
        while unserved and self.query_next():
            unserved &= ~state.offers[state.offered - 1].operations

    def query_next(self) -> cython.bint:
        """Add the offer of the next component that makes one. Tell whether any did."""
        for index, component, fewest in self.candidates:
            if self.group.roster.size < fewest:
                continue
            module: Module = component.query(self.group, self.settings)
            if module is not None:
                offer: pointer[Offer] = self.state.offers + self.state.offered
                offer.module, offer.component = address(module.state), index
                for name in module.operations():
                    offer.operations |= cast(uint64_t, _BITS[name])
                self.modules.append((component.name, module))
                self.state.offered += 1
                return True
        return False

    def components(self) -> dict[str, str | None]:
        """Name the component that is asked first, for each operation."""
        served: dict[str, str | None] = dict.fromkeys(OPERATIONS)
        for component, module in reversed(self.modules):
            served.update(dict.fromkeys(module.operations(), component))
        return served

    def enable(self, offer: cython.int) -> cython.int:
        """Enable a module. All members are here together."""
        module: Module = self.modules[offer][1]
        if module.state.compiled:  # these raise on all members or on none
            module.enable()
        else:
            enable_together(self.group, module)
        self.state.offers[offer].enabled = True
        self.enabled.append(module)
        return 0

    def used(self) -> bool:
        """Tell whether any module has been enabled."""
        return len(self.enabled) > 0

    def stop_requests(self) -> None:
        """Advance no background request any more. Those that have not ended do so in error."""
        if self.queue is not None:
            self.queue.close()

    def close(self) -> None:
        """Disable the modules, the last enabled first, and free the group. No member is awaited.

        After a failure the modules keep what they have, which a transfer may still be using.
        """
        self.stop_requests()
        if self.failure is not None:
            self.enabled.clear()
        while self.enabled:
            self.enabled.pop().disable()
        self.group.free()


def enable_together(group: Any, module: Any) -> None:
    """Enable a module, or None. If any member of ``group`` is refused, all undo that and raise."""
    problem = None
    try:
        if module is not None:
            module.enable()
    except (ConfigError, ExhaustedError) as error:
        problem = error
    if group.all(problem is None):
        return
    misconfigured = not group.all(not isinstance(problem, ConfigError))
    if problem is not None:
        raise problem
    if module is not None:
        module.disable()
    if misconfigured:
        raise ConfigError("a component refused its settings on another PE of the team")
    raise ExhaustedError(
        "another PE of the team could not get a communicator or shared memory; "
        "destroy the teams that are done"
    )


def route(
    router: pointer[RouterState], routing: pointer[Routing], call: pointer[Call]
) -> cython.int:
    """Advance a call in the best module that takes it. ``OK`` also resets ``routing``."""
    status: cython.int
    while True:
        if not routing.module:
            status = _find_module(router, routing, call)
            if status != OK:
                return status
        status = routing.module.advance(routing.module.context, call)
        if status == OK:
            routing.component = router.offers[routing.offer].component
            routing.module, routing.offer, routing.confirmed = NULL, 0, False
        if status != PASSED:
            return status
        routing.module = NULL
        routing.offer += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_module(
    router: pointer[RouterState], routing: pointer[Routing], call: pointer[Call]
) -> cython.int:
    status: cython.int = OK
    while True:
        if routing.offer == router.offered:
            status = _query(router, call.operation)
            if status != OK:
                return status
        if router.offers[routing.offer].operations >> call.operation & 1:
            break
        routing.offer += 1
    offer: pointer[Offer] = router.offers + routing.offer
    # Python code cannot carry the hash, and would hang or do harm if the members' calls differed.
    if not (offer.enabled and offer.module.compiled):
        if not routing.confirmed:
            status = call_roll(router, routing, call)
        if status == OK and call.background and not router.may_block:
            return WOULD_BLOCK
        if status == OK and not offer.enabled:
            status = _enable(router, routing.offer)
    if status == OK:
        routing.module = offer.module
    return status


def call_roll(
    router: pointer[RouterState], routing: pointer[Routing], call: pointer[Call]
) -> cython.int:
    """Advance a barrier that needs no module, and that ends only if all members are in ``call``."""
    if not routing.calling_roll:
        routing.calling_roll = True
        router.roll_call = call[0]
        rewind(address(router.roll_call))
    status: cython.int = drive(router.channel, address(router.roll_call), dissemination_barrier)
    if status == OK:
        routing.calling_roll, routing.confirmed = False, True
    return status


def is_enabled(router: pointer[RouterState], operation: cython.int) -> cython.bint:
    """Tell whether the best module for an operation has been enabled."""
    offer: cython.int
    for offer in range(router.offered):
        if router.offers[offer].operations >> operation & 1:
            return router.offers[offer].enabled
    return False


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _query(state: pointer[RouterState], operation: cython.int) -> cython.int:
    router: Router = cast(Router, state.owner)
    try:
        if not router.query_next():
            raise ConfigError(
                f"no component serves this {OPERATIONS[operation]} on {state.roster.size} PEs over "
                f"{len(set(router.group.nodes))} nodes; allow more in SCOLL, such as mpi or basic"
            )
    except BaseException as error:
        return hold(error)
    return OK


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _enable(state: pointer[RouterState], offer: cython.int) -> cython.int:
    try:
        cast(Router, state.owner).enable(offer)
    except BaseException as error:
        return hold(error)
    return OK
