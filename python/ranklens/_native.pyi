from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import final

from ranklens._dask import Workers
from ranklens._requests import TimeUnit

__all__ = [
    "VERSION",
    "Run",
    "answer",
    "answer_on_cluster",
    "from_events",
    "open",
    "perform",
    "read_adios_with",
    "run_command_line",
    "runs_in",
    "table",
]

VERSION: str

@final
class Run:
    def time_unit(self) -> TimeUnit: ...
    def phase(self, name: str) -> Run: ...
    def part(self, crop: str) -> Run: ...

def open(path: str | PathLike[str], strict: bool, time_unit: TimeUnit | None) -> Run: ...
def from_events(stream: bytes) -> Run: ...
def table(run: Run, name: str, settings: str) -> object: ...
def read_adios_with(python: str, script: str) -> None: ...
def runs_in(path: str | PathLike[str]) -> list[Path]: ...
def answer(request: str, runs: Sequence[Run]) -> str: ...
def answer_on_cluster(
    request: str, paths: Sequence[str | PathLike[str]], strict: bool, time_unit: TimeUnit | None, workers: Workers
) -> str: ...
def perform(step: bytes, inputs: Sequence[bytes]) -> list[bytes]: ...
def run_command_line(arguments: Sequence[str], connect: Callable[[str], Workers]) -> int: ...
