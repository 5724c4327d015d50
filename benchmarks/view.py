"""Times the page on a large trace and on one a tenth its size, and weighs its reports."""

import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.inputs import paje, provenance
from benchmarks.measure import PROJECT, Bench, Command, flags, once, output, print_table, require, set_up, size_of

LEVELS = range(0, 22, 3)
TILES_PER_ROUND = 15


def first_picture(bench: Bench, trace: Path) -> None:
    """The browser is already running, as a user's is."""
    browse: Command = ["env", f"RANKLENS={bench.ranklens}", require("node"), PROJECT / "web/tests/timing.js", trace]
    quiet, picture = bench.series(
        {
            "dump -q": lambda: once([bench.ranklens, "dump", "-q", trace]).seconds,
            "first picture": lambda: float(output(browse)),
        }
    ).values()
    row = [f"{quiet:.2f} s", f"{picture:.2f} s", f"{picture / quiet:.1f}"]
    print_table(["`dump -q`", "first picture", "ratio"], [row])


@contextmanager
def served(bench: Bench, trace: Path) -> Iterator[str]:
    """Yields the address of the page."""
    command: Command = [bench.ranklens, "view", "--no-open", trace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip() or sys.exit(f"ranklens cannot serve {trace}")
        finally:
            server.terminate()


def tile_milliseconds(address: str, level: int, chance: random.Random) -> float:
    """The median of some tiles, drawn from all over the run."""
    client, times = build_opener(ProxyHandler({})), []
    for _ in range(TILES_PER_ROUND):
        began = time.perf_counter()
        body = client.open(f"{address}api/tile?block=0&level={level}&index={chance.randrange(2**level)}").read()
        times.append(1e3 * (time.perf_counter() - began))
        if not json.loads(body)["lanes"]:
            sys.exit("a tile has no lanes")
    return statistics.median(times)


def tiles(bench: Bench, large: Path, small: Path) -> None:
    chance, rows = random.Random(1), []
    with served(bench, large) as of_large, served(bench, small) as of_small:
        addresses = {"large": of_large, "small": of_small}
        for level in LEVELS:
            trials = {name: partial(tile_milliseconds, address, level, chance) for name, address in addresses.items()}
            rows.append([f"{2**level:,}", *(f"{times:.1f} ms" for times in bench.series(trials).values())])
    print_table(["a tile at zoom", size_of(large), size_of(small)], rows)


def reports(bench: Bench, trace: Path) -> None:
    count, pages = bench.scaled(16_000_000), [bench.scratch / "trace.html", bench.scratch / "anomalies.html"]
    costs = bench.costs(
        {
            "the large trace": [bench.ranklens, "report", trace, "--force", "-o", pages[0]],
            f"{count:,} anomalies": provenance.piped(bench, count, "report", "-", "--force", "-o", pages[1]),
        }
    )
    rows = [[name, cost, size_of(page)] for (name, cost), page in zip(costs.items(), pages, strict=True)]
    print_table(["report of", "time, memory", "size"], rows)


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--large", type=Path, help="a trace [default: the example, grown to 741 MB]")
    parser.add_argument("--small", type=Path, help="a trace [default: the example, grown to 74 MB]")
    arguments = parser.parse_args()
    with set_up(arguments) as bench:
        large = (arguments.large or paje.stencil(bench, 741)).resolve()
        first_picture(bench, large)
        tiles(bench, large, arguments.small or paje.stencil(bench, 74))
        reports(bench, large)


if __name__ == "__main__":
    main()
