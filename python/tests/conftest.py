import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from distributed import Client, WorkerPlugin
from simulated.real import LAUNCHERS

PROJECT = Path(__file__).resolve().parents[2]
CORPUS = PROJECT.parent / "shared" / "corpus"
STENCIL = PROJECT / "examples/runs/stencil.trace"
AMG = PROJECT / "examples/runs/amg"
PROGRAM = Path(sys.executable).with_name("ranklens")

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="needs the corpus")


def program(*arguments):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, check=False)


def printed(*arguments):
    outcome = program(*arguments, "--json")
    assert outcome.returncode == 0, outcome.stderr
    return json.loads(outcome.stdout)


def assert_loses_no_column(result, expected):
    """But for those that are tables of their own, or have a key for each resource."""
    assert result.to_dict() == expected
    properties = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
    tables = {name: value for name, value in properties.items() if isinstance(value, pa.Table)}
    assert any(table.num_rows for table in tables.values())
    for name in tables.keys() & expected.keys() - {"comparisons"}:
        nested = {"call_paths", "functions", "importance", "counters"} - set(tables[name].column_names)
        assert tables[name].to_pylist() == [{key: row[key] for key in row.keys() - nested} for row in expected[name]]


def record(folder, source, ranks, *flags):
    compiler = ["mpicc.openmpi", "-g", "-O1", "-fopenmp", PROJECT / "tests/programs" / source, "-o", "app"]
    subprocess.run(compiler, cwd=folder, check=True)
    launcher = ["mpirun.openmpi", *LAUNCHERS["openmpi"].split(), "-np", str(ranks)]
    settings = {"RANKLENS_CACHE": str(folder.parent / "cache"), "MPIEXEC_TIMEOUT": "120", "OMP_WAIT_POLICY": "passive"}
    command = [PROGRAM, "record", *flags, "-o", "run", "--", *launcher, "./app"]
    subprocess.run(command, cwd=folder, env=os.environ | settings, stdin=subprocess.DEVNULL, check=True)
    return folder / "run"


@pytest.fixture(scope="session")
def sampled(tmp_path_factory):
    """A recording of three ranks, each with two threads."""
    return record(tmp_path_factory.mktemp("sampled"), "hybrid_steps.c", 3, "--events=page-faults")


@pytest.fixture(scope="module")
def client():
    """A real scheduler and worker processes, on loopback."""
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        yield client


class DieOnce(WorkerPlugin):
    """Kills the first worker that has finished some steps."""

    def __init__(self, marker, steps):
        self.marker, self.steps = marker, steps

    def transition(self, key, start, finish, **_):
        self.steps -= str(key).startswith("ranklens_step") and (start, finish) == ("executing", "memory")
        if self.steps == 0 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
