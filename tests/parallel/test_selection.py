"""Which of the built-in components serves, under each way of saying so."""

import pytest
from harness import BEST, ME, NEIGHBOURS, NPES, initialized, needs_peer

import pyshmem
from pyshmem import TEAM_WORLD, errors

pytestmark = [needs_peer, pytest.mark.usefixtures("stopped")]

CHOICES = [
    ({}, BEST),
    ({"SCOLL": "basic,mpi"}, "mpi"),  # priority decides, not the order of the list
    ({"SCOLL": " Basic , SELF, "}, "basic"),
    ({"SCOLL": "^sm,hier"}, "mpi"),
    ({"SCOLL_MPI_PRIORITY": "95"}, "mpi"),
    ({"SCOLL_BASIC_PRIORITY": "96", "OMPI_MCA_scoll_mpi_priority": "95"}, "basic"),
    ({"OMPI_MCA_scoll_mpi_priority": "95", "OMPI_MCA_scoll_ucc_enable": "1"}, "mpi"),
    ({"OMPI_MCA_scoll_mpi_priority": "95", "SCOLL_MPI_PRIORITY": "80"}, BEST),
    ({"OMPI_MCA_scoll": "basic"}, "basic"),
    ({f"SCOLL_{BEST.upper()}_ENABLE": "no", "SCOLL_MPI_ENABLE": "0"}, "basic"),
    ({"SCOLL": "mpi,basic", "SCOLL_MPI_NP": str(NPES)}, "mpi"),
    ({"SCOLL": "mpi,basic", "SCOLL_MPI_NP": str(NPES + 1)}, "basic"),
]


@pytest.mark.parametrize("settings, expected", CHOICES, ids=range(len(CHOICES)))
def test_settings_choose(settings, expected):
    with initialized(**settings):
        assert TEAM_WORLD.components()["reduce"] == expected
        assert pyshmem.allreduce(ME) == sum(range(NPES))


def test_each_team_gets_its_own_choice():
    with initialized(), TEAM_WORLD.split_strided(0, 1, 1) as first:
        if first:
            assert set(first.components().values()) == {"self"}
        shared = set(pyshmem.TEAM_SHARED.components().values())
        assert shared == {"sm" if len(NEIGHBOURS) > 1 else "self"}


def test_a_choice_that_leaves_the_world_unserved_is_named():
    with initialized(SCOLL="self"), pytest.raises(errors.ConfigError, match="SCOLL"):
        pyshmem.allreduce(1)
