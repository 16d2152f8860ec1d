"""Keeping the memory of a few ended rings, since mapping it is most of what a team costs."""

from scoll.core.group import Group
from scoll.platform.segment import Segment

_MOST = 2  # as many as one split makes


def take(group: Group, nbytes: int) -> tuple[Segment, int]:
    """Return a segment for a ring, and the last step that was taken in it. This is collective."""
    segment, step, last_user = group.world.ring_cache.pop(frozenset(group.pes), (None, 0, 0))
    # Members that were in other teams since, or whose threads raced, may have kept another or none.
    if group.same(last_user) and segment:
        return segment, step
    segment = group.share_memory(nbytes)
    segment.seal()
    return segment, 0


def keep(group: Group, segment: Segment, step: int) -> None:
    """Keep a segment for the next group of the same PEs, in place of the oldest."""
    cache = group.world.ring_cache
    # The hash is the same on all members, and names both the group and how far it came.
    cache[frozenset(group.pes)] = segment, step, group.call_log.hash | 1
    if len(cache) > _MOST:
        for key in list(cache)[:-_MOST]:
            cache.pop(key, None)
