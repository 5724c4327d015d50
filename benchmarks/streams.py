"""Times the commands that stream a Paje trace, at two sizes, to show that their memory does not grow."""

from pathlib import Path

from benchmarks.inputs import paje
from benchmarks.measure import Bench, Command, agree, answer, flags, print_table, set_up, size_of


def row(bench: Bench, trace: Path) -> list[object]:
    ranklens, piped = bench.ranklens, 'cat "$1" | "$0" anomalies --follow --json -'
    commands: dict[str, Command] = {
        "dump": [ranklens, "dump", "-o", trace],
        "file": [ranklens, "anomalies", "--follow", "--json", trace],
        "pipe": ["sh", "-c", piped, ranklens, trace],
    }
    commands |= {
        to: [ranklens, "convert", trace, "--to", to, "--force", "-o", bench.scratch / to] for to in ("parquet", "csv")
    }
    dump, file, pipe, parquet, csv = bench.costs(commands).values()
    converted, source = (answer([ranklens, "summary", "--json", run]) for run in (bench.scratch / "parquet", trace))
    agree("the profile of the tables and of their source", converted["profile"], source["profile"])
    rates = " / ".join(f"{dump.seconds / followed.seconds:.2f}" for followed in (file, pipe))
    return [size_of(trace), dump, file, pipe, rates, parquet, csv]


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="[default: the example, grown to 74 and 741 MB]")
    arguments = parser.parse_args()
    following = ["`--follow` a file", "`--follow` a pipe", "their rates over `dump -o`"]
    with set_up(arguments) as bench:
        traces = arguments.traces or [paje.stencil(bench, megabytes) for megabytes in (74, 741)]
        print_table(["trace", "`dump -o`", *following, "to Parquet", "to CSV"], [row(bench, trace) for trace in traces])


if __name__ == "__main__":
    main()
