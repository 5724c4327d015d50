"""`waits` and `summary` on Dask, for runs that are long enough to be cut into slices."""

import dataclasses
import math
import subprocess

import pytest
import ranklens
from conftest import PROJECT, STENCIL, DieOnce, printed, program, record
from ranklens import _dask
from simulated.generator import generate
from simulated.recording import Circumstances, Clock, write_recording
from simulated.simulator import simulate
from simulated.truth import all_calls

pytestmark = pytest.mark.filterwarnings("ignore::ranklens.ProblemWarning")

# A program on several hosts, whose loop has collectives of all ranks.
SEED, CALLS = 21, 150_000


class Wobbling(Clock):
    """No line fits it, so single arrivals must be pushed too."""

    def read(self, time):
        return super().read(time) + round(20_000 * math.sin(time / 1e6 + self.offset))


def otf2(folder, *arguments):
    subprocess.run(["/usr/bin/python3", PROJECT / "tests/programs/write_otf2.py", folder, *arguments], check=True)
    return folder


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    short = generate(SEED)
    simulated = dataclasses.replace(short, steps=short.steps * CALLS // len(list(all_calls(simulate(short)))))
    clocks = {host: Wobbling(10**8 * host, 1e-4 * host) for host in set(simulated.hosts)}
    write_recording(folder / "skewed", simulated, simulate(simulated), Circumstances(clocks=clocks))
    return {
        "sampled": record(tmp_path_factory.mktemp("steps"), "many_steps.c", 2),
        "skewed": folder / "skewed",
        "otf2": otf2(folder / "otf2", "12", "6000", "100"),
    }


def assert_close(found, expected, where="the result"):
    """Sums over the ranks' samples are added up in another order."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), where
        for key, value in expected.items():
            assert_close(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_close(*pair, f"{where}[{index}]")
    else:
        assert found == (pytest.approx(expected, rel=1e-12) if isinstance(expected, float) else expected), where


@pytest.fixture
def steps(monkeypatch):
    """All that the workers are told to do."""
    seen, submit = [], _dask.Workers.submit

    def spy(self, tasks):
        seen.extend(step for step, _ in tasks)
        submit(self, tasks)

    monkeypatch.setattr(_dask.Workers, "submit", spy)
    return lambda name: sum(name in step for step in seen)


@pytest.mark.parametrize("name", ["sampled", "skewed", "otf2"])
def test_slices_on_workers_give_the_results_of_one_process(client, runs, name, steps):
    here, there = ranklens.open(runs[name]), ranklens.open(runs[name], client=client)
    assert there.waits().to_dict() == here.waits().to_dict()
    assert steps(b"Sum") > 1
    assert (steps(b"Push") > 1) == (name == "skewed")
    assert_close(there.summary().to_dict(), here.summary().to_dict())


def test_the_planted_cause_is_found_in_slices(client, runs):
    waits = printed("waits", runs["sampled"], "--scheduler", client.scheduler.address)
    assert (waits["causes"][0]["rank"], waits["causes"][0]["function"]) == (1, "rebuild")
    assert "MPI_Wait" not in [own["function"] for own in waits["unjudged_calls"]]


def test_lengthy_many_slices_are_sorted_in_rounds_and_outlive_a_worker(client, tmp_path, steps, monkeypatch):
    run = otf2(tmp_path / "run", "12", "26000", "50")
    monkeypatch.setattr(_dask.Workers, "tasks_per_pass", lambda _: (12, 12))
    client.register_plugin(DieOnce(tmp_path / "killed", 25), name="die")
    assert ranklens.open(run, client=client).waits().to_dict() == printed("waits", run)
    assert steps(b"Sort") > 0
    assert (tmp_path / "killed").exists()


def test_a_run_that_cannot_be_cut_is_read_by_the_client_which_says_why(client, tmp_path):
    for run, cause in [
        (STENCIL, "only OTF2 and recordings"),
        (otf2(tmp_path / "ring", "12", "6000"), "hardly a barrier"),
    ]:
        outcome = program("waits", run, "--scheduler", client.scheduler.address)
        assert outcome.stdout == program("waits", run).stdout
        assert cause in outcome.stderr
        assert "the client read it whole" in outcome.stderr
