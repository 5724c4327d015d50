"""A run from a data frame."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from ranklens import _native
from ranklens._errors import InputError, UsageError
from ranklens._run import Run

if TYPE_CHECKING:
    import pyarrow as pa

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
ENTERS, LEAVES = ["enter", "entry", "begin"], ["leave", "exit", "end"]


def from_events(
    events: Any,
    *,
    time: str = "time",
    event: str = "event",
    name: str = "name",
    rank: str = "rank",
    thread: str | None = None,
    unit: Literal["s", "ms", "us", "ns"] = "s",
) -> Run:
    """Builds a run from a frame of pandas, Polars, DuckDB or Arrow, or from a dictionary of columns.

    The keywords name its columns. An event is `enter` or `leave` (or `entry` and `exit`, or `begin` and `end`), in any
    case. Times are numbers in `unit`, or timestamps. Events of one thread and one instant keep their order. A column
    `thread` is used if there is one.
    """
    import pyarrow as pa

    if unit not in NANOSECONDS:
        raise UsageError(f"there is no unit '{unit}'; choose from {', '.join(NANOSECONDS)}")
    table = pa.table(events)
    if table.num_rows == 0:
        raise InputError("the frame has no events")
    if thread is None and "thread" not in map(str.lower, table.column_names):
        table = table.append_column("thread", pa.repeat(0, table.num_rows))
    converters = [
        (time, lambda column: _nanoseconds(column, NANOSECONDS[unit])),
        (event, _enters),
        (name, lambda column: column.cast(pa.large_string())),
        (rank, lambda column: column.cast(pa.uint32())),
        (thread or "thread", lambda column: column.cast(pa.uint32())),
    ]
    columns = pa.table(
        [_converted(table, title, convert) for title, convert in converters],
        names=["time", "enters", "name", "rank", "thread"],
    )
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, columns.schema) as writer:
        writer.write_table(columns)
    return Run(_native.from_events(sink.getvalue().to_pybytes()), "events")


def _converted(table: pa.Table, title: str, convert: Any) -> pa.ChunkedArray:
    import pyarrow as pa

    matches = [own for own in table.column_names if own.lower() == title.lower()]
    if not matches:
        raise InputError(f"the frame has no column '{title}', but {', '.join(table.column_names)}")
    column = table[title if title in matches else matches[0]]
    if column.null_count:
        raise InputError(f"the column '{title}' has {column.null_count} missing values")
    try:
        return convert(column)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"the column '{title}' cannot be used: {error}") from None


def _nanoseconds(times: pa.ChunkedArray, per_unit: int) -> pa.ChunkedArray:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_timestamp(times.type) or pa.types.is_duration(times.type):
        times, per_unit = times.cast(pa.int64()), NANOSECONDS[times.type.unit]
    if pa.types.is_integer(times.type):
        return pc.multiply_checked(times.cast(pa.int64()), per_unit)
    return pc.round(pc.multiply(times.cast(pa.float64()), float(per_unit))).cast(pa.int64())


def _enters(events: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow as pa
    import pyarrow.compute as pc

    words = pc.utf8_lower(pc.utf8_trim_whitespace(events.cast(pa.large_string())))
    if others := set(pc.unique(words).to_pylist()) - {*ENTERS, *LEAVES}:
        raise ValueError(f"'{min(others)}' is neither 'enter' nor 'leave'; drop such rows")
    return pc.is_in(words, pa.array(ENTERS, pa.large_string()))
