"""The symmetric heap: ``allocator`` hands out its addresses, and ``pages`` has its memory."""
