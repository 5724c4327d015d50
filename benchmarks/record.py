"""Measures what recording and sampling cost, beside EZTrace."""

import re
import shutil
from functools import partial
from pathlib import Path

from benchmarks.inputs.mpi import compiled, mpirun
from benchmarks.measure import (
    PROJECT,
    Bench,
    Command,
    Series,
    agree,
    answer,
    flags,
    output,
    print_table,
    require,
    set_up,
)

RANKS = 2
# As in calls.c, which runs whole batches only.
BATCHES, CALLS_PER_STEP, SENDS_PER_STEP = 21, 5, 2
WORK = 100e-6
PLAIN, RECORD = "none", "`record`"


def seconds(bench: Bench, command: Command) -> float:
    """The time that the program itself reports."""
    for trace in bench.scratch.glob("*_trace"):
        shutil.rmtree(trace)
    return float(re.findall(r"^(?:seconds|Loop time of) (\S+)", output(command, bench.scratch), re.MULTILINE)[0])


def traced(bench: Bench, tracers: dict[str, Command], program: Command) -> dict[str, Series]:
    return bench.series({name: partial(seconds, bench, [*tracer, *program]) for name, tracer in tracers.items()})


def slowdown(times: dict[str, Series], name: str) -> str:
    return f"{(times[name] - times[PLAIN]) / times[PLAIN]:.1%}"


def added_per_call(times: dict[str, Series], name: str) -> str:
    return f"{(times[name] - times[PLAIN]).map(lambda step: step / CALLS_PER_STEP * 1e6):.2f} µs"


def halos(bench: Bench, tracers: dict[str, Command], run: Path) -> None:
    calls = compiled(PROJECT / "benchmarks/calls.c", bench.scratch)
    working_steps, bare_steps, trial = BATCHES * bench.scaled(200), BATCHES * bench.scaled(5000), 50_000
    operations = round(trial * WORK / seconds(bench, [*tracers[PLAIN], calls, str(working_steps), str(trial)]))
    working = traced(bench, tracers, [calls, str(working_steps), str(operations)])
    bare = traced(bench, tracers, [calls, str(bare_steps), "0"])
    links = answer([bench.ranklens, "summary", "--json", run])["counts"]["links"]
    agree("the messages recorded and sent", links, RANKS * bare_steps * SENDS_PER_STEP)
    print_table(
        ["tracer", "added per call", "slowdown with 100 µs of work per step"],
        ([name, added_per_call(bare, name), slowdown(working, name)] for name in tracers if name != PLAIN),
    )
    stored = sum(file.stat().st_size for file in run.glob("*.events"))
    print(f"A call takes {stored / (RANKS * bare_steps * CALLS_PER_STEP):.1f} bytes.")


def melt(bench: Bench, tracers: dict[str, Command], run: Path) -> None:
    lammps: Command = [require("lmp"), "-in", PROJECT / "benchmarks/melt.lammps", "-log", "none", "-var", "steps"]
    times = traced(bench, {name: tracers[name] for name in (PLAIN, RECORD)}, [*lammps, str(bench.scaled(200))])
    print(f"{RECORD} slows LAMMPS by {slowdown(times, RECORD)}.")
    length = seconds(bench, [*tracers[RECORD], *lammps, str(bench.scaled(3000))])
    per_hour = max(file.stat().st_size for file in run.glob("*.samples")) / length * 3600
    print(f"At the rate of {length:.0f} s of LAMMPS, an hour of a rank's samples takes {per_hour / 1e6:.0f} MB.")


def main() -> None:
    with set_up(flags(__doc__, rounds=25).parse_args()) as bench:
        run, launch = bench.scratch / "run", mpirun(RANKS)
        record: Command = [bench.ranklens, "record", "--force", "-o", run]
        tracers: dict[str, Command] = {
            PLAIN: launch,
            "EZTrace": [*launch, require("eztrace"), "-t", "openmpi"],
            "`record --no-stacks`": [*record, "--no-stacks", "--", *launch],
            "`record --no-sampling`": [*record, "--no-sampling", "--", *launch],
            RECORD: [*record, "--", *launch],
        }
        halos(bench, tracers, run)
        melt(bench, tracers, run)


if __name__ == "__main__":
    main()
