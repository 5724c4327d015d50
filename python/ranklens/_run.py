"""One run: in memory, or in pieces on a cluster."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

from ranklens import _native
from ranklens._errors import UsageError
from ranklens._requests import StrPath, TimeUnit, ask, ask_cluster, encode, frame, listed
from ranklens._results import Anomalies, Races, Summary, Waits

if TYPE_CHECKING:
    import pyarrow as pa
    from distributed import Client

TableName = Literal[
    "containers",
    "types",
    "states",
    "links",
    "events",
    "variables",
    "collectives",
    "choices",
    "polls",
    "operations",
    "communicators",
    "samples",
    "stacks",
    "stretches",
    "counts",
    "phases",
    "call_paths",
    "anomalies",
]
Detector = Literal["robust", "sstd", "hbos", "copod"]
Ranks = int | str | Iterable[int] | None


def _settings(detector: Detector, parameters: dict[str, float]) -> dict[str, object]:
    return {"detector": detector, **parameters}


def _ranks(ranks: Ranks) -> str | None:
    if isinstance(ranks, Iterable) and not isinstance(ranks, str):
        return ",".join(map(str, ranks))
    return None if ranks is None else str(ranks)


class _AnyRun(ABC):
    @abstractmethod
    def _ask(self, request: object) -> Any: ...

    def _view(self, state: dict[str, str], settings: object = None) -> Callable[[], str] | None:
        return None

    def summary(self) -> Summary:
        """What is in this run, and where did the time go?"""
        return Summary(self._ask("summary"), self._view({"page": "overview"}))

    def anomalies(
        self,
        *,
        function: str | None = None,
        path: str | None = None,
        rank: Ranks = None,
        start: float | None = None,
        end: float | None = None,
        min_severity: float | None = None,
        bins: Literal["tenths", "decades"] = "tenths",
        detector: Detector = "robust",
        **parameters: float,
    ) -> Anomalies:
        """Which calls took abnormally long? `parameters` are those of Chimbuko's detectors, such as `sigma`."""
        settings = _settings(detector, parameters)
        selection = {"function": function, "path": path, "rank": _ranks(rank), "start": start, "end": end}
        found = self._ask({"anomalies": [settings, {**selection, "min_severity": min_severity, "bins": bins}]})
        state = {"page": "sunburst", "bins": bins}
        if function and len(found["functions"]) == 1:
            state["function"] = found["functions"][0]["name"]
        return Anomalies(found, self._view(state, settings))

    def waits(self) -> Waits:
        """Who waited for whom, what caused it, and what is on the critical path?"""
        return Waits(self._ask("waits"), self._view({"page": "waits"}))

    def convert(
        self,
        to: Literal["parquet", "csv", "paje", "chrome", "graphml", "folded"],
        output: StrPath,
        *,
        start: float | None = None,
        end: float | None = None,
        rank: Ranks = None,
        types: str | Iterable[str] = (),
        force: bool = False,
    ) -> None:
        """Writes the run, or part of it, as tables or in another format."""
        cut = {"start": start, "end": end, "rank": _ranks(rank), "types": listed(types)}
        self._ask({"convert": {"format": to, "output": output, "force": force, "cut": cut}})


class Run(_AnyRun):
    """A run in memory, from `ranklens.open` or `ranklens.from_events`. In a notebook, it shows its timeline."""

    def __init__(self, native: _native.Run, name: str) -> None:
        self._native, self._name = native, name
        self._ask("problems")

    def phase(self, name: str) -> Run:
        """The run narrowed to a phase that `MPI_Pcontrol` marked, or to the time within a function."""
        narrowed = copy(self)
        narrowed._native = self._native.phase(name)
        return narrowed

    def part(self, *, start: float | None = None, end: float | None = None, rank: Ranks = None) -> Run:
        """The run narrowed to a window of time and to some ranks. Causes are still found in all of it.

        Its phase stays, and so does what an earlier call set and this one does not.
        """
        if not all(time is None or math.isfinite(time) for time in (start, end)):
            raise UsageError("start and end must be finite times; leave one out for an open end")
        narrowed = copy(self)
        narrowed._native = self._native.part(encode({"start": start, "end": end, "rank": _ranks(rank)}))
        return narrowed

    def _ask(self, request: object) -> Any:
        return ask(request, [self._native])

    def _view(self, state: dict[str, str], settings: object = None) -> Callable[[], str]:
        return partial(frame, [self._native], state, settings)

    @property
    def time_unit(self) -> TimeUnit:
        """What the times of its tables and results count."""
        return self._native.time_unit()

    def table(self, name: TableName, *, detector: Detector = "robust", **parameters: float) -> pa.Table:
        """One of the tables that `convert` writes. The detector is for `anomalies` and `call_paths`."""
        import pyarrow as pa

        if name not in get_args(TableName):
            raise UsageError(f"there is no table '{name}'; choose from {', '.join(get_args(TableName))}")
        return pa.table(_native.table(self._native, name, encode(_settings(detector, parameters))))

    def anomaly(self, identifier: str, *, detector: Detector = "robust", **parameters: float) -> dict[str, Any]:
        """The anomaly with an id such as `A17` in full, as `--anomaly` gives it."""
        return dict(self._ask({"anomaly": [_settings(detector, parameters), identifier]}))

    def races(self) -> Races:
        """Which receives could have got another message?"""
        return Races(self._ask("races"), self._view({"page": "timeline"}))

    def report(self, output: StrPath, *, force: bool = False, source: bool = True) -> None:
        """Writes the page as one HTML file. Without `source`, it holds no source text."""
        self._ask({"page": [{}, None, {"output": output, "force": force, "source": source}]})

    def __repr__(self) -> str:
        return f"<ranklens.Run {self._name}>"

    def _repr_html_(self) -> str:
        return self._view({"page": "timeline"})()


class ClusterRun(_AnyRun):
    """A run that Dask's workers read piece by piece, anew for each command."""

    def __init__(self, path: StrPath, strict: bool, client: Client, time_unit: TimeUnit | None = None) -> None:
        self._path, self._strict, self._client, self._time_unit = path, strict, client, time_unit

    def _ask(self, request: object) -> Any:
        return ask_cluster(request, [self._path], self._strict, self._time_unit, self._client)

    def __repr__(self) -> str:
        return f"<ranklens.ClusterRun {self._path}>"
