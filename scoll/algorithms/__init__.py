"""Trees, rings and doubling, each written once for every channel."""

from scoll.algorithms.table import ALGORITHMS

__all__ = ["ALGORITHMS"]
