"""A communicator gets the team's order even when MPI's group object has lost the caller."""

import pytest
from harness import ME, NPES, initialized, needs_peer

import pyshmem
from scoll import Group

pytestmark = [needs_peer, pytest.mark.usefixtures("stopped")]

# Real groups, so that a communicator made from one of them would be wrong.
STAND_INS = {
    "undefined": lambda group: group.Excl([group.rank]),
    "wrong rank": lambda group: group.Incl([*range(1, group.size), 0]),
}


@pytest.mark.parametrize("confused", [range(NPES), [NPES - 1]], ids=["every PE", "one PE"])
@pytest.mark.parametrize("fault", STAND_INS)
def test_own_rank_comes_from_the_table(monkeypatch, fault, confused):
    true_group, asked = Group.mpi_group, []

    def stand_in(self):
        asked.append(self.size)
        group = true_group(self)
        if ME in confused:
            group, true = STAND_INS[fault](group), group
            true.Free()
            assert group.rank != self.rank
        return group

    members = list(range(NPES - 1, -1, -1))
    with initialized(SCOLL="mpi"), pyshmem.TEAM_WORLD.split_strided(NPES - 1, -1) as team:
        monkeypatch.setattr(Group, "mpi_group", stand_in)
        assert team.comm.allgather(ME) == members
        assert pyshmem.allgather(ME, team).tolist() == members
        assert pyshmem.bcast(ME, 0, team) == NPES - 1
        assert asked == [NPES, NPES]  # the user's communicator, and the component's
