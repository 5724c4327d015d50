"""Times rivals in the same way: after checking that they agree, in turns, and equally often."""

import argparse
import functools
import importlib.util
import json
import math
import operator
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

PROJECT = Path(__file__).resolve().parent.parent
# The command of the Python package.
INSTALLED = Path(sys.executable).with_name("ranklens")
Command = Sequence[str | Path]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Cost:
    """What one run of a command took."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


@dataclass(frozen=True)
class Series:
    """A figure of each round. It is shown as its median, with the quartiles.

    Two series are combined round by round, since the machine's speed drifts.
    """

    values: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def map(self, change: Callable[[float], float]) -> "Series":
        return Series([change(value) for value in self.values])

    def __sub__(self, other: "Series") -> "Series":
        return Series(list(map(operator.sub, self.values, other.values)))

    def __truediv__(self, other: "Series") -> "Series":
        return Series(list(map(operator.truediv, self.values, other.values)))

    def __format__(self, form: str) -> str:
        if len(self.values) == 1:
            return format(self.median, form)
        low, median, high = statistics.quantiles(self.values, method="inclusive")
        return f"{median:{form}} ({low:{form}} to {high:{form}})"


@dataclass(frozen=True)
class Costs:
    """What a command took in all rounds. Its memory is the largest of any."""

    seconds: Series
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


@dataclass(frozen=True)
class Match:
    """A job that both ranklens and a peer do. `check` ends the benchmark if their answers differ."""

    job: str
    peer: str
    ours: Command
    theirs: Command
    check: Callable[[], None]


@dataclass(frozen=True)
class Bench:
    """The settings of one run of a benchmark."""

    ranklens: Path
    rounds: int
    scale: float
    inputs: Path
    scratch: Path

    def scaled(self, full_size: int) -> int:
        return math.ceil(full_size * self.scale)

    def input(self, name: str, write: Callable[[Path], object]) -> Path:
        """Makes a file or a folder, unless an earlier run has. The name must tell the size."""
        path = self.inputs / name
        if not path.exists():
            progress(f"making {path}")
            # An interrupted run must not leave half an input under its name.
            with tempfile.TemporaryDirectory(dir=self.inputs) as unfinished:
                write(Path(unfinished) / name)
                (Path(unfinished) / name).rename(path)
        return path

    def in_turns(self, trials: Mapping[str, Callable[[], Result]]) -> dict[str, list[Result]]:
        """The trials take turns, so that a busy spell of the machine hits all of them."""
        results: dict[str, list[Result]] = {name: [] for name in trials}
        for turn in range(1, self.rounds + 1):
            for name, trial in trials.items():
                results[name].append(trial())
                progress(f"  round {turn} of {self.rounds}, {name}: {results[name][-1]}")
        return results

    def series(self, trials: Mapping[str, Callable[[], float]]) -> dict[str, Series]:
        """For trials that time only a part of their work."""
        return {name: Series(values) for name, values in self.in_turns(trials).items()}

    def costs(self, commands: Mapping[str, Command]) -> dict[str, Costs]:
        results = self.in_turns({name: functools.partial(once, command) for name, command in commands.items()})
        return {
            name: Costs(Series([cost.seconds for cost in costs]), max(cost.megabytes for cost in costs))
            for name, costs in results.items()
        }

    def print_ratios(self, matches: Iterable[Match]) -> None:
        titles = ["job", "peer", "its cost", "ours", "its time over ours", "our memory over its"]
        print_table(titles, [self._play(match) for match in matches])

    def _play(self, match: Match) -> list[object]:
        progress(f"{match.job}, against {match.peer}")
        # The check also brings the input into the cache.
        match.check()
        theirs, ours = self.costs({"peer": match.theirs, "ranklens": match.ours}).values()
        ratio = f"{theirs.seconds / ours.seconds:.2f}"
        progress(f"  ratio: {ratio}")
        return [match.job, match.peer, theirs, ours, ratio, f"{ours.megabytes / theirs.megabytes:.2f}"]


def flags(description: str | None, rounds: int = 5) -> argparse.ArgumentParser:
    """Those that every benchmark has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=rounds, help="how often each side runs [default: %(default)s]")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of what the benchmark makes")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the inputs here, for later runs")
    return parser


@contextmanager
def set_up(arguments: argparse.Namespace, program: Path | None = None) -> Iterator[Bench]:
    if arguments.rounds <= 0 or arguments.scale <= 0:
        sys.exit("--rounds and --scale must be positive")
    _require_gnu_time()
    ranklens = require(program or build())
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (arguments.inputs or Path(scratch) / "inputs").resolve()
        inputs.mkdir(parents=True, exist_ok=True)
        yield Bench(ranklens, arguments.rounds, arguments.scale, inputs, Path(scratch))


def chosen(names: Sequence[str], among: Mapping[str, Result]) -> list[Result]:
    """No name means all."""
    if unknown := set(names) - set(among):
        sys.exit(f"there is no {' or '.join(sorted(unknown))}; choose among {', '.join(among)}")
    return [among[name] for name in names or among]


def build() -> Path:
    """Builds the optimised program and returns its path, unless RANKLENS names another one."""
    if "RANKLENS" in os.environ:
        return Path(os.environ["RANKLENS"])
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=PROJECT, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")) / "release" / "ranklens"


def require(program: str | Path) -> Path:
    return Path(shutil.which(program) or sys.exit(f"this benchmark needs the program {program}")).absolute()


def python_peer(script: str, library: str) -> Command:
    """The command of a script in `peers`."""
    if not importlib.util.find_spec(library):
        sys.exit(f"this benchmark needs {library}: pip install -r benchmarks/requirements.txt")
    return [sys.executable, PROJECT / f"benchmarks/peers/{script}.py"]


@functools.cache
def _require_gnu_time() -> None:
    if not shutil.which("time") or subprocess.run(["time", "--version"], capture_output=True, check=False).returncode:
        sys.exit("the benchmarks need GNU time, to measure memory")


def once(command: Command, stdout: int = subprocess.DEVNULL) -> Cost:
    """Runs a command with its output sent to /dev/null, or to another open file.

    GNU time reports the peak memory, because a child of Python would start from Python's own.
    """
    _require_gnu_time()
    began = time.perf_counter()
    result = _run(["time", "--format=%M", *command], stdout)
    seconds = time.perf_counter() - began
    return Cost(seconds, int(result.stderr.split()[-1]) * 1024 / 1e6)


def output(command: Command, folder: Path | None = None) -> str:
    return _run(command, subprocess.PIPE, folder).stdout


def answer(command: Command) -> Any:
    return json.loads(output(command))


def _run(command: Command, stdout: int, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{shlex.join(map(str, command))} failed: {result.stderr}")
    return result


def count_rows(command: Command, separator: bytes) -> Counter[bytes]:
    """How many lines begin with each word, in an output that is too large to hold."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        counts = Counter(line.partition(separator)[0] for line in process.stdout)
    if process.returncode != 0:
        sys.exit(f"{shlex.join(map(str, command))} failed")
    return counts


def agree(what: str, ours: Any, theirs: Any, tolerance: float = 0) -> None:
    """Ends the benchmark unless the answers are equal, or numbers within a relative tolerance."""
    if not (math.isclose(ours, theirs, rel_tol=tolerance) if tolerance else ours == theirs):
        sys.exit(f"the answers differ on {what}: {ours} against {theirs}")


def size_of(path: Path) -> str:
    files = path.rglob("*") if path.is_dir() else [path]
    return f"{sum(file.stat().st_size for file in files) / 1e6:,.1f} MB"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table."""
    for row in (titles, ["---"] * len(titles), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
