"""Searches for the race that changes a program's answer."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence

from ranklens._errors import InputError, UsageError
from ranklens._requests import StrPath, listed
from ranklens._results import Bisection

WRONG_USAGE = 2


def bisect(
    command: Sequence[StrPath],
    output: StrPath,
    *,
    runs: int = 100,
    file: StrPath | Iterable[StrPath] = (),
    keep: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    tolerance: float | None = None,
    judge: str | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    mpicc: StrPath | None = None,
    resume: bool = False,
    force: bool = False,
) -> Bisection:
    """Which race changes the answer of a command, given as a list of words? Its runs are kept in `output`."""
    if isinstance(command, str):
        raise UsageError('give the command as a list of words, such as ["mpirun", "-np", "4", "./app"]')
    single = {"runs": runs, "tolerance": tolerance, "judge": judge, "timeout": timeout, "seed": seed, "mpicc": mpicc}
    flags = [f"--{name}={value}" for name, value in (single | {"output": output}).items() if value is not None]
    repeated = {"file": file, "keep": keep, "ignore": ignore}
    flags += [f"--{name}={value}" for name, values in repeated.items() for value in listed(values)]
    flags += ["--resume"] * resume + ["--force"] * force
    # A search ends jobs that hang, and must not take the caller's other processes for theirs.
    program = [sys.executable, "-m", "ranklens", "bisect", "--json", *flags, "--", *command]
    with subprocess.Popen(program, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as search:
        try:
            answer, errors = search.communicate()
        except KeyboardInterrupt:
            search.terminate()
            search.communicate()
            raise
    if search.returncode != 0:
        message = errors.decode(errors="replace").strip().removeprefix("error: ")
        raise UsageError(message) if search.returncode == WRONG_USAGE else InputError(message)
    return Bisection(json.loads(answer))
