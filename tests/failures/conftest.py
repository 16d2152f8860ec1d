"""These jobs mostly wait, so they run side by side."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

AT_ONCE = 6
HERE = Path(__file__).parent


@pytest.fixture(scope="package")
def _started(request):
    chosen = [item for item in request.session.items if item.path.parent == HERE]
    cases = [item.callspec.params.get("job") for item in chosen if hasattr(item, "callspec")]
    pool = ThreadPoolExecutor(AT_ONCE)
    yield {case: pool.submit(case.run) for case in dict.fromkeys(cases) if case}
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def job(request, _started):
    """The outcome of the ``Case`` that ``runs`` gave the test."""
    outcome = _started[request.param].result()
    outcome.show()  # which pytest repeats if the test fails
    return outcome
