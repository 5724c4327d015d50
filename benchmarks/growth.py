"""Runs every command on made-up runs of two sizes, and prints what grows faster than the run, or says too much."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from benchmarks.measure import Command, Cost, build, once, output, print_table

STEP = 10
# So much more than the run may a cost grow.
SLACK = 1.5
# Shorter times are mostly noise, and count as this.
LEAST_SECONDS = 0.05
# A busy machine may slow one run, so a time that seems to grow too fast is measured this often.
ATTEMPTS = 3
MOST_LINES = 100
MOST_COLUMNS = 160

# The larger size of each shape: its ranks, or else its steps, tasks, paths, frames, requests or communicators.
SHAPES = {
    **dict.fromkeys(["ranks", "master", "farm", "wild", "coll", "split"], 100_000),
    **dict.fromkeys(["farmlong", "farmrand", "masterlong"], 150_000),
    **dict.fromkeys(["reqs", "reqany"], 100_000),
    **dict.fromkeys(["long", "paths", "comms"], 20_000),
    "deep": 1_000,
}
FORMATS = ["rec", "paje"]
# `other` has another seed. `few` has another number of ranks, which `scaling` needs.
COMMANDS = {
    "summary": "summary {run}",
    "anomalies": "anomalies {run}",
    "waits": "waits {run}",
    "races": "races {run}",
    "diff": "diff {run} {other}",
    "match-ranks": "diff --match-ranks {run} {other}",
    "compare": "compare {run} {other}",
    "scaling": "scaling {few} {run}",
    "report": "report {run} --force -o {out}.html",
    "convert": "convert {run} --to parquet --force -o {out}",
    "dump": "dump {run}",
}
# These write the whole run, or a file.
WRITERS = ("dump", "convert", "report")
FEW_RANKS = 5


@dataclass(frozen=True)
class Inputs:
    """The runs of one shape, format and size."""

    folder: Path

    @classmethod
    def make(cls, make_run: Path, folder: Path, form: str, shape: str, size: int) -> "Inputs":
        folder.mkdir()
        recipes = {"run": (shape, size, 1), "other": (shape, size, 2), "few": ("ranks", FEW_RANKS, 1)}
        commands: list[Command] = [
            [sys.executable, make_run, form, scenario, str(count), folder / name, str(seed)]
            for name, (scenario, count, seed) in recipes.items()
        ]
        with ThreadPoolExecutor() as pool:
            list(pool.map(output, commands))
        return cls(folder)

    def size_in_bytes(self) -> int:
        run = self.folder / "run"
        return sum(file.stat().st_size for file in (run.iterdir() if run.is_dir() else [run]))

    @property
    def printed(self) -> Path:
        """What the last command printed, unless it is one of the writers."""
        return self.folder / "printed"

    def cost(self, ranklens: Path, command: str) -> Cost:
        paths = {name: self.folder / name for name in ("run", "other", "few", "out")}
        whole: Command = [ranklens, *(word.format(**paths) for word in COMMANDS[command].split())]
        with self.printed.open("w") as printed:
            return once(whole) if command in WRITERS else once(whole, printed.fileno())


def faults(ranklens: Path, command: str, small: Inputs, large: Inputs) -> Iterator[str]:
    # A recording spells out each stack, so that of `deep` is itself quadratic.
    limit = SLACK * max(STEP, large.size_in_bytes() / small.size_in_bytes())
    for _ in range(ATTEMPTS):
        before, after = small.cost(ranklens, command), large.cost(ranklens, command)
        slowdown = after.seconds / max(before.seconds, LEAST_SECONDS)
        times = f"{before.seconds:.2f} s to {after.seconds:.2f} s"
        memory = f"{before.megabytes:.0f} MB to {after.megabytes:.0f} MB"
        print(f"  {command}: {times}, {memory}", file=sys.stderr)
        if slowdown <= limit:
            break
    else:
        yield f"{slowdown:.0f} times the time: {times}"
    if after.megabytes > limit * before.megabytes:
        yield f"{after.megabytes / before.megabytes:.0f} times the memory: {memory}"
    lines = large.printed.read_text().splitlines()
    columns = max(map(len, lines), default=0)
    if len(lines) > MOST_LINES or columns > MOST_COLUMNS:
        yield f"{len(lines):,} lines of up to {columns:,} columns"


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.growth", description=__doc__)
    parser.add_argument("make_run", type=Path, help="the script that makes a run: rec|paje SHAPE SIZE OUT SEED")
    for name, choices in (("shapes", list(SHAPES)), ("formats", FORMATS), ("commands", list(COMMANDS))):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--scale", type=float, default=1, help="a factor for all sizes; 1 is up to 100,000 ranks")
    chosen = parser.parse_args()
    if not chosen.make_run.is_file():
        parser.error(f"{chosen.make_run} is no file")
    if chosen.scale * min(SHAPES[shape] for shape in chosen.shapes) < 2 * STEP:
        parser.error("at this scale, a shape would have no size left")
    return chosen


def main() -> None:
    chosen = options()
    ranklens, grid = build(), list(product(chosen.shapes, chosen.formats))
    rows: list[list[str]] = []
    for number, (shape, form) in enumerate(grid, 1):
        least = round(SHAPES[shape] * chosen.scale / STEP)
        sizes = f"{least:,} to {STEP * least:,}"
        print(f"[{number}/{len(grid)}] {form} {shape}, {sizes}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            small, large = (
                Inputs.make(chosen.make_run, Path(folder) / str(size), form, shape, size)
                for size in (least, STEP * least)
            )
            for command in chosen.commands:
                rows += (
                    [f"{form} {shape}", sizes, command, fault] for fault in faults(ranklens, command, small, large)
                )
    if rows:
        print_table(["run", "size", "command", "fault"], rows)
        sys.exit(1)
    print(f"None of {len(grid) * len(chosen.commands)} cases grows too fast, or says too much.")


if __name__ == "__main__":
    main()
