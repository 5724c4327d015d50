"""Times Dask on loopback: one worker against two, on a run several times their memory limit.

It measures the package that is installed, so install an optimised one first.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from distributed import Client
from ranklens import _dask, _native

from benchmarks.measure import PROJECT, Command, best, print_table

PROGRAM = Path(sys.executable).with_name("ranklens")
RANKS, STEPS, MEMORY_LIMIT = 256, 18_000, "400MB"


class Scales(_dask.Workers):
    """Notes what the client fetches, and what stays on the workers."""

    fetched = held = 0

    def fetch(self, handle: _dask.Handle) -> bytes:
        output = super().fetch(handle)
        self.fetched += len(output)
        return output

    def close(self) -> None:
        sizes = self._client.map(lambda outputs: sum(map(len, outputs)), self._tasks)
        self.held += sum(self._client.gather(sizes))
        super().close()


def commands(run: Path, scratch: Path, *more: str) -> dict[str, Command]:
    convert: Command = ["convert", "--to=parquet", "--force", "-o", scratch / "tables"]
    jobs: dict[str, Command] = {"summary": ["summary"], "anomalies": ["anomalies"], "convert": convert}
    return {name: [PROGRAM, *job, run, *more] for name, job in jobs.items()}


def check(run: Path, address: str) -> None:
    here, there = (
        json.loads(subprocess.check_output([PROGRAM, "summary", "--json", run, *more]))
        for more in ([], ["--scheduler", address])
    )
    if here | {"findings": None} != there | {"findings": None}:
        sys.exit("the summaries differ")


def requests(scratch: Path) -> dict[str, str]:
    convert = {"format": "parquet", "output": str(scratch / "tables"), "force": True, "cut": {}}
    every = {"summary": "summary", "anomalies": {"anomalies": [{}, {}]}, "convert": {"convert": convert}}
    return {name: json.dumps(request) for name, request in every.items()}


def seconds(request: str, run: Path, workers: _dask.Workers) -> float:
    began = time.perf_counter()
    _native.answer_on_cluster(request, [run], False, None, workers)
    return time.perf_counter() - began


def cluster(workers: int, limit: str | None) -> Client:
    return Client(n_workers=workers, threads_per_worker=1, memory_limit=limit, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, help="where to keep the generated archive for later runs")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run = parser.parse_args().run or scratch / "otf2"
        if not run.exists():
            writer = PROJECT / "tests/programs/write_otf2.py"
            subprocess.run(["/usr/bin/python3", writer, run, str(RANKS), str(STEPS)], check=True)
        alone, jobs = best(commands(run, scratch), 1), requests(scratch)
        with cluster(1, None) as small, cluster(2, None) as large:
            # The two take turns, so that a busy spell of the machine hits both.
            rounds = [
                {name: [seconds(job, run, _dask.Workers(own)) for own in (small, large)] for name, job in jobs.items()}
                for _ in range(2)
            ]
            check(run, large.scheduler.address)
            scales = {name: Scales(large) for name in ("summary", "anomalies")}
            for name, own in scales.items():
                seconds(jobs[name], run, own)
        with cluster(2, MEMORY_LIMIT) as client:
            processes = client.run(os.getpid)
            limited = best(commands(run, scratch, "--scheduler", client.scheduler.address), 1)
            peak = max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values()) * 1024
            if processes != client.run(os.getpid):
                sys.exit("a worker was restarted")
        stored = sum(path.stat().st_size for path in run.rglob("*"))
    rows = []
    for name in jobs:
        one, two = (min(turn[name][size] for turn in rounds) for size in (0, 1))
        rows.append([f"`{name}`", alone[name], f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}", limited[name]])
    titles = ["one process", "1 worker", "2 workers", "gain", f"2 workers of {MEMORY_LIMIT}; the client's memory"]
    print_table([f"{stored / 1e9:.2f} GB of OTF2", *titles], rows)
    for name, own in scales.items():
        print(f"For {name}, workers held {own.held / 1e6:.1f} MB, and the client fetched {own.fetched / 1e6:.2f} MB.")
    print(f"Under the limit, a worker took at most {peak / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
