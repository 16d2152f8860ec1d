"""These jobs mostly wait, so those of one file run side by side."""

from concurrent.futures import ThreadPoolExecutor

import pytest

AT_ONCE = 5


@pytest.fixture(scope="module")
def _started(request):
    chosen = [item for item in request.session.items if item.path == request.path]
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
