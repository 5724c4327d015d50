"""Times whole commands, and checks that rivals give the same answer."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    """What one run of a command took."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def build() -> Path:
    """Builds the optimised program and returns its path, unless RANKLENS names another one."""
    if "RANKLENS" in os.environ:
        return Path(os.environ["RANKLENS"])
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=PROJECT, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")) / "release" / "ranklens"


def once(command: Command) -> Cost:
    """Runs a command with its output sent to /dev/null.

    GNU time reports the peak memory, because a child of Python would start from Python's own.
    """
    began = time.perf_counter()
    result = subprocess.run(
        ["time", "--format=%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False
    )
    seconds = time.perf_counter() - began
    if result.returncode != 0:
        sys.exit(f"{command} failed: {result.stderr}")
    return Cost(seconds, int(result.stderr.split()[-1]) * 1024 / 1e6)


def best(commands: Mapping[str, Command], rounds: int) -> dict[str, Cost]:
    """The least time and the most memory of each command.

    The commands take turns, so that a busy spell of the machine hits all of them.
    """
    costs = [{name: once(command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: Cost(min(turn[name].seconds for turn in costs), max(turn[name].megabytes for turn in costs))
        for name in commands
    }


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table."""
    for row in (titles, ["---"] * len(titles), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
