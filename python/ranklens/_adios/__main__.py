"""Writes the raw names and arrays of the ADIOS2 files that the arguments name, for `src/read/tau/helper.rs`."""

import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

COLUMNS = {"event_timestamps": 6, "comm_timestamps": 8, "counter_values": 6}
CELL_SIZE = 8
BP3_FOOTER_SIZE = 56
# For one request to the library, which a damaged file may hold up for ever.
PATIENCE_IN_SECONDS = 120


def say(out: BinaryIO, kind: str, content: object, data: bytes | memoryview = b"") -> None:
    signal.alarm(0)
    out.write(json.dumps({kind: content}).encode() + b"\n")
    out.write(data)
    out.flush()
    signal.alarm(PATIENCE_IN_SECONDS)


def names(reader: Any) -> dict[str, object]:
    attributes = {}
    for key, about in reader.available_attributes().items():
        if about["Type"] == "string":
            value = reader.read_attribute(key)
            attributes[key] = value if isinstance(value, str) else value[0]
    ranks = 0
    if "comm_rank_count" in reader.available_variables():
        ranks = max(0, int(reader.read("comm_rank_count", step_selection=[0, 1]).max()))
    return {"attributes": attributes, "ranks": ranks}


def blocks_of(reader: Any, name: str, path: Path) -> Iterator[Any]:
    """Each rank of a shared file writes its block at the array's start, so the array as a whole is of no use."""
    stored = sum(file.stat().st_size for file in [path, *path.glob("*"), *Path(f"{path}.dir").glob("*")])
    is_bp5 = (path / "mmd.0").exists()
    # Reading counts only the steps in which a variable was written, and so does the list of blocks in BP5 alone.
    count = reader.inquire_variable(name).steps() if is_bp5 else reader.num_steps()
    for step, blocks in enumerate(filter(None, (reader.engine.blocks_info(name, step) for step in range(count)))):
        if not is_bp5 and len({block["Start"] for block in blocks}) < len(blocks):
            raise ValueError(
                "the library cannot tell the ranks of one BP3 or BP4 file apart; "
                "record with TAU_ADIOS2_ONE_FILE=false, or with TAU_ADIOS2_ENGINE=BP5"
            )
        for block in blocks:
            rows, columns = map(int, block["Count"].split(","))
            if columns != COLUMNS[name] or rows * columns * CELL_SIZE > stored:
                raise ValueError(f"{name} cannot have {rows} rows of {columns} columns; the file may be cut")
            if rows > 0:
                yield reader.read(name, block_id=int(block["BlockID"]), step_selection=[step, 1]).astype(
                    "uint64", "C", copy=False
                )


def write_blocks(out: BinaryIO, reader: Any, name: str, path: Path) -> str | None:
    """Returns the fault, if there is one. The other variables may still be read as far as this one was."""
    try:
        for cells in blocks_of(reader, name, path):
            say(out, "block", [name, cells.size], cells.data)
    except Exception as error:
        return plain(error)
    return None


def has_footer(data: Path) -> bool:
    with data.open("rb") as file:
        file.seek(max(0, data.stat().st_size - BP3_FOOTER_SIZE))
        return file.read().startswith(b"ADIOS-BP")


def write_file(out: BinaryIO, adios2: Any, path: Path) -> str | None:
    """Returns the fault, if there is one."""
    try:
        library = adios2.Adios()
        io = library.declare_io("ranklens")
        # The usual transport waits for the rest of a file that is cut. BP3 uses no other.
        io.add_transport("File", {"Library": "stdio"})
        for data in Path(f"{path}.dir").glob(f"{path.name}.[0-9]*"):
            if not has_footer(data):
                return f"{data} lacks its end; it may be cut"
        # In this mode, the library does not wait for a writer that was killed.
        with adios2.Stream(io, str(path), "rra") as reader:
            say(out, "names", names(reader))
            written = reader.available_variables()
            faults = [write_blocks(out, reader, name, path) for name in COLUMNS if name in written]
    except Exception as error:  # The library raises all kinds.
        return plain(error)
    return next(filter(None, faults), None)


def plain(error: Exception) -> str:
    """Without the library's colours, date and names of classes."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    return " ".join(re.sub(r"^.*?ADIOS2 EXCEPTION.*?> : ", "the ADIOS2 library says: ", text, count=1).split())


def main() -> None:
    # The library prints its warnings to standard output.
    out = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        import adios2
    except ImportError as error:
        say(out, "no_library", str(error))
        return
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(PATIENCE_IN_SECONDS)
    for path in sys.argv[1:]:
        say(out, "end", write_file(out, adios2, Path(path)))


if __name__ == "__main__":
    main()
