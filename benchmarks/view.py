"""Times the page on a large trace and on one a tenth its size, and weighs its reports."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.grow import grow
from benchmarks.measure import PROJECT, Command, best, build, once, print_table
from benchmarks.provenance import stream

LEVELS = range(0, 22, 3)


def first_picture(ranklens: Path, trace: Path) -> float:
    """The browser is already running, as a user's is."""
    command: Command = ["node", PROJECT / "web/tests/timing.js", trace]
    return min(float(subprocess.check_output(command, env=os.environ | {"RANKLENS": str(ranklens)})) for _ in range(3))


def tile_times(ranklens: Path, trace: Path) -> list[float]:
    """For each zoom level, the median seconds of a request."""
    with subprocess.Popen(
        [ranklens, "view", "--no-open", trace], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        assert server.stdout
        address, client = server.stdout.readline().strip(), build_opener(ProxyHandler({}))

        def ask(level: int, step: int) -> float:
            began = time.perf_counter()
            body = client.open(f"{address}api/tile?block=0&level={level}&index={(step << level) // 15}").read()
            seconds = time.perf_counter() - began
            assert json.loads(body)["lanes"]
            return seconds

        try:
            ask(0, 0)
            return [statistics.median(ask(level, step) for step in range(15)) for level in LEVELS]
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "traces", nargs="*", type=Path, help="a large trace and a small one [default: the grown example]"
    )
    arguments, ranklens = parser.parse_args(), build()
    with tempfile.TemporaryDirectory() as folder:
        scratch, example = Path(folder), PROJECT / "examples/runs/stencil.trace"
        large, small = (
            path.resolve()
            for path in arguments.traces or [grow(example, scratch / f"{size}.trace", size) for size in (741, 74.1)]
        )
        quiet, picture = best({"": [ranklens, "dump", "-q", large]}, 5)[""].seconds, first_picture(ranklens, large)
        print_table(
            ["`dump -q`", "first picture", "ratio"], [[f"{quiet:.2f} s", f"{picture:.2f} s", f"{picture / quiet:.1f}"]]
        )
        print_table(
            ["a tile at zoom", *(f"{2**level:,}" for level in LEVELS)],
            (
                [
                    f"{trace.stat().st_size / 1e6:.0f} MB",
                    *(f"{1e3 * seconds:.1f} ms" for seconds in tile_times(ranklens, trace)),
                ]
                for trace in (large, small)
            ),
        )
        (scratch / "block").write_bytes(stream(100_000))
        pipe = 'yes "$1" | head -n 160 | xargs cat | "$0" report - -o "$2"'
        costs = {
            "the large trace": once([ranklens, "report", large, "-o", scratch / "0.html"]),
            "16 million anomalies": once(["sh", "-c", pipe, ranklens, scratch / "block", scratch / "1.html"]),
        }
        sizes = (f"{(scratch / f'{index}.html').stat().st_size / 1e6:.1f} MB" for index in range(2))
        print_table(
            ["report of", "time, memory", "size"],
            ([name, cost, size] for (name, cost), size in zip(costs.items(), sizes, strict=True)),
        )


if __name__ == "__main__":
    main()
