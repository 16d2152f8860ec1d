"""The public functions: one file for each chapter of the specification, then our own additions."""
