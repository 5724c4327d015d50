import os
import signal
import threading

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ranklens
from conftest import AMG, CORPUS, PROJECT, STENCIL, assert_loses_no_column, needs_corpus, printed, program

COUNTERS = PROJECT / "examples/counters.csv"
RESULTS = {
    ("summary", STENCIL): lambda: ranklens.open(STENCIL).summary(),
    ("anomalies", STENCIL, "--rank=2-3", "--start=0.02"): lambda: ranklens.open(STENCIL).anomalies(
        rank=range(2, 4), start=0.02
    ),
    ("anomalies", STENCIL, "--detector=sstd", "--sigma=3"): lambda: ranklens.open(STENCIL).anomalies(
        detector="sstd", sigma=3
    ),
    ("waits", STENCIL): lambda: ranklens.open(STENCIL).waits(),
    ("waits", STENCIL, "--phase=PMPI_Waitall"): lambda: ranklens.open(STENCIL).phase("PMPI_Waitall").waits(),
    ("waits", STENCIL, "--phase=PMPI_Waitall", "--rank=1,2", "--start=0.01"): lambda: (
        ranklens.open(STENCIL).part(rank=[1, 2]).phase("PMPI_Waitall").part(start=0.01).waits()
    ),
    ("races", AMG / "run-1"): lambda: ranklens.open(AMG / "run-1").races(),
    ("diff", AMG, "--match-ranks"): lambda: ranklens.diff(AMG, match_ranks=True),
    ("compare", AMG / "run-1", AMG / "run-2"): lambda: ranklens.compare(ranklens.open(AMG / "run-1"), AMG / "run-2"),
    ("scaling", STENCIL, AMG, "--weak"): lambda: ranklens.scaling(STENCIL, AMG, mode="weak"),
    ("counters", COUNTERS, "--against", COUNTERS): lambda: ranklens.counters(COUNTERS, against=COUNTERS),
}


@pytest.mark.parametrize("arguments", RESULTS, ids=lambda arguments: arguments[0])
def test_a_result_is_what_the_program_prints_and_its_tables_lose_no_column(arguments):
    assert_loses_no_column(RESULTS[arguments](), printed(*arguments))


@pytest.mark.parametrize("to", ["parquet", "csv"])
def test_tables_open_in_pandas_polars_and_duckdb_from_memory_and_from_files(tmp_path, to):
    run = ranklens.open(AMG / "run-1")
    assert program("convert", AMG / "run-1", "--to", to, "-o", tmp_path / "tables").returncode == 0
    assert len(list((tmp_path / "tables").glob(f"*.{to}"))) == 18
    for path in (tmp_path / "tables").glob(f"*.{to}"):
        table = run.table(path.stem)
        frames = [table.to_pandas(), pl.DataFrame(table), duckdb.sql("from query_table('table')").pl()]
        frames += [getattr(pd, f"read_{to}")(path), getattr(pl, f"read_{to}")(path), duckdb.sql(f"from '{path}'").pl()]
        for frame in frames:
            assert (list(frame.columns), len(frame)) == (table.column_names, table.num_rows)
            assert "start" not in frame.columns or sorted(frame["start"]) == sorted(table["start"].to_pylist())


@needs_corpus
@pytest.mark.filterwarnings("ignore::ranklens.ProblemWarning")
def test_corpus_negative_fields_are_numbers_in_csv(tmp_path):
    ranklens.open(CORPUS / "paje/netgen-meshing.trace").convert("csv", tmp_path / "tables")
    assert pl.read_csv(tmp_path / "tables/states.csv")["Id"].min() == -1


def test_a_run_is_converted_and_reported_without_changing(tmp_path):
    run = ranklens.open(STENCIL)
    run.convert("parquet", tmp_path / "part", rank="0-1")
    assert ranklens.open(tmp_path / "part").summary().counts["links"] == 300
    assert run.summary().counts == printed("summary", STENCIL)["counts"]
    assert run.anomaly("A1") == printed("anomalies", STENCIL, "--anomaly=A1")
    assert run.table("anomalies", detector="hbos").num_rows == printed("anomalies", STENCIL, "--detector=hbos")["count"]
    run.report(tmp_path / "page.html")
    with pytest.raises(ranklens.UsageError, match="exists"):
        run.report(tmp_path / "page.html")


def test_a_named_unit_of_time_changes_the_words_and_no_number(tmp_path):
    plain, named = ranklens.open(STENCIL), ranklens.open(STENCIL, time_unit="ms")
    assert (plain.time_unit, named.time_unit) == ("s", "ms")
    assert named.table("states") == plain.table("states")
    assert named.waits().to_dict() == printed("waits", STENCIL, "--time-unit=ms")
    assert named.waits().findings != plain.waits().findings
    named.convert("parquet", tmp_path / "tables")
    assert ranklens.open(tmp_path / "tables").time_unit == "ms"
    for command in [ranklens.compare, ranklens.diff]:
        assert command(STENCIL, STENCIL, time_unit="us").to_dict()["time_unit"] == "us"
    for path, unit, message in [(STENCIL, "hours", "logical"), (AMG / "run-1", "ms", "is for Paje")]:
        with pytest.raises(ranklens.UsageError, match=message):
            ranklens.open(path, time_unit=unit)


def test_errors_are_exceptions_with_the_messages_of_the_program(tmp_path):
    with pytest.raises(ranklens.InputError) as caught:
        ranklens.open("no-such.trace")
    assert program("summary", "no-such.trace").stderr == f"error: {caught.value}\n"
    run = ranklens.open(STENCIL)
    for wrong, message in [({"rank": 99}, "no such rank"), ({"detector": "best"}, "robust"), ({"sigmas": 2}, "sigmas")]:
        with pytest.raises(ValueError, match=message):
            run.anomalies(**wrong)
    with pytest.raises(OSError, match="cannot write"):
        run.convert("paje", tmp_path / "no" / "such")

    (tmp_path / "cut").write_bytes(STENCIL.read_bytes()[:100_001])
    with pytest.warns(ranklens.ProblemWarning) as warnings:
        ranklens.open(tmp_path / "cut")
    assert {warning.filename for warning in warnings} == {__file__}
    with pytest.raises(ranklens.InputError, match="strict"):
        ranklens.open(tmp_path / "cut", strict=True)


def test_a_long_call_lets_other_threads_run_and_is_interrupted(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    header, stopped = STENCIL.read_bytes(), []
    # A shell starts background jobs with interrupts ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def write_for_ever():
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
            pipe.write(header)
            os.kill(os.getpid(), signal.SIGINT)
            try:
                while True:
                    pipe.write(b"# more\n" * 10_000)
            except BrokenPipeError:
                stopped.append(True)

    writer = threading.Thread(target=write_for_ever, daemon=True)
    writer.start()
    with pytest.raises(KeyboardInterrupt):
        ranklens.open(tmp_path / "pipe")
    writer.join(60)
    assert stopped


def test_choices_of_a_container_without_calls_leave_the_differences_as_they_are(tmp_path):
    ranklens.open(AMG / "run-2").convert("parquet", tmp_path / "run")
    choices = pa.table({"container_id": [0, 0], "time": [0.1, 0.2], "request": [None, 1]})
    pq.write_table(choices, tmp_path / "run/choices.parquet")
    edited, plain = (ranklens.diff(AMG / "run-1", second) for second in (tmp_path / "run", AMG / "run-2"))
    assert edited.differing_receives == plain.differing_receives > 0


def test_waits_do_not_read_as_none_where_the_input_shows_no_partners():
    events = {"time": [0, 3, 2, 3], "event": ["Enter", "Leave"] * 2, "name": ["MPI_Recv"] * 4, "rank": [0, 0, 1, 1]}
    run = ranklens.from_events(pa.table(events), time="time", event="event", name="name", rank="rank", unit="s")
    waits = run.waits()
    assert waits.headline == "Whether the ranks waited is unknown: 4.00 s in MPI_Recv cannot be judged"
    assert waits.headline in repr(waits)
    assert waits.meanings == {}
    assert (waits.unjudged, waits.unjudged_calls.to_pylist()) == (4, [{"function": "MPI_Recv", "time": 4}])


def test_a_part_has_the_anomalies_and_the_copy_that_the_same_keywords_give(tmp_path):
    run, keywords = ranklens.open(STENCIL), {"rank": "0-3", "start": 0.02}
    part = run.part(**keywords)
    assert part.anomalies().worst == run.anomalies(**keywords).worst
    assert 0 < len(part.table("anomalies")) == part.anomalies().count < run.anomalies().count
    part.convert("paje", tmp_path / "of-part")
    run.convert("paje", tmp_path / "of-run", **keywords)
    assert (tmp_path / "of-part").read_bytes() == (tmp_path / "of-run").read_bytes()
    with pytest.raises(ranklens.UsageError, match="narrow all runs to a window"):
        ranklens.compare(part, run)
