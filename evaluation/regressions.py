"""Records a program often, with and without a slowdown of 25%, and counts what `compare --check` makes of it."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.inputs.mpi import compiled, mpirun
from benchmarks.measure import PROJECT, build, print_table

FUNCTIONS = ("forces", "sweep", "gather", "branch")
# The rank, and how many steps lie between two delays.
SHAPES = {"on all ranks": (-1, 1), "on one rank": (1, 1), "in five stalls": (0, 20)}
MOST_FALSE, LEAST_FOUND = 0.01, 0.95


def record(ranklens: Path, folder: Path, rounds: int, *, in_a_row: bool) -> None:
    """Each round has three sides of three runs: plain, slowed, and plain again."""
    chance = random.Random(1)
    for mpi in ("openmpi", "mpich"):
        (folder / mpi).mkdir(exist_ok=True)
        compiled(PROJECT / "evaluation/regressing.c", folder / mpi, mpi)
    for number in range(rounds):
        mpi = "openmpi" if number < rounds / 2 else "mpich"
        function, shape = chance.choice(FUNCTIONS), chance.choice([*SHAPES])
        runs = [(place, run) for run in (1, 2, 3) for place in range(3)]
        for place, run in sorted(runs) if in_a_row else runs:
            slowed = function if place == 1 else "none"
            output = folder / f"{number:03}.{place}.{mpi}.{slowed}.{shape}" / f"run-{run}"
            job = [*mpirun(2, mpi), str(folder / mpi / "regressing"), slowed, *map(str, SHAPES[shape])]
            subprocess.run([str(ranklens), "record", "-o", str(output), "--", *job], capture_output=True, check=True)


def judge(ranklens: Path, before: Path, after: Path) -> tuple[bool, str | None, float]:
    """Whether the check fails, the function of the first finding, and the ratio of the times."""
    done = subprocess.run([ranklens, "compare", "--check", "--json", before, after], capture_output=True, check=False)
    found = json.loads(done.stdout)
    times = found["account"]["times"]
    return done.returncode == 3, next((own["function"] for own in found["findings"]), None), times[1] / times[0]


def row(name: str, results: list[tuple[bool, str | None, float]], functions: list[str] | None) -> list[str]:
    ratios = [ratio for *_, ratio in results]
    right = functions and sum(fails and first == own for (fails, first, _), own in zip(results, functions, strict=True))
    spread = f"{min(ratios):.2f}, {statistics.median(ratios):.2f}, {max(ratios):.2f}"
    return [
        name,
        str(len(results)),
        spread,
        str(sum(fails for fails, *_ in results)),
        "" if right is None else str(right),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=52)
    parser.add_argument("--in-a-row", action="store_true", help="record one side after another, not in turn")
    parser.add_argument("--folder", type=Path, help="keep the recordings there, or take those that it has")
    arguments, ranklens = parser.parse_args(), build()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not any(folder.iterdir()):
            record(ranklens, folder, arguments.rounds, in_a_row=arguments.in_a_row)
        sides = sorted(folder.glob("[0-9]*"))
        plain = [side for side in sides if ".none." in side.name]
        near = zip(plain[::2], plain[1::2], strict=True)
        equal = [judge(ranklens, *pair) for a, b in near for pair in [(a, b), (b, a)]]
        rows = [row("equal", equal, None)]
        for shape in SHAPES:
            slowed = [at for at in range(1, len(sides), 3) if sides[at].name.endswith(shape)]
            pairs = [(sides[at + step], sides[at]) for at in slowed for step in (-1, 1)]
            functions = [after.name.split(".")[3] for _, after in pairs]
            rows.append(row(f"slower {shape}", [judge(ranklens, *pair) for pair in pairs], functions))
    print_table(
        ["sides", "pairs", "ratio of times: least, median, most", "fail", "with the right function first"], rows
    )
    planted, found = (sum(int(own[column]) for own in rows[1:]) for column in (1, 4))
    sys.exit(int(rows[0][3]) > MOST_FALSE * len(equal) or found < LEAST_FOUND * planted)


if __name__ == "__main__":
    main()
