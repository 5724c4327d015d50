"""`from_events`. scripts/test also runs these under the oldest pyarrow that the package allows."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import ranklens

EVENTS = {"time": [0, 1, 3, 3], "event": ["Enter", "enter", "LEAVE", "exit"], "name": ["f", "g", "g", "f"]}
RANKED = {**EVENTS, "Rank": [7] * 4}
MIXED = [1, "two", 3.0, object()]
CATEGORIES = {"event": pl.Categorical, "name": pl.Enum(["f", "g"])}
FRAMES = {
    "dictionary": lambda: RANKED,
    "dictionary with a mixed column": lambda: {**RANKED, "note": MIXED, 5: None},
    "pandas": lambda: pd.DataFrame(RANKED),
    "pandas with categories": lambda: pd.DataFrame(RANKED).astype("category"),
    "pandas with a mixed column": lambda: pd.DataFrame({**RANKED, "note": MIXED}),
    "pandas with columns in its index": lambda: pd.DataFrame({**RANKED, "note": MIXED}).set_index(["time", "note"]),
    "polars": lambda: pl.DataFrame(RANKED),
    "polars with categories": lambda: pl.DataFrame(RANKED).cast(CATEGORIES),
    "polars with a mixed column": lambda: pl.DataFrame({**RANKED, "note": pl.Series(MIXED, dtype=pl.Object)}),
    "duckdb": lambda: duckdb.from_df(pd.DataFrame(RANKED).astype({"name": "category"})),
    "arrow": lambda: pa.table(RANKED),
    "arrow in chunks": lambda: pa.Table.from_batches(pa.table(RANKED).to_batches(max_chunksize=3)),
}


def assert_has_both_calls(frame):
    states = ranklens.from_events(frame, unit="ms").table("states")
    rows = states.select(["container", "value", "start", "end", "depth"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        ("rank-7/thread-0", "f", 0, 0.003, 0),
        ("rank-7/thread-0", "g", 0.001, 0.003, 1),
    ]


@pytest.mark.parametrize("kind", FRAMES)
def test_any_frame_of_events_becomes_a_run(kind):
    assert_has_both_calls(FRAMES[kind]())


@pytest.mark.skipif(not hasattr(pa, "string_view"), reason="this pyarrow has no views of strings")
@pytest.mark.parametrize("kind", ["polars", "polars with categories"])
def test_arrow_that_came_from_polars_becomes_a_run(kind):
    assert_has_both_calls(pa.table(FRAMES[kind]()))


def test_timestamps_keep_their_nanoseconds():
    times = pd.to_datetime([1_700_000_000_000_000_000 + time for time in EVENTS["time"]])
    summary = ranklens.from_events(pd.DataFrame({**EVENTS, "time": times, "rank": 0})).summary().to_dict()
    assert (summary["origin"], summary["end"]) == (1_700_000_000_000_000_000, 3e-9)


def test_a_frame_is_repaired_or_refused_with_the_cause():
    with pytest.warns(ranklens.ProblemWarning) as warnings:
        ranklens.from_events({**EVENTS, "name": ["f", "g", "g", "h"], "rank": [0] * 4})
    assert [str(warning.message).split(",")[0] for warning in warnings] == ["bad-nesting", "never-left"]
    for change, message in [
        ({}, "no column 'rank', but time"),
        ({"rank": [0, 0, 0, -1]}, "'rank' cannot be used"),
        ({"rank": [0] * 3}, "differ in length"),
        ({"rank": [0] * 4, "name": ["f", 1, 2, "f"]}, "'name' cannot be used"),
        ({"rank": [0] * 4, "name": pa.array(["f", None, "g", "f"]).dictionary_encode()}, "1 missing"),
        ({"time": [], "event": [], "name": [], "rank": []}, "no events"),
        ({"rank": [0] * 4, "time": [0, 1, None, 2]}, "1 missing"),
        ({"rank": [0] * 4, "time": [0, 1, 2, float("inf")]}, "'time' cannot be used"),
        ({"rank": [0] * 4, "event": ["enter", "send", "leave", "leave"]}, "'send' is neither"),
    ]:
        with pytest.raises(ranklens.InputError, match=message):
            ranklens.from_events({**EVENTS, **change})
