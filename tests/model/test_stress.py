"""A few of the random programs of stress.py."""

import pytest

from tests import jobs
from tests.model.stress import STEPS, WEIGHTS


@pytest.mark.parametrize(
    ("pes", "programs"), [((2,), 10), ((5,), 4), ((2, 1), 3)], ids=["2", "5", "2+1"]
)
def test_random_programs_agree_with_the_serial_model(pes, programs):
    arguments = ["-m", "tests.model.stress", "--seed", 100 * sum(pes), "--programs", programs]
    job = jobs.run(arguments, sum(pes), timeout=120, hosts=pes[1:] and pes)
    assert job.returncode == 0, job.stderr
    assert f"{programs * STEPS} steps of {len(WEIGHTS)} kinds" in job.stdout
