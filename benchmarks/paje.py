"""Times the full `ranklens dump` beside pj_dump, and then on fewer threads and as a stream."""

import subprocess
import sys
from pathlib import Path

from benchmarks.inputs import paje
from benchmarks.measure import Bench, Match, flags, print_table, require, set_up, size_of


def check_rows(ranklens: Path, trace: Path) -> None:
    """Both must print the same bytes, apart from the rows that pj_dump drops at the last instant."""
    with (
        subprocess.Popen(["pj_dump", trace], stdout=subprocess.PIPE) as theirs,
        subprocess.Popen([ranklens, "dump", trace], stdout=subprocess.PIPE) as ours,
    ):
        assert theirs.stdout and ours.stdout
        expected = theirs.stdout.readline()
        end = float(expected.split(b", ")[4]) if expected.startswith(b"Container") else sys.exit(expected.decode())
        for row in ours.stdout:
            if row == expected:
                expected = theirs.stdout.readline()
            elif float(row.split(b", ")[3]) < end * (1 - 1e-5):
                sys.exit(f"the rows differ:\n{expected!r}\n{row!r}")
        if expected:
            sys.exit(f"ranklens lacks the row {expected!r}")


def against_pj_dump(bench: Bench, trace: Path, *options: str) -> Match:
    return Match(
        job=f"`{' '.join(['dump', *options])}` of {trace.name}, {size_of(trace)}",
        peer=f"`{' '.join(['pj_dump', *options])}`",
        ours=[bench.ranklens, "dump", *options, trace],
        theirs=[require("pj_dump"), *options, trace],
        check=lambda: check_rows(bench.ranklens, trace),
    )


def modes(bench: Bench, trace: Path) -> list[object]:
    ranklens, twice = bench.ranklens, '"$@" & "$@" && wait $!'
    costs = bench.costs(
        {
            "quiet": [ranklens, "dump", "-q", "--threads=2", trace],
            "full": [ranklens, "dump", "--threads=2", trace],
            "quiet on one": [ranklens, "dump", "-q", "--threads=1", trace],
            "full on one": [ranklens, "dump", "--threads=1", trace],
            "twice on one": ["sh", "-c", twice, "sh", ranklens, "dump", "--threads=1", trace],
            "streamed": [ranklens, "dump", "-o", trace],
            "piped": ["sh", "-c", 'cat "$1" | "$0" dump -o', ranklens, trace],
        }
    )
    gains = [costs[f"{mode} on one"].seconds / costs[mode].seconds for mode in ("quiet", "full")]
    # Two processes that share nothing show how much the machine's second core can give.
    gains.append((costs["full on one"].seconds / costs["twice on one"].seconds).map(lambda ratio: 2 * ratio))
    return [f"{trace.name}, {size_of(trace)}", *(f"{gain:.2f}" for gain in gains), costs["streamed"], costs["piped"]]


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="Paje traces [default: the example, grown to 234 MB]")
    parser.add_argument("--alone", action="store_true", help="do not run pj_dump")
    arguments = parser.parse_args()
    with set_up(arguments) as bench:
        traces = arguments.traces or [paje.stencil(bench, 234)]
        if not arguments.alone:
            bench.print_ratios(against_pj_dump(bench, trace) for trace in traces)
        print_table(
            ["trace", "gain of two threads: `-q`", "full", "ceiling", "`dump -o`", "`dump -o` from a pipe"],
            [modes(bench, trace) for trace in traces],
        )


if __name__ == "__main__":
    main()
