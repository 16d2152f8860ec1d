"""OpenSHMEM for Python and NumPy, on any MPI."""
