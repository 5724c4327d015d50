"""Measures what recording and sampling cost, beside EZTrace."""

import argparse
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

CALLS_PER_STEP, BARE_STEPS, WORKING_STEPS = 5, 105_000, 4200
WORK = 100e-6
PLAIN = "none"

Times = dict[str, list[float]]


def seconds(command: Command, scratch: Path) -> float:
    """The time that the program itself reports."""
    for trace in scratch.glob("*_trace"):
        shutil.rmtree(trace)
    output = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"^(?:seconds|Loop time of) (\S+)", output, re.MULTILINE)[0])


def in_turns(tracers: dict[str, Command], program: Command, rounds: int, scratch: Path) -> Times:
    turns = [{name: seconds([*tracer, *program], scratch) for name, tracer in tracers.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in tracers}


def slowdown(times: Times, name: str) -> str:
    """Each run is set against the plain one of its turn, since the machine's speed drifts."""
    low, median, high = statistics.quantiles(
        own / plain - 1 for own, plain in zip(times[name], times[PLAIN], strict=True)
    )
    return f"{median:.1%} ({low:.1%} to {high:.1%})"


def added_per_call(times: Times, name: str) -> str:
    return f"{(statistics.median(times[name]) - statistics.median(times[PLAIN])) / CALLS_PER_STEP * 1e6:.2f} µs"


def operations_for_work(program: Path, scratch: Path) -> int:
    trial = 50_000
    return round(trial * WORK / seconds([*mpirun(2), program, str(WORKING_STEPS), str(trial)], scratch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds, ranklens = parser.parse_args().rounds, build().resolve()
    record: Command = [ranklens, "record", "--force", "-o", "run"]
    tracers: dict[str, Command] = {
        PLAIN: mpirun(2),
        "EZTrace": [*mpirun(2), "eztrace", "-t", "openmpi"],
        "`record --no-stacks`": [*record, "--no-stacks", "--", *mpirun(2)],
        "`record --no-sampling`": [*record, "--no-sampling", "--", *mpirun(2)],
        "`record`": [*record, "--", *mpirun(2)],
    }
    lammps: Command = ["lmp", "-in", PROJECT / "benchmarks/melt.lammps", "-log", "none", "-var", "steps"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run, program = scratch / "run", compiled(PROJECT / "benchmarks/calls.c", scratch)
        working: Command = [program, str(WORKING_STEPS), str(operations_for_work(program, scratch))]
        stencil = in_turns(tracers, working, rounds, scratch)
        bare = in_turns(tracers, [program, str(BARE_STEPS), "0"], rounds, scratch)
        if (
            json.loads(subprocess.check_output([ranklens, "summary", "--json", run]))["counts"]["links"]
            != 4 * BARE_STEPS
        ):
            sys.exit("the recording lacks messages")
        per_call = sum(file.stat().st_size for file in run.glob("*.events")) / (2 * BARE_STEPS * CALLS_PER_STEP)
        print_table(
            ["tracer", "added per call", "slowdown with 100 µs of work per step"],
            ([name, added_per_call(bare, name), slowdown(stencil, name)] for name in list(tracers)[1:]),
        )
        melt = in_turns({name: tracers[name] for name in (PLAIN, "`record`")}, [*lammps, "200"], 2 * rounds, scratch)
        length = seconds([*tracers["`record`"], *lammps, "3000"], scratch)
        per_hour = max(file.stat().st_size for file in run.glob("*.samples")) / length * 3600
    print(f"`record` slows LAMMPS by {slowdown(melt, '`record`')}.")
    print(f"A call takes {per_call:.1f} bytes. At the rate of {length:.0f} s of LAMMPS, ", end="")
    print(f"an hour of a rank's samples takes {per_hour / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
