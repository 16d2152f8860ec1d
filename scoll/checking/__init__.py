"""Finding out that the members of a group have made different calls, and which."""
