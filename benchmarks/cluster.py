"""Times Dask on loopback: one worker against two, on a run several times their memory limit.

It measures the package that is installed, so install an optimised one first.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from distributed import Client
from ranklens import _dask, _native

from benchmarks.measure import PROJECT, Command, Cost, best, print_table

PROGRAM = Path(sys.executable).with_name("ranklens")
RANKS, STEPS, MEMORY_LIMIT = 256, 18_000, "300MB"


class Scales(_dask.Workers):
    """Notes what the client fetches, and what stays on the workers."""

    fetched = largest = held = 0

    def fetch(self, handle: _dask.Handle) -> bytes:
        output = super().fetch(handle)
        self.fetched, self.largest = self.fetched + len(output), max(self.largest, len(output))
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


def megabytes_sent(run: Path, scratch: Path, client: Client) -> dict[str, str]:
    convert = {"format": "parquet", "output": str(scratch / "tables"), "force": True, "cut": {}}
    sizes = {}
    for name, request in {
        "summary": "summary",
        "anomalies": {"anomalies": [{}, {}]},
        "convert": {"convert": convert},
    }.items():
        scales = Scales(client)
        _native.answer_on_cluster(json.dumps(request), [run], False, scales)
        sizes[name] = " / ".join(f"{size / 1e6:.2f}" for size in (scales.held, scales.fetched, scales.largest))
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, help="where to keep the generated archive for later runs")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run = parser.parse_args().run or scratch / "otf2"
        if not run.exists():
            writer = PROJECT / "tests/programs/write_otf2.py"
            subprocess.run(["/usr/bin/python3", writer, run, str(RANKS), str(STEPS)], check=True)
        alone = best(commands(run, scratch), 1)
        costs: list[dict[str, Cost]] = []
        for workers in (1, 2):
            options = {"threads_per_worker": 1, "memory_limit": MEMORY_LIMIT, "dashboard_address": None}
            with Client(n_workers=workers, host="127.0.0.1", **options) as client:
                processes = client.run(lambda dask_worker: dask_worker.id)
                costs.append(best(commands(run, scratch, "--scheduler", client.scheduler.address), 2))
                peak = max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values()) * 1024
                restarted = processes != client.run(lambda dask_worker: dask_worker.id)
                print(f"{workers} workers: at most {peak / 1e6:.0f} MB each; restarted: {restarted}")
                if workers == 2:
                    check(run, client.scheduler.address)
                    sizes = megabytes_sent(run, scratch, client)
        stored = sum(path.stat().st_size for path in run.rglob("*"))
    one, two = costs
    print_table(
        [
            f"{stored / 1e9:.2f} GB of OTF2",
            "one process",
            "1 worker",
            "2 workers",
            "gain",
            "MB held / fetched / largest",
        ],
        (
            [name, alone[name], one[name], two[name], f"{one[name].seconds / two[name].seconds:.2f}", sizes[name]]
            for name in one
        ),
    )


if __name__ == "__main__":
    main()
