"""Counts how often `replay` repeats a seeded random program's answer, and `bisect` finds the sites that change it."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.inputs.mpi import compiled, mpirun
from benchmarks.measure import PROJECT, Command, build, print_table

MPIS = ("openmpi", "mpich")
SITES, RANKS, BUDGET = 16, 4, 30
LEAST_RIGHT = 0.95
# How the answer depends on the sites, as racing_sites.c is told.
KINDS = {"one site": "either", "two sites": "either", "two sites together": "both"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout


def count_replays(ranklens: Path, jobs: dict[str, Command], programs: int, folder: Path) -> bool:
    tally: Counter[tuple[str, str]] = Counter()
    for seed in range(1, programs + 1):
        mpi, run = MPIS[seed % len(MPIS)], folder / "run"
        job = [*jobs[mpi], str(seed), "2", "all"]
        recorded = output_of(ranklens, "record", "--force", "--shake", "--no-sampling", "-o", run, "--", *job)
        tally[mpi, "programs"] += 1
        tally[mpi, "replay"] += output_of(ranklens, "replay", run, "--", *job) == recorded
        tally[mpi, "plain"] += output_of(*job) == recorded
    rows = ([mpi, *(tally[mpi, what] for what in ("programs", "replay", "plain"))] for mpi in MPIS)
    print_table(["MPI", "programs", "the replay gives the recorded answer", "a plain run does"], rows)
    return all(tally[mpi, "replay"] == tally[mpi, "programs"] for mpi in MPIS)


def count_searches(ranklens: Path, job: Command, programs: int, folder: Path) -> bool:
    tally: Counter[tuple[str, str]] = Counter()
    runs: dict[str, list[int]] = {kind: [] for kind in KINDS}
    for seed in range(1, programs + 1):
        kind = list(KINDS)[seed % len(KINDS)]
        first, second = random.Random(seed).sample(range(SITES), 2)
        guilty = [str(first), str(first if kind == "one site" else second)]
        search: Command = [ranklens, "bisect", "--json", "--force", "--runs", str(BUDGET), "-o", folder / "search"]
        found = json.loads(output_of(*search, "--", *job, str(seed), "2", KINDS[kind], *guilty))
        blamed, cleared = (
            {site["function"].removeprefix("site_") for site in found["sites"] if site["changes_answer"] is verdict}
            for verdict in (True, False)
        )
        tally[kind, "right"] += blamed == set(guilty)
        tally[kind, "innocent"] += len(blamed - set(guilty))
        tally[kind, "cleared"] += len(cleared & set(guilty))
        runs[kind].append(found["runs"])
        if blamed != set(guilty):
            print(f"seed {seed}, {kind} {guilty}: {found['headline']}", file=sys.stderr)
    counts = ("right", "innocent", "cleared")
    rows = (
        [kind, len(own), *(tally[kind, what] for what in counts), f"{statistics.median(own):.0f}, {max(own)}"]
        for kind, own in runs.items()
    )
    titles = ["what matters", "programs", "right", "innocent sites blamed", "guilty ones cleared", "runs: median, most"]
    print_table(titles, rows)
    is_often_right = sum(tally[kind, "right"] for kind in KINDS) >= LEAST_RIGHT * programs
    return is_often_right and not any(tally[kind, "innocent"] for kind in KINDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["replay", "bisect"])
    parser.add_argument("--programs", type=int, default=100)
    arguments, ranklens = parser.parse_args(), build().resolve()
    with tempfile.TemporaryDirectory() as name:
        folder, jobs = Path(name), dict[str, Command]()
        for mpi in MPIS:
            (folder / mpi).mkdir()
            jobs[mpi] = [*mpirun(RANKS, mpi), compiled(PROJECT / "evaluation/racing_sites.c", folder / mpi, mpi)]
        if arguments.command == "replay":
            return int(not count_replays(ranklens, jobs, arguments.programs, folder))
        return int(not count_searches(ranklens, jobs["openmpi"], arguments.programs, folder))


if __name__ == "__main__":
    sys.exit(main())
