import pytest

import pyshmem


@pytest.fixture(scope="session", autouse=True)
def library():
    pyshmem.init()
    yield
    pyshmem.finalize()


@pytest.fixture(autouse=True)
def in_step():
    yield
    pyshmem.barrier_all()


@pytest.fixture
def me():
    return pyshmem.my_pe()


@pytest.fixture
def n():
    return pyshmem.n_pes()


@pytest.fixture
def right(me, n):
    return (me + 1) % n


@pytest.fixture
def left(me, n):
    return (me - 1) % n
