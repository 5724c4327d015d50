"""Asks the Rust code, in JSON."""

from __future__ import annotations

import html
import inspect
import json
import os
import traceback
import warnings
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlencode

from ranklens import _dask, _native
from ranklens._errors import ProblemWarning

if TYPE_CHECKING:
    from distributed import Client

StrPath = str | os.PathLike[str]
TimeUnit = Literal["s", "ms", "us", "ns", "logical"]


def listed(values: StrPath | Iterable[StrPath]) -> list[StrPath]:
    """One text or path counts as a list of one."""
    return [values] if isinstance(values, str | os.PathLike) else [*values]


def encode(request: object) -> str:
    """Takes paths, and NumPy's numbers and arrays, too."""
    return json.dumps(request, default=lambda value: value.tolist() if hasattr(value, "tolist") else os.fspath(value))


def _depth_of_caller() -> int:
    """A warning should name the user's line."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return sum(1 for _ in takewhile(lambda frame: frame.f_globals.get("__package__") == __package__, frames))


def _unpack(reply: str) -> Any:
    answer, problems = json.loads(reply)
    for problem in problems:
        warnings.warn(problem, ProblemWarning, stacklevel=_depth_of_caller())
    return answer


def ask(request: object, runs: Sequence[_native.Run]) -> Any:
    return _unpack(_native.answer(encode(request), runs))


def ask_cluster(
    request: object, paths: Sequence[StrPath], strict: bool, time_unit: TimeUnit | None, client: Client
) -> Any:
    with closing(_dask.Workers(client)) as workers:
        return _unpack(_native.answer_on_cluster(encode(request), paths, strict, time_unit, workers))


def frame(runs: Sequence[_native.Run], state: dict[str, str], settings: object = None, counters: object = None) -> str:
    """The report in a frame of its own, opened at a state. Without the base, its links would lead to the notebook."""
    start = f'<head><base href="about:srcdoc"><script>location.hash = "{urlencode(state)}"</script>'
    page = ask({"page": [settings or {}, counters, None]}, runs).replace("<head>", start, 1)
    return f'<iframe title="ranklens" style="width:100%;height:760px;border:0" srcdoc="{html.escape(page)}"></iframe>'
