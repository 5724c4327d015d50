import subprocess

import pytest
import ranklens
from conftest import PROJECT, assert_loses_no_column
from simulated.real import LAUNCHERS


def test_a_search_gives_its_sites_as_a_table(tmp_path, monkeypatch):
    monkeypatch.setenv("RANKLENS_CACHE", str(tmp_path / "cache"))
    subprocess.run(["mpicc.openmpi", "-g", PROJECT / "tests/programs/replayed.c", "-o", tmp_path / "app"], check=True)
    command = ["mpirun.openmpi", *LAUNCHERS["openmpi"].split(), "-np", "3", tmp_path / "app", "plain"]
    found = ranklens.bisect(command, tmp_path / "search", keep="^first")
    assert_loses_no_column(found, found.to_dict())
    assert found.sites.select(["function", "changes_answer"]).to_pydict() == {
        "function": ["decisive", "harmless"],
        "changes_answer": [True, False],
    }
    assert (found.answers, found.replays.num_rows, found.masked) == (2, 2, [])
    assert "depends on the order of MPI_Recv in decisive" in repr(found)
    with pytest.raises(ranklens.UsageError, match="--resume"):
        ranklens.bisect(command, tmp_path / "search")
    with pytest.raises(ranklens.InputError, match="no such program"):
        ranklens.bisect(["./absent"], tmp_path / "other")
