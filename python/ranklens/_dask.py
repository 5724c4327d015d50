"""Runs the steps of one job as tasks of Dask. What they do, and in which order, is decided in Rust."""

from __future__ import annotations

import operator
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING

from ranklens import _native
from ranklens._errors import InputError, UsageError

if TYPE_CHECKING:
    from distributed import Client, Future

Handle = tuple[int, int]
# Enough to even out the threads' work. Each task costs the one scheduler some milliseconds.
TASKS_PER_THREAD = 2
# So many cost it little, and a small cluster needs little memory for each.
FEW_TASKS = 256


def ranklens_step(step: bytes, inputs: list[bytes], version: str) -> list[bytes]:
    if version != _native.VERSION:
        raise UsageError(f"a worker has ranklens {_native.VERSION}, and the client {version}; install the same")
    return _native.perform(step, inputs)


def _require_ranklens(client: Client) -> None:
    """Dask's own words for a missing module are "lost dependencies", or a failure to deserialize."""
    # Where ranklens is missing, only a function of the standard library can run.
    probe = (pkgutil.resolve_name, "ranklens._native:VERSION")
    try:
        client.run_on_scheduler(*probe)
    except ImportError as error:
        raise _missing("the Dask scheduler", error) from None
    for address, outcome in client.run(*probe, on_error="return").items():
        if isinstance(outcome, ImportError):
            raise _missing(f"the Dask worker at {address}", outcome)


def _missing(where: str, error: ImportError) -> UsageError:
    advice = f"install ranklens {_native.VERSION} for the scheduler and all workers, and start them again"
    return UsageError(f"{where} cannot import ranklens ({error}); {advice}")


class Workers:
    """Results stay on the workers, and Dask computes again what a lost one held."""

    def __init__(self, client: Client, *, closes_client: bool = False) -> None:
        self._client, self._closes_client = client, closes_client
        self._tasks: dict[int, Future] = {}
        self._outputs: dict[Handle, Future] = {}
        self._batch_of: list[range] = []

    def tasks_per_pass(self) -> tuple[int, int]:
        """The least and the most."""
        least = TASKS_PER_THREAD * max(1, int(sum(self._client.nthreads().values())))
        return least, max(least, FEW_TASKS)

    def submit(self, tasks: list[tuple[bytes, list[Handle]]]) -> None:
        if not self._batch_of:
            _require_ranklens(self._client)
        self._pick([handle for _, handles in tasks for handle in handles])
        steps = [step for step, _ in tasks]
        inputs = [[self._outputs[handle] for handle in handles] for _, handles in tasks]
        batch = range(len(self._batch_of), len(self._batch_of) + len(tasks))
        self._batch_of += [batch] * len(tasks)
        if tasks:
            futures = self._client.map(ranklens_step, steps, inputs, version=_native.VERSION, pure=False)
            self._tasks.update(zip(batch, futures, strict=True))

    def fetch(self, handle: Handle) -> bytes:
        # The same output of the whole batch is wanted next, and one request for each would be slow.
        task, place = handle
        if handle not in self._outputs:
            self._pick([(other, place) for other in self._batch_of[task]])
        return bytes(self._outputs[handle].result())

    def forget(self, tasks: list[int]) -> None:
        """Dask frees their outputs once the tasks that take them are done."""
        for task in tasks:
            del self._tasks[task]
        self._outputs = {handle: future for handle, future in self._outputs.items() if handle[0] in self._tasks}

    def close(self) -> None:
        futures, self._outputs, self._tasks = [*self._tasks.values(), *self._outputs.values()], {}, {}
        if unfinished := [future for future in futures if not future.done()]:
            self._client.cancel(unfinished)
        if self._closes_client:
            self._client.close()

    def _pick(self, handles: list[Handle]) -> None:
        """Makes single outputs tasks of their own, so that the others need not travel with them."""
        fresh = sorted(set(handles) - self._outputs.keys())
        if fresh:
            tasks, places = [self._tasks[task] for task, _ in fresh], [place for _, place in fresh]
            picked = self._client.map(operator.getitem, tasks, places, pure=False, priority=1)
            self._outputs.update(zip(fresh, picked, strict=True))


def connect(address: str) -> Workers:
    """Takes a scheduler's address, or the file in which it has written that."""
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    if address.endswith(".json") and not Path(address).is_file():
        raise InputError(f"{address}: there is no such scheduler file")
    try:
        client = Client(scheduler_file=address) if Path(address).is_file() else Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there: {error}") from None
    return Workers(client, closes_client=True)
