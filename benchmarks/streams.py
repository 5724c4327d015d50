"""Times the commands that stream a Paje trace, at two sizes, to show that their memory does not grow."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.grow import grow
from benchmarks.measure import PROJECT, Command, best, build, print_table


def row(ranklens: Path, trace: Path, scratch: Path) -> list[object]:
    piped = 'cat "$1" | "$0" anomalies --follow --json -'
    commands: dict[str, Command] = {
        "dump": [ranklens, "dump", "-o", trace],
        "file": [ranklens, "anomalies", "--follow", "--json", trace],
        "pipe": ["sh", "-c", piped, ranklens, trace],
    }
    commands |= {
        to: [ranklens, "convert", trace, "--to", to, "--force", "-o", scratch / to] for to in ("parquet", "csv")
    }
    costs = best(commands, 2)
    summaries = (subprocess.check_output([ranklens, "summary", "--json", run]) for run in (trace, scratch / "parquet"))
    source, converted = (json.loads(summary)["profile"] for summary in summaries)
    if source != converted:
        sys.exit("the tables differ from their source")
    rates = " / ".join(f"{costs['dump'].seconds / costs[name].seconds:.2f}" for name in ("file", "pipe"))
    dump, file, pipe, parquet, csv = costs.values()
    return [f"{trace.stat().st_size / 1e6:.0f} MB", dump, file, pipe, rates, parquet, csv]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="[default: the example, grown to 74 and 741 MB]")
    ranklens = build()
    with tempfile.TemporaryDirectory() as folder:
        scratch, example = Path(folder), PROJECT / "examples/runs/stencil.trace"
        traces = parser.parse_args().traces or [grow(example, scratch / f"{size}.trace", size) for size in (74, 741)]
        titles = [
            "`dump -o`",
            "`--follow` a file",
            "`--follow` a pipe",
            "their rates over `dump -o`",
            "to Parquet",
            "to CSV",
        ]
        print_table(["trace", *titles], (row(ranklens, trace, scratch) for trace in traces))


if __name__ == "__main__":
    main()
