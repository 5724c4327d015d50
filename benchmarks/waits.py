"""Times `ranklens waits` beside the full `dump`, on given Paje traces and on one grown from a recording."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.grow import grow
from benchmarks.measure import PROJECT, best, build, print_table
from benchmarks.mpi import compiled, mpirun


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path)
    ranklens, rows = build(), []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        program = compiled(PROJECT / "examples/programs/stencil.c", scratch)
        subprocess.run(
            [ranklens, "record", "-o", scratch / "run", *mpirun(8), program], check=True, capture_output=True
        )
        subprocess.run([ranklens, "convert", scratch / "run", "--to", "paje", "-o", scratch / "small"], check=True)
        for trace in [*parser.parse_args().traces, grow(scratch / "small", scratch / "recorded", 741)]:
            costs = best({command: [ranklens, command, trace] for command in ("dump", "waits")}, 3)
            dump, waits = costs.values()
            ratios = f"{waits.seconds / dump.seconds:.1f} / {waits.megabytes / dump.megabytes:.1f}"
            rows.append([f"{trace.stem}, {trace.stat().st_size / 1e6:.0f} MB", *costs.values(), ratios])
    print_table(["trace", "`dump`", "`waits`", "ratio of time / memory"], rows)


if __name__ == "__main__":
    main()
