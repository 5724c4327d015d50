"""What happened in a parallel run, what was slow, and why two runs differ."""

from ranklens import _adios
from ranklens._bisect import bisect
from ranklens._commands import compare, counters, diff, open, scaling
from ranklens._errors import Error, InputError, ProblemWarning, UsageError
from ranklens._events import from_events
from ranklens._native import VERSION as __version__  # noqa: N811
from ranklens._results import (
    Anomalies,
    Bisection,
    Comparison,
    Counters,
    Divergence,
    Races,
    Result,
    Scaling,
    Summary,
    Waits,
)
from ranklens._run import ClusterRun, Run

__all__ = [
    "Anomalies",
    "Bisection",
    "ClusterRun",
    "Comparison",
    "Counters",
    "Divergence",
    "Error",
    "InputError",
    "ProblemWarning",
    "Races",
    "Result",
    "Run",
    "Scaling",
    "Summary",
    "UsageError",
    "Waits",
    "__version__",
    "bisect",
    "compare",
    "counters",
    "diff",
    "from_events",
    "open",
    "scaling",
]

_adios.register()
