"""Solving a sparse system A x = b by conjugate gradients.

Each PE owns a block of rows. A step gathers the whole search direction with ``fcollect``, and
adds up two dot products with ``allreduce``, which takes and returns plain numbers.
"""

import numpy as np

import pyshmem

OFFSETS = np.array([1, 17, 389, -1, -17, -389])  # row i has -1 in these columns, counted from i
DIAGONAL = len(OFFSETS) + 0.1  # which makes A positive definite


def problem(rows: int, me: int, pes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return this PE's part of A (as column numbers), of b, and of the true x."""
    x = np.random.default_rng(0).standard_normal(rows * pes)
    mine = np.arange(rows * me, rows * (me + 1))
    columns = (mine + OFFSETS[:, None]) % x.size
    return columns, multiply(columns, x[mine], x), x[mine]


def multiply(columns: np.ndarray, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Return this PE's part of A v, from its part of v and the whole of v."""
    return DIAGONAL * part - whole[columns].sum(axis=0)


def solve(columns: np.ndarray, b: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Return this PE's part of x. `whole` has room for a vector of all PEs' rows."""
    x, residual, direction = np.zeros_like(b), b.copy(), b.copy()
    error = pyshmem.allreduce(residual @ residual)
    goal = 1e-20 * error
    while error > goal:  # every PE holds the same bits, so all leave the loop together
        pyshmem.fcollect(whole, direction)
        product = multiply(columns, direction, whole)
        step = error / pyshmem.allreduce(direction @ product)
        x += step * direction
        residual -= step * product
        previous, error = error, pyshmem.allreduce(residual @ residual)
        direction = residual + error / previous * direction
    return x


def main(rows: int = 1000) -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    columns, b, truth = problem(rows, me, pes)
    x = solve(columns, b, pyshmem.empty(rows * pes))

    np.testing.assert_allclose(x, truth, atol=1e-6)
    worst = pyshmem.allreduce(abs(x - truth).max(), "max")
    if me == 0:
        print(f"conjugate_gradient: {rows * pes} unknowns, each within {worst:.0e}")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
