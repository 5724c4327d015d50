"""TAU's ADIOS2 output: files that are written here as TAU's plugin writes them, and real ones."""

import os
import subprocess
import tarfile

import adios2
import numpy as np
import pytest
import ranklens
from conftest import CORPUS, PROGRAM, needs_corpus, printed

START = 1_700_000_000_000_000
TYPES = ["ENTRY", "EXIT", "SEND", "RECV"]
TIMERS = ["main [{app.c} {3,0}]", "work", "MPI_Send()", "MPI_Recv()", "MPI_Barrier()"]
MAIN, WORK, SEND, RECV, BARRIER = TIMERS
TAG, SIZE, NOBODY = 100_000, 2**33, 2**64 - 2

# In milliseconds. Rank 1 waits 30 for a message, and rank 0 waits 20 in a barrier. Calls touch.
CALLS = [
    [(WORK, 0, 40), (SEND, 40, 41), (SEND, 41, 42), (SEND, 42, 43), (BARRIER, 50, 71)],
    [(RECV, 10, 41), (RECV, 41, 45), (WORK, 45, 70), (BARRIER, 70, 71)],
]
# The type, tag, peer, size and time.
MESSAGES = [
    [("SEND", TAG, 1, SIZE, 40), ("SEND", TAG, 1, 8, 41), ("SEND", TAG, NOBODY, 8, 42)],
    [("RECV", TAG, 0, SIZE, 41), ("RECV", TAG, 0, 8, 45)],
]


def tables(rank, timers):
    events = [("ENTRY", MAIN, 0)]
    for name, start, end in CALLS[rank]:
        events += [("ENTRY", name, start), ("EXIT", name, end)]
    events.append(("EXIT", MAIN, 80))
    rows = {
        "event_timestamps": [(TYPES.index(kind), timers.index(name), time) for kind, name, time in events],
        "comm_timestamps": [(TYPES.index(kind), *rest) for kind, *rest in MESSAGES[rank]],
        "counter_values": [(0, 7 + rank, 75)],
    }
    return {name: [(0, rank, 0, *row[:-1], START + 1000 * row[-1]) for row in own] for name, own in rows.items()}


def write(path, engine, ranks, timers=TIMERS, *, is_gathered=False):
    """A step for every 25 ms, so that some lack a table. Each rank has a block of its own, unless they are gathered."""
    library = adios2.Adios()
    io = library.declare_io("TAU trace data")
    io.set_engine(engine)
    labels = {"timer": timers, "event_type": TYPES, "counter": ["Heap"]}
    with adios2.Stream(io, str(path), "w") as stream:
        for step in range(4):
            stream.begin_step()
            for kind, names in labels.items() if step == 1 else []:
                for number, name in enumerate(names):
                    stream.write_attribute(f"{kind} {number}", name)
            for rank in ranks if step == 0 else []:
                stream.write_attribute(f"MetaData:{rank}:0:Hostname", "north")
            stream.write("comm_rank_count", np.array(2, np.int32))
            stream.write("timer_event_count", np.array(0, np.uint64))
            for name in tables(0, timers):
                blocks = [
                    [row for row in tables(rank, timers)[name] if (row[-1] - START) // 25_000 == step] for rank in ranks
                ]
                for rows in filter(None, [[row for own in blocks for row in own]] if is_gathered else blocks):
                    cells = np.array(rows, np.uint64)
                    stream.write(name, cells, cells.shape, [0, 0], cells.shape)
            stream.end_step()
    return path


def write_ranks(folder, engine):
    """Each rank numbers the timers by itself."""
    return [write(folder / f"tau-app-{rank}.bp", engine, [rank], TIMERS[rank:] + TIMERS[:rank]) for rank in (0, 1)]


def assert_has_the_truth(run):
    patterns = run.waits().patterns
    assert (patterns["late_sender"], patterns["wait_at_barrier"]) == pytest.approx((0.03, 0.02))
    links = sorted((row["start"], row["end"], row["tag"], row["bytes"]) for row in run.table("links").to_pylist())
    assert links == [(0.04, 0.041, TAG, SIZE), (0.041, 0.045, TAG, 8)]
    assert sorted(run.table("variables")["value"].to_pylist()) == [7, 8]
    assert run.table("states").num_rows == 2 + len(CALLS[0] + CALLS[1])
    assert set(run.table("containers")["host"].to_pylist()) == {None, "north"}


@pytest.mark.parametrize("engine", ["BP3", "BP4", "BP5"])
def test_each_engine_gives_the_planted_run(tmp_path, engine):
    outputs = write_ranks(tmp_path, engine)
    run = ranklens.open(tmp_path, strict=True)
    assert_has_the_truth(run)
    assert printed("waits", outputs[1]) == run.waits().to_dict()


def test_one_file_for_all_ranks_is_read_where_the_library_can(tmp_path):
    assert_has_the_truth(ranklens.open(write(tmp_path / "gathered.bp", "BP3", [0, 1], is_gathered=True), strict=True))
    with pytest.warns(ranklens.ProblemWarning, match="shared-names"):
        assert_has_the_truth(ranklens.open(write(tmp_path / "five.bp", "BP5", [0, 1])))
    with pytest.raises(ranklens.InputError, match="TAU_ADIOS2_ONE_FILE"):
        ranklens.open(write(tmp_path / "four.bp", "BP4", [0, 1]))


@pytest.mark.parametrize(
    ("engine", "data"), [("BP3", "tau-app-0.bp.dir/tau-app-0.bp.0"), ("BP5", "tau-app-0.bp/data.0")]
)
def test_a_rank_whose_data_is_cut_is_reported(tmp_path, engine, data):
    write_ranks(tmp_path, engine)
    os.truncate(tmp_path / data, 70)
    assert {"missing-rank", "unreadable-file"} <= {row["kind"] for row in printed("summary", tmp_path)["problems"]}


@pytest.mark.parametrize(
    ("stand_in", "message"),
    [("raise ImportError", "pip install adios2"), ("import os\ndef Adios(): os._exit(1)", "crashed")],
)
def test_a_library_that_is_absent_or_dies_is_a_refusal(tmp_path, stand_in, message):
    (tmp_path / "adios2.py").write_text(stand_in)
    command, environment = [PROGRAM, "summary", write_ranks(tmp_path, "BP5")[0]], {"PYTHONPATH": str(tmp_path)}
    outcome = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert (outcome.returncode, message in outcome.stderr) == (1, True), outcome.stderr


@needs_corpus
def test_real_output_has_the_calls_and_messages_of_its_paje_form(tmp_path):
    with tarfile.open(CORPUS / "chimbuko/tau-heat2d-bp3.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    ours, theirs = (ranklens.open(path, strict=True) for path in (tmp_path, CORPUS / "paje/tau-heat2d.trace"))

    def calls(run):
        rows = run.table("states").to_pylist()
        return sorted((round(row["start"] * 1e6), round(row["end"] * 1e6), row["value"], row["depth"]) for row in rows)

    def routes(run):
        return sorted((row["sender"], row["receiver"]) for row in run.table("links").to_pylist())

    assert (len(calls(ours)), calls(ours)) == (13_827, calls(theirs))
    assert (len(routes(ours)), routes(ours)) == (3_094, routes(theirs))
    assert ours.waits().patterns == pytest.approx(theirs.waits().patterns, rel=1e-3)
