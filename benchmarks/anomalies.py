"""Times `ranklens anomalies` on a large shard, on a stream of records, and on a trace."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.grow import grow
from benchmarks.measure import PROJECT, Command, best, build, print_table
from benchmarks.provenance import record, stream, sum_with_unqlite, write_shard

SHARD_RECORDS = 200_000


def shard(ranklens: Path, path: Path) -> None:
    if not path.exists():
        chance = random.Random(1)
        write_shard(path, SHARD_RECORDS, [record(chance, full=True) for _ in range(2000)])
    ours = best({"": [ranklens, "anomalies", path]}, 5)[""]
    began = time.perf_counter()
    total = sum_with_unqlite(path, SHARD_RECORDS)
    theirs = time.perf_counter() - began
    answer = json.loads(subprocess.check_output([ranklens, "anomalies", "--json", path]))
    if (answer["count"], round(answer["severity"] * 1e6)) != (SHARD_RECORDS, total):
        sys.exit("the answers differ")
    row = [
        f"{SHARD_RECORDS:,} records, {path.stat().st_size / 1e9:.2f} GB",
        f"{theirs:.0f} s",
        ours,
        f"{theirs / ours.seconds:.0f}",
    ]
    print_table(["shard", "PyPI's `unqlite`", "`anomalies`", "ratio"], [row])


def streamed(ranklens: Path, scratch: Path) -> None:
    block = scratch / "block.jsonl"
    block.write_bytes(stream(100_000))
    pipe = 'yes "$1" | head -n "$2" | xargs cat | "$0" anomalies - | grep -q "^$3 anomalies"'
    commands: dict[str, Command] = {
        f"{count:,}": ["sh", "-c", pipe, ranklens, block, str(count // 100_000), f"{count:,}"]
        for count in (1_600_000, 16_000_000)
    }
    print_table(["records through a pipe", "`anomalies`"], best(commands, 2).items())


def detected(ranklens: Path, trace: Path) -> None:
    # `dump -c` builds the whole model, and prints only the containers.
    commands: dict[str, Command] = {"reading alone": [ranklens, "dump", "-c", trace]}
    commands |= {
        name: [ranklens, "anomalies", "--detector", name, trace] for name in ("robust", "sstd", "hbos", "copod")
    }
    print_table([f"{trace.stat().st_size / 1e6:.0f} MB of Paje", "time, memory"], best(commands, 5).items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", type=Path, help="a Paje trace [default: the example, grown to 741 MB]")
    parser.add_argument("--shard", type=Path, help="where to keep the generated shard for later runs")
    arguments = parser.parse_args()
    ranklens = build()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        detected(ranklens, arguments.trace or grow(PROJECT / "examples/runs/stencil.trace", scratch / "run.trace", 741))
        streamed(ranklens, scratch)
        shard(ranklens, arguments.shard or scratch / "provdb.0.unqlite")


if __name__ == "__main__":
    main()
