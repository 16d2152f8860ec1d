"""NumPy's answers for ``redistribute`` and ``Halo``, from the whole array, and random cases."""

import math
from typing import NamedTuple

import numpy as np


def random_cuts(random, length, parts, least=0):
    """Cut a length into slices of at least ``least``: evenly, or half the time anywhere."""
    spare = length - parts * least
    if random.random() < 0.5:
        lengths = [len(part) for part in np.array_split(np.arange(spare), parts)]
    else:
        lengths = np.diff([0, *np.sort(random.integers(spare + 1, size=parts - 1)), spare])
    ends = np.cumsum(np.add(lengths, least)).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def random_shape(random, ndim, elements):
    """Draw a shape with up to about so many elements."""
    shares = random.dirichlet(np.ones(ndim))
    return tuple(max(1, int(elements**share)) for share in shares)


def redistributed(random, whole, members, split, join):
    """Return each member's source, and the target that it must get."""
    before = (slice(None),) * (join % whole.ndim)
    sources = [whole[(*before, cut)] for cut in random_cuts(random, whole.shape[join], members)]
    if (split - join) % whole.ndim == 0:
        pieces = [np.array_split(source, members, split) for source in sources]
        rows = zip(*pieces, strict=True)
        return sources, [np.concatenate(row, join, dtype=whole.dtype) for row in rows]
    before = (slice(None),) * (split % whole.ndim)
    cuts = random_cuts(random, whole.shape[split], members)
    return sources, [whole[(*before, cut)] for cut in cuts]


class HaloCase(NamedTuple):
    """The arguments of a ``Halo``, and how a whole array is cut into its blocks."""

    grid: tuple
    width: tuple
    periodic: tuple
    corners: bool
    cuts: list  # by axis, a slice for each place

    @classmethod
    def draw(cls, random, members, ndim, elements):
        grid = [1] * ndim
        for factor in range(2, members + 1):
            while members // math.prod(grid) % factor == 0:
                grid[random.integers(ndim)] *= factor
        width = random.choice([0, 1, 1, 1, 2, 3], ndim).tolist()
        cuts = [
            random_cuts(random, length + parts * least, parts, least)
            for length, parts, least in zip(
                random_shape(random, ndim, elements), grid, width, strict=True
            )
        ]
        periodic = (random.random(ndim) < 0.7).tolist()
        return cls(tuple(grid), tuple(width), tuple(periodic), bool(random.random() < 0.5), cuts)

    @property
    def shape(self):
        """That of the whole array, without ghost cells."""
        return tuple(cuts[-1].stop for cuts in self.cuts)

    def blocks(self, whole, member, blank):
        """Return a member's block before and after an exchange. Other ghost cells are ``blank``."""
        place = np.unravel_index(member, self.grid)
        indices, ghostly, beyond = [], 0, False
        for axis, (width, length) in enumerate(zip(self.width, whole.shape, strict=True)):
            cut = self.cuts[axis][place[axis]]
            index = np.arange(cut.start - width, cut.stop + width)
            index = index.reshape(-1, *[1] * (whole.ndim - axis - 1))
            ghostly = ghostly + ((index < cut.start) | (index >= cut.stop))
            beyond = beyond | (((index < 0) | (index >= length)) & (not self.periodic[axis]))
            indices.append(index % length)
        before, after = whole[tuple(indices)], whole[tuple(indices)]
        before[ghostly > 0] = blank
        after[beyond | ((ghostly > 1) & (not self.corners))] = blank
        return before, after
