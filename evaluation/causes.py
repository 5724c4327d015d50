"""Plants slow steps in a real MPI program, and counts how often `anomalies` gives their causes and functions."""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs.mpi import compiled, mpirun
from benchmarks.measure import PROJECT, build, print_table

# Each kind of delay in slow_steps.c, with what it does and its cause.
KINDS = {
    "work": ("computes", "work"),
    "shared": ("calls the function of every step", "work"),
    "faults": ("touches new pages", "page-faults"),
    "sleep": ("sleeps", "blocked"),
    "write": ("writes to the page cache", "blocked"),
    "sync": ("writes and syncs", "blocked"),
    "rivals": ("loses its core", "preempted"),
}
FUNCTIONS = ["adapt", "balance", "collect"]
MIXED, SINGLE = "two causes of one size", "all with one cause"
RANKS = 2
SLOW_STEPS = 40
# So few steps are slow that they are no mode of their path.
STEPS_APART = 50
SHORTEST, LONGEST = 10, 150
TARGET = 0.9
VERDICTS = ("right", "none", "wrong")

Row = dict[str, str]


@dataclass
class SlowStep:
    step: int
    rank: int
    milliseconds: float
    # Kinds and their functions, which share the time equally.
    parts: list[tuple[str, str]]

    def arguments(self) -> list[str]:
        each = self.milliseconds / len(self.parts)
        return [f"{self.step}:{self.rank}:{kind}:{function}:{each}" for kind, function in self.parts]

    def truth(self) -> tuple[str, str, str]:
        """Its row of the table, its cause and its function. No function is to blame for a lost core."""
        if len(self.parts) > 1:
            return MIXED, "", ""
        [(kind, function)] = self.parts
        return *KINDS[kind], "" if kind == "rivals" else function


def plant(chance: random.Random) -> Iterator[SlowStep]:
    for number in range(1, SLOW_STEPS + 1):
        kinds = [chance.choice(list(KINDS))]
        if chance.random() < 0.2:
            kinds.append(chance.choice([other for other in KINDS if KINDS[other][1] != KINDS[kinds[0]][1]]))
        parts = list(zip(kinds, chance.sample(FUNCTIONS, len(kinds)), strict=True))
        yield SlowStep(number * STEPS_APART, chance.randrange(RANKS), chance.uniform(SHORTEST, LONGEST), parts)


def measure(ranklens: Path, mpi: str, steps: list[SlowStep]) -> Iterator[tuple[SlowStep, Row, bool]]:
    """Each step with its anomaly, which is empty if it was missed, and whether a victim names that."""
    # Not in /tmp, which may be memory.
    with tempfile.TemporaryDirectory(dir=PROJECT / "target") as folder:

        def output(*arguments: object) -> str:
            command = [str(word) for word in (ranklens.resolve(), *arguments)]
            return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

        program = compiled(PROJECT / "evaluation/slow_steps.c", Path(folder), mpi)
        delays = [argument for step in steps for argument in step.arguments()]
        count = (SLOW_STEPS + 1) * STEPS_APART
        printed = output("record", "-o", "run", "--", *mpirun(RANKS, mpi), program, count, *delays)
        origin = json.loads(output("summary", "--json", "run"))["origin"] / 1e9
        rows = list(csv.DictReader(output("anomalies", "--list", "run").splitlines()))
    middles = {int(step): float(time) - origin for step, time in map(str.split, printed.splitlines())}
    awaited = {row["caused_by"] for row in rows if row["cause"] == "waiting"}
    for step in steps:
        own = (row for row in rows if int(row["rank"]) == step.rank)
        found = next(
            (row for row in own if 0 <= middles[step.step] - float(row["start"]) <= float(row["duration"])), {}
        )
        yield step, found, found.get("id") in awaited


def verdict(found: str, truth: str) -> str:
    return "right" if found == truth else "wrong" if found else "none"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="under each MPI")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="list the steps that are not right")
    arguments = parser.parse_args()
    ranklens, chance = build(), random.Random(arguments.seed)
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for mpi in ["openmpi", "mpich"] * arguments.runs:
        for step, row, is_awaited in measure(ranklens, mpi, list(plant(chance))):
            kind, cause, function = step.truth()
            of_cause, of_function = verdict(row.get("cause", ""), cause), verdict(row.get("spent_in", ""), function)
            marks = ["steps", f"cause {of_cause}", f"function {of_function}", *["victim"] * is_awaited]
            for group in [kind] if kind == MIXED else [kind, f"{SINGLE}, {mpi}", SINGLE]:
                tallies[group].update(marks)
            if arguments.verbose and {of_cause, of_function} != {"right"}:
                print(mpi, step, row.get("duration"), row.get("cause"), row.get("spent_in"), file=sys.stderr)

    def cells(group: str) -> list[object]:
        own = tallies[group]
        triples = [" / ".join(str(own[f"{what} {how}"]) for how in VERDICTS) for what in ("cause", "function")]
        return [group, own["steps"], *triples, own["victim"]]

    groups = [*(words for words, _ in KINDS.values()), f"{SINGLE}, openmpi", f"{SINGLE}, mpich", SINGLE, MIXED]
    titles = ["slow step", "planted", "cause right / none / wrong", "function right / none / wrong", "victim folded in"]
    print_table(titles, map(cells, groups))
    return int(tallies[SINGLE]["cause right"] < TARGET * tallies[SINGLE]["steps"])


if __name__ == "__main__":
    sys.exit(main())
