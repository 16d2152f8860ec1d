"""Contexts: streams of one-sided operations, which use the PE numbers of their team."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from pyshmem import errors
from pyshmem.api.team import Team
from pyshmem.arguments import integers
from pyshmem.arguments.contexts import DEFAULT, CtxCore, CtxHandle, core_of
from pyshmem.arguments.teams import one_setting
from pyshmem.constants import CTX, CTX_SESSION_BATCH
from pyshmem.job import JOB

__all__ = ["CTX_DEFAULT", "CTX_INVALID", "Ctx"]

_ALL_OPTIONS = int(CTX.PRIVATE | CTX.SERIALIZED | CTX.NOSTORE)


class Ctx(CtxHandle):
    """A handle to a context. ``Ctx()`` is the invalid one, which is false; ``Ctx(c)`` is an alias.

    Leaving a ``with`` block destroys the context.
    """

    def __init__(self, ctx: Ctx | None = None) -> None:
        if ctx is not None and not isinstance(ctx, Ctx):
            raise errors.ArgumentTypeError(f"ctx must be a Ctx or None, not {type(ctx).__name__}")
        super().__init__(None if ctx is None else ctx._core)

    def _identity(self) -> CtxCore | None:
        return self._core if self._core is not None and self._core.alive() else None

    def __bool__(self) -> bool:
        return self._identity() is not None

    def __eq__(self, other: object) -> bool:
        return self._identity() is other._identity() if isinstance(other, Ctx) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return "<Ctx: default>" if self == CTX_DEFAULT else "<Ctx>" if self else "<Ctx: invalid>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()

    @staticmethod
    def create(options: int = 0, team: Team | None = None) -> Ctx:
        """Make a context on ``team``, with ``CTX`` flags. No other PE has to call."""
        core = JOB.team(team)
        if integers.whole(options, "options") & ~_ALL_OPTIONS:
            raise errors.ArgumentError(f"options must be made of the CTX flags, not {options}")
        ctx = Ctx()
        ctx._core = CtxCore(core)
        return ctx

    def destroy(self) -> None:
        """Complete the context's operations and destroy it. The default context stays usable."""
        core = self._identity()
        if core is not None and core is not CTX_DEFAULT._core:
            self.quiet()
            core.destroy()
        if self is not CTX_DEFAULT:
            self._core = None

    def get_team(self) -> Team:
        """Return the team that the context was made on."""
        return Team._of(core_of(self).team)

    def session_start(
        self, options: int = 0, config: Mapping[str, int] | None = None, **kwargs: int
    ) -> None:
        """Hint that a run of operations follows: ``CTX_SESSION_BATCH``, and the key ``total_ops``.

        The hints are checked and, as the specification allows, change nothing.
        """
        core_of(self)
        if integers.whole(options, "options") & ~CTX_SESSION_BATCH:
            raise errors.ArgumentError(f"options must be 0 or CTX_SESSION_BATCH, not {options}")
        one_setting("total_ops", config, kwargs)

    def session_stop(self) -> None:
        """End the hints of ``session_start``. This completes nothing."""
        core_of(self)


CTX_INVALID = Ctx()
CTX_DEFAULT = Ctx()
CTX_DEFAULT._core = DEFAULT
