"""Compares `ranklens dump` with pj_dump, on given traces or on the grown example."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.grow import grow
from benchmarks.measure import PROJECT, Command, best, build, once, print_table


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


def compare(ranklens: Path, trace: Path, rounds: int, *, with_peer: bool) -> list[object]:
    """One row of the table."""
    commands: dict[str, Command] = {
        "quiet": [ranklens, "dump", "-q", trace],
        "full": [ranklens, "dump", trace],
        "quiet on one": [ranklens, "dump", "-q", "--threads=1", trace],
        "full on one": [ranklens, "dump", "--threads=1", trace],
        "twice on one": ["sh", "-c", '"$0" dump --threads=1 "$1" & "$0" dump --threads=1 "$1"; wait', ranklens, trace],
        "streamed": [ranklens, "dump", "-o", trace],
        "piped": ["sh", "-c", 'cat "$1" | "$0" dump -o', ranklens, trace],
    }
    if with_peer:
        check_rows(ranklens, trace)
    ours = best(commands, rounds)
    row: list[object] = [f"{trace.name}, {trace.stat().st_size / 1e6:.0f} MB"]
    for mode, flags in (("quiet", ["-q"]), ("full", [])):
        theirs = once(["pj_dump", *flags, trace]) if with_peer else None
        row += [theirs or "", ours[mode], f"{theirs.seconds / ours[mode].seconds:.0f}" if theirs else ""]
    gains = [ours[f"{mode} on one"].seconds / ours[mode].seconds for mode in ("quiet", "full")]
    # Two processes that share nothing show how much the machine's second core can give.
    gains.append(2 * ours["full on one"].seconds / ours["twice on one"].seconds)
    return [*row, " / ".join(f"{gain:.2f}" for gain in gains), ours["streamed"], ours["piped"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="Paje traces that pj_dump accepts")
    parser.add_argument("--megabytes", type=float, default=234, help="the size of the grown example")
    parser.add_argument("--rounds", type=int, default=7, help="how often ranklens is timed")
    parser.add_argument("--alone", action="store_true", help="do not run pj_dump")
    arguments = parser.parse_args()
    ranklens = build()
    titles = ["trace", "`pj_dump -q`", "`dump -q`", "ratio", "`pj_dump`", "`dump`", "ratio"]
    with tempfile.TemporaryDirectory() as scratch:
        example = PROJECT / "examples" / "runs" / "stencil.trace"
        traces = arguments.traces or [grow(example, Path(scratch) / example.name, arguments.megabytes)]
        print_table(
            [*titles, "gain: `-q` / full / ceiling", "`dump -o`", "`dump -o` from a pipe"],
            (compare(ranklens, trace, arguments.rounds, with_peer=not arguments.alone) for trace in traces),
        )


if __name__ == "__main__":
    main()
