"""Measures what `record --contents` adds to a call, beside a memcpy of its data."""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import PROJECT, Command, build, print_table
from benchmarks.mpi import compiled, mpirun

# Each has its bytes, and how many places its doubles lie apart.
CASES = {
    "8 B": (8, 1),
    "64 KiB": (64 << 10, 1),
    "1 MiB": (1 << 20, 1),
    "16 MiB": (16 << 20, 1),
    "256 MiB": (256 << 20, 1),
    "1 MiB, every other double": (1 << 20, 2),
}


def seconds(command: Command, scratch: Path) -> list[float]:
    """Those of a memcpy and of a call."""
    output = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True).stdout
    return [float(word) for word in output.split()]


def check_hashes(ranklens: Path, scratch: Path) -> None:
    convert: Command = [ranklens, "convert", "run", "--force", "--to", "csv", "-o", "tables"]
    subprocess.run(convert, cwd=scratch, capture_output=True, check=True)
    with (scratch / "tables/collectives.csv").open() as table:
        hashes = {row["hash_sent"] for row in csv.DictReader(table)} - {""}
    if len(hashes) != 1 or hashes == {"-1"}:
        sys.exit("the data was not hashed")


def measure(ranklens: Path, program: Path, size: int, stride: int) -> list[str]:
    record: Command = [ranklens, "record", "--force", "--no-sampling", "-o", "run"]
    job: Command = ["--", *mpirun(1), program, str(size), str(stride)]
    _, plain = seconds([*record, *job], program.parent)
    copying, hashed = seconds([*record, "--contents", *job], program.parent)
    check_hashes(ranklens, program.parent)
    added = hashed - plain
    return [
        f"{added * 1e6:.1f} µs",
        f"{size / added / 1e9:.1f} GB/s",
        f"{size / copying / 1e9:.1f} GB/s",
        f"{copying / added:.2f}",
    ]


def main() -> None:
    ranklens = build().resolve()
    with tempfile.TemporaryDirectory() as folder:
        program = compiled(PROJECT / "benchmarks/hashing.c", Path(folder))
        print_table(
            ["data", "added per call", "hashing", "memcpy", "ratio"],
            ([name, *measure(ranklens, program, *case)] for name, case in CASES.items()),
        )


if __name__ == "__main__":
    main()
