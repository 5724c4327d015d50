"""Measures what `record --contents` adds to a call, beside a memcpy of its data."""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.inputs.mpi import compiled, mpirun
from benchmarks.measure import PROJECT, Bench, Command, Series, flags, output, print_table, set_up

DOUBLE = 8
# Each has its bytes, and how many places its doubles lie apart.
CASES = [(8, 1), (64 << 10, 1), (1 << 20, 1), (16 << 20, 1), (256 << 20, 1), (1 << 20, 2)]


class Seconds(NamedTuple):
    """What the program reports."""

    memcpy: float
    call: float


def check_hashes(bench: Bench) -> None:
    output([bench.ranklens, "convert", "run", "--force", "--to", "csv", "-o", "tables"], bench.scratch)
    with (bench.scratch / "tables/collectives.csv").open() as table:
        hashes = {row["hash_sent"] for row in csv.DictReader(table)} - {""}
    if len(hashes) != 1 or hashes == {"-1"}:
        sys.exit("the data was not hashed")


def row(bench: Bench, program: Path, size: int, stride: int) -> list[str]:
    def recorded(*options: str) -> Seconds:
        record: Command = [bench.ranklens, "record", "--force", "--no-sampling", "-o", "run", *options]
        printed = output([*record, "--", *mpirun(1), program, str(size), str(stride)], bench.scratch)
        return Seconds(*map(float, printed.split()))

    plain, hashed = bench.in_turns({"plain": recorded, "hashed": lambda: recorded("--contents")}).values()
    check_hashes(bench)
    added = Series([run.call for run in hashed]) - Series([run.call for run in plain])
    copying = Series([run.memcpy for run in hashed])
    rates = (f"{times.map(lambda seconds: size / seconds / 1e9):.1f} GB/s" for times in (added, copying))
    microseconds = added.map(lambda seconds: seconds * 1e6)
    return [f"{size:,}", str(stride), f"{microseconds:.1f} µs", *rates, f"{copying / added:.2f}"]


def main() -> None:
    with set_up(flags(__doc__).parse_args()) as bench:
        program = compiled(PROJECT / "benchmarks/hashing.c", bench.scratch)
        rows = [row(bench, program, DOUBLE * bench.scaled(size // DOUBLE), stride) for size, stride in CASES]
    print_table(["bytes", "stride", "added per call", "hashing", "memcpy", "ratio"], rows)


if __name__ == "__main__":
    main()
