"""What the processor, the operating system and MPI provide: atomics, copying, waiting."""
