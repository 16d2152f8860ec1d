"""The paths along which news reaches all PEs from any of them, though some do not pass it on.

A PE tells those 1 to 15 places before it, those 1 to 15 times 16 places before it, and so on,
around the ring of all PEs. So each of 100,000 tells 61 others, and all have heard after five hops.
In a job of up to 16, each tells all the others.
"""

RADIX = 16


def distances(size: int) -> list[range]:
    """List, for each level, how far apart the PEs are that talk on it."""
    levels, span = [], 1
    while span < size:
        levels.append(range(span, min(size, span * RADIX), span))
        span *= RADIX
    return levels


def listeners(pe: int, size: int) -> list[int]:
    """List the PEs that ``pe`` tells."""
    return [(pe - distance) % size for level in distances(size) for distance in level]
