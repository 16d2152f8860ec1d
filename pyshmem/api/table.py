"""The way in for compiled code."""

__all__ = ["function_table"]


def function_table(version: int) -> int:
    """Return the address of the C function table, which lasts as long as the process.

    ``version`` is the ``TABLE_VERSION`` that the caller was compiled with. One that is newer than
    this pyshmem's raises ``ArgumentError``.
    """
    from pyshmem.arguments.handles import table_address  # few programs need to load it

    return table_address(version)
