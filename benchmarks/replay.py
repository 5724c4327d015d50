"""Measures a whole `replay` command against a plain run of its program."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import PROJECT, Command, build, once, print_table
from benchmarks.mpi import compiled, mpirun

RANKS = 2
# mcb draws its order from a fresh seed unless it is told 0, and no replay can force that.
PROGRAMS = {
    "benchmarks/calls.c": "21000 40000",
    "examples/programs/stencil.c": "5000",
    "examples/programs/message_race.c": "1 100000",
    "examples/programs/amg.c": "1 20000",
    "examples/programs/mcb.c": "0 2000",
    "examples/programs/mesh.c": "1 50000",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds, ranklens, rows = parser.parse_args().rounds, build().resolve(), []
    with tempfile.TemporaryDirectory() as folder:
        run, again = Path(folder) / "run", Path(folder) / "again"
        for source, sized in PROGRAMS.items():
            program = compiled(PROJECT / source, Path(folder))
            for arguments in [sized] if program.name == "calls" else [sized, "0" if program.name == "mcb" else ""]:
                job: Command = [*mpirun(RANKS), program, *arguments.split()]
                once([ranklens, "record", "--force", "--no-sampling", "-o", run, "--", *job])
                once([ranklens, "replay", run, "--force", "--no-sampling", "-o", again, "--", *job])
                subprocess.run([ranklens, "diff", "--check", run, again], stdout=subprocess.DEVNULL, check=True)
                turns = [(once(job), once([ranklens, "replay", run, "--", *job])) for _ in range(rounds)]
                plain = statistics.median(own.seconds for own, _ in turns)
                ratio = statistics.median(replayed.seconds / own.seconds for own, replayed in turns)
                rows.append([f"`{program.name} {arguments}`".replace(" `", "`"), f"{plain:.2f} s", f"{ratio:.2f}"])
    print_table(["program", "plain", "replay over plain"], rows)


if __name__ == "__main__":
    main()
