# cython: language_level=3
"""Finding the allocation of a symmetric array, for the calls that need more than its address."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import address, cast, declare, size_t
from cython.cimports import numpy as cnp
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8
from cython.cimports.pyshmem.arguments import checks
from cython.cimports.pyshmem.core.access import check_view
from cython.cimports.pyshmem.core.failures import FREED, NOT_SYMMETRIC, raise_for, refuse
from cython.cimports.pyshmem.job import job
from cython.cimports.pyshmem.transport.view import View, view_of

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.symmetric import Block, ndarray

cnp.import_array()


def block_of(array: ndarray, name: str) -> Block:
    """Refuse an array that is not wholly inside one live allocation, and return that."""
    view = declare(View)
    view_of(address(view), array, checks.size_of(array))
    label: cython.p_const_char = PyUnicode_AsUTF8(name)
    raise_for(check_view(address(view), label))
    owner = cnp.get_array_base(array)
    if cnp.PyArray_CheckExact(owner):
        owner = cnp.get_array_base(cast(ndarray, owner))
    if type(owner) is not Block:  # behind a memoryview, a subclass or another library
        extent = job.heap.find(cast(size_t, view.data))
        owner = extent and extent.owner()
    block: Block = cast(Block, owner)
    if view.count * view.itemsize == 0:  # it has no address for the core to check
        if block is None or block.segment is not job.segment:
            raise_for(refuse(NOT_SYMMETRIC, label, cast(size_t, view.data), 0))
        if block.extent.freed:
            raise_for(refuse(FREED, label, 0, 0))
    return block


def is_on(array: ndarray, pe: cython.int) -> cython.bint:
    """Tell whether ``block_of`` would take an array, and a PE of the job holds it."""
    try:
        ranks = block_of(array, "").extent.holders.ranks
    except errors.NotSymmetricError:
        return False
    return ranks is None or ranks[pe] >= 0
