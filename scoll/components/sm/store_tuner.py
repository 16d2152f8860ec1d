# cython: language_level=3
"""Learning which kind of store is quicker, for one operation and size.

That depends on whether the cores share a cache, which a virtual machine's host changes within
seconds and does not report. So calls are timed in windows, of which the quickest call counts, and
now and then a window tries the other kind: rarely if it loses often or by much, and at once
when the usual cost jumps. A zeroed ``StoreTuner`` starts with plain stores.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import declare, pointer

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.store_tuner import StoreTuner

_WINDOW = declare(cython.int, 3)  # calls; the first after a change pays for the last one's caches
_MOST_PATIENCE = declare(cython.int, 32)  # windows between two trials
_JUMP = declare(cython.double, 1.4)


def favour_streaming(tuner: pointer[StoreTuner]) -> cython.void:
    """Have a tuner that has not been used start with streaming stores."""
    if tuner.usual == 0:
        tuner.streaming, tuner.patience = True, 8


def choice(tuner: pointer[StoreTuner]) -> cython.bint:
    """Tell whether the next call should stream."""
    return tuner.streaming != tuner.probing


def learn(tuner: pointer[StoreTuner], cost: cython.double) -> cython.void:
    """Take the seconds per byte of a call that followed ``choice``."""
    tuner.quickest = min(tuner.quickest, cost) if tuner.calls else cost
    tuner.calls += 1
    if tuner.calls < _WINDOW:
        return
    cost, tuner.calls = tuner.quickest, 0
    if not tuner.probing:
        jumped: cython.bint = 0 < _JUMP * tuner.usual < cost or tuner.usual > _JUMP * cost
        tuner.windows += 1
        tuner.probing = jumped or tuner.windows >= tuner.patience
        tuner.usual = cost
        return
    tuner.probing, tuner.windows = False, 0
    if cost < tuner.usual:
        tuner.patience = _MOST_PATIENCE // 4 if _JUMP * cost < tuner.usual else 2
        tuner.streaming, tuner.usual = not tuner.streaming, cost
    elif cost > _JUMP * tuner.usual:
        tuner.patience = _MOST_PATIENCE
    else:
        tuner.patience = min(2 * tuner.patience + 2, _MOST_PATIENCE)
