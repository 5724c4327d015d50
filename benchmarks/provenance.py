"""Made-up Chimbuko records: full-sized ones in a shard, and compact ones as a stream."""

import json
import random
from pathlib import Path
from typing import Any

from unqlite import UnQLite

EPOCH = 1_700_000_000_000_000
RANKS = 42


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


def sum_with_unqlite(path: Path, count: int) -> int:
    """The peer: the summed exclusive time. Reopening keeps the library's memory in bounds."""
    total = 0
    for first in range(0, count, 10_000):
        with UnQLite(str(path)) as database:
            anomalies = database.collection("anomalies")
            total += sum(
                anomalies.fetch(index)["runtime_exclusive"] for index in range(first, min(count, first + 10_000))
            )
    return total


def stream(count: int) -> bytes:
    """Compact records as JSON Lines."""
    chance = random.Random(1)
    return "".join(json.dumps(record(chance, full=False), separators=(",", ":")) + "\n" for _ in range(count)).encode()
