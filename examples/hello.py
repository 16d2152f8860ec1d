"""A first program: every PE writes into its neighbour's memory, then all add up one number.

Run it with ``pyshmem run -n 4 examples/hello.py``.
"""

import pyshmem

pyshmem.init()
me, pes = pyshmem.my_pe(), pyshmem.n_pes()

inbox = pyshmem.zeros(1, int)  # a NumPy array that exists on every PE, and that any PE can reach
pyshmem.p(inbox, me, (me + 1) % pes)  # the neighbour makes no call to receive it
pyshmem.barrier_all()  # after this, every put has landed

total = pyshmem.allreduce(me + 1)
print(f"Hello from PE {me} of {pes}: PE {inbox[0]} wrote to me, and our sum is {total}\n", end="")

pyshmem.finalize()
