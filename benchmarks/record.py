"""Measures what recording adds to an MPI call, beside EZTrace."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import PROJECT, Command, build, print_table
from benchmarks.mpi import compiled, mpirun

CALLS_PER_STEP, STEPS, ROUNDS = 5, 105_000, 7


def seconds_per_step(command: Command, scratch: Path) -> float:
    shutil.rmtree(scratch / "calls_trace", ignore_errors=True)
    output = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"^seconds (\S+)", output, re.MULTILINE)[0])


def medians(commands: dict[str, Command], arguments: Command, scratch: Path) -> dict[str, float]:
    rounds = [
        {name: seconds_per_step([*command, *arguments], scratch) for name, command in commands.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(turn[name] for turn in rounds) for name in commands}


def main() -> None:
    ranklens = build().resolve()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        program = compiled(PROJECT / "benchmarks/calls.c", scratch)
        record: Command = [ranklens, "record", "--force", "-o", "run"]
        commands: dict[str, Command] = {
            "none": mpirun(2),
            "EZTrace": [*mpirun(2), "eztrace", "-t", "openmpi"],
            "`record --no-stacks`": [*record, "--no-stacks", "--", *mpirun(2)],
            "`record`": [*record, "--", *mpirun(2)],
        }
        stencil = medians(commands, [program, "4200", "100"], scratch)
        bare = medians(commands, [program, str(STEPS), "0"], scratch)
        if (
            json.loads(subprocess.check_output([ranklens, "summary", "--json", scratch / "run"]))["counts"]["links"]
            != 4 * STEPS
        ):
            sys.exit("the recording lacks messages")
        size = sum(file.stat().st_size for file in (scratch / "run").iterdir()) / (2 * STEPS * CALLS_PER_STEP)
    print_table(
        ["tracer", "added per call", "slowdown with 100 µs of work per step"],
        (
            [
                name,
                f"{(bare[name] - bare['none']) / CALLS_PER_STEP * 1e6:.2f} µs",
                f"{stencil[name] / stencil['none'] - 1:.1%}",
            ]
            for name in list(commands)[1:]
        ),
    )
    print(f"A recording takes {size:.1f} bytes per call.")


if __name__ == "__main__":
    main()
