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
    `thread` is used if there is one. Other columns are ignored, whatever they hold.
    """
    import pyarrow as pa

    if unit not in NANOSECONDS:
        raise UsageError(f"there is no unit '{unit}'; choose from {', '.join(NANOSECONDS)}")
    frame = _columns(events)
    converters = {
        "time": (time, lambda column: _nanoseconds(column, NANOSECONDS[unit])),
        "enters": (event, _enters),
        "name": (name, lambda column: column.cast(pa.large_string())),
        "rank": (rank, lambda column: column.cast(pa.uint32())),
    }
    if thread is not None or "thread" in map(str.lower, frame):
        converters["thread"] = (thread or "thread", lambda column: column.cast(pa.uint32()))
    columns = {role: _converted(frame, title, convert) for role, (title, convert) in converters.items()}
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("the frame's columns differ in length")
    if len(columns["time"]) == 0:
        raise InputError("the frame has no events")
    columns.setdefault("thread", pa.repeat(pa.scalar(0, pa.uint32()), len(columns["time"])))
    table = pa.table(columns)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return Run(_native.from_events(sink.getvalue().to_pybytes()), "events")


def _columns(events: Any) -> dict[str, Any]:
    """The columns by title, each as its library has it: one that is not used need not suit Arrow."""
    import pyarrow as pa

    if hasattr(events, "get_columns"):  # Polars
        return {column.name: column for column in events.get_columns()}
    if hasattr(events, "items"):  # A dictionary, or pandas, whose index may hold columns too.
        levels = events.index.names if hasattr(events, "index") else []
        indexed = [(title, events.index.get_level_values(title)) for title in levels if title is not None]
        return {str(title): column for title, column in [*indexed, *events.items()]}
    table = pa.table(events)
    return dict(zip(table.column_names, table.columns, strict=True))


def _converted(frame: dict[str, Any], title: str, convert: Any) -> pa.ChunkedArray:
    import pyarrow as pa

    matches = [own for own in frame if own.lower() == title.lower()]
    if not matches:
        raise InputError(f"the frame has no column '{title}', but {', '.join(frame)}")
    try:
        column = _as_arrow(frame[title if title in matches else matches[0]])
        if column.null_count:
            raise InputError(f"the column '{title}' has {column.null_count} missing values")
        return convert(column)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the column '{title}' cannot be used: {error}") from None


def _as_arrow(column: Any) -> pa.ChunkedArray:
    import pyarrow as pa

    # Asked in this way, Polars gives the types that every pyarrow knows.
    own = column.to_arrow() if hasattr(column, "to_arrow") else column
    arrow = own if isinstance(own, pa.Array | pa.ChunkedArray) else pa.array(own)
    chunks = arrow.chunks if isinstance(arrow, pa.ChunkedArray) else [arrow]
    return pa.chunked_array([_decoded(chunk) for chunk in chunks] or [[]])


def _decoded(array: pa.Array) -> pa.Array:
    """Without categories and views of strings, which few of Arrow's functions take."""
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):
        return _decoded(array.dictionary).take(array.indices)
    if str(array.type) == "string_view":
        # Before version 18, pyarrow cannot even cast them.
        can_cast = int(pa.__version__.split(".")[0]) >= 18
        return array.cast(pa.large_string()) if can_cast else pa.array(array.to_pylist(), pa.large_string())
    return array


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
