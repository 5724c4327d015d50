"""Times `ranklens anomalies` on a trace, on a stream of records, and on a large shard."""

from pathlib import Path

from benchmarks.inputs import paje, provenance
from benchmarks.measure import Bench, Command, Match, agree, answer, flags, print_table, python_peer, set_up, size_of

DETECTORS = ("robust", "sstd", "hbos", "copod")


def detected(bench: Bench, trace: Path) -> None:
    # `dump -c` builds the whole model, and prints only the containers.
    commands: dict[str, Command] = {"reading alone": [bench.ranklens, "dump", "-c", trace]}
    commands |= {name: [bench.ranklens, "anomalies", "--detector", name, trace] for name in DETECTORS}
    print_table([f"{size_of(trace)} of Paje", "time, memory"], bench.costs(commands).items())


def streamed(bench: Bench) -> None:
    counts = [bench.scaled(count) for count in (1_600_000, 16_000_000)]
    for count in counts:
        agree("the count", answer(provenance.piped(bench, count, "anomalies", "--json", "-"))["count"], count)
    costs = bench.costs({f"{count:,}": provenance.piped(bench, count, "anomalies", "-") for count in counts})
    print_table(["records through a pipe", "`anomalies`"], costs.items())


def stored(bench: Bench) -> Match:
    count = bench.scaled(200_000)
    shard = provenance.shard(bench, count)
    ours: Command = [bench.ranklens, "anomalies", shard]
    theirs: Command = [*python_peer("sum_shard", "unqlite"), shard, str(count)]

    def check() -> None:
        found = answer([*ours, "--json"])
        agree("the count", found["count"], count)
        agree("the severity", found["severity"], answer(theirs), tolerance=1e-9)

    return Match(f"`anomalies` of a shard of {count:,}, {size_of(shard)}", "PyPI's `unqlite`", ours, theirs, check)


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--trace", type=Path, help="a Paje trace [default: the example, grown to 741 MB]")
    arguments = parser.parse_args()
    with set_up(arguments) as bench:
        detected(bench, arguments.trace or paje.stencil(bench, 741))
        streamed(bench)
        bench.print_ratios([stored(bench)])


if __name__ == "__main__":
    main()
