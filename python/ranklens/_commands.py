"""The commands that take files, or several runs."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Literal, overload

from ranklens import _native
from ranklens._errors import UsageError
from ranklens._requests import StrPath, TimeUnit, ask, ask_cluster, frame, listed
from ranklens._results import Comparison, Counters, Divergence, Scaling
from ranklens._run import ClusterRun, Run

if TYPE_CHECKING:
    from distributed import Client


@overload
def open(path: StrPath, *, strict: bool = False, time_unit: TimeUnit | None = None, client: None = None) -> Run: ...
@overload
def open(path: StrPath, *, strict: bool = False, time_unit: TimeUnit | None = None, client: Client) -> ClusterRun: ...
def open(
    path: StrPath, *, strict: bool = False, time_unit: TimeUnit | None = None, client: Client | None = None
) -> Run | ClusterRun:
    """Reads a file or a folder in any format, or leaves that to the workers of a Dask client.

    Damage is repaired, with a `ProblemWarning`; with `strict`, it is an `InputError`. `time_unit` says what the
    times of a Paje trace count; without it, StarPU's are milliseconds and others seconds.
    """
    if client is None:
        return Run(_native.open(path, strict, time_unit), str(path))
    return ClusterRun(path, strict, client, time_unit)


def _loaded(run: Run | StrPath, time_unit: TimeUnit | None) -> _native.Run:
    """A run that is already open keeps its own unit."""
    return (run if isinstance(run, Run) else open(run, time_unit=time_unit))._native


def _each(runs: Iterable[Run | StrPath]) -> list[Run | StrPath]:
    """A path may be a folder of runs."""
    return [one for run in runs for one in ([run] if isinstance(run, Run) else _native.runs_in(run))]


def compare(
    before: Run | StrPath | list[Run | StrPath],
    after: Run | StrPath | list[Run | StrPath],
    *,
    threshold: float = 10,
    start_up: bool = False,
    time_unit: TimeUnit | None = None,
) -> Comparison:
    """Did the run get slower, by more than `threshold` percent, and why? A side may be a folder or a list of repeats.

    With `start_up`, `MPI_Init` and `MPI_Finalize` count too.
    """
    if not threshold >= 0:
        raise UsageError("the threshold must be a percentage, such as 10")
    sides = [_each(side if isinstance(side, list) else [side]) for side in (before, after)]
    if not all(sides):
        raise UsageError("each side needs a run")
    first, second = ([_loaded(run, time_unit) for run in side] for side in sides)
    request = {"compare": [{"threshold": threshold / 100, "counts_start_up": start_up}, len(first)]}
    runs = first + second
    # The page compares two runs only.
    return Comparison(ask(request, runs), partial(frame, runs, {"page": "compare"}) if len(runs) == 2 else None)


def scaling(
    *runs: Run | StrPath,
    mode: Literal["strong", "weak"] | None = None,
    at: int | None = None,
    time_unit: TimeUnit | None = None,
) -> Scaling:
    """How does the program scale, and what stops it? `at` asks for a forecast for so many ranks."""
    loaded = [_loaded(run, time_unit) for run in _each(runs)]
    found = ask({"scaling": {"mode": mode, "at": at}}, loaded)
    return Scaling(found, partial(frame, loaded, {"page": "scaling"} | ({"mode": mode} if mode else {})))


def diff(
    *runs: Run | StrPath,
    match_ranks: bool = False,
    method: Literal["peers", "meta-score"] = "peers",
    ignore: str | Iterable[str] = (),
    time_unit: TimeUnit | None = None,
    client: Client | None = None,
    **parameters: str,
) -> Divergence:
    """Where do these runs communicate differently? A path may be a folder of runs.

    `ignore` names sites whose data is left out, each as `FILE:LINE` or a function.
    `parameters` are `score` and `distance`, of the method `meta-score`. With a Dask client, runs must be paths.
    """
    request = {"diff": {"match_ranks": match_ranks, "method": method, "ignore": listed(ignore), **parameters}}
    every = _each(runs)
    if client is None:
        loaded = [_loaded(run, time_unit) for run in every]
        return Divergence(ask(request, loaded), partial(frame, loaded, {"page": "diff"}))
    paths = [run for run in every if not isinstance(run, Run)]
    if len(paths) < len(every):
        raise UsageError("workers read the runs themselves; give their paths")
    return Divergence(ask_cluster(request, paths, False, time_unit, client))


def counters(
    file: StrPath,
    *runs: StrPath,
    against: StrPath | None = None,
    phase: str | None = None,
    procs: Iterable[int] = (),
    arch: StrPath | None = None,
    solver: Literal["nnls", "lstsq"] = "nnls",
    trials: int = 2500,
    seed: int = 1,
) -> Counters:
    """Which hardware resource explains a region's loss of efficiency? It takes a table, or runs of several sizes."""
    files = [[file, *runs]] if against is None else [[file, *runs], [against]]
    fitting = {"solver": solver, "trials": trials, "seed": seed}
    request = {"files": files, "phase": phase, "procs": [*procs], "arch": arch, **fitting}
    return Counters(ask({"counters": request}, []), partial(frame, [], {"page": "counters"}, counters=request))
