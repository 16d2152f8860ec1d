"""``redistribute`` and ``Halo`` in programs that go wrong."""

from tests.failures.cases import Case, runs

HALOS = """
a, b = pyshmem.zeros((2, 3, 4000))
first, second = (pyshmem.Halo(each, (n, 1), width=(1, 0)) for each in (a, b))
first.exchange()
"""
OTHER_HALO = HALOS + "(second if me else first).exchange()"


@runs(
    axes=Case(
        "pyshmem.redistribute(np.zeros((2, 2)), np.zeros((2, 2)), me, 1 - me)",
        words=["redistribute(4 × float64 in all, split=0, join=1", "split=1, join=0"],
    ),
    shapes=Case(
        "pyshmem.redistribute(np.zeros((2, 1, 3 + me)), np.zeros((1, 2, 3 + me)), 1, 0)",
        (1, 1),
        words=["PE 0: redistribute(12 × float64", "PE 1: redistribute(16 × float64"],
    ),
    widths=Case(
        "pyshmem.Halo(np.zeros(9), n, width=1 + me)",
        words=["PE 0: Halo(1 dimensions of float64", "PE 1: Halo(1 dimensions of float64"],
    ),
    halos=Case(OTHER_HALO, words=["PE 0: Halo.exchange(float64", "(second if me else first)"]),
    halos_across_hosts=Case(OTHER_HALO, (1, 1), words=["PE 1: Halo.exchange(float64, planned"]),
    earlier_call=Case(
        HALOS + "pyshmem.broadcast(flag, flag, me)\nfirst.exchange()\nsay('exchanged')",
        words=["root=0", "root=1"],
    ),
)
def test_a_mismatch_shows_both_calls(job):
    job.failed(1, "MismatchError", *job.case.words)
    assert "exchanged" not in job.out


ONE_ABSENT = f"""{HALOS}
if me == 1:
    pyshmem.wait_until(flag, "==", 1)
first.exchange()  # again
"""


@runs(one_node=Case(ONE_ABSENT, 3), across_hosts=Case(ONE_ABSENT, (2, 1)))
def test_a_neighbour_that_never_comes_is_a_deadlock(job):
    job.failed(1, "DeadlockError")
    call, awaited, place = job.row("0,2")
    assert call.startswith("Halo.exchange(") and awaited == "PE 1"
    assert place.endswith(job.line("# again"))
