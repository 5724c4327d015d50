"""The pairs of runs of the meta-process graph paper's tables, with its figures, and how they are made."""

import subprocess
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.inputs.mpi import compiled, mpirun
from benchmarks.measure import PROJECT
from evaluation.graphs import EventGraph, shuffle

AUTHORS_GRAPHS = PROJECT.parent / "shared/corpus/event-graphs"
SHARE_LEFT_TO_CHANCE = "0.5"
RUNS = (1, 2)
PROGRAMS = {"message race": "message_race", "AMG2013": "amg", "MCB": "mcb", "mesh": "mesh"}


@dataclass(frozen=True)
class Printed:
    """A row of the paper's table of results."""

    vertices: str = ""
    net_align: str = ""
    auto_encoder: str = ""
    heuristic: str = ""


@dataclass(frozen=True)
class Case:
    """Two runs of an example program or, without iterations, a pair of the author's files."""

    pattern: str
    ranks: int
    iterations: int | None
    paper: Printed = Printed()

    @property
    def name(self) -> str:
        return f"{self.pattern}-{self.ranks}-{self.iterations or 'author'}".replace(" ", "-")

    @property
    def title(self) -> str:
        return self.pattern if self.iterations else f"the author's {self.pattern}"


# Where the paper has the row, the iterations are those that come nearest to its number of vertices.
CASES = [
    Case("AMG2013", 16, 2, Printed("1.6k", "0.10", "0.59", "1")),
    Case("AMG2013", 32, 1, Printed("2.2k", "0.04", "0.52", "1")),
    Case("AMG2013", 64, 20, Printed("330k", "0.02", "0.28", "1")),
    Case("message race", 16, 20, Printed("660", "0.14", "0.87", "1")),
    Case("message race", 32, 16, Printed("1.1k", "0.11", "0.72", "1")),
    Case("message race", 64, 20, Printed("2.8k", "0.10", "0.70", "1")),
    Case("MCB", 16, 83, Printed("320k", "0.005", "0.21", "1")),
    Case("MCB", 32, 100, Printed("770k", "0.001", "0.17", "0.875")),
    Case("MCB", 64, 10, Printed("154k", "0.02", "0.19", "0.938")),
    Case("c-AMG2013", 16, 2, Printed("2.2k", "0.08", "0.46", "1")),
    Case("c-MCB", 16, 67, Printed("270k", "0.02", "0.15", "0.94")),
    Case("c-MCB", 32, 96),
    Case("MCB", 16, 1),
    Case("mesh", 16, 4),
    Case("amg", 4, None),
    Case("race", 16, None, Printed("660", "0.14", "0.87", "1")),
    Case("race", 32, None, Printed("1.1k", "0.11", "0.72", "1")),
]


@dataclass(frozen=True)
class Runs:
    """Makes the shuffled event graphs of each case once, and keeps them in the folder."""

    ranklens: Path
    folder: Path

    def files(self, case: Case) -> list[Path]:
        """The GraphML of both runs."""
        own = self.folder / case.name
        if not own.exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as name:
                scratch = Path(name)
                shuffled = scratch / "shuffled"
                shuffled.mkdir()
                chance = np.random.default_rng(zlib.crc32(case.name.encode()))
                for run, source in zip(RUNS, self.originals(case, scratch), strict=True):
                    shuffle(source, shuffled / f"{run}.graphml", shuffled / f"{run}.npz", chance)
                shuffled.rename(own)
        return [own / f"{run}.graphml" for run in RUNS]

    def graphs(self, case: Case) -> list[EventGraph]:
        return [EventGraph.load(file.with_suffix(".npz")) for file in self.files(case)]

    def originals(self, case: Case, scratch: Path) -> list[Path]:
        if case.iterations is None:
            return [AUTHORS_GRAPHS / f"{case.pattern}-{case.ranks}-run{run}.graphml" for run in RUNS]
        pattern = case.pattern.removeprefix("c-")
        program = compiled(PROJECT / f"examples/programs/{PROGRAMS[pattern]}.c", scratch)
        arguments = [SHARE_LEFT_TO_CHANCE, str(case.iterations), *(["collective"] if pattern != case.pattern else [])]
        # MCB shuffles its own sends, and has no race that delays could bring out.
        flags = ["--force", "--runs", str(len(RUNS)), *([] if pattern == "MCB" else ["--shake"])]
        self.run("record", *flags, "-o", scratch, *mpirun(case.ranks), program, *arguments)
        for run in RUNS:
            self.run("convert", scratch / f"run-{run}", "--to", "graphml", "-o", scratch / f"{run}.graphml")
        return [scratch / f"{run}.graphml" for run in RUNS]

    def run(self, *arguments: str | Path) -> bytes:
        return subprocess.check_output([self.ranklens, *arguments])
