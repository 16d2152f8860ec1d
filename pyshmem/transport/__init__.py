"""Reaching another PE's heap: by shared memory inside a node, and by messages between nodes."""
