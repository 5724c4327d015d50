"""Made-up Chimbuko records: full-sized ones in a shard, and compact ones as a stream."""

import json
import random
from pathlib import Path
from typing import Any

from unqlite import UnQLite

from benchmarks.measure import Bench, Command, output

EPOCH = 1_700_000_000_000_000
RANKS = 42
SHARD = "provdb.0.unqlite"
RECORDS_PER_BLOCK = 100_000


def record(chance: random.Random, *, full: bool) -> dict[str, Any]:
    """A full one has the fields and the size (7 kB) of the records of a real XGC run."""
    start, time, rank = EPOCH + chance.randrange(10**9), int(chance.lognormvariate(6, 2)), chance.randrange(RANKS)
    function = int(chance.paretovariate(0.5)) % 240
    names = [
        f"function_{function}()",
        f"caller_{chance.randrange(4)}",
        *(f"level_{n}" for n in range(8 if full else 1)),
    ]
    essentials = {"entry": start, "func": names[0], "rid": rank, "runtime_exclusive": time, "runtime_total": time}
    if not full:
        return {"call_stack": [{"func": name} for name in names], **essentials}

    def frame(name: str) -> dict[str, Any]:
        event = f"{rank}:3:{chance.randrange(10**5)}"
        return {
            "entry": start,
            "event_id": event,
            "exit": start + time,
            "fid": function,
            "func": name,
            "is_anomaly": True,
        }

    message = dict.fromkeys(["bytes", "pid", "rid", "src", "tag", "tar", "tid"], 1) | {"timestamp": start}
    window = {
        "comm_window": [{**message, "execdata_key": "0:3:17", "type": "SEND"}] * 7,
        "exec_window": [frame(names[0]) | {"parent_event_id": "0:3:1704"} for _ in range(21)],
    }
    statistics = dict.fromkeys(["accumulate", "count", "kurtosis", "maximum", "mean", "minimum", "stddev"], 14.25)
    rest = {"event_window": window, "exit": start + time, "func_stats": statistics, "pid": 0, "tid": 0}
    return dict(sorted({"call_stack": [frame(name) for name in names], **essentials, **rest}.items()))


def write_shard(path: Path, count: int, like: list[dict[str, Any]]) -> None:
    """Repeats the given records, through PyPI's unqlite."""
    for first in range(0, count, 10_000):
        with UnQLite(str(path)) as database:
            anomalies = database.collection("anomalies")
            anomalies.create()
            for index in range(first, min(count, first + 10_000), 100):
                anomalies.store([like[at % len(like)] for at in range(index, min(count, index + 100))])


def shard(bench: Bench, count: int) -> Path:
    def write(folder: Path) -> None:
        folder.mkdir()
        chance = random.Random(1)
        write_shard(folder / SHARD, count, [record(chance, full=True) for _ in range(2000)])

    return bench.input(f"shard-{count}", write) / SHARD


def write_lines(path: Path, count: int) -> None:
    chance = random.Random(1)
    with path.open("w") as out:
        out.writelines(json.dumps(record(chance, full=False), separators=(",", ":")) + "\n" for _ in range(count))


def piped(bench: Bench, count: int, *arguments: str | Path) -> Command:
    """Runs ranklens with so many compact records, as JSON Lines, on its standard input."""
    block = bench.input(f"records-{RECORDS_PER_BLOCK}.jsonl", lambda path: write_lines(path, RECORDS_PER_BLOCK))
    blocks, rest = divmod(count, RECORDS_PER_BLOCK)
    pipe = f'{{ for _ in $(seq {blocks}); do cat "$0"; done; head -n {rest} "$0"; }} | "$@"'
    return ["sh", "-c", pipe, block, bench.ranklens, *arguments]


def tables(bench: Bench, count: int) -> Path:
    """The same records in Parquet."""
    return bench.input(
        f"anomalies-{count}", lambda path: output(piped(bench, count, "convert", "-", "--to", "parquet", "-o", path))
    )
