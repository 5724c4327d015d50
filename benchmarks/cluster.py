"""Times Dask on loopback: one worker against two, on a run several times their memory limit.

It measures the package that is installed, so install an optimised one first.
"""

import json
import os
import resource
import sys
import time
from pathlib import Path

from distributed import Client
from ranklens import _dask, _native

from benchmarks.inputs import archives
from benchmarks.measure import INSTALLED, Bench, Command, agree, answer, flags, print_table, set_up, size_of

RANKS, STEPS, MEMORY_LIMIT = 256, 18_000, "700MB"


class Scales(_dask.Workers):
    """Notes how many tasks the scheduler gets, and what the client fetches."""

    fetched = tasks = 0

    def fetch(self, handle: _dask.Handle) -> bytes:
        output = super().fetch(handle)
        self.fetched += len(output)
        return output

    def _pick(self, handles: list[_dask.Handle]) -> None:
        self.tasks += len(set(handles) - self._outputs.keys())
        super()._pick(handles)

    def submit(self, tasks: list[tuple[bytes, list[_dask.Handle]]]) -> None:
        self.tasks += len(tasks)
        super().submit(tasks)


def requests(scratch: Path) -> dict[str, str]:
    convert = {"format": "parquet", "output": str(scratch / "tables"), "force": True, "cut": {}}
    every = {
        "summary": "summary",
        "waits": "waits",
        "anomalies": {"anomalies": [{}, {}]},
        "convert": {"convert": convert},
    }
    return {name: json.dumps(request) for name, request in every.items()}


def seconds(request: str, run: Path, workers: _dask.Workers) -> float:
    began = time.perf_counter()
    _native.answer_on_cluster(request, [run], False, None, workers)
    return time.perf_counter() - began


def cluster(workers: int, limit: str | None) -> Client:
    # A scheduler serves HTTP even without a dashboard, and two cannot share the default port.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=workers, threads_per_worker=1, memory_limit=limit, **loopback)


def check(bench: Bench, run: Path, client: Client) -> None:
    for name in ("summary", "waits"):
        command: Command = [bench.ranklens, name, "--json", run]
        agree(name, answer(command), answer([*command, "--scheduler", client.scheduler.address]))


def gain(bench: Bench, request: str, run: Path, small: Client, large: Client) -> list[str]:
    """The times leave out the client's start."""
    one, two = bench.series(
        {
            "1 worker": lambda: seconds(request, run, _dask.Workers(small)),
            "2 workers": lambda: seconds(request, run, _dask.Workers(large)),
        }
    ).values()
    return [f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}"]


def unlimited(bench: Bench, run: Path) -> None:
    jobs = requests(bench.scratch)
    with cluster(1, None) as small, cluster(2, None) as large:
        check(bench, run, large)
        rows = [[f"`{name}`", *gain(bench, request, run, small, large)] for name, request in jobs.items()]
        print_table([f"{size_of(run)} of OTF2", "1 worker", "2 workers", "gain"], rows)
        for name in ("summary", "waits", "anomalies"):
            scales = Scales(large)
            seconds(jobs[name], run, scales)
            print(f"{name} took {scales.tasks:,} tasks, and the client fetched {scales.fetched / 1e6:.1f} MB.\n")


def limited(bench: Bench, run: Path) -> None:
    convert: Command = ["--to=parquet", "--force", "-o", bench.scratch / "tables"]
    jobs: dict[str, Command] = {"summary": [], "waits": [], "anomalies": [], "convert": convert}
    with cluster(2, MEMORY_LIMIT) as client:
        processes, rows = client.run(os.getpid), []
        for name, options in jobs.items():
            alone: Command = [bench.ranklens, name, *options, run]
            costs = bench.costs({name: alone, "on workers": [*alone, "--scheduler", client.scheduler.address]})
            rows.append([f"`{name}`", *costs.values()])
        peak = max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values()) * 1024
        if processes != client.run(os.getpid):
            sys.exit("a worker was restarted")
    print_table([f"{size_of(run)} of OTF2", "one process", f"2 workers of {MEMORY_LIMIT}; the client's memory"], rows)
    print(f"Under the limit, a worker took at most {peak / 1e6:.0f} MB.")


def main() -> None:
    with set_up(flags(__doc__).parse_args(), INSTALLED) as bench:
        run = archives.ring(bench, RANKS, STEPS, barrier_every=10)
        unlimited(bench, run)
        limited(bench, run)


if __name__ == "__main__":
    main()
