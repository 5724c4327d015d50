"""Times `ranklens waits` beside the full `dump`, on given Paje traces and on one grown from a recording."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.grow import grow
from benchmarks.measure import PROJECT, best, build, print_table
from benchmarks.mpi import compiled, mpirun


def remove_extra_fields(trace: Path) -> None:
    """Makes a converted run a plain trace, since the facts of one run do not fit a grown one."""
    lines = trace.read_text().splitlines(keepends=True)
    shown = "".join(line for line in lines if "_hidden" not in line and not line.startswith("% ranklens"))
    trace.write_text(re.sub(r' "\{.*\}"$', "", shown, flags=re.MULTILINE))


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
        remove_extra_fields(scratch / "small")
        for trace in [*parser.parse_args().traces, grow(scratch / "small", scratch / "recorded", 741)]:
            costs = best({command: [ranklens, command, trace] for command in ("dump", "waits")}, 3)
            dump, waits = costs.values()
            ratios = f"{waits.seconds / dump.seconds:.1f} / {waits.megabytes / dump.megabytes:.1f}"
            rows.append([f"{trace.stem}, {trace.stat().st_size / 1e6:.0f} MB", *costs.values(), ratios])
    print_table(["trace", "`dump`", "`waits`", "ratio of time / memory"], rows)


if __name__ == "__main__":
    main()
