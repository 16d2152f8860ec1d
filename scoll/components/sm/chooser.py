# cython: language_level=3
"""Learning which kind of store is quicker, for one operation and size.

That depends on whether the cores share a cache, which a virtual machine's host changes within
seconds and does not report. So calls are timed in windows, of which the quickest call counts, and
now and then a window tries the other kind: ever more rarely while it loses, and at once when the
usual cost jumps. A zeroed ``Chooser`` starts with plain stores.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import declare, pointer

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.chooser import Chooser

_WINDOW = declare(cython.int, 3)  # calls; the first after a change pays for the last one's caches
_MOST_PATIENCE = declare(cython.int, 32)  # windows between two trials
_JUMP = declare(cython.double, 1.4)


def favour_streaming(chooser: pointer[Chooser]) -> cython.void:
    """Have a chooser that has not been used start with streaming stores."""
    if chooser.usual == 0:
        chooser.streaming, chooser.patience = True, 8


def choice(chooser: pointer[Chooser]) -> cython.bint:
    """Tell whether the next call should stream."""
    return chooser.streaming != chooser.probing


def learn(chooser: pointer[Chooser], cost: cython.double) -> cython.void:
    """Take the seconds per byte of a call that followed ``choice``."""
    chooser.quickest = min(chooser.quickest, cost) if chooser.calls else cost
    chooser.calls += 1
    if chooser.calls < _WINDOW:
        return
    cost, chooser.calls = chooser.quickest, 0
    if not chooser.probing:
        jumped: cython.bint = 0 < _JUMP * chooser.usual < cost or chooser.usual > _JUMP * cost
        chooser.windows += 1
        chooser.probing = jumped or chooser.windows >= chooser.patience
        chooser.usual = cost
        return
    chooser.probing, chooser.windows = False, 0
    if cost < chooser.usual:
        chooser.streaming, chooser.usual, chooser.patience = not chooser.streaming, cost, 2
    else:
        chooser.patience = min(2 * chooser.patience + 2, _MOST_PATIENCE)
