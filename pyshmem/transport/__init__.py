"""One-sided access to the heaps of other PEs."""
