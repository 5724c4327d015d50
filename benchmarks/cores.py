"""Measures the share of each command's work that leaves the other cores idle."""

import functools
import os
import resource
import sys
from pathlib import Path

from benchmarks.inputs import paje
from benchmarks.measure import Command, flags, once, print_table, set_up, size_of
from benchmarks.memory import COMMANDS, command_of


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sequential_share(command: Command, cores: int) -> float:
    """By Amdahl's law. Work that only a few cores can share passes for parallel on a machine with few."""
    before = processor_seconds()
    seconds = once(command).seconds
    work = processor_seconds() - before
    return (cores * seconds - work) / ((cores - 1) * work)


def main() -> None:
    parser = flags(__doc__, rounds=3)
    parser.add_argument("--run", type=Path, help="[default: the example, grown to 741 MB]")
    arguments, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    if cores == 1:
        sys.exit("this benchmark needs several cores")
    with set_up(arguments) as bench:
        run, lines = arguments.run or paje.stencil(bench, 741), {"dump": "dump RUN"} | COMMANDS
        commands = {name: command_of(bench, run, line) for name, line in lines.items()}
        shares = bench.series({name: functools.partial(sequential_share, own, cores) for name, own in commands.items()})
        rows = [[f"`{name}`", f"{share:.0%}"] for name, share in shares.items()]
        print_table([size_of(run), f"sequential share on {cores} cores"], rows)


if __name__ == "__main__":
    main()
