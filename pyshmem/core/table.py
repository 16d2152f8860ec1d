# cython: language_level=3
"""The table of function pointers through which compiled code, Numba's included, calls the core.

The entries that take Python objects are filled in by arguments/handles.py, which also gives out
the table's address.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from cython import cast
from cython.cimports.pyshmem.core import access, entries, failures

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.table import (
        TABLE_VERSION,
        Atomic,
        GetWord,
        GetWordNbi,
        PutWord,
        table,
    )

table.version = TABLE_VERSION
table.raise_for = failures.raise_for

table.my_pe = entries.my_pe
table.n_pes = entries.n_pes

# The calls on single words are the core's own, with nothing in between.
table.put_word = cast(PutWord, access.put_word)
table.get_word = cast(GetWord, access.get_word)
table.get_word_nbi = cast(GetWordNbi, access.get_word_nbi)
table.atomic = cast(Atomic, access.atomic)
table.grant = entries.grant
table.transfer = entries.transfer
table.transfer_blocks = entries.transfer_blocks
table.put_signal = entries.put_signal
table.signal = entries.signal
table.signal_fetch = entries.signal_fetch

table.wait = entries.wait
table.test = entries.test
table.set_lock = entries.set_lock
table.test_lock = entries.test_lock
table.clear_lock = entries.clear_lock
table.fence = entries.fence
table.quiet = entries.quiet
table.pe_quiet = entries.pe_quiet

table.barrier_all = entries.barrier_all
table.sync = entries.sync
table.broadcast = entries.broadcast
table.reduce = entries.reduce
table.collect = entries.collect
table.fcollect = entries.fcollect
table.alltoall = entries.alltoall
table.alltoalls = entries.alltoalls
table.allreduce = entries.allreduce
table.bcast = entries.bcast
