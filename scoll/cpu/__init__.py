"""Atomics, waiting, copying and reducing on this processor."""
