"""Times the readers of PyTorch's, DUMPI's, TAU's and ADIOS2's traces."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.inputs import adios, dumpi, pytorch, tau
from benchmarks.measure import (
    INSTALLED,
    Bench,
    Command,
    Match,
    agree,
    answer,
    chosen,
    flags,
    print_table,
    python_peer,
    require,
    set_up,
)

RANKS = 8


def straggler(bench: Bench) -> None:
    folder = bench.scratch / "pytorch"
    theirs: Command = [*python_peer("find_straggler", "hta"), folder]
    # The peer leaves out the last step.
    events = pytorch.write(folder, RANKS, max(2, bench.scaled(20)))

    def check() -> None:
        agree("the straggler", answer([bench.ranklens, "waits", "--json", folder])["causes"][0]["rank"], answer(theirs))

    ours: Command = [bench.ranklens, "summary", folder]
    job = f"the whole `summary` of PyTorch, {events:,} events"
    bench.print_ratios([Match(job, "HolisticTraceAnalysis", ours, theirs, check)])


def rate(bench: Bench, ranklens: Path, name: str, write: Callable[[Path, int, int], int], full_steps: int) -> None:
    """There is no peer that only reads."""
    folder = bench.scratch / name
    events = write(folder, RANKS, bench.scaled(full_steps))
    agree("problems", answer([ranklens, "summary", "--strict", "--json", folder])["problems"], [])
    cost = bench.costs({name: [ranklens, "dump", "--quiet", folder]})[name]
    millions = cost.seconds.map(lambda seconds: events / seconds / 1e6)
    print_table([f"events of {name}", "`dump -q`", "millions a second"], [[f"{events:,}", cost, f"{millions:.1f}"]])


FORMATS: dict[str, Callable[[Bench], None]] = {
    "pytorch": straggler,
    "dumpi": lambda bench: rate(bench, bench.ranklens, "DUMPI", dumpi.write, 100_000),
    "tau": lambda bench: rate(bench, bench.ranklens, "TAU", tau.write, 100_000),
    # Only the command of the Python package reads it.
    "adios2": lambda bench: rate(bench, require(INSTALLED), "ADIOS2", adios.write, 25),
}


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("formats", nargs="*", help=f"some of {', '.join(FORMATS)} [default: all]")
    arguments = parser.parse_args()
    with set_up(arguments) as bench:
        for measure in chosen(arguments.formats, FORMATS):
            measure(bench)


if __name__ == "__main__":
    main()
