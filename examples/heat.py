"""Heat spreading over a plate: a stencil whose halos travel by put-with-signal.

Each PE owns a strip of rows, with a halo row above and below. There is no barrier in the loop:
a PE waits only for the signals of its two neighbours.
"""

import numpy as np

import pyshmem

ROWS, COLUMNS, STEPS = 16, 64, 50  # ROWS on each PE


def relax(new: np.ndarray, old: np.ndarray) -> None:
    new[1:-1, 1:-1] = (old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]) / 4


def diffuse(strip: np.ndarray) -> np.ndarray:
    """Advance this PE's strip, given with its halos, by STEPS steps."""
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    # Two copies take turns. A neighbour is at most one step ahead, so it never writes a halo
    # of the copy that this PE is reading.
    old, new = pyshmem.array(strip), pyshmem.array(strip)
    from_above, from_below = pyshmem.new_signal(), pyshmem.new_signal()
    for step in range(1, STEPS + 1):
        relax(new, old)
        # A signal is set only once its row has landed.
        if me > 0:
            pyshmem.put_signal(new[-1], new[1], me - 1, from_below, step, pyshmem.SIGNAL_SET)
        if me < pes - 1:
            pyshmem.put_signal(new[0], new[-2], me + 1, from_above, step, pyshmem.SIGNAL_SET)
            pyshmem.signal_wait_until(from_below, ">=", step)
        if me > 0:
            pyshmem.signal_wait_until(from_above, ">=", step)
        old, new = new, old
    return old.copy()


def main() -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    plate = np.random.default_rng(0).uniform(0, 100, (ROWS * pes + 2, COLUMNS))
    mine = slice(ROWS * me, ROWS * (me + 1) + 2)
    strip = diffuse(plate[mine])

    for _ in range(STEPS):  # the same on one processor
        relax(plate, plate)
    np.testing.assert_allclose(strip, plate[mine])
    hottest = pyshmem.allreduce(strip[1:-1, 1:-1].max(), "max")
    if me == 0:
        print(f"heat: after {STEPS} steps the hottest point is at {hottest:.1f} degrees")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
