"""Commands over the pieces of a run, on Dask."""

import json
import os
import random
import subprocess
import sys
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest
import ranklens
from conftest import AMG, CORPUS, PROGRAM, PROJECT, STENCIL, DieOnce, needs_corpus, printed, program
from distributed import Client
from simulated.real import LAUNCHERS

pytestmark = pytest.mark.filterwarnings("ignore::ranklens.ProblemWarning")


@pytest.fixture(scope="module")
def runs(tmp_path_factory, sampled):
    folder, chance = tmp_path_factory.mktemp("runs"), random.Random(1)
    subprocess.run(
        ["/usr/bin/python3", PROJECT / "tests/programs/write_otf2.py", folder / "otf2", "12", "50"], check=True
    )
    subprocess.run(["/usr/bin/python3", PROJECT / "tests/programs/write_samples.py", folder / "contexts"], check=True)
    ranklens.open(sampled).convert("parquet", folder / "stored samples")
    (folder / "shards").mkdir()
    for shard in range(11):
        names = [[f"f{chance.randrange(shard + 2)}", f"g{chance.randrange(3)}"] for _ in range(200)]
        records = [
            {"func": stack[0], "call_stack": [{"func": name} for name in stack], "pid": shard % 2, "rid": 20 - shard}
            | {"entry": 1.7e15 + chance.randrange(10**8), "runtime_total": chance.randrange(1, 10**5)}
            for stack in names
        ]
        (folder / "shards" / f"{shard}.json").write_text(json.dumps(records))
    ranklens.open(STENCIL).convert("parquet", folder / "parquet")
    ranklens.open(folder / "shards").convert("parquet", folder / "stored")
    others = {"recording": AMG / "run-1", "paje": STENCIL, "sampled": sampled}
    return {path.name: path for path in folder.iterdir()} | others


def without_waits(anomalies, is_sampled=False):
    """Only one process pairs the messages, says whom a call waited for, and finds the causes in a sampled run."""
    findings = [own["text"].split(", at ")[0] for own in anomalies["findings"] if not is_sampled]
    problems = [own for own in anomalies["problems"] if own["kind"] not in ("unmatched-message", "read-in-pieces")]
    causes = ["waited_for", "cause", "caused_by", "spent_in", "differences", "figures", "usual_figures"]
    worst = [own | dict.fromkeys(causes) for own in anomalies["worst"]]
    return anomalies | {"worst": worst, "findings": findings, "problems": problems}


def problem_kinds(result):
    return {own["kind"] for own in result.to_dict()["problems"]}


def rows(folder, table):
    # Paths and instances are numbered in the order in which they are met.
    found = pq.read_table(folder / f"{table}.parquet").to_pylist()
    return sorted(str(row | {"path_id": 0, "instance": 0}) for row in found)


def assert_same_as_in_one_process(path, client, scratch):
    here, there = ranklens.open(path), ranklens.open(path, client=client)
    assert there.summary().to_dict() == here.summary().to_dict()
    for selection in [{}, {"bins": "decades", "start": 1e-5}]:
        found = [without_waits(run.anomalies(**selection).to_dict(), here.summary().sampled) for run in (there, here)]
        assert found[0] == found[1]
    for cut in [{"start": 1e-5, "end": 50}, {}]:
        here.convert("parquet", scratch / "here", force=True, **cut)
        there.convert("parquet", scratch / "there", force=True, **cut)
        facts = ["collectives", "choices", "polls", "operations", "communicators"]
        sampled = ["samples", "stacks", "stretches", "counts", "phases"]
        for table in ["containers", "states", "links", "events", "variables", *facts, *sampled, "anomalies"]:
            assert rows(scratch / "there", table) == rows(scratch / "here", table), table
    converted = ranklens.open(scratch / "there")
    assert converted.summary().to_dict() | {"format": 0} == here.summary().to_dict() | {"format": 0}
    assert sorted(path.name for path in scratch.iterdir()) == ["here", "there"]


@pytest.mark.parametrize(
    "name", ["otf2", "recording", "shards", "parquet", "stored", "paje", "contexts", "sampled", "stored samples"]
)
def test_pieces_give_the_results_of_one_process(client, runs, name, tmp_path):
    assert_same_as_in_one_process(runs[name], client, tmp_path)


@pytest.mark.parametrize("name", ["otf2", "recording", "shards", "sampled"])
def test_lengthy_bundles_of_pieces_give_the_results_of_one_process(client, runs, name, tmp_path, monkeypatch):
    monkeypatch.setattr("ranklens._dask.Workers.tasks_per_pass", lambda _: (12, 2))
    assert_same_as_in_one_process(runs[name], client, tmp_path)


@needs_corpus
def test_lengthy_corpus_archives_and_shards_give_the_results_of_one_process(client, tmp_path):
    anchors = sorted((CORPUS / "otf2").rglob("*.otf2"))
    assert anchors
    for path in [*anchors, CORPUS / "chimbuko/xgc/provdb.0.unqlite.xz"]:
        if "clock-skew" in problem_kinds(ranklens.open(path).summary()):
            there = ranklens.open(path, client=client)
            assert "read-in-pieces" in problem_kinds(there.anomalies()) - problem_kinds(there.summary())
        else:
            assert_same_as_in_one_process(path, client, tmp_path)


@pytest.mark.parametrize("steps", [2, 9])
def test_a_killed_worker_changes_nothing(client, runs, steps, tmp_path):
    client.wait_for_workers(2)
    client.register_plugin(DieOnce(tmp_path / "killed", steps), name="die")
    ranklens.open(runs["otf2"], client=client).convert("parquet", tmp_path / "there")
    assert (tmp_path / "killed").exists()
    ranklens.open(runs["otf2"]).convert("parquet", tmp_path / "here")
    for table in ["states", "links", "collectives", "anomalies"]:
        assert rows(tmp_path / "there", table) == rows(tmp_path / "here", table)


def test_the_commands_reach_a_scheduler(client, runs, tmp_path):
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    address = ["--scheduler", client.scheduler.address]
    assert printed("diff", AMG, *address) == printed("diff", AMG) == ranklens.diff(AMG, client=client).to_dict()
    assert printed("anomalies", runs["shards"], *address) == printed("anomalies", runs["shards"])
    summary = printed("summary", runs["otf2"], "--scheduler", tmp_path / "scheduler.json")
    assert summary["profile"] == printed("summary", runs["otf2"])["profile"]
    assert program("convert", runs["otf2"], "--to=csv", "-o", tmp_path / "csv", *address).returncode == 0
    assert len((tmp_path / "csv/links.csv").read_text().splitlines()) == 1 + 12 * 50


def test_data_is_compared_and_ignored_on_a_cluster_as_in_memory(client, tmp_path):
    source = PROJECT / "tests/programs/answers.c"
    subprocess.run(["mpicc.openmpi", "-g", "-O1", source, "-o", "app"], cwd=tmp_path, check=True)
    settings = os.environ | {"RANKLENS_CACHE": str(tmp_path / "cache"), "MPIEXEC_TIMEOUT": "120"}
    runs = [tmp_path / "a", tmp_path / "b"]
    for variant, run in enumerate(runs):
        job = ["mpirun.openmpi", *LAUNCHERS["openmpi"].split(), "-np", "3", "./app", "timed", str(variant)]
        command = [PROGRAM, "record", "--contents", "-o", run, "--", *job]
        subprocess.run(command, cwd=tmp_path, env=settings, stdin=subprocess.DEVNULL, check=True)
    for ignore, causes in [([], ["shift", "report_time"]), ("report_time", ["shift"])]:
        found = ranklens.diff(*runs, ignore=ignore)
        assert [site["function"] for site in found.sites.to_pylist() if site["kind"] == "data"] == causes
        assert ranklens.diff(*runs, ignore=ignore, client=client).to_dict() == found.to_dict()
    with pytest.raises(ranklens.UsageError, match="report_time"):
        ranklens.diff(*runs, ignore=["report"], client=client)


def test_what_a_cluster_cannot_do_is_refused(client, tmp_path):
    (tmp_path / "nonsense").write_text("Dear reader,\n")
    ranklens.open(STENCIL).convert("chrome", tmp_path / "chrome")
    for name, message in [
        ("nonsense", "this is no Paje trace"),
        ("chrome", "convert it to Parquet"),
        ("none", "No such"),
    ]:
        with pytest.raises(ranklens.InputError, match=message):
            ranklens.open(tmp_path / name, client=client).summary()
    with pytest.raises(ranklens.UsageError, match="robust"):
        ranklens.open(STENCIL, client=client).anomalies(detector="hbos")


def test_workers_take_a_named_unit_of_time(client, tmp_path):
    run = ranklens.open(STENCIL, time_unit="ms", client=client)
    assert without_waits(run.anomalies().to_dict()) == without_waits(printed("anomalies", STENCIL, "--time-unit=ms"))
    assert run.summary().to_dict()["time_unit"] == "ms"
    run.convert("parquet", tmp_path / "tables")
    assert ranklens.open(tmp_path / "tables", client=client).summary().to_dict()["time_unit"] == "ms"
    assert ranklens.diff(STENCIL, STENCIL, time_unit="us", client=client).to_dict()["time_unit"] == "us"


@contextmanager
def dask_process(role, *arguments, has_ranklens):
    hide = "" if has_ranklens else "import sys; sys.modules['ranklens'] = None; "
    code = f"{hide}from distributed.cli.dask_{role} import main; main()"
    loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with subprocess.Popen([sys.executable, "-c", code, *loopback, *arguments]) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("lacking", ["scheduler", "worker"])
def test_lengthy_a_part_of_the_cluster_without_ranklens_is_named(lacking, tmp_path):
    file = tmp_path / "scheduler.json"
    with (
        dask_process("scheduler", "--port=0", f"--scheduler-file={file}", has_ranklens=lacking != "scheduler"),
        dask_process("worker", "--no-nanny", f"--scheduler-file={file}", has_ranklens=lacking != "worker"),
        Client(scheduler_file=file, timeout=120, set_as_default=False) as client,
    ):
        client.wait_for_workers(1, timeout=120)
        with pytest.raises(ranklens.UsageError, match=f"the Dask {lacking} .*cannot import ranklens"):
            ranklens.diff(AMG, client=client)
        outcome = program("summary", AMG / "run-1", "--scheduler", file)
        assert outcome.returncode == 2
        assert f"the Dask {lacking} " in outcome.stderr
