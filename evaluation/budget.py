"""Computes each cell of a table once, in a process of its own, within a budget of CPU time and memory."""

import json
import multiprocessing
import resource
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

BYTES_PER_GIGABYTE = 10**9
# The first rounds are slow, as they touch new memory. The pace is trusted once they have run this long.
SECONDS_TO_SETTLE = 3


@dataclass(frozen=True)
class Outcome:
    """A cell's figures and their CPU time, or why it has none."""

    figures: dict[str, float]
    seconds: float = 0
    out_of_reach: str | None = None


class TooSlowError(Exception):
    """The work would end after the budget does."""


@dataclass(frozen=True)
class Budget:
    """What one cell may take. Outcomes are kept in the folder, also those that were out of reach."""

    folder: Path
    seconds: int
    gigabytes: int

    def cell(self, name: str, work: Callable[[], dict[str, float]]) -> Outcome:
        file = self.folder / f"{name}.json"
        if not file.exists():
            child = multiprocessing.get_context("fork").Process(target=lambda: keep(self.attempt(work), file))
            child.start()
            child.join()
            if child.exitcode == -signal.SIGXCPU:
                keep(Outcome({}, out_of_reach=f"over {self.seconds} s"), file)
            elif child.exitcode != 0:
                raise SystemExit(f"{name} failed with status {child.exitcode}")
        return Outcome(**json.loads(file.read_text()))

    def attempt(self, work: Callable[[], dict[str, float]]) -> Outcome:
        limits = {
            resource.RLIMIT_CPU: self.seconds,
            resource.RLIMIT_AS: self.gigabytes * BYTES_PER_GIGABYTE,
            resource.RLIMIT_CORE: 0,
        }
        for kind, limit in limits.items():
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
        try:
            figures = work()
        except MemoryError:
            return Outcome({}, out_of_reach=f"over {self.gigabytes} GB")
        except TooSlowError as error:
            return Outcome({}, out_of_reach=str(error))
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Outcome(figures, time.process_time() + children.ru_utime + children.ru_stime)


def keep(outcome: Outcome, file: Path) -> None:
    file.write_text(json.dumps(asdict(outcome)))


def paced(rounds: int) -> Iterator[int]:
    """Counts from 1, and gives up early if the rounds so far show that the rest cannot fit the budget."""
    limit = resource.getrlimit(resource.RLIMIT_CPU)[0]
    began = time.process_time()
    for turn in range(1, rounds + 1):
        yield turn
        spent = time.process_time() - began
        expected = began + spent / turn * rounds
        if limit != resource.RLIM_INFINITY and spent > SECONDS_TO_SETTLE and expected > limit:
            raise TooSlowError(f"needs about {round(expected, -1):.0f} s")
