"""Turning the Python objects of a call into checked descriptors for the core."""
