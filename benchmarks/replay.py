"""Measures a whole `replay` command against a plain run of its program."""

from pathlib import Path

from benchmarks.inputs.mpi import compiled, mpirun
from benchmarks.measure import PROJECT, Bench, Command, flags, output, print_table, set_up

RANKS = 2
# Each has its arguments, with a place for its size, and that size.
# mcb draws its order from a fresh seed unless it is told 0, and no replay can force that.
PROGRAMS = {
    "benchmarks/calls.c": ("{} 40000", 21_000),
    "examples/programs/stencil.c": ("{}", 5000),
    "examples/programs/message_race.c": ("1 {}", 100_000),
    "examples/programs/amg.c": ("1 {}", 20_000),
    "examples/programs/mcb.c": ("0 {}", 2000),
    "examples/programs/mesh.c": ("1 {}", 50_000),
}


def row(bench: Bench, program: Path, arguments: list[str]) -> list[object]:
    ranklens, run, again = bench.ranklens, bench.scratch / "run", bench.scratch / "again"
    job: Command = [*mpirun(RANKS), program, *arguments]
    output([ranklens, "record", "--force", "--no-sampling", "-o", run, "--", *job])
    output([ranklens, "replay", run, "--force", "--no-sampling", "-o", again, "--", *job])
    output([ranklens, "diff", "--check", run, again])
    name = " ".join([program.name, *arguments])
    plain, replayed = bench.costs({name: job, "its replay": [ranklens, "replay", run, "--", *job]}).values()
    return [f"`{name}`", f"{plain.seconds:.2f} s", f"{replayed.seconds / plain.seconds:.2f}"]


def main() -> None:
    rows = []
    with set_up(flags(__doc__, rounds=7).parse_args()) as bench:
        for source, (arguments, size) in PROGRAMS.items():
            program = compiled(PROJECT / source, bench.scratch)
            rows.append(row(bench, program, arguments.format(bench.scaled(size)).split()))
            if source.startswith("examples"):
                # An example also runs at its default size.
                rows.append(row(bench, program, arguments.format("").split()))
    print_table(["program", "plain", "replay over plain"], rows)


if __name__ == "__main__":
    main()
