"""The library between ``init`` and ``finalize``, and the ways in which a job can end."""
