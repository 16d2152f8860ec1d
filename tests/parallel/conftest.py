"""Tests that run on every PE of a job: ``mpiexec -n 3 python -m pytest --with-mpi tests/parallel``.

Plain pytest leaves them to ``tests/test_parallel.py``. This file is imported there too, so it
imports ``harness``, which starts MPI, only inside functions.
"""

import math
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pytest


def pytest_ignore_collect(config):
    return None if config.getoption("--with-mpi") else True


def pytest_generate_tests(metafunc):
    """Run each test that takes ``setup`` under every choice of component and algorithm."""
    if "setup" in metafunc.fixturenames:
        import harness

        setups = harness.setups()
        metafunc.parametrize("setup", setups, ids=[s.name for s in setups], scope="session")


def pytest_collection_modifyitems(config, items):
    """With more than two PEs, run every test on a sample of its parameters, which varies by job."""
    if not config.getoption("--with-mpi"):
        return
    import harness

    on_first_host = harness.HOSTS.count(harness.HOSTS[0])
    by_test, kept = defaultdict(list), set()
    for item in items:
        by_test[item.path.name, item.originalname].append(item)
    for test, cases in by_test.items():
        count = min(len(cases), math.ceil(len(cases) * harness.EFFORT * 2 / harness.NPES))
        kept.update(harness.seeded(test, on_first_host).sample(cases, count))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.mpi)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """End the whole job at the first failure, because the other PEs may be waiting for this one."""
    report = yield
    if report.failed and Path(__file__).parent in item.path.parents:
        from mpi4py import MPI

        world = MPI.COMM_WORLD
        title = f"FAILED on PE {world.rank} of {world.size}: {report.nodeid} ({report.when})"
        with item.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            os.write(2, f"\n{title}\n{report.longreprtext}\n{report.capstderr}\n".encode())
            time.sleep(0.3)  # launchers drop output that is on its way when a job aborts
            world.Abort(1)
    return report


@pytest.fixture(scope="session")
def library():
    import harness

    yield harness.LIBRARY
    harness.LIBRARY.stop()


@pytest.fixture
def tmp_path():
    """Replace pytest's own, whose clean-up races with that of the other PEs."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def stopped():
    """Ask for a library that is not initialized, and leave it so."""
    import pyshmem

    yield
    assert not pyshmem.query_initialized()


@pytest.fixture(autouse=True)
def _runtime(request, library):
    if "stopped" in request.fixturenames:
        library.stop()
    elif "setup" in request.fixturenames:
        library.start(request.getfixturevalue("setup").settings)
    else:
        library.start({})
