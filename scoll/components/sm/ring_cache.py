"""Keeping the memory of a few ended rings, since mapping it is most of what a team costs."""

from scoll.core.group import Group
from scoll.platform.segment import Segment

_MOST = 2  # as many as one split makes


def take(group: Group, nbytes: int) -> tuple[Segment, int]:
    """Return a segment for a ring, and the last step that was taken in it. This is collective."""
    segment, step = group.world.ring_cache.pop(_key(group), (None, 0))
    own = [segment.ticket.token, step] if segment else [0, 0]
    # Members that were in other teams since, or whose threads raced, may have kept another or none.
    if group.gather(*own).count(own) == group.size and segment:
        return segment, step
    segment = group.share_memory(nbytes)
    segment.seal()
    return segment, 0


def keep(group: Group, segment: Segment, step: int) -> None:
    """Keep a segment for the next group of the same PEs, in place of the oldest."""
    cache = group.world.ring_cache
    cache[_key(group)] = segment, step
    for key in list(cache)[:-_MOST]:
        cache.pop(key, None)


def _key(group: Group) -> frozenset[int]:
    return frozenset(group.pes)
